"""Dealing rows into folds, so that a score is of rows that the fit has not seen."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

_FEWEST_DISTINCT = 50


def find_copies(X: Any, y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A number for each row, shared by identical rows: with a copy on each side, memorising would score well.

    Where few rows are distinct, they repeat by nature and new rows will too, so each gets its own number.
    """
    frame = pd.DataFrame(X @ np.random.default_rng(0).random(X.shape[1]) if issparse(X) else X)
    copies = pd.factorize(pd.util.hash_pandas_object(frame.assign(y=y), index=False))[0]
    distinct = np.bincount(classes[np.unique(copies, return_index=True)[1]])
    is_any_class_one_row = ((distinct == 1) & (np.bincount(classes) > 1)).any()
    if distinct.sum() < max(len(y) / 4, _FEWEST_DISTINCT) or is_any_class_one_row:
        return np.arange(len(y))
    return copies


def deal(classes: np.ndarray, copies: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's stratified fold. The only row of a class gets -1, never held out, so every fit sees every class."""
    _, firsts, places = np.unique(copies, return_index=True, return_inverse=True)
    classes = classes[firsts]
    order = np.random.default_rng(seed).permutation(np.flatnonzero(np.bincount(classes)[classes] > 1))
    order = order[classes[order].argsort(kind="stable")]
    folds = np.full(len(classes), -1)
    folds[order] = np.arange(len(order)) % count
    return folds[places]


def class_numbers(y: np.ndarray, task: str) -> np.ndarray:
    """Numbered as they first appear, so that renaming a class changes no fold. Other tasks have one class."""
    return pd.factorize(y)[0] if task == "classification" else np.zeros(len(y), int)
