"""SVCCV and SVRCV."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from widemargin.estimators import SVC, SVR
from widemargin.training import TrainingSet
from widemargin.tuning import grids
from widemargin.tuning.base import GRID_CONSTRAINT, BaseSearch, of_best
from widemargin.tuning.folds import needs_probabilities

_CLASSIFIER_ONLY = ("probability", "class_weight", "decision_function_shape", "break_ties", "random_state")


def _offers_probabilities(search: Any) -> bool:
    return bool(search.probability or needs_probabilities(search.scoring))


class SVCCV(ClassifierMixin, BaseSearch):
    """`SVC` with C and gamma chosen by cross-validation.

    Parameters
    ----------
    Cs, gammas : list of float, or int, optional
        The values to try, or how many to spread evenly in the logarithm over a range that suits the data. If both are
        given, every pair is solved to `tol`. One that is left out is searched from coarse to fine, with rougher fits.
        `gammas` is ignored for a kernel that has no gamma.
    cv : int, splitter or iterable of splits, default=5
        As for GridSearchCV: a number gives stratified folds, not shuffled.
    scoring : str or callable, optional
        As for GridSearchCV, with one score. By default, accuracy.
    max_rows : int, "auto" or None, default="auto"
        With more rows than this, search on a sample; the final fit has them all. "auto" is 10,000 if a grid is left
        out, and otherwise no limit.
    probability : bool, default=False
        Give the final model `predict_proba`. A score of probabilities, such as "neg_log_loss", implies it.
    random_state : int or RandomState, optional
        Draws the sample, and the folds for `probability`.
    verbose : bool, default=False
        Show a progress bar.
    kernel, degree, coef0, tol, cache_size, class_weight, decision_function_shape, break_ties, max_iter, n_jobs
        As for `SVC`.

    Attributes
    ----------
    C_, gamma_ : float
        The chosen values. `gamma_` is None for a kernel that has none.
    best_estimator_ : SVC
        Fitted to all rows. Its `classes_`, `support_`, `dual_coef_` and so on can be read here too.
    best_score_, best_params_, best_index_, cv_results_, n_splits_
        As for GridSearchCV, with an entry in `cv_results_` for each point tried.
    n_searched_rows_ : int
        The rows that the search used.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVCCV
    >>> SVCCV(Cs=[0.01, 1], gammas=[0.25]).fit(*load_iris(return_X_y=True)).best_params_
    {'C': 1.0, 'gamma': 0.25}
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseSearch._parameter_constraints,
        **{name: SVC._parameter_constraints[name] for name in _CLASSIFIER_ONLY},
    }
    _auto_rows = 10_000

    classes_ = of_best("classes_")

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        cv: Any = 5,
        scoring: Any = None,
        max_rows: int | str | None = "auto",
        tol: float = 1e-3,
        cache_size: float = 200,
        probability: bool = False,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _svm(self, **parameters: Any) -> SVC:
        parameters |= {name: getattr(self, name) for name in _CLASSIFIER_ONLY}
        parameters["probability"] = _offers_probabilities(self)
        return SVC(**parameters)

    def decision_function(self, X: Any) -> np.ndarray:
        """The decision values of `best_estimator_`."""
        return self._best().decision_function(X)

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`. Needs `probability=True` when fitting."""
        return self._best().predict_proba(X)

    @available_if(_offers_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return self._best().predict_log_proba(X)

    score = BaseSearch.score


class SVRCV(RegressorMixin, BaseSearch):
    """`SVR` with C, gamma and epsilon chosen by cross-validation.

    Parameters
    ----------
    Cs, gammas, epsilons : list of float, or int, optional
        The values to try, or how many to spread evenly in the logarithm over a range that suits the data and the
        target's units. If all are given, every point is solved to `tol`. One that is left out is searched from coarse
        to fine, with rougher fits. `gammas` is ignored for a kernel that has no gamma.
    cv : int, splitter or iterable of splits, default=5
        As for GridSearchCV: a number gives consecutive folds, not shuffled.
    scoring : str or callable, optional
        As for GridSearchCV, with one score. By default, R squared.
    max_rows : int, "auto" or None, default="auto"
        With more rows than this, search on a sample; the final fit has them all. "auto" is 5,000 if a grid is left
        out, and otherwise no limit.
    random_state : int or RandomState, optional
        Draws the sample.
    verbose : bool, default=False
        Show a progress bar.
    kernel, degree, coef0, tol, cache_size, max_iter, n_jobs
        As for `SVR`.

    Attributes
    ----------
    C_, gamma_, epsilon_ : float
        The chosen values. `gamma_` is None for a kernel that has none.
    best_estimator_ : SVR
        Fitted to all rows. Its `support_`, `dual_coef_` and so on can be read here too.
    best_score_, best_params_, best_index_, cv_results_, n_splits_
        As for GridSearchCV, with an entry in `cv_results_` for each point tried.
    n_searched_rows_ : int
        The rows that the search used.

    Examples
    --------
    >>> from widemargin import SVRCV
    >>> X, y = [[float(x)] for x in range(20)], [3.0 * x for x in range(20)]
    >>> SVRCV(kernel="linear", Cs=[0.001, 10], epsilons=[0.1]).fit(X, y).C_
    10.0
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseSearch._parameter_constraints,
        "epsilons": GRID_CONSTRAINT,
    }
    _auto_rows = 5_000

    epsilons: Any

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        epsilons: Any = None,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        cv: Any = 5,
        scoring: Any = None,
        max_rows: int | str | None = "auto",
        tol: float = 1e-3,
        cache_size: float = 200,
        random_state: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _svm(self, **parameters: Any) -> SVR:
        return SVR(**parameters)

    def _epsilons(self, data: TrainingSet) -> grids.Axis:
        return grids.axis("epsilons", self.epsilons, lambda: grids.target_spread(data) / 8, grids.EPSILON_SPAN)

    def _margin(self, point: grids.Point, data: TrainingSet) -> float:
        unit = min(1.0, float(np.ptp(data.targets[data.kept])) / 2) or 1.0
        return min(8 * point.epsilon, grids.target_spread(data)) / unit

    score = BaseSearch.score
