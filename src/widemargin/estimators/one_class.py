"""OneClassSVM."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin

from widemargin.estimators.base import NU_CONSTRAINT, BaseSVM
from widemargin.estimators.docstrings import with_shared_docs
from widemargin.formulations import Formulation
from widemargin.model import Model


@with_shared_docs
class OneClassSVM(OutlierMixin, BaseSVM):
    """Novelty detection: a boundary around most of the training rows.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows are left outside, and at least this share are support vectors.
    {kernel parameters}
    {solver parameters}

    Attributes
    ----------
    {fitted attributes}

    Examples
    --------
    >>> from widemargin import OneClassSVM
    >>> OneClassSVM(nu=0.2, gamma=0.1).fit([[0.0], [1.0], [2.0]]).predict([[1.0], [9.0]]).tolist()
    [1, -1]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {**BaseSVM._parameter_constraints, **NU_CONSTRAINT}
    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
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
        return Formulation("one_class", nu=float(self.nu))

    def _targets(self, X: Any, y: Any, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.ones(len(weights)), weights

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the boundary around the rows of X. `y` is ignored."""
        return super().fit(X, None, sample_weight)

    def _keep_model(self, model: Model) -> None:
        super()._keep_model(model)
        self.offset_ = -self.intercept_

    def decision_function(self, X: Any) -> np.ndarray:
        """Positive inside the boundary and negative outside."""
        return self._decision_values(X)[:, 0]

    def score_samples(self, X: Any) -> np.ndarray:
        """The decision value without its intercept."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """+1 for a row inside the boundary or on it, and -1 for one outside."""
        return np.where(self.decision_function(X) >= 0, 1, -1).astype(np.intp)
