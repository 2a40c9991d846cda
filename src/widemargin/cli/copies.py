"""Finding identical rows: with a copy on each side of a split, memorising would score well."""

from collections.abc import Iterator
from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from widemargin.cli.console import counted
from widemargin.files.columns import FEW_VALUES, CategoryColumn
from widemargin.files.preparation import Encoding, SparseEncoding

_FEW_COMBINATIONS = 50
_ROWS_A_COMBINATION = 4  # with this many, a new row has almost surely been seen before


def find_copies(X: Any, y: np.ndarray, classes: np.ndarray, encoding: Encoding, notes: list[str]) -> np.ndarray:
    """A number for each row, shared by those that must stay in one fold."""
    frame = pd.DataFrame(X @ np.random.default_rng(0).random(X.shape[1]) if issparse(X) else X)
    copies, distinct = pd.factorize(pd.util.hash_pandas_object(frame.assign(y=y), index=False))
    if len(distinct) == len(y):
        return copies
    if _repeats_by_nature(X, encoding):
        repeats = counted(len(y) - len(distinct), "repeated row")
        notes.append(f"{repeats}: scored like any other, since the columns can take so few values")
        return np.arange(len(y))

    # Holding out every copy of a class's only row would leave a fit without that class.
    is_lone = np.bincount(classes[np.unique(copies, return_index=True)[1]]) == 1
    copies, groups = pd.factorize(np.where(is_lone[classes], -1 - np.arange(len(y)), copies))
    if together := len(y) - len(groups):
        notes.append(f"{counted(together, 'repeated row')}: kept, and scored in the same fold as the original")
    for code in np.flatnonzero(is_lone & (np.bincount(classes) > 1)):
        notes.append(f"every row of class {y[classes == code][0]} is the same, so its score says little")
    return copies


def _repeats_by_nature(X: Any, encoding: Encoding) -> bool:
    """Whether the columns allow so few different rows that new rows will repeat these too."""
    most = max(X.shape[0] / _ROWS_A_COMBINATION, _FEW_COMBINATIONS)
    return all(combinations <= most for combinations in accumulate(_possible_values(X, encoding), mul))


def _possible_values(X: Any, encoding: Encoding) -> Iterator[float]:
    """For each column, how many values it can take."""
    if isinstance(encoding, SparseEncoding):
        yield from (_possible_numbers(X[:, j].toarray() if issparse(X) else X[:, j]) for j in range(X.shape[1]))
        return
    start = 0
    for column in encoding.columns:
        yield len(column.values) if isinstance(column, CategoryColumn) else _possible_numbers(X[:, start])
        start += len(column.feature_names)


def _possible_numbers(values: np.ndarray) -> float:
    """Those that occur, if they are few. Otherwise every step of the finest size seen, from the least to the most."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) <= FEW_VALUES:
        return len(distinct)
    return float(np.ptp(distinct)) / float(np.diff(distinct).min()) + 1
