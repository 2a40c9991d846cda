"""What -b 1 adds to a regression or one-class model."""

from dataclasses import replace

import numpy as np

from widemargin.cli.libsvm.command import warn
from widemargin.cli.libsvm.examples import Examples
from widemargin.cli.libsvm.options import Options
from widemargin.cli.libsvm.predictor import Predictor
from widemargin.cli.libsvm.validation import held_out_predictions, splits
from widemargin.files.libsvm_model_file import DENSITY_MARKS, ModelFile
from widemargin.probability import FOLDS


def with_laplace_scale(file: ModelFile, examples: Examples, options: Options) -> ModelFile:
    """The scale is the mean size of the held-out errors, leaving out those beyond five standard deviations."""
    folds = splits(examples, options, min(FOLDS, len(examples.y)))
    errors = np.abs(examples.y - held_out_predictions(examples, options, folds))
    deviation = np.sqrt(2) * errors.mean()
    return replace(file, probA=np.array([errors[errors <= 5 * deviation].mean()]))


def with_density_marks(file: ModelFile, examples: Examples) -> ModelFile:
    """The marks lie midway between knots: 0, and five quantiles of the training rows' values on each side of it."""
    predictor, half = Predictor(file), DENSITY_MARKS // 2
    values = np.sort(predictor.decision_values(predictor.features(examples.X))[:, 0])
    outside, inside = values[values < 0], values[values >= 0]
    if min(len(outside), len(inside)) < half:
        warn(f"fewer than {half} rows lie on one side of the boundary, so the model has no probability estimates")
        return file
    steps = np.arange(half)
    knots = np.concatenate([outside[steps * len(outside) // half], [0], inside[(steps + 1) * len(inside) // half - 1]])
    return replace(file, prob_density_marks=(knots[:-1] + knots[1:]) / 2)
