"""svm-predict: apply a model file to a data file, a chunk of rows at a time."""

from collections.abc import Iterator
from typing import TextIO

import numpy as np
from scipy.sparse import csr_matrix

from widemargin.cli.libsvm import scores
from widemargin.cli.libsvm.command import Flag, check_output, failing_as, one_of, parse, run, switch, warn
from widemargin.files.libsvm_data import iter_libsvm, row_lengths
from widemargin.files.libsvm_model_file import REGRESSORS, ModelFile, read_model_file
from widemargin.runtime.atomic import replacing

USAGE = """\
Usage: widemargin svm-predict [options] test_file model_file output_file
Writes one prediction a row, and prints how well they match the file's labels.
  -b 0|1  write probabilities too; the model needs svm-train -b 1 (default 0)
  -f      end each row with its decision values, one for each pair of classes
  -u      the rows have no labels; an empty line is then a row of zeros
  -q      print nothing
"""

FLAGS = {
    "-b": Flag("probability", one_of(False, True)),
    "-f": switch("values"),
    "-u": switch("unlabelled"),
    "-q": switch("quiet"),
}
SCALE_FACTOR = 3  # rows this much longer or shorter than every support vector were hardly scaled as those were
ENOUGH_ROWS = 10  # to judge that by
CHUNK_VALUES = 1 << 22


def main(argv: list[str]) -> int:
    return run(_predict, argv, USAGE)


def _predict(argv: list[str]) -> None:
    options, (data, model, output) = parse(argv, FLAGS, files=range(3, 4))
    check_output("can't open output file", output, data, model)
    with failing_as("can't open model file", model):
        file = read_model_file(model)
    wants_chances, is_regressor = options.get("probability", False), file.svm_type in REGRESSORS
    if wants_chances and not file.has_probabilities and len(file.label) != 1:
        raise ValueError("Model does not support probabiliy estimates: train it with -b 1")  # spelt as LIBSVM spells it

    with (
        failing_as("can't open input file", data),
        failing_as("can't open output file", output),
        replacing(output) as draft,
        open(draft, "w", encoding="ascii") as out,
    ):
        chunks = iter_libsvm(data, CHUNK_VALUES // (1 + len(file.rho)) + 1, labelled="unlabelled" not in options)
        y, predicted, lengths = _write(out, file, chunks, wants_chances and not is_regressor, "values" in options)
    _check_scale(file, lengths, data)
    if "quiet" in options:
        return
    if file.has_probabilities and not wants_chances:
        print("Model supports probability estimates, but disabled in prediction.")
    elif wants_chances and is_regressor:
        print(scores.LAPLACE_LINES.format(file.probA[0]))
    if "unlabelled" in options:
        return
    if is_regressor:
        print(f"Mean squared error = {scores.mean_squared_error(y, predicted):g} (regression)")
        print(f"Squared correlation coefficient = {scores.squared_correlation(y, predicted):g} (regression)")
    else:
        right = np.count_nonzero(y == predicted)
        print(f"Accuracy = {scores.percent_right(y, predicted):g}% ({right}/{len(y)}) (classification)")


def _write(
    out: TextIO, file: ModelFile, chunks: Iterator[tuple[csr_matrix, np.ndarray]], with_chances: bool, with_values: bool
) -> np.ndarray:
    """Write the predictions, and return each row's label, prediction and length."""
    from widemargin.cli.libsvm.predictor import Predictor

    predictor, seen, rows = Predictor(file), [], 0
    if with_chances:
        print(*(["labels", *file.label] if len(file.label) else ["label normal outlier"]), file=out)
    for X, y in chunks:
        features, nothing = predictor.features(X, first_row=rows + 1), np.empty((len(y), 0))
        if with_chances:
            predicted, chances = predictor.predict_with_probabilities(features)
        else:
            predicted, chances = predictor.predict(features), nothing
        values = predictor.decision_values(features) if with_values else nothing
        line = "%.17g" + " %g" * chances.shape[1] + " %.17g" * values.shape[1] + "\n"
        out.write(line * len(y) % tuple(np.column_stack([predicted, chances, values]).ravel().tolist()))
        seen.append(np.stack([y, predicted, row_lengths(X)]))
        rows += len(y)
    return np.hstack(seen)


def _check_scale(file: ModelFile, lengths: np.ndarray, data: str) -> None:
    if file.kernel_type == "precomputed" or min(len(lengths), file.vectors.shape[0]) < ENOUGH_ROWS:
        return
    typical, known = np.median(lengths), row_lengths(file.vectors)
    if not known.min() / SCALE_FACTOR <= typical <= known.max() * SCALE_FACTOR:
        warn(
            f"the rows of {data} have a typical length of {typical:.3g}, and the model's {known.min():.3g} to "
            f"{known.max():.3g}. Scale both files alike: svm-scale -s for training, then svm-scale -r"
        )
