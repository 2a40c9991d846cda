"""The problem that every SVM comes down to:

    minimise  1/2 beta' K beta - reward' beta
    with      lower <= beta <= upper,  and a fixed sum of beta in each of one or two groups.

The *gradient* is reward - K beta, the gain from raising a variable. At the optimum each group has a
*level*: no variable that can rise has a gradient above it, and none that can fall has one below.
The *gap* is the most by which this fails: the largest gradient of the first kind less the smallest of the second.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True)
class Problem:
    """Variable v belongs to row `rows[v % len(rows)]` of the Gram matrix. Every box holds zero."""

    rows: np.ndarray
    reward: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    group: np.ndarray  # uint8
    sums: tuple[float, ...]
    unit: float = 1.0  # multiplies `tol`
    rescaled: bool = False  # the answer will be divided by half the distance between two levels; so is `tol`
    unreachable_box: bool = False  # the box stands in for none, so that a variable at its edge means no optimum


class Start(NamedTuple):
    """Where to begin. The solver clips `beta` to the box and repairs its sums."""

    beta: np.ndarray
    outputs: np.ndarray | None = None  # K beta for each row, roughly: saves work, and is not trusted for the verdict


@dataclass(frozen=True)
class Settings:
    tol: float = 1e-3
    cache_bytes: float = 200 * 2**20
    max_iter: float = math.inf
    deadline: float = math.inf  # on the clock of `time.monotonic`
    watch: Callable[[float, np.ndarray], None] | None = None  # sees the gap, in the units of `tol`, and beta
    checked: bool = True  # False skips the final proof, for fits that only rank or calibrate


class Status(Enum):
    OPTIMAL = auto()
    MAX_ITER = auto()
    MAX_TIME = auto()
    ROUNDING = auto()  # float64 cannot resolve `tol`
    DEGENERATE = auto()  # a rescaled problem has no margin, or an unreachable box was reached


class Solution(NamedTuple):
    status: Status
    beta: np.ndarray
    outputs: np.ndarray  # K beta for each row: exact near the levels, rough elsewhere
    levels: np.ndarray
    highest: np.ndarray  # the largest gradient in each group among variables that can rise
    lowest: np.ndarray  # the smallest among those that can fall
    gap: float
    rounding: float  # float64's error in a gradient
    objective: float
    duality_gap: float
    iterations: int
