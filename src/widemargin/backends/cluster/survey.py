"""Learning from the shards what one machine would learn from all of X, so that every worker computes one kernel."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.backends.cluster.chunks import stacked
from widemargin.backends.cluster.rows import ClusterRows
from widemargin.kernels.factory import finite_variance, gamma_for
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.linear import LinearGram
from widemargin.kernels.storage import sample_of, typical_row
from widemargin.kernels.tiled import TiledGram


def _moments(X: Any, weights: np.ndarray) -> tuple[float, float, float]:
    """The total weight, and the mean and the variance of the entries."""
    if not weights.all():  # as on one machine, a row that is left out must still be finite
        finite_variance(X, np.ones(len(weights)))
    if not weights.any():
        return 0.0, 0.0, 0.0
    sums = X.sum(axis=1) if sp.issparse(X) else np.einsum("ij->i", X, dtype=np.float64)
    return weights.sum(), np.average(sums, weights=weights) / X.shape[1], finite_variance(X, weights)


def _farthest(X: Any, kept: np.ndarray, centre: np.ndarray | None) -> Any:
    """Of the kept rows, the one farthest from the centre, if there is any."""
    lengths = TiledGram(Kernel("linear"), X[:1], centre=centre).against(X, 1).row_sizes()
    return X[[np.where(kept, lengths, -1).argmax()]] if kept.any() else X[:0]


def _variance(X: ClusterRows, weights: np.ndarray) -> float:
    parts = X.team.call(_moments, {shard: (own,) for shard, own in enumerate(X.by_shard(weights))})
    totals, means, variances = np.array(parts).T
    offsets = means - means[totals.argmax()]  # exactly zero for a constant X
    return float(np.average(variances + (offsets - np.average(offsets, weights=totals)) ** 2, weights=totals))


def survey(
    X: ClusterRows, kernel: Kernel, gamma: float | str, weights: np.ndarray, zero_sum: bool
) -> tuple[Kernel, TiledGram]:
    """The kernel with gamma as a number, and a *pattern* for the workers to follow.

    That is the Gram matrix of a few typical rows and of the extreme ones, which settle the centre and the arithmetic.
    """
    variance, sample = _variance(X, weights), X.fetch(sample_of(weights.nonzero()[0]))
    is_centred = not sp.issparse(sample) and (kernel.function == "rbf" or (kernel.function == "linear" and zero_sum))
    centre = typical_row(sample) if is_centred else None
    extremes = X.team.call(_farthest, {shard: (own, centre) for shard, own in enumerate(X.by_shard(weights > 0))})
    few = stacked([sample, *extremes])
    kernel = replace(kernel, gamma=gamma_for(gamma, few, variance))
    if kernel.function == "linear":
        return kernel, LinearGram(few, centred=is_centred)
    return kernel, TiledGram(kernel, few, centre=centre)
