"""The folds of a search, and how a model is scored on one."""

import copy
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring, get_scorer

from widemargin.dealing import dealing_order
from widemargin.kernels.gram import Gram
from widemargin.kernels.supplied import take_rows
from widemargin.training import TrainingSet

RARE_CLASS_ROWS = 50  # a sample keeps at least this many rows of a class, if it has them


@dataclass(frozen=True)
class Fold:
    svm: Any  # not fitted, but with this fold's classes
    targets: np.ndarray  # for each row of the Gram matrix
    weights: np.ndarray  # likewise; zero for the rows that this fold does not train on
    X: Any  # the held-out rows
    y: np.ndarray
    held_weights: np.ndarray | None

    def training_set(self, data: TrainingSet, gram: Gram) -> TrainingSet:
        classes = len(self.svm.classes_) if data.classes else 0
        kept = self.weights.nonzero()[0]
        return replace(data, gram=gram, kept=kept, targets=self.targets, weights=self.weights, classes=classes)


def sampled(weights: np.ndarray, most_rows: float, classes: np.ndarray | None, seed: int) -> np.ndarray:
    """The weights, with zero for all but about `most_rows` rows.

    A rare class keeps more than its share of rows, at less weight each.
    """
    rows = weights.nonzero()[0]
    if len(rows) <= most_rows:
        return weights
    classes = np.zeros(len(weights), np.intp) if classes is None else classes
    share, sizes, result = most_rows / len(rows), np.bincount(classes[rows]), np.zeros(len(weights))
    for members in np.split(dealing_order(rows, classes, seed), sizes.cumsum()[:-1]):
        due = share * len(members)
        chosen = members[: max(round(due), RARE_CLASS_ROWS)]
        result[chosen] = weights[chosen] * (due / len(chosen) if round(due) < len(chosen) else 1)
    return result


def make_folds(
    svm: Any, X: Any, y: np.ndarray, weights: np.ndarray, splits: Iterable[Any], data: TrainingSet
) -> list[Fold]:
    """A fold for each split that holds out a row of positive weight."""
    folds, everything, is_weighted = [], np.arange(len(y)), bool((weights[weights > 0] != 1).any())
    for number, (training, held) in enumerate(splits):
        own, held = copy.copy(svm), everything[held]
        held = held[weights[held] > 0]
        if not len(held):
            continue
        own_weights = weights * np.bincount(everything[training], minlength=len(y))
        try:
            if not own_weights.any():
                raise ValueError("It has no rows to train on.")
            targets, own_weights = own._targets(X, y, own_weights)
        except ValueError as error:
            raise ValueError(f"Split {number} of cv cannot be fitted. {error} Use other splits.") from None
        rows, held_weights = data.callers_rows, weights[held] if is_weighted else None
        folds.append(Fold(own, targets[rows], own_weights[rows], take_rows(X, held), y[held], held_weights))
    if not folds:
        raise ValueError("cv holds out no rows, so there is nothing to score on.")
    return folds


def _accuracy(svm: Any, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """Spares the label checks of scikit-learn's, which outlast a small fit."""
    return float(np.average(svm.predict(X) == y, weights=sample_weight))


def weighted_scorer(svm: Any, scoring: Any) -> Callable[[Any, Any, Any, Any], float]:
    """A function of a fitted model, rows, targets and weights. A score that takes no weights is given none."""
    scorer = _accuracy if is_classifier(svm) and scoring in (None, "accuracy") else check_scoring(svm, scoring)
    takes_weights = scoring is None or "sample_weight" in inspect.signature(_metric(scorer)).parameters

    def score(fitted: Any, X: Any, y: Any, weights: Any) -> float:
        extra = {"sample_weight": weights} if takes_weights and weights is not None else {}
        return float(scorer(fitted, X, y, **extra))

    return score


def _metric(scorer: Any) -> Any:
    return getattr(scorer, "_score_func", scorer)


def needs_probabilities(scoring: Any, if_unknown: bool = False) -> bool:
    """Unknown for a plain function, which may ask a model for anything."""
    if scoring is None:
        return False
    methods = getattr(get_scorer(scoring), "_response_method", None)
    return if_unknown if methods is None else set(np.atleast_1d(methods)) == {"predict_proba"}
