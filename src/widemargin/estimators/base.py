"""What the five estimators share: parameters, the fit, and fitted attributes."""

import math
import os
import time
import warnings
from abc import ABCMeta, abstractmethod
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils._param_validation import Interval, Options, StrOptions
from sklearn.utils.validation import check_is_fitted

from widemargin.backends.cluster import in_step, is_on_cluster
from widemargin.estimators.validation import checked_rows, checked_weights
from widemargin.formulations import Formulation, Machine
from widemargin.kernels.kernel import BUILT_IN, Kernel
from widemargin.kernels.supplied import row_count
from widemargin.model import Model
from widemargin.runtime.threads import thread_count
from widemargin.solver import Settings, Status
from widemargin.training import Trained, TrainingSet, prepare, train

C_CONSTRAINT = {"C": [Interval(Real, 0, None, closed="right"), Options(Real, {math.inf})]}
NU_CONSTRAINT = {"nu": [Interval(Real, 0, 1, closed="right")]}

_FIT_STATUS = {Status.OPTIMAL: 0, Status.MAX_ITER: 1, Status.MAX_TIME: 1, Status.ROUNDING: 2, Status.DEGENERATE: 3}


def _as_sparse(matrix: Any) -> Any:
    return sp.csr_array(matrix) if get_config().get("sparse_interface") == "sparray" else sp.csr_matrix(matrix)


