"""Kernel values that the user supplies, as a matrix or as a function."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.kernels.gram import EXACT, Gram, Precision
from widemargin.runtime.jit import jit
from widemargin.runtime.memory import read_only
from widemargin.runtime.threads import stop_if_cancelled

TILE_SIDE = 1024  # of the largest matrix that is asked for at a time
SAMPLE = 256


def row_count(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Some rows of an array, sparse matrix, data frame or list."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if sp.issparse(X):
        return X.tocsr()[rows]
    return X[rows] if hasattr(X, "shape") else [X[i] for i in rows]


def evaluate(function: Callable[[Any, Any], Any], left: Any, right: Any) -> np.ndarray:
    values = function(left, right)
    values = np.asarray(values.toarray() if sp.issparse(values) else values, np.float64)
    if values.shape != (shape := (row_count(left), row_count(right))):
        raise ValueError(f"The kernel function returned shape {values.shape} where {shape} was expected.")
    if not np.isfinite(values).all():
        raise ValueError("The kernel function returned NaN or infinity.")
    return values


class SuppliedGram(Gram):
    cost = 200.0

    @abstractmethod
    def values(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray: ...

    def block(self, rows: np.ndarray, cols: np.ndarray, out: np.ndarray, precision: Precision = EXACT) -> None:
        for i in range(0, len(rows), TILE_SIDE):
            for j in range(0, len(cols), TILE_SIDE):
                out[i : i + TILE_SIDE, j : j + TILE_SIDE] = self.values(
                    rows[i : i + TILE_SIDE], cols[j : j + TILE_SIDE]
                )
                stop_if_cancelled()

    def product(self, rows: np.ndarray, cols: np.ndarray, weights: Any, precision: Precision = EXACT) -> np.ndarray:
        out = np.zeros((len(rows), *weights.shape[1:]))
        for j in range(0, len(cols), TILE_SIDE):
            part = weights[j : j + TILE_SIDE]
            for i in range(0, len(rows), TILE_SIDE):
                out[i : i + TILE_SIDE] += self.values(rows[i : i + TILE_SIDE], cols[j : j + TILE_SIDE]) @ part
                stop_if_cancelled()
        return out

    def examined(self, count: int) -> "SuppliedGram":
        """This square matrix, with what training needs to know of it: its scale, and that it is symmetric."""
        everything = np.arange(count)
        chunks = np.array_split(everything, -(-count // 64))
        self.diagonal = np.concatenate([self.values(chunk, chunk).diagonal() for chunk in chunks])
        sample = everything[:: -(-count // SAMPLE)]
        values = self.values(sample, sample)
        if np.abs(values - values.T).max() > 1e-4 * np.abs(values).max():
            raise ValueError("The kernel matrix is not symmetric: K[i, j] must equal K[j, i].")
        # An indefinite matrix may be largest off its diagonal.
        self.sizes = np.sqrt(np.maximum(np.abs(self.diagonal), np.median(np.abs(values))))
        return self

    def looks_definite(self, rows: np.ndarray) -> bool:
        """Whether a sample of these rows has no eigenvalue below zero by more than float32 could explain."""
        sample = np.ascontiguousarray(rows[:: max(1, -(-len(rows) // SAMPLE))])
        values = self.values(sample, sample)
        leeway = 1e-6 * np.abs(values).sum(axis=1).max(initial=0) + 1e-300  # the sum bounds the largest eigenvalue
        try:
            np.linalg.cholesky(values + leeway * np.eye(len(sample)))
        except np.linalg.LinAlgError:
            return False
        return True


@jit
def _gather(matrix: np.ndarray, rows: np.ndarray, cols: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        source = matrix[rows[i]]
        for j in range(len(cols)):
            out[i, j] = source[np.uint64(cols[j])]


class PrecomputedGram(SuppliedGram):
    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = read_only(matrix, matrix.dtype if matrix.dtype == np.float32 else np.float64)

    def values(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        out = np.empty((len(rows), len(cols)))
        _gather(self.matrix, rows, cols, out)
        return out


class CallableGram(SuppliedGram):
    is_thread_safe = False

    def __init__(self, function: Callable[[Any, Any], Any], left: Any, right: Any) -> None:
        self.function = function
        self.left, self.right = (X.tocsr() if sp.issparse(X) else X for X in (left, right))

    def values(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return evaluate(self.function, take_rows(self.left, rows), take_rows(self.right, cols))
