"""Filling gaps and bringing features to one scale, since a kernel adds them all into one distance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

_RARE_BELOW = 10


@dataclass
class Scaling:
    """x becomes (x - centre) / spread, after `fill` has replaced NaN."""

    fill: np.ndarray
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def learn(cls, X: Any, rescale: bool = True) -> "Scaling":
        """Standardise dense columns. Divide sparse ones by their largest size, which keeps them sparse."""
        zeros, ones = np.zeros(X.shape[1]), np.ones(X.shape[1])
        if issparse(X):
            return cls(zeros, zeros, _sparse_spreads(X) if rescale else ones)
        scaling = cls(zeros, zeros.copy(), ones)
        for j in range(X.shape[1]):
            known = X[:, j][~np.isnan(X[:, j])]
            if len(known):
                scaling.fill[j] = np.median(known)
            if len(known) and rescale:
                scaling.centre[j], scaling.spread[j] = _centre_and_spread(known)
        return scaling

    def filled(self, X: Any) -> Any:
        return X if issparse(X) else np.where(np.isnan(X), self.fill, X)

    def apply(self, X: Any) -> Any:
        if issparse(X):
            X = X.tocsr(copy=True)
            X.data /= self.spread[X.indices]
            return X
        X = self.filled(X)
        X -= self.centre
        X /= self.spread
        return X


def mean_and_deviation(values: np.ndarray) -> tuple[float, float]:
    """The mean and the standard deviation, which is 1 for a constant."""
    if values.min() == values.max():
        return float(values[0]), 1.0
    unit = np.abs(values).max()  # squares of very large or small values leave float64
    return float((values / unit).mean() * unit), float((values / unit).std() * unit)


def _sparse_spreads(X: Any) -> np.ndarray:
    """A few small values say little of a column's size, and dividing by them would blow up the next one."""
    largest = abs(X).max(axis=0).toarray().ravel()
    typical = np.median(largest[largest > 0]) if largest.any() else 1.0
    is_rare = np.bincount(X.nonzero()[1], minlength=X.shape[1]) < _RARE_BELOW
    return np.where(is_rare, np.maximum(largest, typical), largest)


def _centre_and_spread(values: np.ndarray) -> tuple[float, float]:
    low, high = values.min(), values.max()
    if low < high and ((values == low) | (values == high)).all():
        return low, high - low  # a flag becomes 0 or 1; standardised, a rare one would swamp the rest
    return mean_and_deviation(values)
