"""What SVCCV and SVRCV share: the search, its results, and the refitted model."""

import copy
import math
import warnings
from abc import ABCMeta, abstractmethod
from dataclasses import replace
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, column_or_1d
from tqdm.auto import tqdm

from widemargin.backends.cluster import in_step, is_on_cluster
from widemargin.estimators.base import BaseSVM
from widemargin.estimators.classification import seed_of
from widemargin.estimators.validation import checked_rows, checked_weights, require_finite
from widemargin.kernels.kernel import Kernel
from widemargin.runtime.threads import thread_count
from widemargin.solver import Settings
from widemargin.training import TrainingSet, prepare
from widemargin.tuning import grids
from widemargin.tuning.folds import make_folds, needs_probabilities, sampled, weighted_scorer
from widemargin.tuning.grids import Axis, Point
from widemargin.tuning.paths import Evaluator

GRID_CONSTRAINT = [None, Interval(Integral, 1, None, closed="left"), float, "array-like"]
SEARCH_TOL = 0.02  # for an open search, as a share of the margin; a regression's margin is a few tubes wide

_PASSED_ON = ("kernel", "degree", "coef0", "tol", "cache_size", "max_iter", "n_jobs")


def of_best(name: str) -> Any:
    return property(lambda self: getattr(self.best_estimator_, name), doc=f"`best_estimator_.{name}`.")


