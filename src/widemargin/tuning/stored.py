"""Kernel values computed once, for all the folds and values of C of one gamma.

That pays only for dear values: on few columns, computing one again is faster than reading it from memory.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.kernels.gram import EXACT, Gram, Precision
from widemargin.kernels.supplied import CallableGram
from widemargin.kernels.tiled import TiledGram
from widemargin.runtime.jit import jit
from widemargin.runtime.simd import peek, store
from widemargin.runtime.threads import parallel_map
from widemargin.training import TrainingSet

DEAR = 300  # multiply-adds a value, from which reading beats computing
READ_COST = 100  # of a stored value, in multiply-adds
LEAST_ROWS = 1000  # of each machine; smaller fits spend their time elsewhere
THREAD_VALUES = 1 << 19  # that repay waking a thread


@jit
def _gather(matrix: np.ndarray, rows: np.ndarray, cols: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        source = matrix[rows[i]]
        for j in range(len(cols)):
            out[i, j] = peek(source, peek(cols, j))


@jit
def _dot_rows(matrix: np.ndarray, rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        source, total = matrix[rows[i]], 0.0
        for j in range(len(weights)):
            total += peek(source, j) * peek(weights, j)
        out[i] = total


@jit
def _add_rows(matrix: np.ndarray, rows: np.ndarray, weights: np.ndarray, first: int, out: np.ndarray) -> None:
    for i in range(len(rows)):
        source, weight = matrix[rows[i]], weights[i]
        for j in range(len(out)):
            store(out, j, peek(out, j) + weight * peek(source, first + j))


def _precision_to_store(gram: Gram) -> Precision:
    return gram.precisions[-2] if len(gram.precisions) > 1 else EXACT


def is_worth_storing(data: TrainingSet, cache_bytes: float) -> bool:
    gram = data.gram
    is_dear = isinstance(gram, TiledGram) and gram.cost >= DEAR and not gram.has_cheap_product
    if not (is_dear or isinstance(gram, CallableGram)) or 2 * len(data.kept) < LEAST_ROWS * max(data.classes, 2):
        return False
    return len(gram.sizes) ** 2 * np.dtype(_precision_to_store(gram).dtype).itemsize <= cache_bytes


class StoredGram(Gram):
    """All of `source` in the precision that the solver searches in. Its final proof still asks `source`."""

    cost = READ_COST

    def __init__(self, source: Gram) -> None:
        for name in "is_definite", "threads", "is_thread_safe", "diagonal", "diagonal_varies", "sizes":
            setattr(self, name, getattr(source, name))
        self.source, self.precision = source, _precision_to_store(source)
        self.precisions = tuple(dict.fromkeys([self.precision, EXACT]))
        everything = np.arange(len(self.sizes))
        self.matrix = np.empty((len(everything), len(everything)), self.precision.dtype)
        source.block(everything, everything, self.matrix, self.precision)

    def _share_out(self, work: Callable[[slice], None], count: int, values: int) -> None:
        threads = max(1, min(self.threads, values // THREAD_VALUES))
        step = -(-count // threads) or 1
        parallel_map(work, [slice(start, start + step) for start in range(0, count, step)], threads)

    def block(self, rows: np.ndarray, cols: np.ndarray, out: np.ndarray, precision: Precision = EXACT) -> None:
        if precision is not self.precision:
            return self.source.with_threads(self.threads).block(rows, cols, out, precision)
        cols = np.ascontiguousarray(cols)
        self._share_out(lambda part: _gather(self.matrix, rows[part], cols, out[part]), len(rows), out.size)

    def product(self, rows: np.ndarray, cols: np.ndarray, weights: Any, precision: Precision = EXACT) -> np.ndarray:
        if precision is not self.precision or weights.ndim > 1:
            return self.source.with_threads(self.threads).product(rows, cols, weights, precision)
        # Whole rows are read, of whichever side has fewer: the matrix is symmetric.
        matrix, size = self.matrix, len(self.matrix)
        if len(rows) < len(cols):
            out, spread = np.empty(len(rows)), np.bincount(cols, weights, size)
            self._share_out(lambda part: _dot_rows(matrix, rows[part], spread, out[part]), len(rows), size * len(rows))
            return out
        out = np.zeros(size)
        self._share_out(lambda part: _add_rows(matrix, cols, weights, part.start, out[part]), size, size * len(cols))
        return out[rows]
