"""From a kernel and training rows to a Gram matrix."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.kernels.gram import Gram
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.linear import LinearGram
from widemargin.kernels.supplied import CallableGram, PrecomputedGram, evaluate, row_count
from widemargin.kernels.tiled import TiledGram
from widemargin.kernels.variance import pooled_variance

WHOLE_CALL_ROWS = 2000  # up to here, a kernel function is given the whole training set


def checked_gamma(gamma: float | str, X: Any, weights: np.ndarray, threads: int = 1) -> float:
    """The number that `gamma` stands for, once X, from `best_storage`, is known to be within float64."""
    return gamma_for(gamma, X, finite_variance(X, weights, threads))


def finite_variance(X: Any, weights: np.ndarray, threads: int = 1) -> float:
    variance = pooled_variance(X, weights, threads)
    if not math.isfinite(variance):
        values = X.data if sp.issparse(X) else X
        if np.isnan(values).any():
            raise ValueError("Input X contains NaN. Fill in or drop the missing values, as SimpleImputer does.")
        if np.isinf(values).any():
            raise ValueError("Input X contains infinity.")
        raise ValueError(
            "The dual coefficients or intercepts are not finite for this X, whose squares overflow float64: "
            "scale the columns."
        )
    return variance


def gamma_for(gamma: float | str, X: Any, variance: float) -> float:
    """X need only be some of the rows that have this variance, with the extreme ones among them."""
    if variance < 1e-290 and X.max() != X.min():
        raise ValueError("The values of X differ so little that their squares underflow float64: scale the columns.")
    if gamma == "scale":
        return 1 / (X.shape[1] * variance) if variance >= 1e-290 else 1.0
    return 1 / X.shape[1] if gamma == "auto" else float(gamma)


def training_gram(kernel: Kernel, X: Any, threads: int = 1, zero_sum: bool = True) -> Gram:
    """For a built-in kernel, X comes from `best_storage`. `zero_sum` says that the coefficients will sum to zero."""
    if kernel.function == "linear":
        return LinearGram(X, threads, centred=zero_sum)
    if kernel.is_built_in:
        return TiledGram(kernel, X, threads)
    count = row_count(X)
    if isinstance(kernel.function, str):
        gram = PrecomputedGram(X).examined(count)
    elif count <= WHOLE_CALL_ROWS:
        gram = PrecomputedGram(evaluate(kernel.function, X, X)).examined(count)
    else:
        gram = CallableGram(kernel.function, X, X).examined(count)
    return gram.with_threads(threads)
