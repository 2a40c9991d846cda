"""Small problems: one float64 block, polished to the exact optimum."""

import numpy as np

from widemargin.kernels.gram import EXACT
from widemargin.runtime.memory import round_up
from widemargin.solver.feasible import repaired
from widemargin.solver.resident import fresh_block
from widemargin.solver.search import Search
from widemargin.solver.smo import Subproblem, subtract_rows
from widemargin.solver.subproblem import PADDING, by_pivoting, by_smo, smo_patience

MOST_ROWS = 600
ATTEMPTS = 12  # each wins several digits, unless rounding is all that is left
SMO_ACCURACY = 1e-3  # beyond this, pivoting is faster
POLISH_ROWS = 320  # more rows than this are solved to `tol` only, as large problems are


def _refresh(search: Search, part: Subproblem, zeros: np.ndarray) -> None:
    """Compute the gradient afresh, free of the errors of earlier steps."""
    part.gradient[:] = 0
    subtract_rows(part, zeros)
    np.negative(part.gradient[: search.size], out=search.outputs)
    part.gradient[: len(zeros)] += search.problem.reward
    search.survey()


def _snap(search: Search) -> None:
    """Put on its bound a variable that only rounding keeps off it, since being free decides the level."""
    beta, problem = search.beta, search.problem
    crumb = min(search.rounding / (search.largest_size**2 + 1e-300), 1e-13 * np.abs(beta).max())
    for edge in problem.lower, problem.upper:
        np.copyto(beta, edge, where=np.abs(beta - edge) <= crumb)


def solve_small(search: Search, warm: bool) -> None:
    problem, count = search.problem, len(search.beta)
    rows = problem.rows if search.layers == 1 else np.tile(problem.rows, search.layers)
    block, zeros = fresh_block(search.gram, rows, EXACT), np.zeros(count)
    box = problem.lower, problem.upper, problem.group, len(problem.sums)
    part = Subproblem(*block, search.beta, np.zeros(round_up(count, PADDING)), *box)
    _refresh(search, part, zeros)
    if warm or any(problem.sums):
        variables, values = repaired(search)
        search.beta[variables] = values
        _refresh(search, part, zeros)
    polish = search.settings.checked and search.size <= POLISH_ROWS
    crawling = False
    for _ in range(ATTEMPTS):
        search.report()
        loose = max(search.goal, SMO_ACCURACY * search.unit, 1e-5 * search.gap)
        if search.gap <= (8 * search.rounding if polish else 0) or search.must_stop() or search.margin_vanished():
            break
        if search.gap > loose and not crawling:
            crawling = not by_smo(search, part, 0.9 * loose, smo_patience(search, count))
        elif polish or search.gap > search.goal:
            by_pivoting(search, part, search.rounding, counted=search.gap > search.goal)
            _snap(search)
            polish = False
        else:
            break
        _refresh(search, part, zeros)
    search.recompute_objective()
