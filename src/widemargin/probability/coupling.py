"""From the decision values of pairs of classes to the probability of each class."""

import math
from typing import NamedTuple

import numpy as np

from widemargin.runtime.jit import jit
from widemargin.runtime.threads import parallel_map

LEAST_CHANCE = 1e-7  # of a class against one other, as in LIBSVM
COUPLING_TOL = 0.005  # divided by the number of classes
LEAST_SWEEPS = 100  # that coupling is allowed
COUPLING_VALUES = 1 << 17  # that one call couples


class Sigmoids(NamedTuple):
    A: np.ndarray
    B: np.ndarray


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
