"""The state of one solve: the coefficients, what is known of K beta, and how near the optimum that is."""

import time
from typing import Any

import numpy as np

from widemargin.kernels.gram import EXACT, Gram, Precision
from widemargin.runtime.threads import fork_safe_lock, stop_if_cancelled
from widemargin.solver import scans
from widemargin.solver.problem import Problem, Settings, Solution, Status
from widemargin.solver.scans import HIGHEST, LEVEL, LOWEST, Variables

ROUNDING_FACTOR = 4 * EXACT.error
OVERSHOOT = 0.6  # a move whose best point comes before this share of it gains little, and before half of it loses
_COUNTING = fork_safe_lock()


class Search:
    """Rows are numbered as in the problem. `outputs` is up to date for the `active` rows, which stay sorted."""

    def __init__(self, gram: Gram, problem: Problem, settings: Settings, precision: Precision) -> None:
        self.gram, self.problem, self.settings = gram, problem, settings
        self.size = len(problem.rows)
        self.layers = len(problem.reward) // self.size
        self.beta, self.outputs = np.zeros(len(problem.reward)), np.zeros(self.size)
        self.state = Variables(self.beta, problem.reward, problem.lower, problem.upper, problem.group, self.outputs)
        self.sizes = gram.sizes[problem.rows]
        self.largest_reward = float(np.abs(problem.reward).max())
        self.active = np.arange(self.size)
        self.precision = self.output_precision = precision  # of blocks, and of products
        self._support: tuple[np.ndarray, np.ndarray] | None = None
        self.objective, self.iterations, self.stuck = 0.0, 0, False
        self.allowance = 0.0  # for the measured error in the active rows' outputs
        self.has_crawled = False  # SMO has run out of patience on a block
        self.work = 0  # spent within blocks, in about nanoseconds; counted and not timed, so that fits repeat
        self.depth = max(1.0, gram.cost**0.5 / 16)  # long inner products gather more rounding
        self.found = np.zeros((len(problem.sums), 4))
        self.gap, self.free, self.weight, self.largest_size, self.rounding = np.inf, 0, 0.0, 0.0, 0.0

    def survey(self) -> None:
        self.gap, self.free = scans.survey(self.state, self.active, self.found)
        self.weight, self.largest_size = scans.weigh(self.state, self.sizes)
        # A reward far from the level belongs to a variable that rounding cannot move.
        rest = min(self.largest_reward, 1.0) + max(abs(self.found[0, LEVEL]), abs(self.found[-1, LEVEL]))
        self.rounding = ROUNDING_FACTOR * (self.depth * self.weight * self.largest_size + rest)
        if not self.rounding + self.gap < np.inf:
            raise ValueError("The fit overflows float64: scale the columns or the target, or lower C.")

    @property
    def headroom(self) -> float:
        """The slack of the rows that set the level of a group with no free variable. They must stay active."""
        return max(0.0, *((lowest - highest) / 2 for highest, lowest, _, _ in self.found.tolist()))

    @property
    def noise(self) -> float:
        """About the largest error that the blocks' precision can put in a gradient."""
        return self.precision.error * self.weight * self.largest_size

    @property
    def unit(self) -> float:
        """What a gap of 1 in the finished model is here."""
        if not self.problem.rescaled:
            return self.problem.unit
        return self.problem.unit * abs(self.found[1, LEVEL] - self.found[0, LEVEL]) / 2

    @property
    def goal(self) -> float:
        """The gap to aim for, so that another float64 computation also finds it within `tol`."""
        return max(0.98 * self.settings.tol * self.unit - self.rounding - 2 * self.allowance, self.rounding)

    @property
    def steps_left(self) -> float:
        return self.settings.max_iter - self.iterations

    def count(self, steps: int, work: float) -> None:
        with _COUNTING:
            self.iterations, self.work = self.iterations + int(steps), self.work + int(work)

    def must_stop(self) -> bool:
        stop_if_cancelled()
        return self.steps_left <= 0 or time.monotonic() > self.settings.deadline

    def report(self) -> None:
        if self.settings.watch:
            self.settings.watch(self.gap / max(self.unit, 1e-300), self.beta)

    def margin_vanished(self) -> bool:
        """Whether |w|^2 of a rescaled problem is lost in its own rounding error."""
        if not self.problem.rescaled or self.output_precision is not EXACT:
            return False
        squared_norm, error = (self.beta * self.outputs).sum(), 10 * self.rounding * np.abs(self.beta).sum()
        return bool(squared_norm <= error and (squared_norm >= -error or self.problem.upper.max() == np.inf))

    def is_degenerate(self) -> bool:
        if self.problem.unreachable_box:
            return bool((np.abs(self.beta) == self.problem.upper - self.problem.lower).any())
        return self.margin_vanished()

    def slacks(self, rows: np.ndarray) -> np.ndarray:
        out = np.empty(len(rows))
        scans.row_slacks(self.state, np.ascontiguousarray(rows), self.found, out)
        return out

    def graded(self, variables: np.ndarray, free_first: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Each variable's slack, in units of the gap, and its side; see `scans.grade`."""
        slacks, sides = np.empty(len(variables), np.float32), np.empty(len(variables), np.uint8)
        scans.grade(self.state, variables, self.found, self.gap, free_first, slacks, sides)
        return slacks, sides

    def variables_of(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.layers == 1 else np.concatenate([rows + layer * self.size for layer in range(self.layers)])

    def row_totals(self) -> np.ndarray:
        """The coefficient of each row."""
        return self.beta if self.layers == 1 else self.beta.reshape(self.layers, -1).sum(axis=0)

    def forget_support(self) -> None:
        """Call after changing beta other than by `move`."""
        self._support = None

    def support(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have a coefficient, and those coefficients."""
        if self._support is None:
            totals = self.row_totals()
            rows = (totals != 0).nonzero()[0]
            self._support = rows, totals[rows]
        return self._support

    def product(self, rows: np.ndarray, cols: np.ndarray, weights: np.ndarray, precision: Precision) -> Any:
        if len(rows) == 0 or len(cols) == 0:
            return np.zeros(len(rows))
        return self.gram.product(self.problem.rows[rows], self.problem.rows[cols], weights, precision)

    def fresh_outputs(self, rows: np.ndarray, precision: Precision) -> np.ndarray:
        return self.product(rows, *self.support(), precision)

    def move(
        self, variables: np.ndarray, values: np.ndarray, gradient: np.ndarray | None = None, damp: bool = False
    ) -> float:
        """Set active variables and update the outputs, sparing these rows if their new `gradient` is given.

        With `damp`, stop short of `values` if they overshoot. Returns the fall in the objective.
        """
        rows = variables if self.layers == 1 else variables % self.size
        change, before = values - self.beta[variables], self.outputs[rows]
        moved, others, reward = (change != 0).nonzero()[0], self.active, self.problem.reward[variables]
        if gradient is not None:
            self.outputs[rows] = reward - gradient
            is_other = np.ones(self.size, bool)
            is_other[rows] = False
            others = others[is_other[others]]
        shift = self.product(others, rows[moved], change[moved], self.output_precision)
        scans.add_at(self.outputs, others, shift, 1.0)
        slope, curvature = (change * (reward - before)).sum(), (change * (self.outputs[rows] - before)).sum()
        length = slope / curvature if damp and 0 < slope < OVERSHOOT * curvature else 1.0
        if length < 1:
            scans.add_at(self.outputs, others, shift, length - 1)
            values = np.clip(
                values - (1 - length) * change, self.problem.lower[variables], self.problem.upper[variables]
            )
        self.beta[variables], self._support = values, None
        gain = float(length * (slope - length * curvature / 2))
        self.objective -= gain
        return gain

    def _totals(self) -> tuple[float, float]:
        return scans.totals(self.state, self.active, self.found, self.problem.unreachable_box)

    def recompute_objective(self) -> None:
        """Valid while every row with a coefficient is active."""
        self.objective = self._totals()[0]

    def status(self) -> Status:
        if self.is_degenerate():
            return Status.DEGENERATE
        if self.steps_left <= 0:
            return Status.MAX_ITER
        if self.gap > self.goal and self.must_stop():
            return Status.MAX_TIME
        if self.problem.rescaled and self.found[1, LEVEL] - self.found[0, LEVEL] <= 10 * self.rounding:
            return Status.DEGENERATE
        return Status.OPTIMAL if self.gap + self.rounding <= self.settings.tol * self.unit else Status.ROUNDING

    def solution(self) -> Solution:
        return Solution(
            self.status(),
            self.beta,
            self.outputs,
            self.found[:, LEVEL],
            self.found[:, HIGHEST],
            self.found[:, LOWEST],
            self.gap,
            self.rounding,
            self.objective,
            duality_gap=self._totals()[1],
            iterations=self.iterations,
        )
