"""Scoring points. A *path* is one fold at one gamma and epsilon: its fits go up in C, each seeded by the last."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from widemargin.errors import NotSeparableError
from widemargin.kernels.gram import Gram
from widemargin.solver import Settings
from widemargin.training import TrainingSet, side_by_side
from widemargin.tuning.folds import Fold
from widemargin.tuning.grids import Point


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
        if not points:
            return {}
        paths = defaultdict(list)
        for point in sorted(points, key=lambda point: (-point.gamma, point.C)):  # the slow ones first
            paths[point.gamma, point.epsilon].append(point)
        sets = {gamma: self.data_at(gamma) for gamma in {point.gamma for point in points}}
        plan = [(path, number) for path in paths.values() for number in range(len(self.folds))]
        if self.bar is not None:
            self.bar.total += len(points) * len(self.folds)
        jobs = [
            partial(
                _follow,
                sets[path[0].gamma],
                self.folds[number],
                {point: self.settings_at(point) for point in path},
                self.score,
            )
            for path, number in plan
        ]
        data, cache_bytes = sets[points[0].gamma], self.settings_at(points[0]).cache_bytes
        done = None if self.bar is None else lambda _, outcome: self.bar.update(len(outcome))
        outcomes = side_by_side(jobs, data.gram, len(data.kept), cache_bytes, done)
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
            previous = trained.model
    return outcomes
