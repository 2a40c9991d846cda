"""Dense rows, read straight from the caller's array: centred, scaled and rounded on their way into a tile."""

from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.kernels.gram import Precision
from widemargin.kernels.tiles import (
    GROUP,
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
from widemargin.runtime.cpu import LINE_BYTES, STRIP_BYTES
from widemargin.runtime.jit import inline, jit
from widemargin.runtime.memory import read_only, round_up, scratch
from widemargin.runtime.simd import peek, store, take_ticket, transpose_square
from widemargin.runtime.threads import fork_safe_lock, together

LONGEST = 46_000  # of a row of 16-bit integers, so that an inner product fits 32 bits
BATCH = 64  # rows that a thread takes at a time

_QUANTISING = fork_safe_lock()


@inline
def _squared_norm(X: np.ndarray, row: int, centre: np.ndarray, scale: float) -> float:
    total = 0.0
    for k in range(len(centre)):
        value = (peek(X, row * len(centre) + k) - peek(centre, k)) * scale
        total += value * value
    return total


@inline
def _convert_row(
    X: np.ndarray, row: int, centre: np.ndarray, scale: float, depth: int, out: np.ndarray, at: int
) -> tuple[float, float]:
    """Write one row as `depth` words. Returns the unit of those words, and the squared norm of the row."""
    width = len(centre)
    start, norm = row * width, 0.0
    if depth == width:
        for k in range(width):
            value = (peek(X, start + k) - peek(centre, k)) * scale
            store(out, at + k, value)
            norm += value * value
        return 1.0, norm
    # Two 16-bit integers a word. No entry may pass 2**15, and the 4-norm bounds them all in a sum that vectorises.
    fourth = 0.0
    for k in range(width):
        value = (peek(X, start + k) - peek(centre, k)) * scale
        norm += value * value
        fourth += (value * value) * (value * value)
    unit = max(np.sqrt(norm) / (LONGEST - np.sqrt(width)), np.sqrt(np.sqrt(fourth)) / 32_700, 1e-18)
    factor, squares = scale / unit, np.int32(0)
    for k in range(width // 2):
        low = np.int32(np.rint((peek(X, start + k) - peek(centre, k)) * factor))
        high = np.int32(np.rint((peek(X, start + depth + k) - peek(centre, depth + k)) * factor))
        store(out, at + k, np.int32(low & 0xFFFF | high << 16))
        squares = np.int32(squares + low * low + high * high)
    if width & 1:
        low = np.int32(np.rint((peek(X, start + depth - 1) - peek(centre, depth - 1)) * factor))
        store(out, at + depth - 1, low & 0xFFFF)
        squares = np.int32(squares + low * low)
    return unit, squares * unit * unit


@inline
def _stage_row(X: np.ndarray, row: int, centre: Any, known: Any, scale: float, depth: int, out: Any, at: int) -> Any:
    """X is the caller's array, with a `centre`; or rows already converted, with their `known` units and norms."""
    unit = norm = 0.0
    if centre is not None:
        unit, norm = _convert_row(X, row, centre, scale, depth, out, at)
    if known is not None:
        for k in range(depth):
            store(out, at + k, peek(X, row * depth + k))
        unit, norm = peek(known, 2 * row), peek(known, 2 * row + 1)
    return unit, norm


@jit
def _norms(X: np.ndarray, centre: np.ndarray, scale: float, out: np.ndarray, tickets: np.ndarray) -> None:
    while True:
        first = take_ticket(tickets, 0) * BATCH
        if first >= len(out):
            return
        for row in range(first, min(first + BATCH, len(out))):
            out[row] = _squared_norm(X, row, centre, scale)


@jit
def _stage(
    X: np.ndarray,
    centre: np.ndarray | None,
    known: np.ndarray | None,
    rows: np.ndarray,
    recipe: Recipe,
    depth: int,
    staged: np.ndarray,
    terms: np.ndarray,
    tickets: np.ndarray,
) -> None:
    while True:
        first = take_ticket(tickets, 0) * BATCH
        if first >= len(rows):
            return
        for i in range(first, min(first + BATCH, len(rows))):
            unit, norm = _stage_row(X, rows[i], centre, known, recipe.scale, depth, staged, i * depth)
            terms[2 * i], terms[2 * i + 1] = unit, norm * recipe.norm_weight


@jit
def _sweep(
    X: np.ndarray,
    centre: np.ndarray | None,
    known: np.ndarray | None,
    rows: np.ndarray,
    recipe: Recipe,
    power: int | None,
    depth: int,
    staged: np.ndarray,
    terms: np.ndarray,
    sink: Sink,
    panel: np.ndarray,
    tile: np.ndarray,
    tickets: np.ndarray,
) -> None:
    lanes, side, count = lanes_of(panel), LINE_BYTES // panel.itemsize, len(terms) // 2
    padded = -(-depth // side) * side
    spare = padded * lanes  # where rows wait to be transposed into the panel
    while True:
        first = take_ticket(tickets, 0) * lanes
        if first >= len(rows):
            return
        begin, stop = span_of(sink, first // lanes, count)
        if begin == stop:
            continue
        filled = min(lanes, len(rows) - first)
        for corner in range(0, filled, side):
            for lane in range(corner, min(corner + side, filled)):
                at = spare + (lane - corner) * padded
                unit, norm = _stage_row(X, peek(rows, first + lane), centre, known, recipe.scale, depth, panel, at)
                set_lane(tile, lane, unit, norm, recipe)
            for k in range(0, depth, side):
                transpose_square(panel, spare + k, padded, panel, k * lanes + corner, lanes)
        for start in range(begin, stop, TILE):
            size = min(TILE, stop - start)
            for t in range(0, size, GROUP):
                measure_group(panel, depth, staged, (start + t) * depth, depth, tile, t, power)
            use_tile(tile, terms, start, size, first // lanes, filled, recipe, sink)


class DenseRows:
    def __init__(self, X: np.ndarray, centre: np.ndarray, reused: bool) -> None:
        """Rows that are `reused` keep their 16-bit form, which is a quarter of their size and slow to make."""
        self.reused = reused
        self.quantised: tuple[Any, ...] | None = None
        self.X = read_only(X, X.dtype if X.dtype == np.float32 else np.float64)
        self.centre = centre
        self.entries = X.shape[1]  # of a typical row

    def squared_norms(self, scale: float, threads: int) -> np.ndarray:
        out, tickets = np.empty(len(self.X)), np.zeros(1, np.int64)
        together(lambda: _norms(self.X, self.centre, scale, out, tickets), min(threads, self.X.size >> 18))
        return out

    def _depth(self, precision: Precision) -> int:
        return (self.entries + 1) // 2 if precision.word is np.int32 else self.entries

    def _source(self, recipe: Recipe, precision: Precision, threads: int) -> tuple[Any, ...]:
        """The first arguments of the compiled functions."""
        if precision.word is not np.int32 or not self.reused:
            return self.X, self.centre, None
        with _QUANTISING:
            if self.quantised is None:
                words, terms = (
                    np.empty(len(self.X) * self._depth(precision), np.int32),
                    np.empty(2 * len(self.X), np.float32),
                )
                source, rows = (self.X, self.centre, None), np.arange(len(self.X))
                self._convert(
                    source, rows, recipe._replace(norm_weight=1.0), self._depth(precision), words, terms, threads
                )
                self.quantised = words, None, terms
        return self.quantised

    def _convert(
        self, source: Any, rows: np.ndarray, recipe: Recipe, depth: int, out: Any, terms: Any, threads: int
    ) -> None:
        tickets = np.zeros(1, np.int64)
        together(
            lambda: _stage(*source, rows, recipe, depth, out, terms, tickets), min(threads, len(rows) * depth >> 17)
        )

    def stage(self, rows: np.ndarray, recipe: Recipe, precision: Precision, threads: int) -> tuple[Any, ...]:
        depth = self._depth(precision)
        staged = scratch("staged", (len(rows) + GROUP) * depth, precision.word)
        terms = np.empty(2 * len(rows), precision.dtype)
        self._convert(self._source(recipe, precision, threads), rows, recipe, depth, staged, terms, threads)
        return depth, staged, terms

    def sweep(
        self, rows: np.ndarray, recipe: Recipe, power: int | None, staged: Any, sink: Sink, precision: Precision
    ) -> Callable[[], None]:
        """A job for any number of threads, which runs staged rows past each panel of `rows`."""
        source, tickets = self._source(recipe, precision, 1), np.zeros(1, np.int64)
        words = round_up(staged[0], LINE_BYTES // 4) * (STRIP_BYTES + LINE_BYTES) // 4

        def work() -> None:
            panel, tile = scratch("panel", words, precision.word), scratch("tile", WORKSPACE, precision.dtype)
            _sweep(*source, rows, recipe, power, *staged, sink, panel, tile, tickets)

        return work
