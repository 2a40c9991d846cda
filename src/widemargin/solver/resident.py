"""The block of the Gram matrix that is held in memory, within `cache_size`."""

import math

import numpy as np

from widemargin.kernels.gram import EXACT
from widemargin.runtime.cpu import LINE_BYTES
from widemargin.runtime.jit import jit
from widemargin.runtime.memory import aligned, round_up, scratch
from widemargin.runtime.simd import peek, store, transpose_square
from widemargin.solver.search import Search
from widemargin.solver.subproblem import PADDING

CHEAP = 60  # multiply-adds a value, below which computing it again beats moving it in memory
LEAST_CAPACITY = 64


@jit
def _compact(matrix: np.ndarray, stride: int, kept: np.ndarray) -> None:
    for i in range(len(kept)):
        source = kept[i] * stride
        for j in range(len(kept)):
            store(matrix, i * stride + j, peek(matrix, source + peek(kept, j)))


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


class Resident:
    def __init__(self, search: Search) -> None:
        self.search, self.precision = search, search.precision
        # Pivoting needs as much again for its factor.
        value_bytes = 16 if self.precision is EXACT else 4
        self.capacity = min(len(search.beta), capacity(search.settings.cache_bytes, value_bytes), 20_000)
        self.is_cheap = search.gram.cost < CHEAP
        self.stride = _odd_lines(self.capacity)
        whole = self.stride * (self.capacity + PADDING)
        self.matrix = (
            scratch("block", whole, self.precision.dtype) if whole < 4e6 else aligned(whole, self.precision.dtype)
        )
        self.variables = np.empty(0, np.int64)

    def _fill(self, first: int) -> None:
        search, count = self.search, len(self.variables)
        rows = search.problem.rows[self.variables if search.layers == 1 else self.variables % search.size]
        view = self.matrix[: count * self.stride].reshape(count, self.stride)
        search.gram.block(rows[first:], rows, view[first:, :count], self.precision)

    def load(self, wanted: np.ndarray, is_active: np.ndarray) -> np.ndarray:
        """Hold the block of the `wanted` variables, and of any active others not worth evicting. Returns their order."""
        if self.is_cheap:
            self.variables, self.stride = wanted, _odd_lines(len(wanted))
            self._fill(0)
            return wanted
        marks = np.zeros(len(self.search.beta), bool)
        marks[wanted] = True
        kept = marks[self.variables].nonzero()[0]
        marks[self.variables] = False
        new = wanted[marks[wanted]]
        too_many = len(self.variables) + len(new) > min(self.capacity, 1.25 * len(wanted))
        if too_many or not is_active[self.variables % self.search.size].all():
            _compact(self.matrix, self.stride, kept)
            self.variables = self.variables[kept]
        old, self.variables = len(self.variables), np.concatenate([self.variables, new])
        if len(new):
            self._fill(old)
            _mirror(self.matrix, self.stride, old, len(self.variables))
        return self.variables
