"""Solving the problem on one block: SMO while it pays, then pivoting."""

import numpy as np

from widemargin.kernels.gram import EXACT
from widemargin.runtime.memory import round_up, scratch
from widemargin.solver.pivoting import SIZE, empty_basis, run_pivots
from widemargin.solver.scans import LEVEL
from widemargin.solver.search import Search
from widemargin.solver.smo import WORK_ROWS, Subproblem, run_smo

RELAXATION = 1.35  # overshooting saves a fifth of the steps, but not on stiff (float64) or linear blocks
PADDING = 16  # a block's width is a multiple of this
SLICE_WORK = 2e8  # entries read between returns to Python


def subproblem(search: Search, variables: np.ndarray, matrix: np.ndarray, stride: int) -> Subproblem:
    problem, gradient = search.problem, np.zeros(round_up(len(variables), PADDING))
    rows = variables if search.layers == 1 else variables % search.size
    gradient[: len(variables)] = problem.reward[variables] - search.outputs[rows]
    box = problem.lower[variables], problem.upper[variables]
    return Subproblem(
        matrix, stride, search.beta[variables], gradient, *box, problem.group[variables], len(problem.sums)
    )


def smo_patience(search: Search, count: int) -> int:
    """The SMO steps that cost what pivoting from scratch would, with the price of going over to float64."""
    free = min(search.free, count)
    return (10 if search.precision is EXACT else 100) * count + free * free // (30 if search.has_crawled else 3)


def by_smo(search: Search, part: Subproblem, goal: float, patience: int) -> bool:
    """Whether SMO reached the goal in `patience` steps."""
    width = len(part.gradient)
    work = scratch("smo", WORK_ROWS * width, search.precision.dtype)
    levels, error = search.found[:, LEVEL].copy(), 2 * search.precision.error
    relaxation = 1.0 if search.precision is EXACT or search.gram.has_cheap_product else RELAXATION
    while True:
        budget = int(min(patience, search.steps_left, SLICE_WORK / width))
        steps, done = run_smo(part, levels, max(search.gap, 1e-300), goal, error, budget, work, relaxation)
        search.count(steps, steps * (60 + width * work.itemsize / 20))
        patience -= steps
        if done or patience <= 0 or search.must_stop():
            return done


def by_pivoting(search: Search, part: Subproblem, goal: float, counted: bool = True) -> None:
    count, width = len(part.beta), len(part.gradient)
    basis, patience = empty_basis(part), 20 * count + 100
    while patience > 0 and not search.must_stop():
        budget = min(
            patience, SLICE_WORK / (width * (basis.status[SIZE] + 400)) + 1, search.steps_left if counted else np.inf
        )
        pivots, done = run_pivots(part, basis, goal, int(budget))
        search.count(counted * pivots, pivots * width * (basis.status[SIZE] + 15) / 3)
        patience -= pivots
        if done:
            return
