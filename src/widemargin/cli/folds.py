"""Dealing rows into folds, so that a score is of rows that the fit has not seen."""

import numpy as np

from widemargin.dealing import dealing_order


def deal(classes: np.ndarray, copies: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's stratified fold. The only row of a class gets -1, never held out, so every fit sees every class."""
    _, firsts, places = np.unique(copies, return_index=True, return_inverse=True)
    classes = classes[firsts]
    order = dealing_order(np.flatnonzero(np.bincount(classes)[classes] > 1), classes, seed)
    folds = np.full(len(classes), -1)
    folds[order] = np.arange(len(order)) % count
    return folds[places]


def class_numbers(y: np.ndarray, task: str) -> np.ndarray:
    """Numbered as they first appear, so that renaming a class changes no fold. Other tasks have one class."""
    if task != "classification":
        return np.zeros(len(y), int)
    _, firsts, codes = np.unique(y, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[codes]
