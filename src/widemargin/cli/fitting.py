"""Choosing the settings, fitting, and scoring on rows that the fit has not seen."""

import math
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit

import widemargin
from widemargin.cli.console import progress
from widemargin.cli.examples import Examples
from widemargin.cli.folds import class_numbers, deal
from widemargin.cli.scores import ClassScore, Score, ValueScore, new_score
from widemargin.files.prepared_model import PreparedModel
from widemargin.files.scaling import Scaling, mean_and_deviation
from widemargin.files.table import listing
from widemargin.formulations import Formulation
from widemargin.kernels.kernel import Kernel
from widemargin.training import TrainingSet, prepare
from widemargin.tuning import grids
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
        model = _fit(_estimator(task, settings), _rows(examples, training), settings)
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
    """The walk that SVCCV and SVRCV make, with plain fits, since they do not cover the nu formulations."""
    axes, splits = _nu_axes(examples, settings), list(_folds(examples, settings, settings.seed).split())

    def settings_at(point: grids.Point) -> Settings:
        return replace(settings, C=point.C or None, gamma=point.gamma or None)

    def merits(point: grids.Point) -> np.ndarray:
        candidate = replace(settings_at(point), probability=False)
        try:
            return np.array([_merit(_score(examples, candidate, [split]), settings) for split in splits])
        except ValueError:  # no margin with this gamma; if there is none with any, the final fit says why
            return np.full(len(splits), math.nan)

    scores = grids.explore(axes, lambda points: {each: merits(each) for each in progress(points, "Tuning", "setting")})
    return settings_at(grids.best_of(scores, axes)), len(scores)


def _nu_axes(examples: Examples, settings: Settings) -> list[grids.Axis]:
    X = Scaling.learn(examples.X, settings.scale).apply(examples.X)
    is_regression, ones = examples.task == "regression", np.ones(len(examples.y))
    y = examples.y / (mean_and_deviation(examples.y)[1] if settings.scale else 1) if is_regression else ones
    shared = _shared_parameters(settings)
    kernel = Kernel(settings.kernel, 0.0, shared.get("degree", 3), shared.get("coef0", 0.0))

    def data_at(gamma: float | str) -> TrainingSet:
        return prepare(X, y, ones, kernel, Formulation("nu_svr"), gamma=gamma)

    Cs = gammas = grids.UNUSED
    if settings.kernel != "linear":
        span = grids.gamma_span(settings.kernel)
        gammas = grids.axis("gammas", settings.gamma, lambda: grids.central_gamma(data_at("scale")), span)
    if is_regression:
        middle: float | str = gammas.centre or settings.gamma or "scale"
        Cs = grids.axis("Cs", settings.C, lambda: grids.central_C(data_at(middle)), grids.C_SPAN)
    return [Cs, gammas, grids.UNUSED]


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
