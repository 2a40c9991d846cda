"""The figures in LIBSVM's result lines."""

import math

import numpy as np

LAPLACE_LINES = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={:g}"
)


def mean_squared_error(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean((y - predicted) ** 2))


def squared_correlation(y: np.ndarray, predicted: np.ndarray) -> float:
    if np.ptp(y) == 0 or np.ptp(predicted) == 0:
        return math.nan
    return float(np.corrcoef(y, predicted)[0, 1] ** 2)


def percent_right(y: np.ndarray, predicted: np.ndarray) -> float:
    return 100 * int(np.count_nonzero(y == predicted)) / len(y)
