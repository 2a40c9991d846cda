"""Training with Platt's sigmoid for each machine."""

import math

import numpy as np

from widemargin.formulations import Formulation, Machine, Task
from widemargin.kernels.gram import Gram
from widemargin.model import Model
from widemargin.probability.coupling import Sigmoids
from widemargin.probability.folds import held_out_values, stratified_folds
from widemargin.runtime.jit import inline, jit
from widemargin.solver import Settings, Solution
from widemargin.training import Trained, TrainingSet, train

PRIOR_SAMPLE = 64  # rows of each class
PRIOR_ROWS = 3.0  # what the machine's values on its own training rows count for, beside the held-out ones
LEAST_SLOPE = 1e-3  # in log odds over one standard deviation of the decision values


def train_with_sigmoids(
    data: TrainingSet,
    formulation: Formulation,
    settings: Settings,
    previous: Model | None = None,
    verbose: bool = False,
    seed: int = 0,
) -> Trained:
    """`train`, with each machine's A and B as its extra. `seed` draws the folds."""
    folds = stratified_folds(data, seed)

    def calibrate(gram: Gram, task: Task, solution: Solution, machine: Machine) -> tuple[float, float]:
        beta, outputs = solution.beta / machine.scale, solution.outputs / machine.scale
        soft = _as_soft_margin(formulation, task, machine)
        held, values = held_out_values(gram, soft, beta, outputs, machine.intercept, folds[task.rows], settings)
        A, B = _sigmoid(task, outputs + machine.intercept, held, values)
        return A, -B if data.classes == 2 else B

    return train(data, formulation, settings, previous, verbose, calibrate)


def sigmoids_of(trained: Trained) -> Sigmoids:
    """Of what `train_with_sigmoids` returned."""
    return Sigmoids(*np.array(trained.extras).T.copy())


def _as_soft_margin(formulation: Formulation, task: Task, machine: Machine) -> Task:
    """The task whose optimum at C = 1 is this machine. Unlike nu's, its folds are always feasible."""
    if formulation.is_hard:  # fewer rows only lower the sum of the multipliers, so that none reaches this bound
        return task._replace(weights=np.full(len(task.rows), np.abs(machine.coefficients).sum()))
    return task._replace(weights=task.weights * (formulation.C if formulation.kind == "c_svc" else 1 / machine.scale))


def _sigmoid(task: Task, own_values: np.ndarray, held: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """Platt's A and B for the positive class.

    A few held-out rows can be wrong by chance, and a class of one has none. So the machine's values on its own rows
    join them with a small weight, and each class keeps its share of the task's weight.
    """
    signs, weights, is_positive = task.targets, task.weights, task.targets > 0
    own = np.concatenate(
        [rows[:: 1 + len(rows) // PRIOR_SAMPLE] for rows in map(np.flatnonzero, (is_positive, signs < 0))]
    )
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
    mean = covariance = 0.0
    for i in range(len(x)):
        mean, covariance = mean + shares[i] * aims[i], covariance + shares[i] * aims[i] * x[i]
    level = math.log(mean / (1 - mean))
    if covariance <= 0:  # the loss is convex, so no steeper slope is better
        return LEAST_SLOPE, level
    # Linear discriminant analysis gives a start, which is too steep only for classes that hardly overlap.
    explained = covariance**2 / (mean * (1 - mean))
    slope = min(covariance / (mean * (1 - mean)) / max(1 - explained, 1e-3), 5.0)
    loss, by_slope, by_level, xx, x1, ones = _log_loss(x, aims, shares, slope, level)
    for _ in range(100):
        determinant = xx * ones - x1 * x1
        turn, shift = (x1 * by_level - ones * by_slope) / determinant, (x1 * by_slope - xx * by_level) / determinant
        gain, step = -(turn * by_slope + shift * by_level), 1.0
        if not gain > 1e-9 * loss:
            break
        found = _log_loss(x, aims, shares, slope + turn, level + shift)
        while found[0] > loss - 1e-4 * step * gain and step > 1e-10:
            step /= 2
            found = _log_loss(x, aims, shares, slope + step * turn, level + step * shift)
        slope, level = slope + step * turn, level + step * shift
        loss, by_slope, by_level, xx, x1, ones = found
    return max(slope, LEAST_SLOPE), level
