"""The kernel functions.

linear     x . z
poly       (gamma x . z + coef0) ** degree
rbf        exp(-gamma |x - z|^2)
laplacian  exp(-gamma |x - z|_1)
sigmoid    tanh(gamma x . z + coef0)
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

BUILT_IN = ("linear", "poly", "rbf", "laplacian", "sigmoid")


@dataclass(frozen=True)
class Kernel:
    """`function` is a name from `BUILT_IN`, "precomputed", or a callable that takes two sets of rows."""

    function: str | Callable[[Any, Any], Any] = "rbf"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def is_built_in(self) -> bool:
        return self.function in BUILT_IN

    @property
    def is_definite(self) -> bool | None:
        """Whether every Gram matrix is positive semidefinite; None for a supplied kernel."""
        if not self.is_built_in:
            return None
        return self.function != "sigmoid" and (self.function != "poly" or self.coef0 >= 0)
