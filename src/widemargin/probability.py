"""Class probabilities: a sigmoid for each machine, fitted to cross-validated decision values, then coupled.

With f the decision value of a pair of classes, positive for the earlier one,

    P(earlier | one of the two) = 1 / (1 + exp(A f + B)),   A < 0.

These are LIBSVM's A and B, and scikit-learn's. A lone machine is positive for the later class, so its f is negated.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widemargin.formulations import Formulation, Machine, Task
from widemargin.kernels.gram import Gram, Precision
from widemargin.model import Model
from widemargin.runtime.jit import inline, jit
from widemargin.runtime.threads import parallel_map
from widemargin.solver import Settings, Solution, Start, Status, solve
from widemargin.training import Trained, TrainingSet, side_by_side, train

FOLDS = 5
ENOUGH_HELD_OUT = 300  # support vectors of each class: further folds would not move two parameters
FOLD_TOL = 0.2  # as a share of the margin, or of the decision values' spread if that is less
SPARE_ROWS = 32  # a fold trains on the support vectors, half as many again of the rows next to them, and these
ANCHORS = 64  # support vectors on which a fold's values are lined up with the machine's
PRIOR_ROWS = 3.0  # what the machine's values on its own training rows count for, beside the held-out ones
LEAST_SLOPE = 1e-3  # in log odds over one standard deviation of the decision values
LEAST_CHANCE = 1e-7  # of a class against one other, as in LIBSVM
COUPLING_TOL = 0.005  # divided by the number of classes
LEAST_SWEEPS = 100  # that coupling is allowed
COUPLING_VALUES = 1 << 17  # that one call couples


class Sigmoids(NamedTuple):
    A: np.ndarray
    B: np.ndarray


def train_with_sigmoids(
    data: TrainingSet,
    formulation: Formulation,
    settings: Settings,
    previous: Model | None = None,
    verbose: bool = False,
    seed: int = 0,
) -> Trained:
    """`train`, with each machine's A and B as its extra. `seed` draws the folds."""
    folds = _stratified_folds(data, seed)

    def calibrate(gram: Gram, task: Task, solution: Solution, machine: Machine) -> tuple[float, float]:
        beta, outputs = solution.beta / machine.scale, solution.outputs / machine.scale
        soft = _as_soft_margin(formulation, task, machine)
        held, values = _held_out_values(gram, soft, beta, outputs, machine.intercept, folds[task.rows], settings)
        A, B = _sigmoid(task, outputs + machine.intercept, held, values)
        return A, -B if data.classes == 2 else B

    return train(data, formulation, settings, previous, verbose, calibrate)


def sigmoids_of(trained: Trained) -> Sigmoids:
    """Of what `train_with_sigmoids` returned."""
    return Sigmoids(*np.array(trained.extras).T.copy())


def class_probabilities(values: np.ndarray, sigmoids: Sigmoids, threads: int = 1) -> np.ndarray:
    """From a `Model`'s decision values, a column for each class."""
    A, B = sigmoids
    if len(A) == 1:
        return _chance((B - A * values) * [1, -1])
    classes, step = round((1 + math.sqrt(1 + 8 * len(A))) / 2), 1 + COUPLING_VALUES // len(A)
    chances = np.empty((len(values), classes))

    def couple(start: int) -> None:
        wins = np.ascontiguousarray(_chance(A * values[start : start + step] + B))
        _couple(wins, chances[start : start + step], np.empty((classes + 1, classes)))

    parallel_map(couple, range(0, len(values), step), threads)
    return chances


def _chance(odds_against: np.ndarray) -> np.ndarray:
    """From the logarithm of the odds."""
    return np.clip(1 / (1 + np.exp(np.minimum(odds_against, 100))), LEAST_CHANCE, 1 - LEAST_CHANCE)


def _stratified_folds(data: TrainingSet, seed: int) -> np.ndarray:
    """Each row's fold. The only row of a class has none, so that every fold trains on every class."""
    rows = np.random.default_rng(seed).permutation(data.kept)
    rows = rows[data.targets[rows].argsort(kind="stable")]
    folds = np.full(len(data.targets), -1, np.int8)
    folds[rows] = np.arange(len(rows)) % FOLDS
    folds[rows[np.bincount(data.targets[rows])[data.targets[rows]] == 1]] = -1
    return folds


