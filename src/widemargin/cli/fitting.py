"""Choosing the settings, fitting, and scoring on rows that the fit has not seen."""

import math
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.model_selection import PredefinedSplit

import widemargin
from widemargin.cli.console import progress
from widemargin.cli.examples import Examples
from widemargin.cli.scores import ClassScore, Score, ValueScore, new_score
from widemargin.files.prepared_model import PreparedModel
from widemargin.files.scaling import Scaling, mean_and_deviation
from widemargin.files.table import listing

_ONE_FOLD_ABOVE = 50_000  # a fifth of this many rows already gives a score to within a percent
_OUTLIER_SHARE = 0.05


@dataclass(frozen=True)
class Settings:
    """What the user asked for. A value of None is left to the search, or to the estimator's default."""

    kernel: str
    C: float | None
    gamma: float | None
    epsilon: float | None
    nu: float | None
    degree: int | None
    probability: bool
    balanced: bool
    scale: bool
    tune: bool
    tune_rows: int
    folds: int
    seed: int

    @property
    def is_hard_margin(self) -> bool:
        return self.C is not None and math.isinf(self.C)


@dataclass
class Fit:
    model: PreparedModel
    svm: Any
    settings: Settings
    tried: int = 0  # how many settings the search compared
    searched_rows: int = 0


def fit_model(examples: Examples, settings: Settings) -> Fit:
    """Tune what the user left open, on a sample if there are many rows, and then fit every row."""
    task = examples.task
    if task == "outliers":
        settings = replace(settings, nu=settings.nu or _OUTLIER_SHARE)
    sample = _sample(examples, settings)
    can_tune = settings.tune and task != "outliers" and _folds(sample, settings, settings.seed).get_n_splits() > 1
    search, tried = None, 0
    if can_tune and (settings.nu is not None or settings.is_hard_margin):
        settings, tried = _search_gamma(sample, settings)
    elif can_tune and _open_settings(task, settings):
        search = _fit(_search(sample, settings, is_final=sample is examples), sample, settings)
        found = search.estimator
        tried = len(found.cv_results_["mean_test_score"])
        gamma = None if settings.kernel == "linear" else found.gamma_
        settings = replace(settings, C=found.C_, gamma=gamma, epsilon=getattr(found, "epsilon_", None))
    if search is not None and sample is examples:
        return Fit(search, search.estimator.best_estimator_, settings, tried, len(sample.y))
    try:
        model = _fit(_estimator(task, settings), examples, settings)
    except widemargin.NotSeparableError as error:
        raise ValueError(_not_separable(examples, error.rows)) from None
    return Fit(model, model.estimator, settings, tried, len(sample.y))


def cross_validate(examples: Examples, settings: Settings) -> tuple[Score, str]:
    """Score the settings on other folds than the search used, learning the scaling afresh in each."""
    splits = list(_folds(examples, settings, settings.seed + 1).split())
    if len(examples.y) > _ONE_FOLD_ABOVE:
        return _score(examples, settings, splits[:1]), "on held-out rows"
    return _score(examples, settings, splits), f"in {len(splits)}-fold cross-validation"


def _score(examples: Examples, settings: Settings, splits: Any) -> Score:
    task = examples.task
    score = new_score(task, *(mean_and_deviation(examples.y) if task == "regression" else ()))
    for training, held_out in progress(splits, "Scoring", "fold"):
        model = _fit(_estimator(task, replace(settings, probability=False)), _rows(examples, training), settings)
        score.add(examples.y[held_out], model.predict_transformed(model.scaling.apply(examples.X[held_out])))
    return score


def _fit(estimator: Any, examples: Examples, settings: Settings) -> PreparedModel:
    model = PreparedModel(estimator, examples.encoding, Scaling.learn(examples.X, settings.scale), examples.target)
    y = examples.y
    if model.task == "regression" and settings.scale:
        model.target_centre, model.target_spread = mean_and_deviation(y)
        y = (y - model.target_centre) / model.target_spread
    estimator.fit(model.scaling.apply(examples.X), y)
    return model


def _estimator(task: str, settings: Settings) -> Any:
    numbers = {"C": settings.C, "gamma": settings.gamma, "epsilon": settings.epsilon, "nu": settings.nu}
    parameters = _shared_parameters(settings) | {name: value for name, value in numbers.items() if value is not None}
    if settings.probability:
        parameters |= {"probability": True, "random_state": settings.seed}
    if task == "outliers":
        return widemargin.OneClassSVM(**parameters)
    if task == "regression":
        return (widemargin.SVR if settings.nu is None else widemargin.NuSVR)(**parameters)
    return (widemargin.SVC if settings.nu is None else widemargin.NuSVC)(**parameters)


