"""The order in which rows are dealt into stratified folds and samples."""

import numpy as np


def dealing_order(rows: np.ndarray, classes: np.ndarray, seed: int) -> np.ndarray:
    """The rows class by class, shuffled within each, so that dealing them in turn gives stratified folds."""
    order = np.random.default_rng(seed).permutation(rows)
    return order[classes[order].argsort(kind="stable")]
