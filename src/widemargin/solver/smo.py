"""Sequential minimal optimisation on a block held in memory.

Each step takes the variable i that most wants to rise, and the j of its group whose fall gains most:

    gain = (gradient[i] - gradient[j])^2 / (K[i, i] + K[j, j] - 2 K[i, j])

Two groups take turns. Lanes past the end of the block hold anything: their masks keep them from winning.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.runtime.cpu import LINE_BYTES
from widemargin.runtime.jit import inline, jit
from widemargin.runtime.simd import (
    add_into,
    full_like,
    lane_numbers,
    largest,
    load_line,
    maximum,
    multiply_add,
    peek,
    store,
    where_greater,
)

# Rows of the workspace. Each group has two masks, zero where a variable can rise or fall and infinite elsewhere.
GRADIENT, DIAGONAL, MASKS = range(3)
WORK_ROWS = MASKS + 4


class Subproblem(NamedTuple):
    """The problem on some variables, with the others held still."""

    matrix: np.ndarray  # flat
    stride: int  # between its rows; a whole number of lines
    beta: np.ndarray
    gradient: np.ndarray  # padded to a whole number of lines
    lower: np.ndarray
    upper: np.ndarray
    group: np.ndarray
    groups: int


@inline
def _winner(best: Any, places: Any) -> tuple[float, int]:
    """The largest value over the lanes, and a place where it was seen."""
    value = largest(best)
    return value, int(largest(where_greater(value, best, 0, places)))


@inline
def _step_and_pick(work: np.ndarray, width: int, matrix: Any, i: int, j: int, step: float, mask: int) -> Any:
    """Update the gradients for a step between the rows at offsets i and j. Returns the best one that can rise."""
    line = LINE_BYTES // work.itemsize
    best = full_like(load_line(work, 0), -np.inf)
    places = here = lane_numbers(best)
    for t in range(0, width, line):
        gradient = multiply_add(load_line(matrix, j + t) - load_line(matrix, i + t), step, load_line(work, t))
        store(work, t, gradient)
        candidate = gradient - load_line(work, mask + t)
        places, best, here = where_greater(candidate, best, here, places), maximum(candidate, best), here + line
    return _winner(best, places)


@inline
def _partner(work: np.ndarray, width: int, matrix: Any, row: int, i: int, floor: float, mask: int) -> Any:
    """The group's gap, and the variable whose fall goes best with the rise of i."""
    line = LINE_BYTES // work.itemsize
    top, diagonal = peek(work, i), peek(work, DIAGONAL * width + i)
    best = gap = full_like(load_line(work, 0), 0)
    places = here = lane_numbers(best)
    for t in range(0, width, line):
        drop = maximum(top - load_line(work, t) - load_line(work, mask + t), 0)
        curvature = multiply_add(load_line(matrix, row + t), -2, load_line(work, DIAGONAL * width + t) + diagonal)
        gain = drop * drop / maximum(curvature, floor)
        places, best, here = where_greater(gain, best, here, places), maximum(gain, best), here + line
        gap = maximum(drop, gap)
    gain, j = _winner(best, places)
    return largest(gap) if gain > 0 else 0.0, j


@inline
def _set_masks(part: Subproblem, work: np.ndarray, width: int, v: int) -> None:
    mask = (MASKS + 2 * peek(part.group, v)) * width + v
    store(work, mask, 0.0 if peek(part.beta, v) < peek(part.upper, v) else np.inf)
    store(work, mask + width, 0.0 if peek(part.beta, v) > peek(part.lower, v) else np.inf)


@inline
def _prepare(part: Subproblem, work: np.ndarray, width: int, levels: np.ndarray, unit: float) -> None:
    for t in range((MASKS + 2 * part.groups) * width):
        store(work, t, np.inf if t >= MASKS * width else 0.0)
    for v in range(len(part.beta)):
        # Measured from the level and in units of the gap, gradients keep their digits in float32.
        store(work, v, (peek(part.gradient, v) - peek(levels, peek(part.group, v))) / unit)
        store(work, DIAGONAL * width + v, peek(part.matrix, v * part.stride + v))
        _set_masks(part, work, width, v)


@jit
def run_smo(
    part: Subproblem,
    levels: np.ndarray,
    unit: float,
    goal: float,
    error: float,
    budget: int,
    work: np.ndarray,
    relaxation: float,
) -> tuple[int, bool]:
    """Move beta and its gradient until the gap is within `goal`. Returns the steps and whether it got there."""
    matrix, stride, beta, lower, upper = part.matrix, part.stride, part.beta, part.lower, part.upper
    width = len(part.gradient)
    _prepare(part, work, width, levels, unit)
    tiny = 1e-25 if work.itemsize == 4 else 1e-280
    steps = group = content = 0
    top, i = _step_and_pick(work, width, matrix, 0, 0, 0.0, MASKS * width)
    while content < part.groups:
        diagonal, gap, j, step = peek(work, DIAGONAL * width + i), 0.0, i, 0.0
        floor = max(error * abs(diagonal), tiny)  # a curvature within its rounding error is not believed
        if top > -np.inf:
            gap, j = _partner(work, width, matrix, i * stride, i, floor, (MASKS + 2 * group + 1) * width)
        if not gap * unit > goal:
            content, i, j = content + 1, 0, 0
        elif steps == budget:
            break
        else:
            curvature = np.float64(diagonal) + peek(work, DIAGONAL * width + j) - 2.0 * peek(matrix, i * stride + j)
            rise, fall = peek(upper, i) - peek(beta, i), peek(beta, j) - peek(lower, j)
            step = min(relaxation * unit * (peek(work, i) - peek(work, j)) / max(curvature, floor), rise, fall)
            store(beta, i, peek(upper, i) if step == rise else min(peek(beta, i) + step, peek(upper, i)))
            store(beta, j, peek(lower, j) if step == fall else max(peek(beta, j) - step, peek(lower, j)))
            _set_masks(part, work, width, i)
            _set_masks(part, work, width, j)
            steps, content = steps + 1, 0
        group = part.groups - 1 - group
        top, i = _step_and_pick(work, width, matrix, i * stride, j * stride, step / unit, (MASKS + 2 * group) * width)
    for v in range(len(beta)):
        store(part.gradient, v, peek(work, v) * unit + peek(levels, peek(part.group, v)))
    return steps, content == part.groups


@jit
def multiply(part: Subproblem, out: np.ndarray) -> None:
    """Set `out`, which is padded as the gradient is, to K beta."""
    for t in range(len(out)):
        out[t] = 0
    for v in range(len(part.beta)):
        if part.beta[v] != 0:
            for t in range(0, len(part.gradient), LINE_BYTES // part.matrix.itemsize):
                add_into(out, t, load_line(part.matrix, v * part.stride + t), part.beta[v])
