"""The caller's rows, checked against the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import column_or_1d

from widemargin.estimators.validation import checked_rows
from widemargin.explanation.unwrap import Task, Unwrapped
from widemargin.kernels.supplied import row_count, take_rows

COMPARED = 200  # support vectors that suffice to recognise the training rows


@dataclass(frozen=True)
class Data:
    """Rows as the SVM sees them."""

    prepared: Any
    target: np.ndarray  # positions in `classes_`, or y in the SVM's units; all ones for one class
    weight: np.ndarray
    is_training: bool


def read_data(model: Unwrapped, X: Any, y: Any, sample_weight: Any) -> Data:
    if not row_count(X):
        raise ValueError("There are no rows to explain.")
    prepared = model.prepare(X)
    count = row_count(prepared)
    weight = np.ones(count)
    if sample_weight is not None:
        weight = _numbers([sample_weight] * count if np.isscalar(sample_weight) else sample_weight, "sample_weight")
        _check_length(weight, count, "sample_weight")
    target = np.ones(count)
    if model.task is not Task.ONE_CLASS:
        if y is None:
            raise ValueError(f"y is needed to explain a {model.task.value} model.")
        y = column_or_1d(y)
        _check_length(y, count, "y")
        if model.task is Task.REGRESSION:
            target = model.to_svm_units(_numbers(y, "y"))
        else:
            target, weight = _class_numbers(model.svm, y, weight)
    if not (weight > 0).any():
        raise ValueError("There are no rows to explain: every weight is zero or less.")
    return Data(prepared, target, weight, _is_training(model, prepared, target, weight))


def dense(X: Any) -> np.ndarray:
    return np.asarray(X.toarray() if sp.issparse(X) else X, dtype=np.float64)


def support_classes(svm: Any) -> np.ndarray:
    return np.repeat(np.arange(len(svm.classes_)), svm.n_support_)


def kernel_values(model: Unwrapped, prepared: Any, vectors: np.ndarray) -> np.ndarray:
    """k(row, support vector), for the support vectors at these positions in `support_`."""
    values = np.empty((row_count(prepared), len(vectors)))
    rows = checked_rows(model.svm, prepared, fitting=False)
    if values.size:
        gram, columns = model.fitted.gram(rows)
        gram.block(np.arange(len(values)), columns[vectors], values)
    return values


def _class_numbers(svm: Any, y: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position in `classes_`, and the weights with 0 for a class that `class_weight` left out."""
    labels = pd.Index(y, dtype=object)
    if isinstance(svm.class_weight, dict):
        weight = np.where(labels.isin([label for label, factor in svm.class_weight.items() if factor <= 0]), 0, weight)
    codes = pd.Index(svm.classes_, dtype=object).get_indexer(labels)
    if unknown := labels[(codes < 0) & (weight > 0)].unique().tolist():
        raise ValueError(
            f"y holds labels that the model was not trained on: {unknown[:5]}. "
            f"Its classes are {svm.classes_.tolist()[:20]}."
        )
    return codes, weight


def _numbers(values: Any, name: str) -> np.ndarray:
    numbers = column_or_1d(values, dtype=np.float64)
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} is NaN or infinite in row {np.argmin(np.isfinite(numbers))}.")
    return numbers


def _check_length(values: np.ndarray, count: int, name: str) -> None:
    if len(values) != count:
        raise ValueError(f"X has {count} rows but {name} has {len(values)}.")


def _is_training(model: Unwrapped, prepared: Any, target: np.ndarray, weight: np.ndarray) -> bool:
    """Whether the support vectors stand where they stood in the fit, so that each row has an alpha."""
    svm = model.svm
    if model.is_imported or row_count(prepared) != svm.shape_fit_[0] or (weight[svm.support_] <= 0).any():
        return False
    if model.task is Task.CLASSIFICATION and (target[svm.support_] != support_classes(svm)).any():
        return False
    if not len(svm.support_):
        return True
    if model.fitted.kernel.is_built_in:
        given = checked_rows(svm, take_rows(prepared, svm.support_), fitting=False)
        stored = svm.support_vectors_
        if sp.issparse(given) or sp.issparse(stored):
            given, stored = sp.csr_array(given), sp.csr_array(stored)
        # A transformer may round differently in fit_transform and in transform.
        allowance = 1e-6 * (stored.max() - stored.min()) if model.steps else 0
        return bool((abs(given - stored) - 1e-7 * abs(stored)).max() <= allowance)
    # Only the support vectors themselves make this matrix symmetric.
    vectors = np.arange(0, len(svm.support_), -(-len(svm.support_) // COMPARED))
    values = kernel_values(model, take_rows(prepared, svm.support_[vectors]), vectors)
    return bool(np.abs(values - values.T).max() <= 1e-4 * np.abs(values).max())
