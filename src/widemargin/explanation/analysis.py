"""The figures of one SVM problem, from its decision values and coefficients alone.

Every formulation puts constraints on the rows. A constraint has a side s = ±1, a multiplier
0 ≤ alpha ≤ cost, and an excess by which its row is past the limit:

    classification   s = t       excess = 1 - t f
    regression       s = ±1      excess = s (y - f) - epsilon     (two constraints a row)
    one class        s = +1      excess = -f

Then slack = max(0, excess) and primal = ½‖w‖² + Σ cost · slack. At the optimum, a constraint with
excess > 0 has alpha = cost and one with excess < 0 has alpha = 0. Nothing here comes from the solver.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.explanation.unwrap import Task

BEYOND, ON, INSIDE, WRONG = range(4)
ROLES = {
    Task.CLASSIFICATION: ("beyond the margin", "on the margin", "inside the margin", "misclassified"),
    Task.REGRESSION: ("inside the tube", "on the tube", None, "outside the tube"),
    Task.ONE_CLASS: ("inlier", "on the boundary", None, "outlier"),
}
ROUNDING = 1e-9  # relative error put down to float64 sums


@dataclass(frozen=True)
class Problem:
    """One pair of classes, or a whole regression or one-class model, on some rows."""

    task: Task
    rows: np.ndarray
    decision: np.ndarray
    target: np.ndarray  # t = ±1, or y; all ones for one class
    weight: np.ndarray  # the number of copies that each row stands for
    cost: np.ndarray  # the bound on each row's alpha
    coefficient: np.ndarray | None  # signed alpha; None unless these are the training rows
    squared_norm: float
    intercept: float
    C: float
    epsilon: float
    tol: float
    is_nu: bool
    classes: tuple[Any, Any] | None  # the labels for t = -1 and t = +1


@dataclass(frozen=True, repr=False)
class Analysis:
    """The figures of one pair of classes, or of a regression or one-class model. `Report` describes them."""

    classes: tuple[Any, Any] | None
    rows: np.ndarray
    target: np.ndarray
    decision: np.ndarray
    standing: np.ndarray
    alpha: np.ndarray
    slack: np.ndarray
    distance: np.ndarray
    role: np.ndarray
    severity: np.ndarray
    C: float
    intercept: float
    weight_norm: float
    margin: float
    errors: float
    error_bound: float
    primal: float = np.nan
    dual: float = np.nan
    duality_gap: float = np.nan
    kkt_violation: float = np.nan

    def __repr__(self) -> str:
        return f"Analysis(classes={self.classes}, rows={len(self.rows)}, margin={self.margin:.4g})"


@dataclass(frozen=True)
class Constraints:
    side: np.ndarray
    alpha: np.ndarray
    cost: np.ndarray
    excess: np.ndarray
    gain: np.ndarray  # the dual's linear term


def analyse(problem: Problem) -> Analysis:
    """Work out every figure of `problem`."""
    task, f, coefficient = problem.task, problem.decision, problem.coefficient
    standing, excess = _standing_and_excess(problem)
    optimality = {} if coefficient is None else _optimality(problem, _constraints(problem, coefficient, excess))
    tolerance = _tolerance(problem, optimality.get("kkt_violation"))
    slack = np.where(excess > tolerance, excess, 0.0)

    severity = np.where(slack > 0, INSIDE if task is Task.CLASSIFICATION else WRONG, BEYOND)
    severity[(np.abs(excess) <= tolerance) & (True if coefficient is None else coefficient != 0)] = ON
    if problem.classes is not None:
        tie_is_positive = problem.classes[1] > problem.classes[0]  # f = 0 goes to the later class
        severity[np.where(f == 0, tie_is_positive, f > 0) != (problem.target > 0)] = WRONG

    norm = np.sqrt(problem.squared_norm)
    with np.errstate(divide="ignore", invalid="ignore"):  # w = 0 has an infinite margin
        if task is Task.REGRESSION:
            margin, distance = problem.epsilon, standing
        else:
            margin, distance = (1.0 if task is Task.CLASSIFICATION else -problem.intercept) / norm, f / norm
    errors, error_bound = _errors_and_bound(problem, standing, slack, severity)
    return Analysis(
        classes=problem.classes,
        rows=problem.rows,
        target=problem.target,
        decision=f,
        standing=standing,
        alpha=np.full(len(f), np.nan) if coefficient is None else np.abs(coefficient),
        slack=slack,
        distance=distance,
        role=np.array(ROLES[task], dtype=object)[severity],
        severity=severity,
        C=problem.C,
        intercept=problem.intercept,
        weight_norm=float(norm),
        margin=float(margin),
        errors=errors,
        error_bound=error_bound,
        **optimality,
    )


def _standing_and_excess(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    if problem.task is Task.REGRESSION:
        residual = problem.target - problem.decision
        return residual, np.abs(residual) - problem.epsilon
    agreement = problem.target * problem.decision
    return agreement, (problem.task is Task.CLASSIFICATION) - agreement


def _constraints(problem: Problem, coefficient: np.ndarray, excess: np.ndarray) -> Constraints:
    if problem.task is not Task.REGRESSION:
        gain = np.full(len(excess), float(problem.task is Task.CLASSIFICATION))
        return Constraints(problem.target, np.abs(coefficient), problem.cost, excess, gain)
    side = np.repeat([1.0, -1.0], len(excess))
    y, f, cost, signed = (np.tile(v, 2) for v in (problem.target, problem.decision, problem.cost, coefficient))
    # The coefficients sum to zero, so centring y changes nothing but spares a cancellation.
    gain = side * (y - y.mean()) - problem.epsilon
    return Constraints(side, np.maximum(side * signed, 0), cost, side * (y - f) - problem.epsilon, gain)


def _optimality(problem: Problem, constraints: Constraints) -> dict[str, float]:
    alpha, cost = constraints.alpha, constraints.cost
    if (alpha > cost * (1 + 1e3 * ROUNDING)).any():  # then these are not the weights of the fit
        return {"kkt_violation": np.inf}
    # A hard constraint met only to within tol is priced at the least C that gives the same solution.
    price = np.where(np.isinf(cost), alpha.max(initial=0), cost)
    primal = problem.squared_norm / 2 + price @ np.maximum(constraints.excess, 0)
    if problem.task is Task.ONE_CLASS:
        primal += alpha.sum() * problem.intercept  # the reward nu · n · rho
    dual = alpha @ constraints.gain - problem.squared_norm / 2
    # Each nu formulation holds the two sides to separate sums, so a step never mixes them.
    groups = [constraints.side > 0, constraints.side < 0] if problem.is_nu else [constraints.side != 0]
    return {
        "primal": float(primal),
        "dual": float(dual),
        "duality_gap": float(np.maximum(primal - dual, 0)),
        "kkt_violation": max(_violation(constraints, group) for group in groups),
    }


def _violation(constraints: Constraints, group: np.ndarray) -> float:
    """The steepest gain from raising one signed coefficient and lowering another: what `tol` limits."""
    positive, pull = constraints.side > 0, constraints.side * constraints.excess
    can_grow, can_shrink = constraints.alpha < constraints.cost * (1 - ROUNDING), constraints.alpha > 0
    can_rise, can_fall = np.where(positive, can_grow, can_shrink), np.where(positive, can_shrink, can_grow)
    # Starting both from zero checks the intercept too.
    return float(pull[group & can_rise].max(initial=0) - pull[group & can_fall].min(initial=0))


def intercept_rounding(intercept: float) -> float:
    """With a large offset in the data, f is a small difference of numbers of this size, and no finer than they are."""
    return 64 * float(np.spacing(abs(intercept)))


def _tolerance(problem: Problem, violation: float | None) -> float:
    """How far from the margin a row may be and still count as on it."""
    unit = float(problem.target.std()) if problem.task is Task.REGRESSION else 1.0
    rounding = ROUNDING * unit + intercept_rounding(problem.intercept)
    if violation is None:
        return min(problem.tol, 0.1) * min(unit, 1.0) + rounding
    # No free support vector is further off than the violation. The cap keeps an unfinished fit honest.
    return min(violation, 10 * problem.tol, 0.5 if problem.classes else np.inf) + rounding


def _errors_and_bound(
    problem: Problem, standing: np.ndarray, slack: np.ndarray, severity: np.ndarray
) -> tuple[float, float]:
    weight = problem.weight
    if problem.task is Task.REGRESSION:
        return float(weight @ np.abs(standing)), float(weight @ np.maximum(np.abs(standing), problem.epsilon))
    errors = float(weight[severity == WRONG].sum())
    if problem.task is Task.CLASSIFICATION:
        return errors, float(weight @ slack)
    # Every outlier has alpha at its bound, and the alphas sum to nu · n.
    return errors, np.nan if problem.coefficient is None else float(problem.coefficient.sum())