def _as_soft_margin(formulation: Formulation, task: Task, machine: Machine) -> Task:
    """The task whose optimum at C = 1 is this machine. Unlike nu's, its folds are always feasible."""
    if formulation.is_hard:  # fewer rows only lower the sum of the multipliers, so that none reaches this bound
        return task._replace(weights=np.full(len(task.rows), np.abs(machine.coefficients).sum()))
    return task._replace(weights=task.weights * (formulation.C if formulation.kind == "c_svc" else 1 / machine.scale))


def _fastest_precision(gram: Gram, rows: np.ndarray, coefficients: np.ndarray, error: float) -> Precision:
    """The first arithmetic that gives a machine's decision values to within `error`; failing that, float64."""
    scale = 6 * gram.sizes.max() * np.linalg.norm(coefficients * gram.sizes[rows])
    return next((each for each in gram.precisions if each.error * scale <= error), gram.precisions[-1])


def _held_out_values(
    gram: Gram,
    task: Task,
    beta: np.ndarray,
    outputs: np.ndarray,
    intercept: float,
    folds: np.ndarray,
    settings: Settings,
) -> tuple[np.ndarray, np.ndarray]:
    """Some of the task's rows, and their decision values from machines that were trained without them."""
    support = beta.nonzero()[0]
    if not len(support):
        return support, np.empty(0)
    margins = np.where(beta != 0, -np.inf, task.targets * (outputs + intercept))
    near = np.sort(margins.argsort(kind="stable")[: len(support) * 3 // 2 + SPARE_ROWS])
    loose = replace(settings, tol=max(FOLD_TOL * min(outputs.std(), 1), 1e-9), checked=False, watch=None)
    precision = _fastest_precision(gram, task.rows[support], beta[support], loose.tol / 10)

    def run(fold: int, gram: Gram) -> tuple[np.ndarray, np.ndarray]:
        def product(rows: np.ndarray, cols: np.ndarray, weights: np.ndarray) -> np.ndarray:
            if len(rows) == 0 or len(cols) == 0:
                return np.zeros(len(rows))
            return gram.product(task.rows[rows], task.rows[cols], weights, precision)

        held, used = (folds == fold).nonzero()[0], near[folds[near] != fold]
        removed, anchors = held[beta[held] != 0], used[beta[used] != 0]
        if not len(removed):  # the optimum is the same without these rows
            return held, product(held, support, beta[support]) + intercept
        if not len(anchors) or np.ptp(task.targets[used]) == 0:
            return held[:0], np.empty(0)
        problem = Formulation("c_svc").problem(gram, Task(*(part[used] for part in task)))
        start = Start(beta[used], outputs[used] - product(used, removed, beta[removed]))
        solution = solve(gram, problem, loose, start)
        if solution.status in (Status.MAX_ITER, Status.MAX_TIME):
            return held[:0], np.empty(0)
        # A fold's own intercept can jump by the whole margin when one row leaves, which would drown small values.
        anchors, moved = anchors[:: 1 + len(anchors) // ANCHORS], solution.beta.nonzero()[0]
        values = product(np.concatenate([held, anchors]), used[moved], solution.beta[moved])
        return held, values[: len(held)] + intercept + (outputs[anchors] - values[len(held) :]).mean()

    fewer = max(min(int((beta > 0).sum()), int((beta < 0).sum())), 1)
    wanted = min(FOLDS, math.ceil(FOLDS * ENOUGH_HELD_OUT / fewer))
    jobs = [lambda gram, fold=fold: run(fold, gram) for fold in range(wanted)]
    held, values = zip(*side_by_side(jobs, gram, len(near), settings.cache_bytes), strict=True)
    return np.concatenate(held), np.concatenate(values)


def _sigmoid(task: Task, own_values: np.ndarray, held: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """Platt's A and B for the positive class.

    A few held-out rows can be wrong by chance, and a class of one has none. So the machine's values on its own rows
    join them with a small weight, and each class keeps its share of the task's weight.
    """
    signs, weights, is_positive = task.targets, task.weights, task.targets > 0
    own = np.concatenate([rows[:: 1 + len(rows) // ANCHORS] for rows in map(np.flatnonzero, (is_positive, signs < 0))])
    rows = np.concatenate([held, own])
    values, shares = np.concatenate([values, own_values[own]]), weights[rows]
    shares[len(held) :] *= PRIOR_ROWS / len(own)
    side, sides = is_positive[rows].astype(np.intp), is_positive.astype(np.intp)
    shares *= (np.bincount(sides, weights) / np.bincount(side, shares) / weights.sum())[side]
    negatives, positives = np.bincount(sides)
    aims = np.where(side, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    middle = float((shares * values).sum())
    spread = math.sqrt((shares * (values - middle) ** 2).sum())
    if spread <= 1e-12 * abs(middle):  # the machine is a constant
        spread = 1.0
    slope, level = _logistic_fit((values - middle) / spread, aims, shares)
    return -slope / spread, slope * middle / spread - level


@inline
def _log_loss(x: np.ndarray, aims: np.ndarray, shares: np.ndarray, slope: float, level: float) -> tuple[float, ...]:
    """The loss, its two derivatives and its three second ones."""
    loss = by_slope = by_level = xx = x1 = ones = 0.0
    for i in range(len(x)):
        odds = slope * x[i] + level
        small = math.exp(-abs(odds))
        chance = (1.0 if odds >= 0 else small) / (1 + small)
        miss, bend = shares[i] * (chance - aims[i]), shares[i] * small / (1 + small) ** 2
        loss += shares[i] * (max(odds, 0.0) - aims[i] * odds + math.log1p(small))
        by_slope, by_level = by_slope + miss * x[i], by_level + miss
        xx, x1, ones = xx + bend * x[i] * x[i], x1 + bend * x[i], ones + bend
    return loss, by_slope, by_level, xx + 1e-14, x1, ones + 1e-14


@jit
def _logistic_fit(x: np.ndarray, aims: np.ndarray, shares: np.ndarray) -> tuple[float, float]:
    """Newton's method on the log odds `slope * x + level`, for an x of mean 0 and deviation 1."""
    mean = 0.0
    for i in range(len(x)):
        mean += shares[i] * aims[i]
    slope, level = LEAST_SLOPE, math.log(mean / (1 - mean))
    loss, by_slope, by_level, xx, x1, ones = _log_loss(x, aims, shares, slope, level)
    if by_slope >= 0:  # the loss is convex, so no steeper slope is better
        return slope, level
    for _ in range(100):
        determinant = xx * ones - x1 * x1
        turn, shift = (x1 * by_level - ones * by_slope) / determinant, (x1 * by_slope - xx * by_level) / determinant
        gain, step = -(turn * by_slope + shift * by_level), 1.0
        if not gain > 1e-12 * loss:
            break
        found = _log_loss(x, aims, shares, slope + turn, level + shift)
        while found[0] > loss - 1e-4 * step * gain and step > 1e-10:
            step /= 2
            found = _log_loss(x, aims, shares, slope + step * turn, level + step * shift)
        slope, level = slope + step * turn, level + step * shift
        loss, by_slope, by_level, xx, x1, ones = found
    return max(slope, LEAST_SLOPE), level


@jit
def _couple(wins: np.ndarray, chances: np.ndarray, work: np.ndarray) -> None:
    """For each row, the p of sum 1 that minimises p' Q p = sum over pairs of (r[j, i] p[i] - r[i, j] p[j])^2.

    r[i, j] is the chance that i beats j. This is the second method of Wu, Lin and Weng (2004). It stops where LIBSVM
    does, so that a model gives the same probabilities in both.
    """
    classes = chances.shape[1]
    Q, pull = work[:classes], work[classes]  # pull = Q p
    for row in range(len(wins)):
        p, machine = chances[row], 0
        for i in range(classes):
            p[i], Q[i, i] = 1 / classes, 0.0
        for i in range(classes):
            for j in range(i + 1, classes):
                win = wins[row, machine]
                Q[i, j] = Q[j, i] = -win * (1 - win)
                Q[i, i] += (1 - win) ** 2
                Q[j, j] += win**2
                machine += 1
        for _ in range(max(LEAST_SWEEPS, classes)):
            value = worst = 0.0
            for i in range(classes):
                total = 0.0
                for j in range(classes):
                    total += Q[i, j] * p[j]
                pull[i], value = total, value + p[i] * total
            for i in range(classes):
                worst = max(worst, abs(pull[i] - value))
            if worst < COUPLING_TOL / classes:
                break
            for i in range(classes):
                rise = (value - pull[i]) / Q[i, i]
                shrink = 1 / (1 + rise)
                p[i] += rise
                value = (value + rise * (rise * Q[i, i] + 2 * pull[i])) * shrink * shrink
                for j in range(classes):
                    pull[j], p[j] = (pull[j] + rise * Q[i, j]) * shrink, p[j] * shrink
