"""The linear kernel, whose product goes through w = X' weights and costs one pass over the rows."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.kernels.gram import EXACT, Precision
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.storage import centred_sparse, typical_row
from widemargin.kernels.tiled import TiledGram
from widemargin.runtime.jit import inline, jit
from widemargin.runtime.simd import peek, store

# Rows are given as values, starts, columns and centre. Dense rows have no starts or columns; sparse ones no centre.


@inline
def row_dot(values: np.ndarray, starts: Any, columns: Any, centre: np.ndarray, row: int, w: np.ndarray) -> float:
    total = 0.0
    if columns is None:
        for k in range(len(w)):
            total += peek(w, k) * (peek(values, row * len(w) + k) - peek(centre, k))
    else:
        for k in range(peek(starts, row), peek(starts, row + 1)):
            total += peek(values, k) * peek(w, peek(columns, k))
    return total


@inline
def add_row(
    values: np.ndarray, starts: Any, columns: Any, centre: np.ndarray, row: int, weight: float, w: np.ndarray
) -> None:
    if columns is None:
        for k in range(len(w)):
            store(w, k, peek(w, k) + weight * (peek(values, row * len(w) + k) - peek(centre, k)))
    else:
        for k in range(peek(starts, row), peek(starts, row + 1)):
            store(w, peek(columns, k), peek(w, peek(columns, k)) + weight * peek(values, k))


@jit
def _combine(values: Any, starts: Any, columns: Any, centre: Any, rows: np.ndarray, weights: Any, w: Any) -> None:
    for i in range(len(rows)):
        add_row(values, starts, columns, centre, rows[i], weights[i], w)


@jit
def _apply(values: Any, starts: Any, columns: Any, centre: Any, rows: np.ndarray, w: Any, out: np.ndarray) -> None:
    for i in range(len(rows)):
        out[i] = row_dot(values, starts, columns, centre, rows[i], w)


class LinearGram(TiledGram):
    """With `centred`, the Gram matrix of X less `origin`: the same problem if the coefficients sum to zero."""

    has_cheap_product = True

    def __init__(self, X: Any, threads: int = 1, centred: bool = False) -> None:
        self.origin = np.zeros(X.shape[1])
        if centred:
            X, self.origin = centred_sparse(X) if sp.issparse(X) else (X, typical_row(X))
        super().__init__(Kernel("linear"), X, threads, self.origin)

    def features(self, held: Any) -> tuple[Any, ...]:
        """`self.rows` or `self.cols`, as the first arguments of `row_dot` and `add_row`."""
        if self.is_sparse:
            starts, columns, values = held.matrix
            return values, starts, columns, self.origin
        return held.X, None, None, self.origin

    def combination(self, cols: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """w, the weighted sum of some rows."""
        w = np.zeros(len(self.origin))
        _combine(*self.features(self.cols), cols, weights, w)
        return w

    def product(self, rows: np.ndarray, cols: np.ndarray, weights: Any, precision: Precision = EXACT) -> np.ndarray:
        if weights.ndim > 1:
            return super().product(rows, cols, weights, precision)
        out = np.empty(len(rows))
        _apply(*self.features(self.rows), rows, self.combination(cols, weights), out)
        return out
