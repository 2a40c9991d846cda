"""The block of the Gram matrix that is held in memory, within `cache_size`."""

import math

import numpy as np

from widemargin.kernels.gram import EXACT, Gram, Precision
from widemargin.runtime.cpu import LINE_BYTES
from widemargin.runtime.jit import jit
from widemargin.runtime.memory import aligned, round_up, scratch
from widemargin.runtime.simd import peek, store, transpose_square
from widemargin.runtime.threads import parallel_map
from widemargin.solver.search import Search
from widemargin.solver.subproblem import PADDING

CHEAP = 60  # multiply-adds a value, below which computing it again beats moving it in memory
LEAST_CAPACITY = 64
NARROW = 4400  # variables in a block of dear values, until the free ones need more
NARROW_FREE = 3000
BAND = 1024  # new rows computed at a time; symmetry gives their columns


@jit
def _fill_holes(matrix: np.ndarray, stride: int, sources: np.ndarray, holes: np.ndarray, first: int, step: int) -> None:
    """In every `step`-th row, make place i of the block what place `sources[i]` was. They differ only at the holes."""
    for i in range(first, len(sources), step):
        source = sources[i] * stride
        for j in range(len(sources) if sources[i] != i else 0):
            store(matrix, i * stride + j, peek(matrix, source + j))
        for j in holes:
            store(matrix, i * stride + j, peek(matrix, source + peek(sources, j)))


@jit
def _mirror(matrix: np.ndarray, stride: int, old: int, count: int) -> None:
    """Copy the new rows into the new columns of the old rows."""
    side = LINE_BYTES // matrix.itemsize
    for j in range(0, old, side):
        for i in range(old, count, side):
            transpose_square(matrix, i * stride + j, stride, matrix, j * stride + i, stride)


def capacity(cache_bytes: float, value_bytes: int) -> int:
    return max(LEAST_CAPACITY, int(math.sqrt(min(cache_bytes, 1e15) / value_bytes)) - 3 * PADDING)


def _odd_lines(count: int) -> int:
    """A stride for `count` columns and the overhang of `_mirror`, at which rows do not share cache sets."""
    return round_up(count + PADDING, PADDING) | PADDING


def fresh_block(gram: Gram, rows: np.ndarray, precision: Precision) -> tuple[np.ndarray, int]:
    """The block of these rows, flat, in this thread's buffer; and its stride."""
    stride = _odd_lines(len(rows))
    matrix = scratch("block", len(rows) * stride, precision.dtype)
    gram.block(rows, rows, matrix[: len(rows) * stride].reshape(-1, stride)[:, : len(rows)], precision)
    return matrix, stride


class Resident:
    def __init__(self, search: Search) -> None:
        self.search, self.precision = search, search.precision
        # Pivoting needs as much again for its factor.
        value_bytes = 16 if self.precision is EXACT else 4
        self.capacity = min(len(search.beta), capacity(search.settings.cache_bytes, value_bytes), 20_000)
        self.is_cheap = search.gram.cost < CHEAP
        self.is_narrow = not self.is_cheap and self.capacity > NARROW
        self.stride = _odd_lines(NARROW if self.is_narrow else self.capacity)
        self.length = _odd_lines(self.capacity + PADDING) * (self.capacity + 2 * PADDING)
        self.release()

    def release(self) -> None:
        """Hold nothing, and give the memory back until it is needed."""
        self.matrix, self.variables = np.empty(0, self.precision.dtype), np.empty(0, np.int64)
        self.ranks = self.variables  # of each variable, in order of arrival

    def limit(self) -> int:
        """The variables to hold for now. Idle ones beyond that would cost more memory than they save time."""
        return NARROW if self.is_narrow and self.search.free <= NARROW_FREE else self.capacity

    def _widen(self, count: int) -> None:
        """Move the first `count` rows apart, to make room for the whole capacity."""
        old, new = self.stride, _odd_lines(self.capacity)
        for row in reversed(range(count)):
            self.matrix[row * new : row * new + count] = self.matrix[row * old : row * old + count]
        self.stride, self.is_narrow = new, False

    def _fill(self, first: int, last: int) -> None:
        """Compute rows `first` to `last` of the block, as far as its diagonal."""
        rows = self.search.problem.rows[self.rows()[:last]]
        view = self.matrix[: last * self.stride].reshape(last, self.stride)
        self.search.gram.block(rows[first:], rows, view[first:, :last], self.precision)

    def rows(self) -> np.ndarray:
        return self.variables if self.search.layers == 1 else self.variables % self.search.size

    def keep(self, kept: np.ndarray) -> None:
        """Evict the variables that this mask leaves out. The last ones take their places, so that few values move."""
        count = int(kept.sum())
        sources, holes = np.arange(count), (~kept[:count]).nonzero()[0]
        sources[holes] = count + kept[count:].nonzero()[0]
        threads = min(self.search.gram.threads, 1 + count // BAND)
        parallel_map(
            lambda k: _fill_holes(self.matrix, self.stride, sources, holes, k, threads), range(threads), threads
        )
        self.variables, self.ranks = self.variables[sources], self.ranks[sources].argsort().argsort()

    def clear(self) -> None:
        self.variables = self.ranks = self.variables[:0]

    def add(self, new: np.ndarray) -> None:
        old, self.variables = len(self.variables), np.concatenate([self.variables, new])
        count, dtype = len(self.variables), self.precision.dtype
        self.ranks = np.concatenate([self.ranks, np.arange(old, count)])
        if not len(self.matrix):
            self.matrix = scratch("block", self.length, dtype) if self.length < 4e6 else aligned(self.length, dtype)
        if self.is_cheap:
            self.stride = _odd_lines(count)
            return self._fill(0, count)
        if self.is_narrow and count > NARROW:
            self._widen(old)
        for first in range(old, count, BAND):
            last = min(first + BAND, count)
            self._fill(first, last)
            _mirror(self.matrix, self.stride, first, last)
