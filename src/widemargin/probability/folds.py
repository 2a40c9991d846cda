"""Decision values on held-out rows, from folds that start at the machine's own solution.

A fold's own intercept can jump by the whole margin when one row leaves, which would drown small values. So its values
are lined up with the machine's, on average over its *anchors*: the machine's support vectors that it trains on.
"""

import math
import time
from dataclasses import replace

import numpy as np

from widemargin.dealing import dealing_order
from widemargin.formulations import Formulation, Task
from widemargin.kernels.gram import Gram, Precision
from widemargin.runtime.jit import jit
from widemargin.runtime.memory import round_up, scratch
from widemargin.solver import Problem, Settings, Start, Status, solve
from widemargin.solver.resident import fresh_block
from widemargin.solver.small import POLISH_ROWS, whole_precision
from widemargin.solver.smo import WORK_ROWS, Subproblem, multiply, run_smo
from widemargin.solver.subproblem import PADDING
from widemargin.training import TrainingSet, side_by_side

FOLDS = 5
ENOUGH_HELD_OUT = 300  # support vectors of each class: further folds would not move two parameters
FOLD_TOL = 0.2  # as a share of the margin, or of the decision values' spread if that is less
TINY_FOLD_TOL = 1e-3  # on few rows it costs nothing, and keeps rounding from steering the result
SPARE_ROWS = 32  # a fold trains on the support vectors, half as many again of the rows next to them, and these
MOST_PASSES = 2  # solves of one fold; a later one adds the rows that turned out to be inside the margin
PATIENCE = 20  # SMO steps a row, for a fold on one block

HeldOut = tuple[np.ndarray, np.ndarray]  # some of a task's rows, and their decision values

_SOFT = Formulation("c_svc")


def stratified_folds(data: TrainingSet, seed: int) -> np.ndarray:
    """Each row's fold. The only row of a class has none, so that every fold trains on every class."""
    rows = dealing_order(data.kept, data.targets, seed)
    folds = np.full(len(data.targets), -1, np.int8)
    folds[rows] = np.arange(len(rows)) % FOLDS
    folds[rows[np.bincount(data.targets[rows])[data.targets[rows]] == 1]] = -1
    return folds


def held_out_values(
    gram: Gram,
    task: Task,
    beta: np.ndarray,
    outputs: np.ndarray,
    intercept: float,
    folds: np.ndarray,
    settings: Settings,
) -> HeldOut:
    """From machines trained without those rows. `beta` is the task's optimum at C = 1, and `outputs` is K beta."""
    support = beta.nonzero()[0]
    if not len(support) or time.monotonic() > settings.deadline:
        return support[:0], np.empty(0)
    positive = int(np.count_nonzero(beta > 0))
    wanted = min(FOLDS, math.ceil(FOLDS * ENOUGH_HELD_OUT / max(min(positive, len(support) - positive), 1)))
    share = FOLD_TOL if len(beta) > POLISH_ROWS else TINY_FOLD_TOL
    loose = replace(settings, tol=max(share * min(outputs.std(), 1), 1e-9), checked=False, watch=None)
    sizes = gram.sizes[task.rows]
    most_error = loose.tol / (60 * sizes.max() * np.linalg.norm(beta * sizes) + 1e-300)
    problem = _SOFT.problem(gram, task)
    precision = whole_precision(gram, problem, loose)
    if precision is not None and precision.error <= most_error:
        found = _on_one_block(gram, problem, beta, intercept, folds, wanted, loose, precision)
        if found is not None:
            return found
    precision = next((each for each in gram.precisions if each.error <= most_error), gram.precisions[-1])
    return _near_the_margin(gram, task, beta, outputs, intercept, folds, wanted, loose, precision)


def _on_one_block(
    gram: Gram,
    problem: Problem,
    beta: np.ndarray,
    intercept: float,
    folds: np.ndarray,
    wanted: int,
    loose: Settings,
    precision: Precision,
) -> HeldOut | None:
    """SMO on a block that the folds share, which for a small machine costs less than one call of `solve`.

    Returns None if SMO is too slow.
    """
    count, width = len(beta), round_up(len(beta), PADDING)
    block, work = fresh_block(gram, problem.rows, precision), scratch("smo", WORK_ROWS * width, precision.dtype)
    (outputs, gradient), (start, lower, upper) = np.zeros((2, width)), np.empty((3, count))
    values, levels, budget = np.full(count, np.nan), np.array([intercept]), int(min(PATIENCE * count, loose.max_iter))
    part = Subproblem(*block, start, gradient, lower, upper, problem.group, 1)
    multiply(part._replace(beta=beta), outputs)
    for fold in range(wanted):
        _leave_out(fold, folds, beta, problem.lower, problem.upper, start, lower, upper)
        multiply(part, gradient)
        np.subtract(problem.reward, gradient[:count], out=gradient[:count])
        if not run_smo(part, levels, 1.0, loose.tol, 2 * precision.error, budget, work, 1.0)[1]:
            return None
        _read_off(fold, folds, beta, outputs, problem.reward, gradient, values)
    held = np.isfinite(values).nonzero()[0]
    return held, values[held] + intercept


