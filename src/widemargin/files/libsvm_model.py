"""Estimators from LIBSVM model files, and back."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin.files.libsvm_layout import from_file, to_file, with_sorted_labels
from widemargin.files.libsvm_model_file import (
    CLASSIFIERS,
    KERNEL_NAMES,
    SVM_TYPES,
    ModelFile,
    fits_c_int,
    read_model_file,
    write_model_file,
)
from widemargin.files.opening import FilePath
from widemargin.kernels.storage import dense_if_full

ESTIMATORS: dict[str, Any] = dict(zip(SVM_TYPES, (SVC, NuSVC, OneClassSVM, SVR, NuSVR), strict=True))


def import_libsvm(path: FilePath, *, n_features: int | None = None, zero_based: bool = False) -> Any:
    """Read a LIBSVM model file as a fitted estimator.

    The file holds neither C, nu nor epsilon, so those parameters keep their defaults, and no record of the fit.

    Parameters
    ----------
    path : str or path
    n_features : int, optional
        The columns of the data to come; for a precomputed kernel, the number of training rows. The file does
        not say, so the default is the fewest that hold its support vectors.
    zero_based : bool, default=False
        Whether column 0 is the file's index 0, and not its index 1.
    """
    file = with_sorted_labels(read_model_file(path))
    if len(file.label) == 1:
        raise ValueError(f"{path} was trained on the one class {file.label[0]}, so it holds no SVM.")
    precomputed = file.kernel_type == "precomputed"
    if precomputed:
        support, vectors = file.serials - 1, None
        width = _checked_width(n_features, int(file.serials.max(initial=1)), path)
    else:
        support, vectors = np.arange(file.vectors.shape[0]), _columns(file, path, n_features, zero_based)
        width = vectors.shape[1]
    model = from_file(file, vectors, support)

    svm = ESTIMATORS[file.svm_type](kernel=model.kernel.function, degree=file.degree, coef0=file.coef0)
    if file.kernel_type not in ("linear", "precomputed"):
        svm.gamma = file.gamma
    svm._keep_model(model)
    svm.n_features_in_, svm.fit_status_ = width, 0
    svm.shape_fit_ = (width if precomputed else len(support), width)
    if file.svm_type in CLASSIFIERS:
        svm.classes_, svm.class_weight_ = file.label, np.ones(len(file.label))
        svm.probability, svm.probA_, svm.probB_ = file.has_probabilities, file.probA, file.probB
    return svm


def export_libsvm(estimator: Any, path: FilePath, *, zero_based: bool = False) -> None:
    """Write a fitted estimator, or a search's best one, as a LIBSVM model file.

    A `ValueError` refuses what the format cannot hold: other kernels, labels that are not integers,
    `break_ties`, and any preparation of the data.

    Parameters
    ----------
    estimator : SVC, NuSVC, SVR, NuSVR or OneClassSVM
    path : str or path
    zero_based : bool, default=False
        Whether column 0 is the file's index 0, and not its index 1.
    """
    svm = getattr(estimator, "best_estimator_", estimator)
    svm_type = next((name for name, kind in ESTIMATORS.items() if isinstance(svm, kind)), None)
    if svm_type is None:
        if hasattr(svm, "fit"):
            check_is_fitted(svm)
        raise _cannot_hold(
            f"a {type(svm).__module__}.{type(svm).__name__}: only one of widemargin's five kernel SVMs, "
            "with no preparation of its data"
        )
    check_is_fitted(svm)
    if svm.kernel not in KERNEL_NAMES.values():
        raise _cannot_hold(f"the kernel {svm.kernel!r}: only {', '.join(KERNEL_NAMES.values())}")
    labels = _integer_labels(svm.classes_) if svm_type in CLASSIFIERS else np.empty(0)
    if len(labels) > 2 and svm.break_ties:
        raise _cannot_hold("break_ties=True, because LIBSVM gives a tied vote to the first class")
    first = 0 if zero_based and svm.kernel != "precomputed" else 1
    file = to_file(svm._fitted_model(), svm_type, labels, np.arange(svm.n_features_in_, dtype=np.int32) + first)
    if len(labels):
        file = replace(file, probA=svm.probA_, probB=svm.probB_)
    write_model_file(file, path)


def _columns(file: ModelFile, path: FilePath, n_features: int | None, zero_based: bool) -> Any:
    """The support vectors as a matrix of the caller's columns: dense unless most entries are zero."""
    vectors, first = file.vectors, 0 if zero_based else 1
    if (vectors.indices < first).any():
        raise ValueError(f"{path} uses the feature index 0: pass zero_based=True.")
    shape = vectors.shape[0], _checked_width(n_features, max(vectors.shape[1] - first, 1), path)
    return dense_if_full(sp.csr_matrix((vectors.data, vectors.indices - first, vectors.indptr), shape=shape))


def _checked_width(n_features: int | None, least: int, path: FilePath) -> int:
    if n_features is not None and n_features < least:
        raise ValueError(f"n_features is {n_features}, but {path} needs at least {least}.")
    return n_features or least


def _integer_labels(classes: np.ndarray) -> np.ndarray:
    labels = np.array(classes.tolist())  # an object array of integers will do
    if labels.dtype.kind not in "biuf" or not fits_c_int(labels.astype(float)).all():
        raise _cannot_hold(f"the labels {classes[:5].tolist()}: only integers of 32 bits")
    return labels.astype(np.int64)


def _cannot_hold(what: str) -> ValueError:
    return ValueError(f"A LIBSVM model file cannot hold {what}. widemargin.save writes a file that holds more.")
