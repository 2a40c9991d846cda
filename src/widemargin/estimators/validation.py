"""Checking what the caller passes. Plain arrays skip scikit-learn's converters, which outlast a small fit."""

from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_array, column_or_1d, validate_data

from widemargin.backends.cluster import ClusterRows, is_on_cluster, spread
from widemargin.kernels.storage import canonical
from widemargin.kernels.supplied import row_count


def _is_plain(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in (np.float64, np.float32)


def checked_rows(estimator: Any, X: Any, fitting: bool) -> Any:
    """X as a float array or CSR. When fitting a built-in kernel, NaN is left for the pass that finds gamma."""
    if is_on_cluster(X):
        return _checked_on_cluster(estimator, X, fitting)
    if callable(estimator.kernel):
        return X
    precomputed = estimator.kernel == "precomputed"
    if precomputed and sp.issparse(X):
        raise TypeError("Sparse precomputed kernels are not supported: pass a dense matrix.")
    if not _is_plain(X) or hasattr(estimator, "feature_names_in_"):
        X = _converted(estimator, X, fitting)
    elif fitting:
        estimator.n_features_in_ = X.shape[1]
    elif X.shape[1] != getattr(estimator, "n_features_in_", X.shape[1]):
        X = _converted(estimator, X, fitting)
    if precomputed and fitting and X.shape[0] != X.shape[1]:
        raise ValueError(f"Precomputed matrix must be a square matrix. Input is a {X.shape[0]}x{X.shape[1]} matrix.")
    if precomputed or not fitting:
        require_finite(estimator, X)
    return X


def _checked_on_cluster(estimator: Any, X: Any, fitting: bool) -> Any:
    """Check what can be told without the values, which the workers check. A fit gets the rows as shards."""
    if callable(estimator.kernel) or (fitting and estimator.kernel == "precomputed"):
        raise ValueError("A Dask cluster computes only the built-in kernels: for a supplied one, pass X.compute().")
    if fitting and estimator.device != "cpu":
        raise ValueError(f"A fit runs on a Dask cluster or on {estimator.device!r}, not on both: pass X.compute().")
    if X.ndim != 2:
        raise ValueError(f"Expected 2D array, got {X.ndim}D array instead.")
    stand_in = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
    validate_data(estimator, stand_in, reset=fitting, skip_check_array=True)
    return spread(X) if fitting else X


def _converted(estimator: Any, X: Any, fitting: bool) -> Any:
    X = validate_data(
        estimator,
        X,
        reset=fitting,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        order="C",
        ensure_all_finite=False,
    )
    return canonical(X) if sp.issparse(X) else X


def require_finite(estimator: Any, X: Any) -> None:
    if isinstance(X, ClusterRows):  # the workers check each row as they look for gamma
        return
    values = X.data if sp.issparse(X) else X
    if values.size > 4096 or not np.isfinite(values).all():
        assert_all_finite(values, input_name="X", estimator_name=type(estimator).__name__)


def _column(estimator: Any, X: Any, y: Any) -> np.ndarray:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    if type(y) is not np.ndarray or y.ndim != 1:
        y = column_or_1d(y, warn=True)
    if len(y) != row_count(X):
        raise ValueError(f"Found input variables with inconsistent numbers of samples: [{row_count(X)}, {len(y)}]")
    return y


def checked_labels(estimator: Any, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted labels, and each row's place among them."""
    y = _column(estimator, X, y)
    if y.dtype.kind == "O":
        if any(_is_missing(label) for label in y[_is_not_text(y)]):
            raise ValueError("Input y contains NaN or None: drop the rows that have no label.")
    elif y.dtype.kind == "f":
        assert_all_finite(y, input_name="y")
    if y.dtype.kind not in "iub":
        check_classification_targets(y)
    labels = np.unique(y)
    return labels, labels.searchsorted(y)


def _is_missing(label: Any) -> bool:
    same = label == label  # false for NaN, and not even a boolean for pandas' NA
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def _is_not_text(y: np.ndarray) -> np.ndarray:
    return np.fromiter((not isinstance(label, str) for label in y), bool, len(y))


def checked_targets(estimator: Any, X: Any, y: Any) -> np.ndarray:
    return check_array(_column(estimator, X, y), ensure_2d=False, dtype=np.float64, input_name="y")


def checked_weights(estimator: Any, X: Any, sample_weight: Any) -> np.ndarray:
    """Each row's weight, with zero for a negative one."""
    count = row_count(X)
    if count == 0:
        raise ValueError("Found array with 0 samples, while a minimum of 1 is required.")
    if sample_weight is None:
        return np.ones(count)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(count, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (count,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(count,)}: one weight for each row.")
    if not (weights > 0).any():
        raise ValueError(
            "Invalid input - all samples have zero or negative weights. Sample weights must not all be zero."
        )
    if not (weights > 0).all() and not callable(estimator.kernel):
        require_finite(estimator, X)
    return np.maximum(weights, 0)