@jit
def _leave_out(
    fold: int,
    folds: np.ndarray,
    beta: np.ndarray,
    all_lower: np.ndarray,
    all_upper: np.ndarray,
    start: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
) -> None:
    """Close the box of the fold's rows, and restore the sum of zero from the class that is left with more."""
    excess = 0.0
    for i in range(len(beta)):
        stays = folds[i] != fold
        start[i], lower[i], upper[i] = beta[i] * stays, all_lower[i] * stays, all_upper[i] * stays
        excess += start[i]
    for i in range(len(beta)):
        if start[i] * excess > 0:
            taken = start[i] if abs(start[i]) < abs(excess) else excess
            start[i], excess = start[i] - taken, excess - taken


@jit
def _read_off(
    fold: int,
    folds: np.ndarray,
    beta: np.ndarray,
    outputs: np.ndarray,
    reward: np.ndarray,
    gradient: np.ndarray,
    values: np.ndarray,
) -> None:
    """Set the values of the fold's rows from its gradient, unless it has no anchors."""
    shift, anchors = 0.0, 0
    for i in range(len(beta)):
        if folds[i] != fold and beta[i] != 0:
            shift, anchors = shift + outputs[i] - (reward[i] - gradient[i]), anchors + 1
    for i in range(len(beta)):
        if folds[i] == fold and anchors:
            values[i] = reward[i] - gradient[i] + shift / anchors


def _near_the_margin(
    gram: Gram,
    task: Task,
    beta: np.ndarray,
    outputs: np.ndarray,
    intercept: float,
    folds: np.ndarray,
    wanted: int,
    loose: Settings,
    precision: Precision,
) -> HeldOut:
    """The first `wanted` folds, each solved on the rows that are likely to matter."""
    support = beta.nonzero()[0]
    margins = np.where(beta != 0, -np.inf, task.targets * (outputs + intercept))
    near = np.sort(margins.argsort(kind="stable")[: len(support) * 3 // 2 + SPARE_ROWS])

    def run(fold: int, gram: Gram) -> HeldOut:
        def product(rows: np.ndarray, cols: np.ndarray, weights: np.ndarray) -> np.ndarray:
            if len(rows) == 0 or len(cols) == 0:
                return np.zeros(len(rows))
            return gram.product(task.rows[rows], task.rows[cols], weights, precision)

        is_held = folds == fold
        held, used = is_held.nonzero()[0], near[~is_held[near]]
        removed, anchors = held[beta[held] != 0], used[beta[used] != 0]
        if not len(removed):  # the optimum is the same without these rows
            return held, product(held, support, beta[support]) + intercept
        if not len(anchors) or np.ptp(task.targets[used]) == 0:
            return held[:0], np.empty(0)
        start = Start(beta[used], outputs[used] - product(used, removed, beta[removed]))
        for _ in range(MOST_PASSES):
            problem = _SOFT.problem(gram, Task(*(part[used] for part in task)))
            solution = solve(gram, problem, loose, start)
            if solution.status in (Status.MAX_ITER, Status.MAX_TIME):
                return held[:0], np.empty(0)
            moved = solution.beta.nonzero()[0]
            values = product(np.arange(len(beta)), used[moved], solution.beta[moved])
            # Where a support vector has left, rows that were far from the margin may now be inside it.
            is_missed = ~is_held & (task.targets * (values + solution.levels[0]) < 1 - 2 * loose.tol)
            is_missed[used] = False
            if not is_missed.any():
                break
            missed = is_missed.nonzero()[0]
            used = np.concatenate([used, missed])
            start = Start(np.concatenate([solution.beta, np.zeros(len(missed))]), values[used])
        return held, values[held] + intercept + (outputs[anchors] - values[anchors]).mean()

    jobs = [lambda gram, fold=fold: run(fold, gram) for fold in range(wanted)]
    held, values = zip(*side_by_side(jobs, gram, len(near), loose.cache_bytes), strict=True)
    return np.concatenate(held), np.concatenate(values)