class BaseSVM(BaseEstimator, metaclass=ABCMeta):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "kernel": [StrOptions({*BUILT_IN, "precomputed"}), callable],
        "degree": [Interval(Integral, 0, None, closed="left")],
        "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "shrinking": ["boolean"],
        "cache_size": [Interval(Real, 0, None, closed="neither")],
        "verbose": ["verbose"],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "max_time": [None, Interval(Real, 0, None, closed="right")],
        "warm_start": ["boolean"],
        "n_jobs": [None, Interval(Integral, 1, None, closed="left"), Interval(Integral, None, -1, closed="right")],
        "device": [str],
        "checkpoint": [None, str, os.PathLike],
    }

    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    cache_size: float
    verbose: bool
    max_iter: int
    max_time: float | None
    warm_start: bool
    n_jobs: int | None
    device: str = "cpu"
    checkpoint: str | os.PathLike[str] | None = None

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name not in ("self", "__class__")})

    @abstractmethod
    def _formulation(self) -> Formulation: ...

    @abstractmethod
    def _targets(self, X: Any, y: Any, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The checked targets and the final weights."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array, data frame, sparse matrix or Dask collection of shape (n_samples, n_features)
            For `kernel="precomputed"`, the (n_samples, n_samples) kernel matrix.
        y : array of shape (n_samples,)
            Class labels or regression targets.
        sample_weight : array of shape (n_samples,), optional
            A weight of k acts as k copies of the row, and one of 0 or less as leaving it out.
        """
        if not get_config()["skip_parameter_validation"]:
            self._validate_params()
        before = dict(vars(self))
        try:
            self._fit(X, y, sample_weight)
        except BaseException:
            self.__dict__ = before
            raise
        self._warn_unless_optimal()
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> None:
        settings = self._settings()
        previous = self._model_with(Kernel(), None) if self.warm_start and self.__sklearn_is_fitted__() else None
        data = self._training_set(X, y, sample_weight)
        self._keep(data, self._train(data, settings, previous))

    def _settings(self) -> Settings:
        deadline = math.inf if self.max_time is None else time.monotonic() + self.max_time
        return Settings(self.tol, self.cache_size * 2**20, math.inf if self.max_iter < 0 else self.max_iter, deadline)

    def _training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        if is_on_cluster(X):
            X, y, sample_weight = in_step(X, y, sample_weight)
        X = checked_rows(self, X, fitting=True)
        row_weights = checked_weights(self, X, sample_weight)
        targets, weights = self._targets(X, y, row_weights)
        kernel, threads = Kernel(self.kernel, 0.0, self.degree, self.coef0), thread_count(self.n_jobs)
        data = prepare(X, targets, weights, kernel, self._formulation(), threads, self.gamma, row_weights, self.device)
        return data if self.checkpoint is None else replace(data, checkpoint=self.checkpoint)

    def _train(self, data: TrainingSet, settings: Settings, previous: Model | None) -> Trained:
        return train(data, self._formulation(), settings, previous, bool(self.verbose))

    def _keep_model(self, model: Model) -> None:
        """Set the attributes that need no record of a fit, which an imported model lacks."""
        self._model, self._gamma = model, model.kernel.gamma
        self.support_, self.n_support_ = model.support.astype(np.int32), model.counts.astype(np.int32)
        self.support_vectors_, self.dual_coef_, self.intercept_ = model.vectors, model.table, model.intercepts
        if not model.kernel.is_built_in:
            self.support_vectors_ = np.empty((0, 0))
        elif sp.issparse(model.vectors):
            self.support_vectors_, self.dual_coef_ = _as_sparse(model.vectors), _as_sparse(model.table)
        for name in "_kernel_rows", "_holds_all_rows":
            self.__dict__.pop(name, None)
        if callable(self.kernel):
            self._kernel_rows, self._holds_all_rows = model.vectors, model.holds_all_rows

    def _keep(self, data: TrainingSet, trained: Trained) -> None:
        machines = trained.machines
        self._keep_model(trained.model)
        self.shape_fit_ = getattr(data.X, "shape", None) or (row_count(data.X),)
        self.fit_status_ = max(_FIT_STATUS[machine.status] for machine in machines)
        self.n_iter_ = self._iterations(machines)
        measures = np.array([(m.kkt_violation, m.duality_gap, m.objective) for m in machines]).T
        self.kkt_violation_, self.duality_gap_, self.objective_ = (
            measures if len(machines) > 1 else measures[:, 0].tolist()
        )

    def _iterations(self, machines: list[Machine]) -> Any:
        return int(machines[0].iterations)

    def _warn_unless_optimal(self) -> None:
        if self.fit_status_ == 0:
            return
        reached = f"The KKT violation reached is {np.max(self.kkt_violation_):.3g}, and tol is {self.tol:g}."
        if self.fit_status_ == 3:
            message = (
                "nu leaves no margin between two classes: they overlap so much that the optimum is w = 0, so their "
                "decision value is a constant. Raise nu, or use a more flexible kernel."
            )
        elif self.fit_status_ == 2:
            message = (
                "The optimum cannot be confirmed, because float64's own rounding of the gradient exceeds tol. "
                f"{reached} Scale the columns, lower C or raise tol."
            )
        else:
            ran_out = 0 <= self.max_iter <= np.max(self.n_iter_)
            limit = f"max_iter={self.max_iter}" if ran_out else f"max_time={self.max_time}"
            message = (
                f"Solver terminated early ({limit}).  Consider pre-processing your data with StandardScaler or "
                f"MinMaxScaler. {reached}"
            )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def __sklearn_is_fitted__(self) -> bool:
        return "support_" in vars(self)

    def _model_with(self, kernel: Kernel, vectors: Any) -> Model:
        table: Any = self.dual_coef_
        table = table.toarray() if sp.issparse(table) else table
        holds_all_rows = vars(self).get("_holds_all_rows", False)
        return Model(kernel, vectors, self.support_, self.n_support_, table, self.intercept_, holds_all_rows)

    def _fitted_model(self) -> Model:
        """The model, rebuilt from the public attributes after unpickling, loading or a change of kernel parameters."""
        held = self._model.kernel if "_model" in vars(self) else None
        if held is None or (held.function, held.degree, held.coef0) != (self.kernel, self.degree, self.coef0):
            check_is_fitted(self)
            kernel = Kernel(self.kernel, self._gamma, self.degree, self.coef0)
            was_built_in, was_callable = self.support_vectors_.shape != (0, 0), "_kernel_rows" in vars(self)
            if (kernel.is_built_in, callable(self.kernel)) != (was_built_in, was_callable):
                raise NotFittedError(f"The kernel has changed to {self.kernel!r} since the fit: fit again.")
            self._model = self._model_with(kernel, self._kernel_rows if was_callable else self.support_vectors_)
        if self._model.device != self.device:
            self._model = replace(self._model, device=self.device)
        return self._model

    def _decision_values(self, X: Any, then: Any = None) -> np.ndarray:
        model = self._fitted_model()
        return model.decision_values(checked_rows(self, X, fitting=False), thread_count(self.n_jobs), then)

    @property
    def coef_(self) -> Any:
        """For a linear kernel, w, with a row for each machine."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        planes, is_sparse = self._fitted_model().hyperplanes, sp.issparse(self.support_vectors_)
        planes = _as_sparse(planes) if is_sparse else planes.view()
        (planes.data if is_sparse else planes).flags.writeable = False
        return planes

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_model"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags
