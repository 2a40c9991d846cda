"""Scoring points. A *path* is one fold at one gamma and epsilon: its fits go up in C, each seeded by the last."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from widemargin.errors import NotSeparableError
from widemargin.kernels.gram import Gram
from widemargin.solver import Settings
from widemargin.solver.small import MOST_VARIABLES
from widemargin.training import TrainingSet, side_by_side
from widemargin.tuning.folds import Fold
from widemargin.tuning.grids import Point
from widemargin.tuning.stored import StoredGram, is_worth_storing

LEAST_SHARERS = 4  # fits that repay storing their kernel values


@dataclass
class Evaluator:
    data_at: Callable[[float], TrainingSet]  # for a gamma
    folds: list[Fold]
    score: Callable[[Any, Any, Any, Any], float]
    settings_at: Callable[[Point], Settings]
    bar: Any = None
    unfinished: set[Point] = field(default_factory=set)  # where some fit stopped short of `tol`

    def __call__(self, points: list[Point]) -> dict[Point, np.ndarray]:
        """Each point's score on each fold; NaN where C is infinite and there is no solution."""
        if self.bar is not None:
            self.bar.total += len(points) * len(self.folds)
        points = sorted(points, key=lambda point: (-point.gamma, point.C))  # the slow paths first
        scores: dict[Point, np.ndarray] = {}
        together: list[Point] = []
        for gamma, group in groupby(points, lambda point: point.gamma):
            data, own = self.data_at(gamma), list(group)
            fits = len(own) * len(self.folds)
            if fits >= LEAST_SHARERS and is_worth_storing(data, self.settings_at(own[0]).cache_bytes):
                scores |= self._run(own, replace(data, gram=StoredGram(data.gram)))  # one matrix at a time
            else:
                together += own
        return scores | self._run(together) if together else scores

    def _run(self, points: list[Point], stored: TrainingSet | None = None) -> dict[Point, np.ndarray]:
        paths: dict[tuple[float, float], dict[Point, Settings]] = defaultdict(dict)
        for point in points:
            paths[point.gamma, point.epsilon][point] = settings = self.settings_at(point)
        jobs, plan = [], []
        for (gamma, _), path in paths.items():
            data = stored or self.data_at(gamma)
            jobs += [partial(_follow, data, fold, path, self.score) for fold in self.folds]
            plan += [(path, number) for number in range(len(self.folds))]
        done = None if self.bar is None else lambda _, outcome: self.bar.update(len(outcome))
        outcomes = side_by_side(jobs, data.gram, len(data.kept), settings.cache_bytes, done)
        scores = {point: np.empty(len(self.folds)) for point in points}
        for (path, number), outcome in zip(plan, outcomes, strict=True):
            for point, (score, finished) in zip(path, outcome, strict=True):
                scores[point][number] = score
                if not finished:
                    self.unfinished.add(point)
        return scores


def _follow(
    data: TrainingSet, fold: Fold, path: dict[Point, Settings], score: Callable[..., float], share: Gram
) -> list[tuple[float, bool]]:
    """Each point's score and whether its fit met `tol`, on as many threads as `share` has."""
    data = fold.training_set(data, data.gram.with_threads(share.threads))
    outcomes, previous = [], None
    # A machine that the solver takes as one block is solved sooner from nothing.
    seeds = 2 * len(data.kept) > MOST_VARIABLES * max(data.classes, 1)
    for point, settings in path.items():
        svm = copy.copy(fold.svm)
        svm.C, svm.gamma, svm.n_jobs = point.C, point.gamma, share.threads
        if not data.classes:
            svm.epsilon = point.epsilon
        try:
            trained = svm._train(data, settings, previous)
        except NotSeparableError:
            outcomes.append((math.nan, True))
        else:
            svm._keep(data, trained)
            outcomes.append((score(svm, fold.X, fold.y, fold.held_weights), svm.fit_status_ == 0))
            previous = trained.model if seeds else None
    return outcomes
