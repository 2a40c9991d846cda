"""One pass over the data that finds NaN and infinity, and the variance behind `gamma="scale"`."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.runtime.jit import jit
from widemargin.runtime.memory import read_only
from widemargin.runtime.simd import peek
from widemargin.runtime.threads import parallel_map

RUN_ENTRIES = 1 << 20


@jit
def _moments(values: np.ndarray, starts: np.ndarray, width: int, weights: np.ndarray, shift: float) -> Any:
    """Weighted sums of (x - shift) and of its square, over rows of `width` entries of which some are stored."""
    first = second = 0.0
    for row in range(len(weights)):
        zeros = width - (starts[row + 1] - starts[row])
        total, squares = -shift * zeros, shift * zeros * shift
        for k in range(starts[row], starts[row + 1]):
            value = peek(values, k) - shift
            total += value
            squares += value * value
        first += weights[row] * total
        second += weights[row] * squares
    return first, second


def pooled_variance(X: Any, weights: np.ndarray, threads: int = 1) -> float:
    """The variance of all entries, counting each row by its weight. Not finite if an entry is not."""
    height, width = X.shape
    if sp.issparse(X):
        values, starts = read_only(X.data), X.indptr.astype(np.int64)
    else:
        values, starts = read_only(X).reshape(-1), np.arange(0, X.size + 1, width)
    shift = float(values[len(values) // 2]) if 2 * len(values) > height * width else 0.0
    step, shares = max(1, RUN_ENTRIES * height // max(len(values), 1)), weights / (weights.sum() * width)
    parts = parallel_map(
        lambda i: _moments(values, starts[i:], width, shares[i : i + step], shift), range(0, height, step), threads
    )
    mean, square = (sum(column) for column in zip(*parts, strict=True))
    return float(square - mean * mean)
