"""Sparse rows. A panel has a *slot* for each column that its rows use; all other columns share slot 0, of zeros.

Rows with few enough zeros are instead spread out as they enter a tile, and measured as dense rows are.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.kernels.gram import Precision
from widemargin.kernels.tiles import (
    GROUP,
    MOST_LANES,
    TILE,
    WORKSPACE,
    Recipe,
    Sink,
    lanes_of,
    measure_group,
    set_lane,
    span_of,
    use_tile,
)
from widemargin.runtime.jit import inline, jit
from widemargin.runtime.memory import aligned, read_only, scratch
from widemargin.runtime.simd import full_like, load_strip, multiply_add, peek, prefetch, store, take_ticket

Csr = tuple[np.ndarray, np.ndarray, np.ndarray]  # starts, columns, values

AHEAD = 8  # rows
FULL = 0.4  # of the entries, that are stored


@jit
def _norms(matrix: Csr, scale: float, out: np.ndarray) -> None:
    starts, _, values = matrix
    for row in range(len(out)):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += (peek(values, k) * scale) * (peek(values, k) * scale)
        out[row] = total


@inline
def _fetch_ahead(matrix: Csr, rows: np.ndarray, i: int) -> None:
    """Scattered rows would each wait for memory twice: for their start, then for their entries."""
    starts, columns, values = matrix
    prefetch(starts, rows[min(i + 2 * AHEAD, len(rows) - 1)])
    start = peek(starts, rows[min(i + AHEAD, len(rows) - 1)])
    for k in range(start, start + 16, 7):
        prefetch(columns, k)
        prefetch(values, k)


@jit
def _stage(matrix: Csr, rows: np.ndarray, recipe: Recipe, width: int, staged: Csr, terms: np.ndarray) -> None:
    """With a `width`, the values go to their columns of a dense array of zeros."""
    starts, columns, values = matrix
    end = staged[0][0] = 0
    for i in range(len(rows)):
        _fetch_ahead(matrix, rows, i)
        norm = 0.0
        for k in range(starts[rows[i]], starts[rows[i] + 1]):
            value = peek(values, k) * recipe.scale
            store(staged[1], end, peek(columns, k))
            store(staged[2], i * width + peek(columns, k) if width else end, value)
            norm += value * value
            end += 1
        staged[0][i + 1], terms[2 * i], terms[2 * i + 1] = end, 1.0, norm * recipe.norm_weight


@inline
def _inner_products(panel: np.ndarray, slots: np.ndarray, staged: Csr, row: int) -> Any:
    starts, columns, values = staged
    k, end = peek(starts, row), peek(starts, row + 1)
    even = odd = full_like(load_strip(panel, 0), 0)  # two sums hide the latency of each
    while k + 1 < end:
        even = multiply_add(load_strip(panel, peek(slots, peek(columns, k))), peek(values, k), even)
        odd = multiply_add(load_strip(panel, peek(slots, peek(columns, k + 1))), peek(values, k + 1), odd)
        k += 2
    if k < end:
        even = multiply_add(load_strip(panel, peek(slots, peek(columns, k))), peek(values, k), even)
    return even + odd


@inline
def _distances(
    panel: np.ndarray, end: int, slots: np.ndarray, staged: Csr, row: int, count: int, tile: Any, to: int, power: Any
) -> None:
    """Lay up to `GROUP` rows out densely over the slots, behind the panel's `end`, and measure them as dense rows."""
    starts, columns, values = staged
    lanes = lanes_of(panel)
    depth = end // lanes
    for k in range(GROUP * depth):
        store(panel, end + k, 0.0)
    for t in range(count):
        outside = 0.0  # columns that the panel lacks act as one entry in slot 0
        for k in range(starts[row + t], starts[row + t + 1]):
            slot = peek(slots, peek(columns, k))
            if slot:
                store(panel, end + t * depth + slot // lanes, peek(values, k))
            else:
                outside += values[k] * values[k] if power == 2 else abs(values[k])
        store(panel, end + t * depth, np.sqrt(outside) if power == 2 else outside)
    measure_group(panel, depth, panel, end, depth, tile, to, power)


@jit
def _sweep(
    matrix: Csr,
    rows: np.ndarray,
    recipe: Recipe,
    power: int | None,
    width: int,
    staged: Csr,
    terms: np.ndarray,
    sink: Sink,
    slots: np.ndarray,
    panel: np.ndarray,
    tile: np.ndarray,
    tickets: np.ndarray,
) -> None:
    starts, columns, values = matrix
    lanes, count = lanes_of(panel), len(terms) // 2
    zeros = full_like(load_strip(panel, 0), 0)
    store(panel, 0, zeros)
    while True:
        first = take_ticket(tickets, 0) * lanes
        if first >= len(rows):
            return
        begin, stop = span_of(sink, first // lanes, count)
        if begin == stop:
            continue
        filled, end = min(lanes, len(rows) - first), lanes
        for column in range(width):
            store(panel, column * lanes, zeros)
        for lane in range(filled):
            _fetch_ahead(matrix, rows, first + lane)
            row, norm = peek(rows, first + lane), 0.0
            for k in range(peek(starts, row), peek(starts, row + 1)):
                slot, value = np.int64(peek(slots, peek(columns, k))), peek(values, k) * recipe.scale
                if width:
                    slot = peek(columns, k) * lanes
                elif slot == 0:
                    slot, end = end, end + lanes
                    store(slots, peek(columns, k), slot)
                    store(panel, slot, zeros)
                store(panel, slot + lane, value)
                norm += value * value
            set_lane(tile, lane, 1.0, norm, recipe)
        for start in range(begin, stop, TILE):
            size = min(TILE, stop - start)
            if width:
                for t in range(0, size, GROUP):
                    measure_group(panel, width, staged[2], (start + t) * width, width, tile, t, power)
            elif power is None:
                for t in range(size):
                    store(tile, t * lanes, _inner_products(panel, slots, staged, start + t))
            else:
                for t in range(0, size, GROUP):
                    _distances(panel, end, slots, staged, start + t, min(GROUP, size - t), tile, t, power)
            use_tile(tile, terms, start, size, first // lanes, filled, recipe, sink)
        for lane in range(0 if width else filled):
            row = peek(rows, first + lane)
            for k in range(peek(starts, row), peek(starts, row + 1)):
                store(slots, peek(columns, k), 0)


class SparseRows:
    """Takes a CSR matrix with no repeated entries."""

    def __init__(self, X: Any) -> None:
        self.X = X
        self.matrix = read_only(X.indptr, np.int64), read_only(X.indices, np.int32), read_only(X.data, np.float64)
        self.lengths = self.matrix[0][1:] - self.matrix[0][:-1]
        self.entries = len(X.data) / max(X.shape[0], 1)  # of a typical row
        self.is_full = self.entries >= FULL * X.shape[1]
        self.workspaces: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self.most_slots = 1 + min(X.shape[1], len(X.data), MOST_LANES * int(self.lengths.max(initial=0)))

    def squared_norms(self, scale: float, threads: int) -> np.ndarray:
        out = np.empty(self.X.shape[0])
        _norms(self.matrix, scale, out)
        return out

    def stage(self, rows: np.ndarray, recipe: Recipe, precision: Precision, threads: int) -> tuple[Any, ...]:
        count = int(self.lengths[rows].sum())
        width = self.X.shape[1] if self.is_full and len(rows) >= GROUP else 0  # fewer would not repay a dense panel
        values = scratch("staged", max(count, (len(rows) + GROUP) * width), precision.word)
        values[: len(rows) * width] = 0
        staged = np.empty(len(rows) + 1, np.int64), scratch("staged columns", count, np.int32), values
        terms = np.empty(2 * len(rows), precision.dtype)
        _stage(self.matrix, rows, recipe, width, staged, terms)
        return width, staged, terms

    def _workspace(self) -> tuple[np.ndarray, np.ndarray]:
        """This thread's map from columns to slots, which each sweep leaves zero, and its panel."""
        if (thread := threading.get_ident()) not in self.workspaces:
            panel = aligned(self.most_slots * (MOST_LANES + 2 * GROUP), np.float32)
            self.workspaces[thread] = np.zeros(self.X.shape[1], np.int32), panel
        return self.workspaces[thread]

    def sweep(
        self, rows: np.ndarray, recipe: Recipe, power: int | None, staged: Any, sink: Sink, precision: Precision
    ) -> Callable[[], None]:
        """A job for any number of threads, which runs staged rows past each panel of `rows`."""
        tickets, width = np.zeros(1, np.int64), staged[0]

        def work() -> None:
            slots, panel = self._workspace()
            panel = scratch("panel", width * MOST_LANES, precision.word) if width else panel.view(precision.word)
            tile = scratch("tile", WORKSPACE, precision.dtype)
            _sweep(self.matrix, rows, recipe, power, *staged, sink, slots, panel, tile, tickets)

        return work
