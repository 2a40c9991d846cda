"""The linear kernel, whose product goes through w = X' weights and costs one pass over the rows."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.kernels.gram import EXACT, Precision
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.sparse import Csr
from widemargin.kernels.storage import centred_sparse, typical_row
from widemargin.kernels.tiled import TiledGram
from widemargin.runtime.jit import jit
from widemargin.runtime.simd import peek, store


@jit
def _dense_combine(X: np.ndarray, centre: np.ndarray, rows: np.ndarray, weights: np.ndarray, w: np.ndarray) -> None:
    for i in range(len(rows)):
        start, weight = rows[i] * len(w), weights[i]
        for k in range(len(w)):
            store(w, k, peek(w, k) + weight * (peek(X, start + k) - peek(centre, k)))


@jit
def _dense_apply(X: np.ndarray, centre: np.ndarray, rows: np.ndarray, w: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        start, total = rows[i] * len(w), 0.0
        for k in range(len(w)):
            total += peek(w, k) * (peek(X, start + k) - peek(centre, k))
        out[i] = total


@jit
def _sparse_combine(matrix: Csr, rows: np.ndarray, weights: np.ndarray, w: np.ndarray) -> None:
    starts, columns, values = matrix
    for i in range(len(rows)):
        weight = weights[i]
        for k in range(starts[rows[i]], starts[rows[i] + 1]):
            store(w, peek(columns, k), peek(w, peek(columns, k)) + weight * peek(values, k))


@jit
def _sparse_apply(matrix: Csr, rows: np.ndarray, w: np.ndarray, out: np.ndarray) -> None:
    starts, columns, values = matrix
    for i in range(len(rows)):
        total = 0.0
        for k in range(starts[rows[i]], starts[rows[i] + 1]):
            total += peek(values, k) * peek(w, peek(columns, k))
        out[i] = total


class LinearGram(TiledGram):
    """With `centred`, the Gram matrix of X less `origin`: the same problem if the coefficients sum to zero."""

    def __init__(self, X: Any, threads: int = 1, centred: bool = False) -> None:
        self.origin = np.zeros(X.shape[1])
        if centred:
            X, self.origin = centred_sparse(X) if sp.issparse(X) else (X, typical_row(X))
        super().__init__(Kernel("linear"), X, threads, self.origin)

    def combination(self, cols: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """w, the weighted sum of some rows."""
        w = np.zeros(len(self.origin))
        if self.is_sparse:
            _sparse_combine(self.cols.matrix, cols, weights, w)
        else:
            _dense_combine(self.cols.X, self.origin, cols, weights, w)
        return w

    def product(self, rows: np.ndarray, cols: np.ndarray, weights: Any, precision: Precision = EXACT) -> np.ndarray:
        if weights.ndim > 1:
            return super().product(rows, cols, weights, precision)
        w, out = self.combination(cols, weights), np.empty(len(rows))
        if self.is_sparse:
            _sparse_apply(self.rows.matrix, rows, w, out)
        else:
            _dense_apply(self.rows.X, self.origin, rows, w, out)
        return out
