"""K = Z Z' to within a tolerance, by Cholesky's method with pivots drawn in batches."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import lapack, solve_triangular

from widemargin.kernels.gram import Gram
from widemargin.runtime.threads import parallel_map

BATCH = 64
RUN = 2048  # rows that a thread takes at a time


def runs(count: int) -> list[slice]:
    return [slice(start, start + RUN) for start in range(0, count, RUN)]


class Factor:
    """Z' is the first `rank` rows of `transposed`. `residual` is the diagonal of K - Z Z'."""

    def __init__(self, gram: Gram, rows: np.ndarray, most_rank: int) -> None:
        self.gram, self.rows, self.rank = gram, rows, 0
        self.transposed = np.empty((most_rank, len(rows)))
        self.residual = gram.diagonal[rows].copy()
        self.noise = 2e-15 * gram.sizes[rows] ** 2
        self.random = np.random.default_rng(0)

    def _unexplained(self, tolerance: float) -> np.ndarray:
        return np.where(self.residual > np.maximum(tolerance, self.noise * (1 + self.rank**0.5)), self.residual, 0)

    def is_indefinite(self) -> bool:
        return bool(self.residual.min() < -1e9 * self.noise.max())

    def extend(self, tolerance: float, rank: int, must_stop: Callable[[], bool]) -> bool:
        """Add columns, up to `rank` in all. Returns whether the mean residual is within the tolerance."""
        rank = min(rank, len(self.transposed))
        while (chances := self._unexplained(tolerance)).mean() > tolerance:
            if self.rank >= rank or self.is_indefinite() or must_stop():
                return False
            drawn = self.random.choice(len(chances), min(BATCH, rank - self.rank) - 1, p=chances / chances.sum())
            self._add(np.unique([chances.argmax(), *drawn]), tolerance)
        return True

    def _add(self, pivots: np.ndarray, tolerance: float) -> None:
        known, columns = self.transposed[: self.rank], np.empty((len(pivots), len(self.rows)))
        self.gram.block(self.rows[pivots], self.rows, columns)
        weights = known[:, pivots].T
        core = columns[:, pivots] - weights @ known[:, pivots]
        # Small pivots wait for a later batch: dividing by them would magnify the rounding in other rows.
        least = max(tolerance, self.noise[pivots].min(), 1e-3 * core.diagonal().max())
        triangle, order, count, _ = lapack.dpstrf(core, tol=least, lower=1)
        self.residual[pivots] = core.diagonal()
        if core.diagonal().max() <= least:
            self.residual[pivots] = np.minimum(core.diagonal(), 0)
            return
        chosen, new = order[:count] - 1, self.transposed[self.rank : self.rank + count]
        divide = partial(solve_triangular, triangle[:count, :count], lower=True, check_finite=False)

        def fill(run: slice) -> None:
            new[:, run] = divide(columns[chosen, run] - weights[chosen] @ known[:, run])

        parallel_map(fill, runs(len(self.rows)), self.gram.threads)
        self.residual -= np.einsum("ij,ij->j", new, new)
        self.residual[pivots[chosen]] = 0
        self.rank += count
