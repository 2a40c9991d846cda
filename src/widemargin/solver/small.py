"""Problems that fit one block. Small ones are solved in float64, and the smallest polished to the exact optimum."""

import numpy as np

from widemargin.kernels.gram import EXACT, Gram, Precision
from widemargin.runtime.memory import round_up
from widemargin.solver.feasible import repaired
from widemargin.solver.problem import Problem, Settings
from widemargin.solver.resident import fresh_block
from widemargin.solver.search import Search
from widemargin.solver.smo import Subproblem, multiply
from widemargin.solver.subproblem import PADDING, by_pivoting, by_smo, smo_patience

POLISH_ROWS = 320  # more rows than this are solved to `tol` only, as large problems are
MOST_ROWS = 600  # that are solved in float64 throughout
MOST_VARIABLES = 2000
MOST_WORK = 7e8  # multiply-adds for the block; beyond, growing the data computes far fewer values
ROUGH_PATIENCE = 8  # SMO steps for each variable; beyond, dropping the idle ones repays the decomposition
ATTEMPTS = 12  # each wins several digits, unless rounding is all that is left
SMO_ACCURACY = 1e-3  # beyond this, pivoting is faster


def whole_precision(gram: Gram, problem: Problem, settings: Settings) -> Precision | None:
    """The precision in which to try the problem as one block, if any."""
    count = len(problem.reward)
    if 16 * count**2 > settings.cache_bytes:
        return None
    if len(problem.rows) <= MOST_ROWS:
        return EXACT
    fits = count <= MOST_VARIABLES and count**2 * gram.cost <= MOST_WORK and not gram.has_cheap_product
    return gram.precisions[0] if fits else None


def _refresh(search: Search, part: Subproblem) -> None:
    """Compute the gradient afresh, free of the errors of earlier steps."""
    search.forget_support()
    if search.precision is EXACT or not search.settings.checked:
        multiply(part, part.gradient)
        search.outputs[:] = part.gradient[: search.size]
    else:
        search.outputs[:] = search.fresh_outputs(search.active, EXACT)
    np.subtract(
        search.problem.reward.reshape(search.layers, -1),
        search.outputs,
        out=part.gradient[: len(part.beta)].reshape(search.layers, -1),
    )
    search.survey()


def _snap(search: Search) -> None:
    """Put on its bound a variable that only rounding keeps off it, since being free decides the level."""
    beta, problem = search.beta, search.problem
    crumb = min(search.rounding / (search.largest_size**2 + 1e-300), 1e-13 * np.abs(beta).max())
    for edge in problem.lower, problem.upper:
        np.copyto(beta, edge, where=np.abs(beta - edge) <= crumb)


def _solve_exactly(search: Search, part: Subproblem) -> None:
    polish, crawling = search.settings.checked and search.size <= POLISH_ROWS, False
    for _ in range(ATTEMPTS):
        search.report()
        loose = max(search.goal, SMO_ACCURACY * search.unit, 1e-5 * search.gap)
        if search.gap <= (8 * search.rounding if polish else 0) or search.must_stop() or search.margin_vanished():
            return
        if search.gap > loose and not crawling:
            crawling = not by_smo(search, part, 0.9 * loose, smo_patience(search, len(part.beta)))
        elif polish or search.gap > search.goal:
            by_pivoting(search, part, search.rounding, counted=search.gap > search.goal)
            _snap(search)
            polish = False
        else:
            return
        _refresh(search, part)


def _solve_roughly(search: Search, part: Subproblem) -> bool:
    for _ in range(4):
        search.report()
        goal, patience = max(0.9 * search.goal, 1e-4 * search.gap), ROUGH_PATIENCE * len(part.beta)
        if search.gap > search.goal and not search.must_stop():
            done = by_smo(search, part, goal, patience)
            _refresh(search, part)
            if not done:
                break
    return search.gap <= search.goal or search.must_stop()


def solve_whole(search: Search, warm: bool) -> bool:
    """Returns False if the problem is too hard for this, and the decomposition should go on from here."""
    problem, count = search.problem, len(search.beta)
    rows = problem.rows if search.layers == 1 else np.tile(problem.rows, search.layers)
    matrix, stride = fresh_block(search.gram, rows, search.precision)
    box = problem.lower, problem.upper, problem.group, len(problem.sums)
    part = Subproblem(matrix, stride, search.beta, np.zeros(round_up(count, PADDING)), *box)
    if warm or any(problem.sums):
        _refresh(search, part)
        variables, values = repaired(search)
        search.beta[variables] = values
        _refresh(search, part)
    else:
        part.gradient[:count] = problem.reward
        search.survey()
    if search.size <= MOST_ROWS:
        _solve_exactly(search, part)
    elif not _solve_roughly(search, part):
        return False
    search.recompute_objective()
    return True
