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
from widemargin.cli.folds import class_numbers, deal
from widemargin.cli.scores import ClassScore, Score, ValueScore, new_score
from widemargin.files.prepared_model import PreparedModel
from widemargin.files.scaling import Scaling, mean_and_deviation
from widemargin.files.table import listing
from widemargin.tuning.folds import sampled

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
    task, tried, searched_rows = examples.task, 0, 0
    if task == "outliers":
        settings = replace(settings, nu=settings.nu or _OUTLIER_SHARE)
    elif settings.tune and _is_open(task, settings) and _folds(examples, settings, settings.seed).get_n_splits() > 1:
        if settings.nu is not None:
            sample = _sample(examples, settings)
            (settings, tried), searched_rows = _search_for_nu(sample, settings), len(sample.y)
        else:
            try:
                return _search(examples, settings)
            except ValueError:
                if not settings.is_hard_margin:  # if no gamma gives a hard margin, a plain fit finds the rows to blame
                    raise
    try:
        model = _fit(_estimator(task, settings), examples, settings)
    except widemargin.NotSeparableError as error:
        raise ValueError(_not_separable(examples, error.rows)) from None
    return Fit(model, model.estimator, settings, tried, searched_rows)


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
    parameters = _shared_parameters(settings)
    parameters |= {name: value for name, value in numbers.items() if value is not None}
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
    if settings.probability:
        parameters |= {"probability": True, "random_state": settings.seed}
    return parameters


def _is_open(task: str, settings: Settings) -> bool:
    """Whether the formulation has a value that the user has not fixed."""
    if settings.gamma is None and settings.kernel != "linear":
        return True
    if task == "regression":
        return settings.C is None or (settings.nu is None and settings.epsilon is None)
    return settings.C is None and settings.nu is None


def _search(examples: Examples, settings: Settings) -> Fit:
    fixed = {"Cs": settings.C, "gammas": settings.gamma, "epsilons": settings.epsilon}
    parameters = _shared_parameters(settings)
    parameters |= {name: [value] for name, value in fixed.items() if value is not None}
    parameters |= {"cv": _folds(examples, settings, settings.seed), "max_rows": settings.tune_rows}
    parameters |= {"random_state": settings.seed, "verbose": sys.stderr.isatty()}
    if examples.task == "regression":
        is_small = min(len(examples.y), settings.tune_rows) < 20 * settings.folds  # R squared is erratic on few rows
        search = widemargin.SVRCV(scoring="neg_mean_squared_error" if is_small else None, **parameters)
    else:
        search = widemargin.SVCCV(scoring="balanced_accuracy" if settings.balanced else None, **parameters)
    model = _fit(search, examples, settings)
    chosen = replace(settings, **search.best_params_)
    return Fit(model, search.best_estimator_, chosen, len(search.cv_results_["params"]), search.n_searched_rows_)


def _search_for_nu(examples: Examples, settings: Settings) -> tuple[Settings, int]:
    """A plain grid, since SVCCV and SVRCV do not cover the nu formulations."""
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
    splits = list(_folds(examples, settings, settings.seed).split())
    best, best_merit = candidates[-1], -math.inf
    for candidate in progress(candidates, "Tuning", "setting"):
        with suppress(ValueError):  # no margin with this gamma; if there is none with any, the final fit says why
            score = _score(examples, candidate, splits)
            if (merit := _merit(score, settings)) > best_merit:
                best, best_merit = candidate, merit
    return best, len(candidates)


def _merit(score: Score, settings: Settings) -> float:
    if isinstance(score, ValueScore):
        return -score.squared_error
    assert isinstance(score, ClassScore)
    return score.balanced_accuracy if settings.balanced else score.accuracy


def _folds(examples: Examples, settings: Settings, seed: int) -> PredefinedSplit:
    return PredefinedSplit(deal(class_numbers(examples.y, examples.task), examples.copies, settings.folds, seed))


def _sample(examples: Examples, settings: Settings) -> Examples:
    classes = class_numbers(examples.y, examples.task)
    return _rows(examples, np.flatnonzero(sampled(np.ones(len(classes)), settings.tune_rows, classes, settings.seed)))


def _rows(examples: Examples, rows: np.ndarray) -> Examples:
    return replace(examples, X=examples.X[rows], y=examples.y[rows], copies=examples.copies[rows])


def _not_separable(examples: Examples, rows: list[int]) -> str:
    table = examples.table
    places = listing([str(place) for place in table.places[sorted(rows)]])
    return (
        f"{table.source} has no hard margin with this kernel: {table.place_word}s {places} cannot all be satisfied. "
        "Check them, or leave out --hard-margin"
    )