class BaseSearch(BaseEstimator, metaclass=ABCMeta):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **{name: BaseSVM._parameter_constraints[name] for name in (*_PASSED_ON, "verbose")},
        "Cs": GRID_CONSTRAINT,
        "gammas": GRID_CONSTRAINT,
        "cv": ["cv_object"],
        "scoring": [None, StrOptions(set(get_scorer_names())), callable],
        "max_rows": [None, StrOptions({"auto"}), Interval(Real, 2, None, closed="left")],
        "random_state": ["random_state"],
    }
    _auto_rows: ClassVar[int]

    Cs: Any
    gammas: Any
    kernel: Any
    coef0: float
    tol: float
    cv: Any
    scoring: Any
    max_rows: Any
    random_state: Any
    verbose: bool
    n_jobs: int | None

    n_features_in_ = of_best("n_features_in_")
    feature_names_in_ = of_best("feature_names_in_")
    support_ = of_best("support_")
    support_vectors_ = of_best("support_vectors_")
    n_support_ = of_best("n_support_")
    dual_coef_ = of_best("dual_coef_")
    intercept_ = of_best("intercept_")
    coef_ = of_best("coef_")
    n_iter_ = of_best("n_iter_")

    _keep_parameters = BaseSVM._keep_parameters

    @abstractmethod
    def _svm(self, **parameters: Any) -> Any:
        """The estimator to tune."""

    def _epsilons(self, data: TrainingSet) -> Axis:
        return grids.UNUSED

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, then fit all rows at the best point. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            For `kernel="precomputed"`, the (n_samples, n_samples) kernel matrix.
        y : array of shape (n_samples,)
        sample_weight : array of shape (n_samples,), optional
            Weighs the rows in each fit, and in the score if that takes weights.
        groups : array of shape (n_samples,), optional
            For a splitter that needs them.
        """
        self._validate_params()
        if is_on_cluster(X):
            X, y, sample_weight = in_step(X, y, sample_weight)
        svm = self._svm(**{name: getattr(self, name) for name in _PASSED_ON})
        axes, scores, rows = self._search(copy.copy(svm), X, y, sample_weight, groups)
        points, best = grids.in_order(scores, axes), grids.best_of(scores, axes)
        if math.isnan(scores[best].mean()):
            raise ValueError(
                "No point of the search has a score on every fold. Either C is infinite and no function fits the "
                "rows, or a fold is too small for the score: use a finite C, or fewer folds."
            )
        names = [name for name, axis in zip(Point._fields, axes, strict=True) if axis is not grids.UNUSED]
        results = _results(points, names, np.array([scores[point] for point in points]))
        index = points.index(best)
        self.best_estimator_ = svm.set_params(**results["params"][index]).fit(X, y, sample_weight)
        self.cv_results_, self.best_index_, self.best_params_ = results, index, dict(results["params"][index])
        self.best_score_ = float(results["mean_test_score"][index])
        self.n_splits_, self.n_searched_rows_ = len(scores[best]), rows
        self.C_, self.gamma_ = best.C, self.best_params_.get("gamma")
        if "epsilon" in names:
            self.epsilon_ = best.epsilon
        return self

    def _search(
        self, svm: Any, given: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[list[Axis], dict[Point, np.ndarray], int]:
        """The axes, each point's scores, and the number of rows that they rest on."""
        X = checked_rows(svm, given, fitting=True)
        if not callable(self.kernel):
            require_finite(svm, X)
        weights = checked_weights(svm, X, sample_weight)
        targets, _ = svm._targets(X, y, weights)
        y = column_or_1d(y) if is_classifier(self) else targets
        splits = check_cv(self.cv, y, classifier=is_classifier(self)).split(X, y, groups)
        is_open = self._is_open()
        weights = sampled(weights, self._row_limit(), targets if is_classifier(self) else None, self._seed())
        targets, final_weights = svm._targets(X, y, weights)
        kernel, threads = Kernel(self.kernel, 0.0, svm.degree, svm.coef0), thread_count(self.n_jobs)

        @cache
        def data_at(gamma: float | str) -> TrainingSet:
            return prepare(X, targets, final_weights, kernel, svm._formulation(), threads, gamma, weights)

        data = data_at("scale")
        axes = self._axes(data, data_at)
        if is_classifier(self):
            svm.probability = needs_probabilities(self.scoring, svm.probability)
            if isinstance(svm.random_state, np.random.RandomState):  # threads would draw from it in any order
                svm.random_state = self._seed()
        keeps_frame = callable(self.scoring) and hasattr(given, "iloc")  # the caller's own function may want it
        if not keeps_frame:
            vars(svm).pop("feature_names_in_", None)
        folds, settings = make_folds(svm, given if keeps_frame else X, y, weights, splits, data), svm._settings()

        def settings_at(point: Point) -> Settings:
            if not is_open:
                return settings
            return replace(settings, tol=max(self.tol, SEARCH_TOL * self._margin(point, data)), checked=False)

        bar = tqdm(total=0, desc="search", unit="fit") if self.verbose else None
        evaluate = Evaluator(data_at, folds, weighted_scorer(svm, self.scoring), settings_at, bar)
        try:
            scores = grids.explore(axes, evaluate)
        finally:
            if bar is not None:
                bar.close()
        if evaluate.unfinished and (not is_open or svm.max_iter >= 0):
            message = (
                f"At {len(evaluate.unfinished)} of the {len(scores)} points searched, a fit stopped short of tol, so "
                "that the score is rough. Scale the columns, lower the largest C, or raise max_iter if it is set."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return axes, scores, int(np.count_nonzero(weights))

    def _seed(self) -> int:
        return seed_of(copy.deepcopy(self.random_state))

    def _has_gamma(self) -> bool:
        return self.kernel in ("rbf", "laplacian", "poly", "sigmoid")

    def _is_open(self) -> bool:
        """Whether the search chooses some of its own points."""
        return self.Cs is None or (self.gammas is None and self._has_gamma()) or getattr(self, "epsilons", 0) is None

    def _row_limit(self) -> float:
        if self.max_rows == "auto":
            return self._auto_rows if self._is_open() else math.inf
        return self.max_rows or math.inf

    def _margin(self, point: Point, data: TrainingSet) -> float:
        """The size of a change in the decision values that matters, in the units of `tol`."""
        return 1.0

    def _axes(self, data: TrainingSet, data_at: Any) -> list[Axis]:
        gammas = grids.UNUSED
        if self._has_gamma():
            span = grids.gamma_span(self.kernel)
            if self.kernel == "poly" and self.coef0 == 0 and self.Cs is None:  # gamma would only rescale C
                span = grids.Span((0,), 0, 0)
            gammas = grids.axis("gammas", self.gammas, lambda: grids.central_gamma(data), span)
        middle = gammas.centre or sorted(gammas.values)[len(gammas.values) // 2]
        Cs = grids.axis("Cs", self.Cs, lambda: grids.central_C(data_at(middle)), grids.C_SPAN)
        return [Cs, gammas, self._epsilons(data)]

    def _best(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def predict(self, X: Any) -> np.ndarray:
        """The predictions of `best_estimator_`."""
        return self._best().predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The score of `best_estimator_` by `scoring`."""
        if self.scoring in (None, "accuracy"):
            return float(self._best().score(X, y, sample_weight))
        return weighted_scorer(self._best(), self.scoring)(self._best(), X, y, sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return "best_estimator_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags


def _results(points: list[Point], names: list[str], scores: np.ndarray) -> dict[str, Any]:
    """Laid out as GridSearchCV's `cv_results_`, less the times: the same search gives the same results."""
    means = scores.mean(axis=1)
    return {
        **{f"param_{name}": np.array([getattr(point, name) for point in points]) for name in names},
        "params": [{name: getattr(point, name) for name in names} for point in points],
        **{f"split{number}_test_score": column.copy() for number, column in enumerate(scores.T)},
        "mean_test_score": means,
        "std_test_score": scores.std(axis=1),
        "rank_test_score": rankdata(np.where(np.isnan(means), np.inf, -means), "min").astype(np.int32),
    }
