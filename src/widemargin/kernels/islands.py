"""Groups of rows so far apart that the RBF kernel between them is nothing.

A column with an empty stretch of length g, as a one-hot column has, keeps the rows on its two sides at least g apart.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.kernels.gram import Precision

NEGLIGIBLE = 25  # gamma g^2 at which a kernel value is thousands of times below float32's rounding
WITHIN_ISLANDS = Precision(np.float64, np.float64, math.exp(-NEGLIGIBLE))  # float64, less the values between islands
LEAST_ROWS = 8000
MOST_COLUMNS = 512
SAMPLE = 1000
RUN = 16_384
WORTHWHILE = 0.5  # the share of kernel values that is left


def _dense(X: Any) -> np.ndarray:
    return X.toarray() if sp.issparse(X) else X


def find_islands(X: Any, gamma: float) -> np.ndarray | None:
    """The number of each row's island, if leaving out the values between islands saves much."""
    count, width = X.shape
    if count < LEAST_ROWS or width > MOST_COLUMNS or gamma <= 0:
        return None
    strait, sample = math.sqrt(NEGLIGIBLE / gamma), np.sort(_dense(X[:: count // SAMPLE]), axis=0).astype(np.float64)
    steps = np.diff(sample, axis=0)
    columns = (steps.max(axis=0) > strait).nonzero()[0][:62]
    widest = steps[:, columns].argmax(axis=0)
    shares = (widest + 1) / len(sample)
    if np.prod(shares**2 + (1 - shares) ** 2) > WORTHWHILE:
        return None
    middles, bits = (sample[widest, columns] + sample[widest + 1, columns]) / 2, 1 << np.arange(len(columns))
    codes, is_empty = np.empty(count, np.int64), np.ones(len(columns), bool)
    for start in range(0, count, RUN):
        offsets = _dense(X[start : start + RUN])[:, columns] - middles
        is_empty &= np.abs(offsets).min(axis=0) >= strait / 2
        codes[start : start + RUN] = (offsets > 0) @ bits
    _, islands, sizes = np.unique(codes & bits[is_empty].sum(), return_inverse=True, return_counts=True)
    if len(sizes) > np.iinfo(np.uint16).max or ((sizes / count) ** 2).sum() > WORTHWHILE:
        return None
    return islands.astype(np.min_scalar_type(len(sizes)))  # small integers sort in one pass


def spans(islands: np.ndarray, rows: np.ndarray, cols: np.ndarray, lanes: int) -> np.ndarray:
    """With both sides sorted by island, the first and the end of the columns that matter to each panel of rows."""
    firsts, col_islands = np.arange(0, len(rows), lanes), islands[cols]
    lasts = np.minimum(firsts + lanes, len(rows)) - 1
    ends = col_islands.searchsorted(islands[rows[firsts]]), col_islands.searchsorted(islands[rows[lasts]], "right")
    return np.column_stack(ends).astype(np.int32).ravel()
