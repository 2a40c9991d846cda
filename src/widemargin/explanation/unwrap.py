"""Finding the SVM inside pipelines, searches and other wrappers."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.base import BaseSVM
from widemargin.model import Model


class Task(Enum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"
    ONE_CLASS = "one-class"


@dataclass
class Unwrapped:
    """An SVM, with what its wrappers do to the data on the way in."""

    svm: Any
    steps: list[Any] = field(default_factory=list)
    target_steps: list[Any] = field(default_factory=list)
    search: Any = None

    @property
    def task(self) -> Task:
        if is_classifier(self.svm):
            return Task.CLASSIFICATION
        return Task.REGRESSION if is_regressor(self.svm) else Task.ONE_CLASS

    @property
    def is_nu(self) -> bool:
        return "nu" in self.svm.get_params()

    @property
    def is_imported(self) -> bool:
        """Whether it came from a LIBSVM file, which records nothing of the fit, not even C, nu or epsilon."""
        return not hasattr(self.svm, "objective_")

    @property
    def fitted(self) -> Model:
        return self.svm._fitted_model()

    def prepare(self, X: Any) -> Any:
        """X as the SVM sees it."""
        for step in self.steps:
            X = step.transform(X)
        return X.tocsr() if sp.issparse(X) else X

    def to_svm_units(self, y: np.ndarray) -> np.ndarray:
        for step in self.target_steps:
            y = np.ravel(step.transform(y[:, None]))
        return y

    def to_target_units(self, y: np.ndarray) -> np.ndarray:
        for step in reversed(self.target_steps):
            y = np.ravel(step.inverse_transform(y[:, None]))
        return y

    def decisions(self, prepared: Any) -> np.ndarray:
        """f(x), with a column for each pair of classes."""
        return self.svm._decision_values(prepared)


@dataclass(frozen=True)
class _Standardised:
    centre: float
    spread: float

    def transform(self, y: np.ndarray) -> np.ndarray:
        return (y - self.centre) / self.spread

    def inverse_transform(self, y: np.ndarray) -> np.ndarray:
        return y * self.spread + self.centre


def unwrap(model: Any) -> Unwrapped:
    """Peel wrappers off `model` until the SVM is reached."""
    found = Unwrapped(model)
    while True:
        inner = found.svm
        if isinstance(inner, Pipeline):
            found.steps += [step for _, step in inner.steps[:-1] if step not in (None, "passthrough")]
            found.svm = inner[-1]
            continue
        if hasattr(inner, "target_spread"):  # what `widemargin train` saves
            found.steps.append(inner)
            if inner.task == "regression":
                found.target_steps.append(_Standardised(inner.target_centre, inner.target_spread))
            found.svm = inner.estimator
            continue
        if hasattr(inner, "fit"):
            check_is_fitted(inner)
        if isinstance(inner, TransformedTargetRegressor):
            found.target_steps.append(inner.transformer_)
            found.svm = inner.regressor_
        elif isinstance(inner, CalibratedClassifierCV) and len(inner.calibrated_classifiers_) == 1:
            found.svm = inner.calibrated_classifiers_[0].estimator
        elif hasattr(inner, "best_estimator_"):
            found.search, found.svm = inner, inner.best_estimator_
        elif isinstance(inner, BaseSVM):
            return found
        else:
            raise TypeError(
                "Expected one of widemargin's SVMs, alone or in a Pipeline, a refitted search, a "
                "TransformedTargetRegressor or a CalibratedClassifierCV(ensemble=False); "
                f"found {type(inner).__name__} from {type(inner).__module__.partition('.')[0]}."
            )
