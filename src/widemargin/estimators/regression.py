"""SVR and NuSVR."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils._param_validation import Interval

from widemargin.estimators.base import C_CONSTRAINT, NU_CONSTRAINT, BaseSVM
from widemargin.estimators.docstrings import with_shared_docs
from widemargin.estimators.validation import checked_targets
from widemargin.formulations import Formulation
from widemargin.training import Trained, TrainingSet


class BaseRegressor(RegressorMixin, BaseSVM):
    _parameter_constraints: ClassVar[dict[str, Any]] = {**BaseSVM._parameter_constraints, **C_CONSTRAINT}
    C: float

    def _targets(self, X: Any, y: Any, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return checked_targets(self, X, y), weights

    def _keep(self, data: TrainingSet, trained: Trained) -> None:
        super()._keep(data, trained)
        self.epsilon_ = trained.machines[0].tube

    def predict(self, X: Any) -> np.ndarray:
        """The fitted function at each row, in float64."""
        return self._decision_values(X)[:, 0]


@with_shared_docs
class SVR(BaseRegressor):
    """Support vector regression: the flattest function that keeps the targets in a tube.

    Parameters
    ----------
    C : float, default=1.0
        The price of leaving the tube. `float("inf")` forbids it, and raises `NotSeparableError` if no function fits.
    epsilon : float, default=0.1
        Half the tube's width, in the target's units.
    {kernel parameters}
    {solver parameters}

    Attributes
    ----------
    {fitted attributes}
    epsilon_ : float
        Half the width of the fitted tube.

    Examples
    --------
    >>> from widemargin import SVR
    >>> SVR(kernel="linear", C=10, epsilon=0).fit([[0.0], [2.0]], [1.0, 5.0]).predict([[1.0]]).round(6).tolist()
    [3.0]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseRegressor._parameter_constraints,
        "epsilon": [Interval(Real, 0, None, closed="left")],
    }
    epsilon: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str = "cpu",
        checkpoint: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _formulation(self) -> Formulation:
        return Formulation("epsilon_svr", C=float(self.C), epsilon=float(self.epsilon))


@with_shared_docs
class NuSVR(BaseRegressor):
    """Support vector regression that finds the tube's width from the share of rows allowed outside it.

    Parameters
    ----------
    nu : float, default=0.5
        At least this share of the rows are support vectors, and at most this share lie outside the tube.
    C : float, default=1.0
        The price of leaving the tube.
    {kernel parameters}
    {solver parameters}

    Attributes
    ----------
    {fitted attributes}
    epsilon_ : float
        Half the width of the fitted tube.

    Examples
    --------
    >>> from widemargin import NuSVR
    >>> NuSVR(kernel="linear", C=10).fit([[0.0], [2.0]], [1.0, 5.0]).predict([[1.0]]).round(6).tolist()
    [3.0]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {**BaseRegressor._parameter_constraints, **NU_CONSTRAINT}
    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str = "cpu",
        checkpoint: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _formulation(self) -> Formulation:
        return Formulation("nu_svr", C=float(self.C), nu=float(self.nu))
