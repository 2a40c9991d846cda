"""The inner loops: one tile of kernel values, made and used up without leaving the L1 cache.

A *panel* holds one strip's worth of rows, transposed, so that each row has a vector lane. The other
side's rows are *staged* one after another, and visit the panel `TILE` at a time:

    K = shape((measure * lane_unit * unit) + lane_bias + bias)

where `measure` is the inner product of two rows, or a sum of powers of their differences.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.runtime.cpu import STRIP_BYTES
from widemargin.runtime.exponential import exp2
from widemargin.runtime.jit import inline
from widemargin.runtime.simd import (
    add_into,
    full_like,
    load_strip,
    magnitude,
    multiply_add,
    peek,
    store,
    where_greater,
)

GROUP = 6  # staged rows whose running sums share the registers
TILE = 4 * GROUP
MOST_LANES = STRIP_BYTES // 4
WORKSPACE = (TILE + 2) * MOST_LANES  # a tile, then each lane's unit and bias

POWER, EXPONENTIAL, TANH = range(3)  # shapes
STORE, SUM, SPREAD = range(3)  # uses of a tile


class Recipe(NamedTuple):
    """One kernel, as the numbers in the formula above. Rows enter as (x - centre) * scale."""

    shape: int
    degree: int = 1
    scale: float = 1.0
    gain: float = 1.0  # multiplies the measure
    offset: float = 0.0  # is added to it
    norm_weight: float = 0.0  # a row's bias is this times its squared norm


class Sink(NamedTuple):
    """Where kernel values go."""

    use: int
    values: np.ndarray  # STORE: the first row of the block
    stride: int  # STORE: the distance between the block's rows; otherwise the number of outputs
    sums: np.ndarray  # SUM and SPREAD: indexed by panel, output and lane
    weights: np.ndarray
    starts: np.ndarray  # SPREAD: with `weights` and `outputs`, a CSR matrix
    outputs: np.ndarray
    spans: np.ndarray  # for each panel, the first and the end of the staged rows that matter; empty for all


@inline
def lanes_of(array: np.ndarray) -> int:
    return STRIP_BYTES // array.itemsize


@inline
def span_of(sink: Sink, panel: int, count: int) -> tuple[Any, Any]:
    return (np.int64(sink.spans[2 * panel]), np.int64(sink.spans[2 * panel + 1])) if len(sink.spans) else (0, count)


@inline
def _accumulate(total: Any, strip: Any, value: Any, power: int | None) -> Any:
    if power is None:
        return multiply_add(strip, value, total)
    distance = magnitude(strip - value)
    return multiply_add(distance, distance, total) if power == 2 else total + distance


@inline
def measure_group(
    panel: np.ndarray, depth: int, staged: np.ndarray, at: int, stride: int, tile: np.ndarray, to: int, power: Any
) -> None:
    """Measure `GROUP` staged rows, from offset `at`, against the panel, into the tile from its row `to`."""
    lanes = lanes_of(panel)
    a = b = c = d = e = f = full_like(load_strip(panel, 0), 0)
    for k in range(depth):
        strip = load_strip(panel, k * lanes)
        a = _accumulate(a, strip, peek(staged, at + k), power)
        b = _accumulate(b, strip, peek(staged, at + k + stride), power)
        c = _accumulate(c, strip, peek(staged, at + k + 2 * stride), power)
        d = _accumulate(d, strip, peek(staged, at + k + 3 * stride), power)
        e = _accumulate(e, strip, peek(staged, at + k + 4 * stride), power)
        f = _accumulate(f, strip, peek(staged, at + k + 5 * stride), power)
    store(tile, to * lanes, a)
    store(tile, (to + 1) * lanes, b)
    store(tile, (to + 2) * lanes, c)
    store(tile, (to + 3) * lanes, d)
    store(tile, (to + 4) * lanes, e)
    store(tile, (to + 5) * lanes, f)


@inline
def set_lane(tile: np.ndarray, lane: int, unit: float, norm: float, recipe: Recipe) -> None:
    lanes = lanes_of(tile)
    store(tile, TILE * lanes + lane, unit * recipe.gain)
    store(tile, (TILE + 1) * lanes + lane, norm * recipe.norm_weight + recipe.offset)


@inline
def _shaped(x: Any, shape: int, degree: int) -> Any:
    if shape == EXPONENTIAL:
        return exp2(x)
    if shape == TANH:
        decay = exp2(magnitude(x) * (-2 / np.log(2)))
        size = (1 - decay) / (1 + decay)
        square = x * x  # near zero the quotient loses its digits, and the series keeps them
        series = x + x * square * (-1 / 3 + square * (2 / 15 + square * (-17 / 315 + square * (62 / 2835))))
        return where_greater(square, 0.04**2, where_greater(x, 0, size, 0 - size), series)
    result = x if degree & 1 else full_like(x, 1)
    while degree > 1:
        degree >>= 1
        x = x * x
        if degree & 1:
            result = result * x
    return result


@inline
def use_tile(
    tile: np.ndarray, terms: np.ndarray, first: int, count: int, panel: int, filled: int, recipe: Recipe, sink: Sink
) -> None:
    """Turn the measures of `count` staged rows, whose units and biases are in `terms`, into kernel values."""
    lanes = lanes_of(tile)
    lane_unit, lane_bias = load_strip(tile, TILE * lanes), load_strip(tile, (TILE + 1) * lanes)
    total = full_like(lane_unit, 0)
    for t in range(count):
        row = first + t
        measure = load_strip(tile, t * lanes) * peek(terms, 2 * row)
        x = multiply_add(measure, lane_unit, lane_bias + peek(terms, 2 * row + 1))
        values = _shaped(x, recipe.shape, recipe.degree)
        if sink.use == SUM:
            total = multiply_add(values, peek(sink.weights, row), total)
        elif sink.use == SPREAD:
            for k in range(peek(sink.starts, row), peek(sink.starts, row + 1)):
                add_into(
                    sink.sums, (panel * sink.stride + peek(sink.outputs, k)) * lanes, values, peek(sink.weights, k)
                )
        elif filled == lanes:
            store(sink.values, row * sink.stride + panel * lanes, values)
        else:
            store(tile, t * lanes, values)
            for lane in range(filled):
                store(sink.values, row * sink.stride + panel * lanes + lane, peek(tile, t * lanes + lane))
    if sink.use == SUM:
        add_into(sink.sums, panel * lanes, total, 1.0)
