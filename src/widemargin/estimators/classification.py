"""SVC and NuSVC."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if

from widemargin import multiclass
from widemargin.estimators.base import C_CONSTRAINT, NU_CONSTRAINT, BaseSVM
from widemargin.estimators.docstrings import with_shared_docs
from widemargin.estimators.validation import checked_labels, checked_rows
from widemargin.formulations import Formulation, Machine
from widemargin.model import Model
from widemargin.probability import Sigmoids, class_probabilities, sigmoids_of, train_with_sigmoids
from widemargin.runtime.threads import thread_count
from widemargin.solver import Settings
from widemargin.training import Trained, TrainingSet, refuse_if_too_large


def _offers_probabilities(estimator: Any) -> bool:
    if not estimator.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


def seed_of(random_state: Any) -> int:
    """None stands for a fixed seed, so that the same input gives the same model."""
    return int(check_random_state(0 if random_state is None else random_state).randint(2**31 - 1))


class BaseClassifier(ClassifierMixin, BaseSVM):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseSVM._parameter_constraints,
        "probability": ["boolean"],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
        "random_state": ["random_state"],
    }
    _one_class_left = "Invalid input - all samples with positive weights belong to the same class."

    probability: bool
    class_weight: Any
    decision_function_shape: str
    break_ties: bool
    random_state: Any
    probA_: np.ndarray
    probB_: np.ndarray

    def _targets(self, X: Any, y: Any, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, codes = checked_labels(self, X, y)
        if len(labels) < 2:
            raise ValueError(f"The number of classes has to be greater than one; got {len(labels)} class")
        totals = np.bincount(codes, weights, len(labels))
        refuse_if_too_large(int(np.count_nonzero(totals)), len(codes))
        factors = self._class_factors(labels, totals)
        present = totals * factors > 0  # a class with no weight is left out, as its rows are
        if np.count_nonzero(present) < 2:
            raise ValueError(self._one_class_left)
        self.classes_, self.class_weight_ = labels[present], factors[present]
        return (present.cumsum() - 1)[codes], weights * factors[codes]

    def _class_factors(self, labels: np.ndarray, totals: np.ndarray) -> np.ndarray:
        if self.class_weight is None:
            return np.ones(len(labels))
        if self.class_weight == "balanced":
            return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
        factors = compute_class_weight(self.class_weight, classes=labels, y=labels)
        if not np.isfinite(factors).all():
            raise ValueError("class_weight contains NaN or infinity.")
        return np.maximum(factors, 0)

    def _train(self, data: TrainingSet, settings: Settings, previous: Model | None) -> Trained:
        if not self.probability:
            return super()._train(data, settings, previous)
        seed = seed_of(self.random_state)
        return train_with_sigmoids(data, self._formulation(), settings, previous, bool(self.verbose), seed)

    def _keep(self, data: TrainingSet, trained: Trained) -> None:
        super()._keep(data, trained)
        self.probA_, self.probB_ = sigmoids_of(trained) if self.probability else (np.empty(0), np.empty(0))

    def _iterations(self, machines: list[Machine]) -> np.ndarray:
        return np.array([min(machine.iterations, 2**31 - 1) for machine in machines], np.int32)

    def decision_function(self, X: Any) -> np.ndarray:
        """Decision values in float64: (n_samples,) for two classes, positive for `classes_[1]`.

        For more, one score for each class, or with `decision_function_shape="ovo"` one value for each pair.
        """
        classes = len(self._fitted_model().counts)
        if classes == 2:
            return self._decision_values(X)[:, 0]
        if self.decision_function_shape == "ovo":
            return self._decision_values(X)
        return self._decision_values(X, lambda values: multiclass.class_scores(values, classes))

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row: the machines' vote, or with `probability=True` the most probable."""
        model = self._fitted_model()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.probability and len(self.probA_):
            return self.classes_[self._decision_values(X, lambda values: self._chances(values).argmax(axis=1))]
        if self.break_ties and len(self.classes_) > 2:
            return self.classes_[self.decision_function(X).argmax(axis=1)]
        return self.classes_[model.classify(checked_rows(self, X, fitting=False), thread_count(self.n_jobs))]

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`. Needs `probability=True` when fitting."""
        self._fitted_model()
        if not len(self.probA_):
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return self._decision_values(X, self._chances)

    @available_if(_offers_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def _chances(self, values: np.ndarray) -> np.ndarray:
        return class_probabilities(values, Sigmoids(self.probA_, self.probB_), thread_count(self.n_jobs))


@with_shared_docs
class SVC(BaseClassifier):
    """Support vector classification, with a soft or a hard margin.

    Parameters
    ----------
    C : float, default=1.0
        The price of a row's slack. `float("inf")` asks for the hard margin, and raises
        `NotSeparableError` if the classes overlap.
    {kernel parameters}
    {classifier parameters}
    {solver parameters}

    Attributes
    ----------
    {fitted attributes}

    Examples
    --------
    >>> from widemargin import SVC
    >>> SVC(kernel="linear", C=float("inf")).fit([[0.0], [4.0]], ["low", "high"]).predict([[1.0]]).tolist()
    ['low']
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {**BaseClassifier._parameter_constraints, **C_CONSTRAINT}
    C: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        probability: bool = False,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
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
        return Formulation("c_svc", C=float(self.C))


@with_shared_docs
class NuSVC(BaseClassifier):
    """Support vector classification, with the share of support vectors in place of C.

    Parameters
    ----------
    nu : float, default=0.5
        At least this share of the rows are support vectors, and at most this share cross the margin.
    {kernel parameters}
    {classifier parameters}
    {solver parameters}

    Attributes
    ----------
    {fitted attributes}

    Examples
    --------
    >>> from widemargin import NuSVC
    >>> NuSVC().fit([[0.0], [1.0], [4.0], [5.0]], [0, 0, 1, 1]).predict([[3.5]]).tolist()
    [1]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {**BaseClassifier._parameter_constraints, **NU_CONSTRAINT}
    _one_class_left = "specified nu is infeasible: all samples with positive weights belong to the same class."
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
        probability: bool = False,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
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
        return Formulation("nu_svc", nu=float(self.nu))
