"""Mehrotra's interior-point method on K = Z Z', whose steps do not depend on the conditioning.

The unknowns are x = (w, levels), beta, and the multipliers `below` and `above` of its bounds. With B = [Z, groups]:

    Z' beta = w,   groups' beta = sums,   reward - B x = above - below,
    (beta - lower) below = (upper - beta) above = mu -> 0.

Eliminating all but x leaves a system the size of the rank.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from widemargin.runtime.threads import parallel_map
from widemargin.solver.factor import runs
from widemargin.solver.search import Search

SPARE_ENTRIES = 1 << 22  # for the partial sums of threads beyond two
MOST_STEPS = 80
ACCURACY = 1e-10  # of mu, against the box and the spread of the gradients


class _Step(NamedTuple):
    x: np.ndarray
    beta: np.ndarray
    below: np.ndarray
    above: np.ndarray
    length: float


class _Design:
    """The matrix B, whose rows belong to variables."""

    def __init__(self, search: Search, transposed: np.ndarray) -> None:
        self.transposed, self.layers, self.threads = transposed, search.layers, search.gram.threads
        self.groups = np.array([search.problem.group == g for g in range(len(search.problem.sums))], float)

    def _by_row(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(*values.shape[:-1], self.layers, -1).sum(axis=-2)

    def times(self, x: np.ndarray) -> np.ndarray:
        rank = len(self.transposed)
        return np.tile(x[:rank] @ self.transposed, self.layers) + x[rank:] @ self.groups

    def transpose_times(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([self.transposed @ self._by_row(values), self.groups @ values])

    def normal_matrix(self, weights: np.ndarray) -> np.ndarray:
        """B' diag(weights) B, plus the identity on w."""
        roots = np.sqrt(self._by_row(weights))

        def share(run: slice) -> np.ndarray:
            scaled = self.transposed[:, run] * roots[run]
            return scaled @ scaled.T

        corner, parts = np.eye(len(self.transposed)), runs(len(roots))
        abreast = min(self.threads, 2 + SPARE_ENTRIES // (corner.size + 1))
        for first in range(0, len(parts), abreast):
            for part in parallel_map(share, parts[first : first + abreast], abreast):
                corner += part
        side = self.transposed @ self._by_row(self.groups * weights).T
        return np.block([[corner, side], [side.T, np.diag(self.groups @ weights)]])


class _Iterate:
    def __init__(self, search: Search, transposed: np.ndarray) -> None:
        self.problem, self.design = search.problem, _Design(search, transposed)
        reach = np.abs(self.problem.sums).max() or np.inf  # no variable can pass its group's sum
        self.lower = np.maximum(self.problem.lower, -2 * reach)
        self.box = np.minimum(self.problem.upper, 2 * reach) - self.lower
        self.is_fixed = self.box == 0
        self.box = np.where(self.is_fixed, 1e-12 * self.box.max(), self.box)
        self.risen, self.room = self.box / 2, self.box / 2  # beta - lower and upper - beta, each with its own digits
        self.x = np.zeros(len(transposed) + len(self.problem.sums))
        start = search.largest_reward or search.unit or 1.0
        self.below = start + np.maximum(-self.problem.reward, 0)
        self.above = start + np.maximum(self.problem.reward, 0)

    def mu(self, step: _Step | None = None) -> float:
        """The mean complementarity for each unit of box, here or after a step."""
        risen, room, below, above = self.risen, self.room, self.below, self.above
        if step:
            risen, room = risen + step.length * step.beta, room - step.length * step.beta
            below, above = below + step.length * step.below, above + step.length * step.above
        return float((risen @ below + room @ above) / (2 * self.box.sum()))

    def advance(self) -> float:
        """Take one predictor-corrector step, and return its length."""
        design, risen, room, below, above = self.design, self.risen, self.room, self.below, self.above
        weights = 1 / (below / risen + above / room)
        matrix = design.normal_matrix(weights)
        matrix[np.diag_indices_from(matrix)] *= 1 + 1e-14
        cholesky = cho_factor(matrix, check_finite=False)
        shortfall = design.transpose_times(self.lower + risen)
        shortfall -= np.concatenate([self.x[: len(design.transposed)], self.problem.sums])
        gradient = self.problem.reward - design.times(self.x)

        def towards(low: np.ndarray | float, high: np.ndarray | float) -> _Step:
            """The Newton step for these targets of the two complementarities."""
            pull = gradient + low / risen - high / room
            x = cho_solve(cholesky, shortfall + design.transpose_times(weights * pull), check_finite=False)
            beta = weights * (pull - design.times(x))
            d_below, d_above = (low - below * beta) / risen - below, (high + above * beta) / room - above
            rates = -(beta / risen).min(), (beta / room).max(), -(d_below / below).min(), -(d_above / above).min()
            return _Step(x, beta, d_below, d_above, 0.995 / max(1.0, *rates))

        trial, mu = towards(0.0, 0.0), self.mu()
        target = (self.mu(trial) / mu) ** 3 * mu * self.box
        step = towards(target - trial.beta * trial.below, target + trial.beta * trial.above)
        self.x, self.risen, self.room = (
            self.x + step.length * step.x,
            risen + step.length * step.beta,
            room - step.length * step.beta,
        )
        self.below, self.above = below + step.length * step.below, above + step.length * step.above
        return step.length

    def spread(self) -> float:
        return float(np.mean(self.below + self.above))

    def snapped(self) -> np.ndarray:
        """Beta, with each variable put on a bound if it is nearer to that than its gradient is to the level."""
        spread, problem = self.spread(), self.problem
        beta = np.where(self.risen / self.box < self.below / spread, problem.lower, self.lower + self.risen)
        beta = np.where(self.room / self.box < self.above / spread, problem.upper, beta)
        return np.where(self.is_fixed | np.isinf(beta), 0.0, beta)


def interior_point(search: Search, transposed: np.ndarray) -> np.ndarray | None:
    """A beta whose variables are nearly all on the right bound; None if the method breaks down or time runs out."""
    iterate, infeasible = _Iterate(search, transposed), 1.0
    with np.errstate(all="ignore"):
        for _ in range(MOST_STEPS):
            if search.must_stop():
                return None
            try:
                infeasible *= 1 - iterate.advance()
            except LinAlgError:
                break
            if not iterate.mu() > ACCURACY * iterate.spread() and infeasible < 1e-12:
                break
        return iterate.snapped() if infeasible < 1e-6 and iterate.mu() < 1e-3 * iterate.spread() else None
