"""How far a fitted, unweighted SVM is from optimal, from its public attributes alone, in float64."""

from itertools import combinations
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

SLOP = 1e-6  # share of the box within which a coefficient counts as bound
INFEASIBLE = np.inf


def expansion(model: Any, X: Any, coef: np.ndarray) -> np.ndarray:
    """K(X, support vectors) @ coef."""
    gamma = model.gamma
    if gamma == "scale":
        variance = X.multiply(X).mean() - X.mean() ** 2 if hasattr(X, "multiply") else X.var()
        gamma = 1 / (X.shape[1] * variance)
    kernel = dict(metric=model.kernel, filter_params=True, gamma=gamma, degree=model.degree, coef0=model.coef0)
    vectors = X[model.support_]
    return np.concatenate(
        [pairwise_kernels(X[i : i + 1024], vectors, **kernel) @ coef for i in range(0, X.shape[0], 1024)]
    )


def violation(beta: np.ndarray, lo: Any, hi: Any, total: float, rise: np.ndarray, fall: np.ndarray) -> float:
    """`rise` and `fall` are the residuals, intercept included, that a move of beta up or down would see."""
    slop = SLOP * np.max(hi - lo)
    if (beta < lo - slop).any() or (beta > hi + slop).any() or abs(beta.sum() - total) > 100 * slop:
        return INFEASIBLE
    return float(rise[beta < hi - slop].max(initial=0) - fall[beta > lo + slop].min(initial=0))


def nu_holds(beta: np.ndarray, nu: float, box: float) -> bool:
    return bool(np.isclose(np.abs(beta).sum(), nu * box * len(beta), rtol=1e-3))


def classifier(model: Any, X: Any, y: np.ndarray, dual: np.ndarray) -> tuple[float, np.ndarray]:
    codes = np.searchsorted(model.classes_, y)
    pairs, owner = list(combinations(range(len(model.classes_)), 2)), codes[model.support_]
    coef = np.column_stack([(owner == i) * dual[j - 1] + (owner == j) * dual[i] for i, j in pairs])
    f = expansion(model, X, coef) + model.intercept_
    worst = []
    for p, (i, j) in enumerate(pairs):
        rows, beta = (codes == i) | (codes == j), np.zeros(len(y))
        beta[model.support_] = coef[:, p]
        beta, t = beta[rows], np.where(codes[rows] == (j if len(pairs) == 1 else i), 1.0, -1.0)
        is_nu = type(model).__name__ == "NuSVC"
        box = np.abs(beta).max() if is_nu else model.C
        residual = t - f[rows, p]
        gap = violation(beta, np.minimum(t * box, 0), np.maximum(t * box, 0), 0, residual, residual)
        worst.append(gap if not is_nu else gap / 2 if nu_holds(beta, model.nu, box) else INFEASIBLE)
    return float(np.max(worst)), f


def kkt_violation(model: Any, X: Any, y: np.ndarray) -> float:
    """The worst KKT violation, or error in the model's own outputs. A nu model gets tol for each of its two sums."""
    name, dual, head = type(model).__name__, model.dual_coef_, X[:1000]
    dual = np.asarray(dual.toarray() if hasattr(dual, "toarray") else dual, float)
    if name in ("SVC", "NuSVC"):
        gap, f = classifier(model, X, y, dual)
        said = model.set_params(decision_function_shape="ovo").decision_function(head)
    else:
        f, beta = expansion(model, X, dual[0]) + model.intercept_, np.zeros(len(y))
        beta[model.support_] = dual[0]
        if name == "OneClassSVM":
            gap, said = violation(beta, 0, 1, model.nu * len(y), -f, -f), model.decision_function(head)
        else:
            r, slop, said = y - f, SLOP * model.C, model.predict(head)
            free = (np.abs(beta) > slop) & (np.abs(beta) < model.C - slop)
            tube = model.epsilon if name == "SVR" else np.median(np.abs(r[free]))
            rise, fall = r - np.where(beta > -slop, tube, -tube), r + np.where(beta < slop, tube, -tube)
            gap = violation(beta, -model.C, model.C, 0, rise, fall)
            if name == "NuSVR":
                gap = gap / 2 if nu_holds(beta, model.nu, model.C) else INFEASIBLE
    return float(np.max([gap, np.abs(np.ravel(said) - np.ravel(f[:1000])).max()]))
