"""A starting point for a linear kernel with many columns: coordinate descent that keeps w.

One variable moves at a time, so the sum is held by an augmented Lagrangian: the level rises by
`stiffness` times the sum's excess, at once and again after each pass.
"""

from typing import Any

import numpy as np

from widemargin.kernels.linear import LinearGram, add_row, row_dot
from widemargin.runtime.jit import jit
from widemargin.solver.scans import Variables
from widemargin.solver.search import Search

WIDE = 10  # rows for each column, up to which this is faster than growing the data
PATIENCE = 8  # passes' worth of work in which the violation must halve
STIFFNESS = 0.05  # as a share of the mean squared norm


@jit
def _pass(
    values: Any,
    starts: Any,
    columns: Any,
    centre: Any,
    state: Variables,
    rows: np.ndarray,
    curvatures: np.ndarray,
    stiffness: float,
    order: np.ndarray,
    idle: float,
    w: np.ndarray,
    level: float,
) -> tuple[int, int, float, float]:
    """Visit `order`, and drop from it variables with more slack than `idle`.

    Returns how many are kept, how many moved, the worst violation and the level.
    """
    kept, steps, worst = 0, 0, 0.0
    for v in order:
        place = v if v < len(rows) else v - len(rows)
        excess, beta = state.reward[v] - row_dot(values, starts, columns, centre, rows[place], w) - level, state.beta[v]
        moved = min(max(beta + excess / curvatures[place], state.lower[v]), state.upper[v])
        if moved != beta:
            add_row(values, starts, columns, centre, rows[place], moved - beta, w)
            state.beta[v], level = moved, level + stiffness * (moved - beta)
            steps, worst = steps + 1, max(worst, abs(excess))
        elif abs(excess) > idle:
            continue
        order[kept] = v
        kept += 1
    return kept, steps, worst, level


def applies(search: Search) -> bool:
    gram, problem = search.gram, search.problem
    is_wide = isinstance(gram, LinearGram) and WIDE * len(gram.origin) > search.size and gram.largest_size > 0
    return is_wide and problem.sums == (0.0,) and not problem.unreachable_box


def descend(search: Search) -> None:
    """Move beta near the optimum, for as long as that goes quickly. Its sum comes out nearly right."""
    gram, rows, count = search.gram, search.problem.rows, len(search.beta)
    assert isinstance(gram, LinearGram)
    stiffness = STIFFNESS * float(gram.diagonal[rows].mean()) + 1e-300
    fixed = *gram.features(gram.rows), search.state, rows, gram.diagonal[rows] + stiffness, stiffness
    goal, random = 0.3 * search.settings.tol * search.unit, np.random.default_rng(0)
    w, level, order = np.zeros(len(gram.origin)), 0.0, np.arange(count)
    worst, best, work, recalled = np.inf, np.inf, 0, False
    while work < PATIENCE * count and not search.must_stop():
        random.shuffle(order)
        visits = order[: int(min(len(order), search.steps_left))]
        kept, steps, worst, level = _pass(*fixed, visits, worst, w, level)
        excess = float(search.beta.sum())
        level, worst = level + stiffness * excess, max(worst, abs(excess) * stiffness / STIFFNESS)
        search.iterations, work = search.iterations + steps, work + len(order) + count // 20
        if worst <= goal and len(order) == count:
            return
        order = order[:kept]
        if worst < best / 2:
            best, work = worst, 0
        if worst <= goal or (worst < 30 * goal and not recalled):  # look again at those dropped
            order, recalled, best = np.arange(count), True, np.inf