def _shared_parameters(settings: Settings) -> dict[str, Any]:
    parameters: dict[str, Any] = {"kernel": settings.kernel}
    if settings.kernel == "poly":  # with coef0 = 0 there are no terms of lower degree
        parameters |= {"degree": settings.degree or 3, "coef0": 1.0}
    if settings.balanced:
        parameters["class_weight"] = "balanced"
    return parameters


def _open_settings(task: str, settings: Settings) -> bool:
    is_gamma_open = settings.gamma is None and settings.kernel != "linear"
    return settings.C is None or is_gamma_open or (task == "regression" and settings.epsilon is None)


def _search(examples: Examples, settings: Settings, is_final: bool) -> Any:
    fixed = {"Cs": settings.C, "gammas": settings.gamma, "epsilons": settings.epsilon}
    parameters = _shared_parameters(settings) | {name: [value] for name, value in fixed.items() if value is not None}
    parameters |= {"cv": _folds(examples, settings, settings.seed), "verbose": sys.stderr.isatty()}
    if examples.task == "regression":
        return widemargin.SVRCV(scoring="neg_mean_squared_error", **parameters)
    if settings.probability and is_final:
        parameters |= {"probability": True, "random_state": settings.seed}
    return widemargin.SVCCV(scoring="balanced_accuracy" if settings.balanced else "accuracy", **parameters)


def _search_gamma(examples: Examples, settings: Settings) -> tuple[Settings, int]:
    """A plain search for the hard margin and the nu forms, which SVCCV and SVRCV do not cover."""
    X = Scaling.learn(examples.X, settings.scale).apply(examples.X)
    squares = X.multiply(X) if issparse(X) else X * X
    typical = 1 / ((squares.mean(axis=0) - np.square(X.mean(axis=0))).sum() or 1)
    is_gamma_open = settings.gamma is None and settings.kernel != "linear"
    is_C_open = settings.C is None and examples.task == "regression"
    candidates = [
        replace(settings, gamma=gamma, C=C)
        for gamma in ((typical * 2.0 ** np.arange(-4, 5)).tolist() if is_gamma_open else [settings.gamma])
        for C in ([0.25, 1.0, 4.0, 16.0] if is_C_open else [settings.C])
    ]
    if len(candidates) == 1:
        return settings, 0
    splits = list(_folds(examples, settings, settings.seed).split())
    best, best_merit = candidates[-1], -math.inf
    for candidate in progress(candidates, "Tuning", "setting"):
        with suppress(ValueError):  # this kernel leaves no margin; if none does, the final fit says why
            score = _score(examples, candidate, splits)
            if (merit := _merit(score, settings)) > best_merit:
                best, best_merit = candidate, merit
    return best, len(candidates)


def _merit(score: Score, settings: Settings) -> float:
    if isinstance(score, ValueScore):
        return -score.squared_error
    assert isinstance(score, ClassScore)
    return score.balanced_accuracy if settings.balanced else score.accuracy


def _shuffled(examples: Examples, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows in random order within each class, and the size of each class."""
    order = np.random.default_rng(seed).permutation(len(examples.y))
    if examples.task != "classification":
        return order, np.array([len(order)])
    _, classes, sizes = np.unique(examples.y, return_inverse=True, return_counts=True)
    _, firsts = np.unique(classes, return_index=True)  # so that renaming a class changes no fold
    return order[np.argsort(firsts[classes][order], kind="stable")], sizes[np.argsort(firsts)]


def _folds(examples: Examples, settings: Settings, seed: int) -> PredefinedSplit:
    """Stratified folds. The only row of a class is never held out, so that every fit sees every class."""
    order, sizes = _shuffled(examples, seed)
    order = order[np.repeat(sizes > 1, sizes)]
    folds = np.full(len(examples.y), -1)
    folds[order] = np.arange(len(order)) % settings.folds
    return PredefinedSplit(folds)


def _sample(examples: Examples, settings: Settings) -> Examples:
    """About `tune_rows` rows with the classes in proportion, but with a row for each fold from a rare one."""
    if len(examples.y) <= settings.tune_rows:
        return examples
    order, sizes = _shuffled(examples, settings.seed)
    share = settings.tune_rows / len(order)
    parts = [rows[: max(round(share * len(rows)), settings.folds)] for rows in np.split(order, np.cumsum(sizes)[:-1])]
    return _rows(examples, np.sort(np.concatenate(parts)))


def _rows(examples: Examples, rows: np.ndarray) -> Examples:
    return replace(examples, X=examples.X[rows], y=examples.y[rows])


def _not_separable(examples: Examples, rows: list[int]) -> str:
    table = examples.table
    places = listing([str(place) for place in table.places[sorted(rows)]])
    return (
        f"{table.source} has no hard margin with this kernel: {table.place_word}s {places} cannot all be satisfied. "
        "Check them, or leave out --hard-margin"
    )
