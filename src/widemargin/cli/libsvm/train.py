"""svm-train: fit a model and save it, or cross-validate."""

from widemargin.cli.libsvm import scores
from widemargin.cli.libsvm.command import check_output, failing_as, parse, run
from widemargin.cli.libsvm.examples import Examples, default_name, read_examples
from widemargin.cli.libsvm.options import FLAGS, Options
from widemargin.files.libsvm_model_file import write_model_file

USAGE = """\
Usage: widemargin svm-train [options] training_file [model_file]
The model file defaults to the training file's name plus .model, in the current folder.
  -s type     0 C-SVC (default), 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR
  -t kernel   0 linear       u'v
              1 polynomial   (gamma u'v + coef0)^degree
              2 RBF          exp(-gamma |u-v|^2) (default)
              3 sigmoid      tanh(gamma u'v + coef0)
              4 precomputed  rows of: label 0:serial 1:K(x,x1) 2:K(x,x2) ...
  -d degree   (default 3)
  -g gamma    (default 1 / the largest feature index)
  -r coef0    (default 0)
  -c cost     C, for -s 0, 3 and 4; inf is the hard margin (default 1)
  -n nu       for -s 1, 2 and 4 (default 0.5)
  -p epsilon  half the tube's width, for -s 3 (default 0.1)
  -m size     megabytes of kernel values to hold (default 100)
  -e tol      the KKT violation to stop at (default 0.001)
  -h 0|1      accepted, and without effect
  -b 0|1      fit probability estimates too (default 0)
  -wL weight  multiply C for the class labelled L, as in -w-1 5; for -s 0
  -v n        cross-validate in n folds, and save no model
  -q          print nothing but the result of -v
"""


def main(argv: list[str]) -> int:
    return run(_train, argv, USAGE)


def _train(argv: list[str]) -> None:
    values, (data, *named) = parse(argv, FLAGS, files=range(1, 3))
    options = Options.checked(values)
    if options.folds:
        return _cross_validate(*read_examples(data, options), options.folds)
    path = named[0] if named else default_name(data, ".model")
    check_output("can't save model to file", path, data)
    _fit_and_save(*read_examples(data, options), path)


def _fit_and_save(examples: Examples, options: Options, path: str) -> None:
    from widemargin.cli.libsvm.estimates import with_density_marks, with_laplace_scale
    from widemargin.cli.libsvm.fitting import fit

    file, report = fit(examples, options)
    if options.probability and options.is_regressor:
        file = with_laplace_scale(file, examples, options)
        report.append(scores.LAPLACE_LINES.format(file.probA[0]))
    elif options.probability and options.svm_type == "one_class":
        file = with_density_marks(file, examples)
    with failing_as("can't save model to file", path):
        write_model_file(file, path)
    if not options.quiet:
        print(*report, sep="\n")


def _cross_validate(examples: Examples, options: Options, folds: int) -> None:
    from widemargin.cli.libsvm.validation import held_out_predictions, splits

    y, predicted = examples.y, held_out_predictions(examples, options, splits(examples, options, folds))
    if options.is_regressor:
        print(f"Cross Validation Mean squared error = {scores.mean_squared_error(y, predicted):g}")
        print(f"Cross Validation Squared correlation coefficient = {scores.squared_correlation(y, predicted):g}")
    else:
        print(f"Cross Validation Accuracy = {scores.percent_right(y, predicted):g}%")
