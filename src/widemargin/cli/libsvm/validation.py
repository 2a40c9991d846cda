"""Cross-validation."""

from dataclasses import replace

import numpy as np

from widemargin.cli.libsvm.command import warn
from widemargin.cli.libsvm.examples import Examples
from widemargin.cli.libsvm.fitting import fit, ordered_classes
from widemargin.cli.libsvm.options import Options
from widemargin.cli.libsvm.predictor import Predictor
from widemargin.dealing import dealing_order

Split = tuple[np.ndarray, np.ndarray]


def splits(examples: Examples, options: Options, folds: int) -> list[Split]:
    """The training and held-out rows of each fold: shuffled, stratified for a classifier, and the same every run."""
    count = len(examples.y)
    if count < 2:
        raise ValueError("cross validation needs at least two rows")
    if folds > count:
        warn(f"# folds ({folds}) > # data ({count}). Will use # folds = # data instead (i.e., leave-one-out)")
        folds = count
    # In this order every fold meets the classes, and so breaks tied votes, as the file does.
    classes = ordered_classes(examples.y)[1] if options.is_classifier else np.zeros(count, int)
    order = dealing_order(np.arange(count), classes, seed=0)
    return [(np.delete(order, np.s_[fold::folds]), order[fold::folds]) for fold in range(folds)]


def held_out_predictions(examples: Examples, options: Options, folds: list[Split]) -> np.ndarray:
    predicted = np.empty(len(examples.y))
    for training, held_out in folds:
        predictor = Predictor(fit(examples[training], replace(options, quiet=True)).file)
        features = predictor.features(examples.X[held_out])
        by_chance = predictor.file.has_probabilities
        predicted[held_out] = (
            predictor.predict_with_probabilities(features)[0] if by_chance else predictor.predict(features)
        )
    return predicted
