"""Passes over the variables of a set of rows.

A variable's *slack* is how far its gradient is from making it want to move; a violator's is negative.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.runtime.jit import inline, jit
from widemargin.runtime.simd import peek, store

# Columns of a survey, which has a row for each group.
HIGHEST, LOWEST, LEVEL, FREE = range(4)
TAKEN = 255  # in place of a side


class Variables(NamedTuple):
    beta: np.ndarray
    reward: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    group: np.ndarray
    outputs: np.ndarray  # K beta, for each row


@inline
def _read(state: Variables, row: int, variable: int) -> tuple[float, bool, bool]:
    """A variable's gradient, and whether it can rise and fall."""
    beta = peek(state.beta, variable)
    gradient = peek(state.reward, variable) - peek(state.outputs, row)
    return gradient, beta < peek(state.upper, variable), beta > peek(state.lower, variable)


@inline
def _slack(excess: float, can_rise: bool, can_fall: bool) -> float:
    return min(-excess if can_rise else np.inf, excess if can_fall else np.inf)


@jit
def survey(state: Variables, rows: np.ndarray, out: np.ndarray) -> tuple[float, int]:
    """Fill a survey, and return the gap and the number of free variables."""
    gap, all_free = 0.0, 0
    for group in range(len(out)):
        highest, lowest, total, free = -np.inf, np.inf, 0.0, 0
        for layer in range(0, len(state.beta), len(state.outputs)):
            for row in rows:
                gradient, can_rise, can_fall = _read(state, row, layer + row)
                member = peek(state.group, layer + row) == group
                highest = max(highest, gradient if can_rise & member else -np.inf)
                lowest = min(lowest, gradient if can_fall & member else np.inf)
                total += gradient if can_rise & can_fall & member else 0.0
                free += can_rise & can_fall & member
        if free:
            level = total / free
        elif highest > -np.inf:
            level = (highest + lowest) / 2 if lowest < np.inf else highest
        else:
            level = lowest if lowest < np.inf else 0.0
        out[group, HIGHEST], out[group, LOWEST], out[group, LEVEL], out[group, FREE] = highest, lowest, level, free
        gap, all_free = max(gap, highest - lowest), all_free + free
    return gap, all_free


@jit
def weigh(state: Variables, sizes: np.ndarray) -> tuple[float, float]:
    """The scale of the rounding error in K beta, per unit of a row's size; and the largest size in the support."""
    squares, largest = 0.0, 0.0
    for layer in range(0, len(state.beta), len(sizes)):
        for row in range(len(sizes)):
            term = peek(state.beta, layer + row) * peek(sizes, row)
            squares += term * term
            largest = max(largest, peek(sizes, row) if term != 0 else 0.0)
    return np.sqrt(squares), largest


@jit
def row_slacks(state: Variables, rows: np.ndarray, found: np.ndarray, out: np.ndarray) -> None:
    """The least slack among each row's variables."""
    for i in range(len(rows)):
        row, least = peek(rows, i), np.inf
        for layer in range(0, len(state.beta), len(state.outputs)):
            gradient, can_rise, can_fall = _read(state, row, layer + row)
            level = peek(found, 4 * peek(state.group, layer + row) + LEVEL)
            least = min(least, _slack(gradient - level, can_rise, can_fall))
        store(out, i, least)


@jit
def add_at(target: np.ndarray, places: np.ndarray, values: np.ndarray, factor: float) -> None:
    for i in range(len(places)):
        store(target, peek(places, i), peek(target, peek(places, i)) + factor * peek(values, i))


@jit
def totals(state: Variables, rows: np.ndarray, found: np.ndarray, unbounded: bool) -> tuple[float, float]:
    """These rows' shares of the objective and of the duality gap, to which an open side of a box adds nothing."""
    objective = duality_gap = 0.0
    for layer in range(0, len(state.beta), len(state.outputs)):
        for row in rows:
            v = layer + row
            beta, gradient = state.beta[v], state.reward[v] - state.outputs[row]
            excess = gradient - found[state.group[v], LEVEL]
            room = state.upper[v] - beta if excess > 0 else beta - state.lower[v]
            objective -= beta * (state.reward[v] + gradient) / 2
            is_open = room == np.inf or (unbounded and room > abs(beta))
            duality_gap += 0.0 if is_open else abs(excess) * room
    return objective, duality_gap


@jit
def grade(
    state: Variables,
    variables: np.ndarray,
    found: np.ndarray,
    unit: float,
    free_first: bool,
    slacks: np.ndarray,
    sides: np.ndarray,
) -> None:
    """Give each variable its slack, in `unit`s, and its *side*: twice its group, plus one if it would fall."""
    size = len(state.outputs)
    for i in range(len(variables)):
        v = peek(variables, i)
        gradient, can_rise, can_fall = _read(state, v if v < size else v - size, v)
        group = peek(state.group, v)
        excess = gradient - peek(found, 4 * group + LEVEL)
        side = 2 * group + (can_fall & ((excess < 0) | (not can_rise)))
        store(slacks, i, _slack(excess, can_rise, can_fall) * (1 / unit))
        store(sides, i, TAKEN if free_first & can_rise & can_fall else side)


@inline
def _threshold(values: np.ndarray, first: int, count: int, rank: int) -> tuple[float, int]:
    """The `rank`-th smallest of a run of values, which are lost, and how many of its equals rank that high."""
    while True:
        a, b, c = (
            peek(values, first + count // 4),
            peek(values, first + count // 2),
            peek(values, first + 3 * count // 4),
        )
        pivot, below, above = max(min(a, b), min(max(a, b), c)), 0, 0
        for i in range(count):
            below += peek(values, first + i) < pivot
            above += peek(values, first + i) > pivot
        if below < rank <= count - above:
            return pivot, rank - below
        kept, downwards = 0, rank <= below
        for i in range(count):
            value = peek(values, first + i)
            store(values, first + kept, value)
            kept += value < pivot if downwards else value > pivot
        rank, count = rank if downwards else rank - (count - above), kept


@jit
def take_least(
    keys: np.ndarray, limit: float, sides: np.ndarray, quota: int, ends: np.ndarray, spare: np.ndarray, places: Any
) -> None:
    """On each side, mark as taken the `quota` smallest keys among those under `limit`.

    `ends` holds a zero for each side, and two more.
    """
    kinds = len(ends) - 2
    for i in range(len(keys)):
        side = min(peek(sides, i), kinds) if peek(keys, i) < limit else kinds
        store(ends, side + 1, peek(ends, side + 1) + 1)
    for side in range(kinds):
        ends[side + 1] += ends[side]
    for i in range(len(keys)):
        side = min(peek(sides, i), kinds) if peek(keys, i) < limit else kinds
        store(spare, peek(ends, side), peek(keys, i))
        store(places, peek(ends, side), i)
        store(ends, side, peek(ends, side) + 1)
    for side in range(kinds):
        first, end = ends[side - 1] if side else 0, ends[side]
        threshold, ties = (
            _threshold(spare, first, end - first, quota) if end - first > quota else (np.float32(np.inf), 0)
        )
        for k in range(first, end):
            i = peek(places, k)
            tied = (peek(keys, i) == threshold) & (ties > 0)
            ties -= tied
            store(sides, i, TAKEN if (peek(keys, i) < threshold) | tied else side)
