"""Each kind of SVM as a `Problem`, and its solution as a machine f(x) = sum of coefficient * k(x, row) + intercept.

With w a row's weight, W their sum, t = +-1 a class and z a regression target:

    kind         reward             box, positive / negative side   sums
    c_svc        t                  [0, Cw] / [-Cw, 0]              0
    hard margin  0                  [0, inf) / (-inf, 0]            1, -1; then rescaled
    nu_svc       0                  [0, w] / [-w, 0]                +-nu W / 2; then rescaled
    epsilon_svr  z - eps / z + eps  [0, Cw] / [-Cw, 0]              0
    nu_svr       z                  [0, Cw] / [-Cw, 0]              +-C nu W / 2
    one_class    0                  [0, w]                          nu W

The hard margin is solved as the nearest points of the two classes' convex hulls, which exist whether or
not the classes can be separated.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from widemargin.errors import NotSeparableError
from widemargin.kernels.gram import EXACT, Gram
from widemargin.solver import Problem, Settings, Solution, Start, Status, solve

Kind = Literal["c_svc", "nu_svc", "epsilon_svr", "nu_svr", "one_class"]


class Task(NamedTuple):
    """The data of one machine."""

    rows: np.ndarray  # of the Gram matrix
    targets: np.ndarray  # +-1 for a classifier; unused for one class
    weights: np.ndarray  # positive


class Machine(NamedTuple):
    rows: np.ndarray  # the support vectors
    coefficients: np.ndarray
    intercept: float  # for a linear kernel, of the rows as centred; `Model` has the true one
    status: Status
    kkt_violation: float
    duality_gap: float
    objective: float
    iterations: int
    scale: float  # coefficients = the solver's beta / scale
    tube: float  # epsilon, for regression


def _middle(values: np.ndarray) -> float:
    """An offset to take off regression targets, which only moves the intercept. Outliers do not move it."""
    quartiles = [len(values) // 4, 3 * len(values) // 4]
    return float((np.partition(values, quartiles)[quartiles] / 2).sum())


def _two_sided(coefficients: np.ndarray) -> np.ndarray:
    """A regression's beta: each row's coefficient goes to the variable of its sign."""
    return np.concatenate([np.maximum(coefficients, 0), np.minimum(coefficients, 0)])


@dataclass(frozen=True)
class Formulation:
    kind: Kind
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1

    @property
    def is_classifier(self) -> bool:
        return self.kind in ("c_svc", "nu_svc")

    @property
    def is_regressor(self) -> bool:
        return self.kind in ("epsilon_svr", "nu_svr")

    @property
    def is_hard(self) -> bool:
        return math.inf == self.C and self.kind in ("c_svc", "epsilon_svr", "nu_svr")

    def problem(self, gram: Gram, task: Task) -> Problem:
        if self.is_classifier:
            return self._classification(task)
        return self._regression(gram, task) if self.is_regressor else self._one_class(gram, task)

    def _classification(self, task: Task) -> Problem:
        rows, signs, weights = task
        limit = signs * (weights * self.C if self.kind == "c_svc" else weights)
        box = np.minimum(limit, 0), np.maximum(limit, 0)
        if self.kind == "c_svc" and not self.is_hard:
            return Problem(rows, signs, *box, np.zeros(len(rows), np.uint8), (0.0,))
        zeros, group = np.zeros(len(rows)), (signs < 0).view(np.uint8)
        if self.is_hard:  # each class gets half of `tol`, so that the two together meet it
            return Problem(rows, zeros, *box, group, (1.0, -1.0), unit=0.5, rescaled=True)
        smaller, whole = min(box[1].sum(), -box[0].sum()), weights.sum()
        if self.nu * whole / 2 > smaller * (1 + 1e-12):
            raise ValueError(
                f"specified nu is infeasible: one class holds {smaller / whole:.3g} of the weight of a pair, "
                f"so nu can be at most {2 * smaller / whole:.3g}."
            )
        half = min(self.nu * whole / 2, smaller)
        return Problem(rows, zeros, *box, group, (half, -half), rescaled=True)

    def _regression(self, gram: Gram, task: Task) -> Problem:
        rows, count = task.rows, len(task.rows)
        targets, zeros = task.targets - _middle(task.targets), np.zeros(count)
        reach = float(targets.max() / 2 - targets.min() / 2)
        unit = min(1.0, reach) if reach > 1e-290 else 1.0  # `tol` is in the target's units, unless those are tiny
        if not self.is_hard:
            limit = self.C * task.weights
        elif self.kind == "nu_svr":
            raise ValueError("C must be finite for nu regression, where it sets the sum of the coefficients.")
        else:  # past this, the rounding of a prediction is a visible part of the targets' range
            limit = np.full(count, 1e-4 * max(reach, unit) / EXACT.error / max(gram.sizes[rows].max() ** 2, 1e-200))
        box = np.concatenate([zeros, -limit]), np.concatenate([limit, zeros])
        if self.kind == "epsilon_svr":
            reward = np.concatenate([targets - self.epsilon, targets + self.epsilon])
            return Problem(rows, reward, *box, np.zeros(2 * count, np.uint8), (0.0,), unit, False, self.is_hard)
        half, group = self.nu * float(limit.sum()) / 2, np.repeat(np.array([0, 1], np.uint8), count)
        return Problem(rows, np.concatenate([targets, targets]), *box, group, (half, -half), unit)

    def _one_class(self, gram: Gram, task: Task) -> Problem:
        total, zeros = self.nu * float(task.weights.sum()), np.zeros(len(task.rows))
        # Decision values scale with the sum and the kernel, and `tol` must shrink with them.
        unit = min(1.0, total * float(np.abs(gram.diagonal[task.rows]).max())) or 1.0
        return Problem(task.rows, zeros, zeros, task.weights, np.zeros(len(zeros), np.uint8), (total,), unit)

    def seed(self, problem: Problem, coefficients: np.ndarray) -> np.ndarray:
        """A starting beta, from one coefficient for each row of a similar machine."""
        beta = _two_sided(coefficients) if self.is_regressor else coefficients
        size = np.abs(beta)
        if not size.any():
            return beta
        if any(problem.sums):
            return beta * (np.abs(problem.sums).sum() / size.sum())
        # Where many variables sat on the old bound, they are likely to sit on the new one.
        shares = size / np.maximum(problem.upper - problem.lower, 1e-300)
        on_bound = shares > shares.max() * (1 - 1e-9)
        if np.count_nonzero(on_bound) < max(5, 0.2 * np.count_nonzero(size)) or self.is_hard or shares.max() < 1e-4:
            return beta
        return np.where(on_bound, problem.upper + problem.lower, beta / shares.max())

    def best_machine(self, gram: Gram, task: Task, settings: Settings, solution: Solution) -> Machine:
        """`machine`, with one more solve where nu regression's tube has shrunk to nothing.

        A row's two variables are then large, and their difference loses digits. Epsilon = 0 has the same optimum.
        """
        machine = self.machine(task, solution)
        if self.kind != "nu_svr" or solution.status in (Status.MAX_ITER, Status.MAX_TIME):
            return machine
        above, below = solution.beta.reshape(2, -1)
        is_lost = solution.status is Status.ROUNDING
        if not is_lost and not ((above > 0) & (below < 0)).any():
            return machine
        closed = Formulation("epsilon_svr", self.C, epsilon=0.0)
        start = None if is_lost else Start(_two_sided(above + below))
        rest = replace(settings, watch=None, max_iter=settings.max_iter - solution.iterations)
        again = closed.machine(task, solve(gram, closed.problem(gram, task), rest, start))
        if np.abs(again.coefficients).sum() > 2 * above.sum() * (1 + 1e-9):
            return machine
        return again._replace(iterations=machine.iterations + again.iterations)

    def machine(self, task: Task, solution: Solution) -> Machine:
        beta, levels, gap = solution.beta, solution.levels, solution.gap
        if self.is_regressor:
            beta = beta[: len(task.rows)] + beta[len(task.rows) :]
        if solution.status is Status.DEGENERATE:
            return self._without_solution(task, beta, solution)
        intercept, scale, tube = float(levels[0] + levels[-1]) / 2, 1.0, 0.0
        if self.is_regressor:
            intercept += _middle(task.targets)
            tube = self.epsilon if self.kind == "epsilon_svr" else float(levels[0] - levels[1]) / 2
        elif self.kind == "one_class":  # the lowest boundary that KKT allows, so that rows on it are inliers
            intercept = float(max(levels[0], solution.highest[0])) + 4 * solution.rounding
        elif len(levels) == 2:
            scale = abs(float(levels[1] - levels[0])) / 2 or 1.0
        objective = solution.objective / scale / scale
        if self.is_hard and self.is_classifier:
            objective -= 2 / scale
            gap = (solution.highest - levels).max() - (solution.lowest - levels).min()
        support = (beta != 0).nonzero()[0]
        measures = max(float(gap), 0.0) / scale, solution.duality_gap / scale / scale, objective, solution.iterations
        return Machine(
            task.rows[support], beta[support] / scale, intercept / scale, solution.status, *measures, scale, tube
        )

    def _without_solution(self, task: Task, beta: np.ndarray, solution: Solution) -> Machine:
        if not self.is_hard:  # the optimum is w = 0: a constant, which favours the heavier class
            lean = float((task.targets * task.weights).sum() / task.weights.sum())
            measures = math.nan, math.nan, 0.0, solution.iterations
            return Machine(task.rows[:0], beta[:0], lean, Status.DEGENERATE, *measures, 1.0, 0.0)
        size = np.abs(beta)
        culprits = np.argsort(-size, kind="stable")[: np.count_nonzero(size > 1e-5 * size.max())]
        raise NotSeparableError(
            "The classes cannot be separated with this kernel"
            if self.is_classifier
            else f"No function of this kernel stays within epsilon={self.epsilon:g} of every target",
            task.rows[culprits].tolist(),
        )
