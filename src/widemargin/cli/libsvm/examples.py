"""A training file, checked against what is asked of it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix

from widemargin.cli.libsvm.command import failing_as, warn
from widemargin.cli.libsvm.options import Options
from widemargin.files.libsvm_data import keep_columns, read_libsvm, row_serials
from widemargin.files.libsvm_model_file import fits_c_int


@dataclass(frozen=True)
class Examples:
    X: csr_matrix  # column j holds index j
    y: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        return Examples(self.X[rows], self.y[rows])


def read_examples(path: str, options: Options) -> tuple[Examples, Options]:
    """Read a training file, and fill in the default gamma, which depends on it."""
    with failing_as("can't open input file", path):
        X, y = read_libsvm(path)
    if not X.count_nonzero():
        raise ValueError(f"{path} has no features, or only zeros. A row reads: label index:value index:value ...")
    if options.kernel_type == "precomputed":
        serials = row_serials(X)
        wrong = (serials % 1 != 0) | (serials < 1) | (serials >= X.shape[1])
        if wrong.any():
            raise ValueError(
                f"{path}: Wrong input format in row {wrong.argmax() + 1}: with -t 4, the first item must be "
                f"0:sample_serial_number, from 1 to {X.shape[1] - 1}"
            )
    if options.is_classifier:
        _check_labels(y, path, options)
    options = replace(options, gamma=options.gamma or 1 / max(X.shape[1] - 1, 1))
    return Examples(X, y), options


def default_name(path: str, suffix: str) -> str:
    """For an output that the user did not name: after the training file, in the current folder."""
    return ("stdin" if path == "-" else Path(path).name) + suffix


def kernel_columns(X: csr_matrix, serials: np.ndarray, first_row: int = 1) -> np.ndarray:
    """From rows of a precomputed kernel, the values against the training rows that have these serials."""
    distinct, places = np.unique(serials, return_inverse=True)
    values = keep_columns(X, distinct)
    short = np.diff(values.indptr) < len(distinct)
    if short.any():
        lacking = np.setdiff1d(distinct, X[short.argmax()].indices)[0]
        raise ValueError(
            f"Wrong input format in row {first_row + short.argmax()}: index {lacking} is missing. "
            "A precomputed kernel needs a value for every training row, zeros included"
        )
    return values.toarray().take(places, axis=1)


def _check_labels(y: np.ndarray, path: str, options: Options) -> None:
    wrong = ~fits_c_int(y)
    if wrong.any():
        raise ValueError(
            f"{path}: the label {y[wrong.argmax()]:.15g} in row {wrong.argmax() + 1} is not an integer of 32 bits, "
            "as a class must be. For regression, use -s 3 or -s 4"
        )
    if y.min() == y.max():
        warn(f"training data in only one class: the model will always predict {y[0]:.0f}")
    for label, _ in options.weights:
        if label not in y:
            warn(f"class label {label} specified in weight is not found")
