"""What the solver and a fitted model know of their data."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np


class Precision(NamedTuple):
    """An arithmetic for kernel values. K[i, j] is off by about `error * sizes[i] * sizes[j]`."""

    word: Any  # the type in which rows are multiplied
    dtype: Any  # the type of the kernel values
    error: float

    def unit_of(self, weights: Any) -> float:
        """What to divide a product's weights by, so that its sums stay in this arithmetic's range."""
        return 1.0 if self.dtype is np.float64 else float(abs(weights).max()) or 1.0


EXACT = Precision(np.float64, np.float64, 2.0**-53)


class Gram(ABC):
    """The matrix K[i, j] = k(row i, column j), which is never held whole. In training, rows and columns are one set."""

    precisions: tuple[Precision, ...] = (EXACT,)  # those worth trying, fastest first; the last is EXACT
    is_definite: bool | None = None
    cost: float = 1.0  # of one value, in multiply-adds
    call_cost: float = 0.0  # of one call of `block` or `product`, in multiply-adds
    has_cheap_product: bool = False  # whether a product costs far less than its kernel values would
    threads: int = 1
    is_thread_safe: bool = True
    diagonal: np.ndarray  # k(x, x) for each row, or a bound on it
    diagonal_varies: bool = True
    sizes: np.ndarray  # for each row, the scale of its rounding errors: see `Precision`

    @abstractmethod
    def block(self, rows: np.ndarray, cols: np.ndarray, out: np.ndarray, precision: Precision = EXACT) -> None:
        """Set `out` to K[rows][:, cols]. Its rows are contiguous and its type is `precision.dtype`."""

    @abstractmethod
    def product(self, rows: np.ndarray, cols: np.ndarray, weights: Any, precision: Precision = EXACT) -> np.ndarray:
        """K[rows][:, cols] @ weights in float64, for a vector of weights or a CSR matrix of them."""

    def product_precisions(self) -> tuple[Precision, ...]:
        """`precisions`, with any more that suit products alone."""
        return self.precisions

    def twins(self) -> np.ndarray | None:
        """For each row, the first one equal to it, if that is known and there are many."""
        return None

    def with_threads(self, threads: int) -> "Gram":
        twin = object.__new__(type(self))
        twin.__dict__ = {**self.__dict__, "threads": threads}
        return twin
