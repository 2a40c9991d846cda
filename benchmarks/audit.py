"""A strict certificate for a fitted SVM, from its public attributes. It shares no code with the package.

`certificate.py` is fast enough for the races and lenient enough for float32 peers. This one takes weights and every
kernel, measures distances by differences, and goes over to extended precision when float64 could blur the verdict.

With r a row's residual, no coefficient that can rise may have r > 0, and none that can fall may have r < 0. The
*violation* is the most by which one fails this, or by which two of one sum fail it together.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

EPSILON = np.finfo(np.float64).eps
SLOP = 1e-9  # relative, of a coefficient against its bound
DRIFT = 1e-6  # of the coefficients' sum, relative to that of their sizes
CHUNK = 128


class Audit(NamedTuple):
    """All three in the units of `tol`, for the worst machine."""

    violation: float  # infinite if the coefficients are infeasible
    output_error: float  # of the model's own decision values
    rounding: float  # of one gradient in float64, whoever computes it

    def meets(self, tol: float) -> bool:
        return self.violation <= tol + min(self.rounding, tol) and self.output_error <= 1e-3 * tol + 50 * self.rounding


def dense(X: Any) -> np.ndarray:
    return np.asarray(X.toarray() if sp.issparse(X) else X, np.float64)


def kernel_matrix(
    kernel: str, A: Any, B: Any, gamma: float = 1.0, degree: int = 3, coef0: float = 0.0, dtype: Any = np.float64
) -> np.ndarray:
    """A kernel, straight from its definition."""
    A, B = np.asarray(A, dtype), np.asarray(B, dtype)
    if kernel in ("rbf", "laplacian"):
        distances = np.zeros((len(A), len(B)), dtype)
        for a, b in zip(A.T, B.T, strict=True):
            distances += (a[:, None] - b) ** 2 if kernel == "rbf" else np.abs(a[:, None] - b)
        return np.exp(np.maximum(-gamma * distances, -700))
    if kernel == "linear":
        return A @ B.T
    inner = gamma * (A @ B.T) + coef0
    return inner**degree if kernel == "poly" else np.tanh(inner)


def scale_gamma(X: np.ndarray, weights: np.ndarray) -> float:
    """What gamma="scale" stands for: 1 / (columns * variance), as if each row were repeated by its weight."""
    X, shares = X.astype(np.longdouble) - X[weights.argmax(), 0], weights / weights.sum()
    variance = shares @ ((X - shares @ X.mean(axis=1)) ** 2).mean(axis=1)
    return float(1 / (X.shape[1] * variance)) if variance > 0 else 1.0


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, -(-len(rows) // CHUNK))


class Space:
    """The kernel of an estimator on the rows X."""

    def __init__(self, model: Any, X: Any, weights: np.ndarray) -> None:
        self.kernel, self.X, gamma = model.kernel, dense(X), model.gamma
        if callable(self.kernel):
            self.kernel, self.X = "precomputed", dense(model.kernel(X, X))
        if isinstance(gamma, str):
            gamma = scale_gamma(self.X, weights) if gamma == "scale" else 1 / self.X.shape[1]
            if abs(getattr(model, "_gamma", 0) / gamma - 1) < SLOP:  # its last digits matter at a huge C
                gamma = model._gamma
        self.gamma, self.degree, self.coef0 = gamma, model.degree, model.coef0
        # Coefficients that sum to zero see a linear kernel the same from any origin.
        is_centred = self.kernel == "linear" and type(model).__name__ != "OneClassSVM"
        self.origin = np.median(self.X[weights > 0], axis=0) if is_centred else np.zeros(self.X.shape[1])

    def values(self, rows: np.ndarray, cols: np.ndarray, dtype: Any = np.float64) -> np.ndarray:
        if self.kernel == "precomputed":
            return self.X[np.ix_(rows, cols)].astype(dtype)
        A, B = (self.X[part].astype(dtype) - self.origin for part in (rows, cols))
        return kernel_matrix(self.kernel, A, B, self.gamma, self.degree, self.coef0, dtype)

    def magnitudes(self, rows: np.ndarray, cols: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The numbers whose rounding shows in these values: more than they, where an inner product cancels."""
        if self.kernel not in ("linear", "poly", "sigmoid"):
            return np.abs(values)
        inner = np.abs(self.X[rows] - self.origin) @ np.abs(self.X[cols] - self.origin).T
        if self.kernel == "linear":
            return inner
        inner = self.gamma * inner + abs(self.coef0)
        if self.kernel == "sigmoid":
            return np.abs(values) + inner * (1 - values**2)
        return max(self.degree, 1) * inner**self.degree

    def expansion(self, rows: np.ndarray, beta: np.ndarray, accuracy: float) -> tuple[np.ndarray, float]:
        """K[rows, rows] @ beta to that accuracy if extended precision has it, and float64's rounding of it."""
        cols, beta = rows[beta != 0], beta[beta != 0]
        if self.kernel == "linear":  # through w, so that tall data takes one pass
            A, B = (self.X[part].astype(np.longdouble) - self.origin for part in (rows, cols))
            return A @ (beta @ B), EPSILON * float((np.abs(A) @ (np.abs(beta) @ np.abs(B))).max())
        firsts = places = np.arange(len(rows))
        if self.kernel != "precomputed":  # equal rows have equal sums
            _, firsts, places = np.unique(self.X[rows], axis=0, return_index=True, return_inverse=True)
        sums, rounding = [], 0.0
        for chunk in _chunks(rows[firsts]):
            values = self.values(chunk, cols)
            error = EPSILON * float((self.magnitudes(chunk, cols, values) @ np.abs(beta)).max())
            if error > accuracy:
                values = self.values(chunk, cols, np.longdouble)
            sums.append(values @ beta)
            rounding = max(rounding, error)
        return np.concatenate(sums, dtype=np.longdouble)[places], rounding


def final_weights(model: Any, y: Any, weights: np.ndarray) -> np.ndarray:
    """Sample weights times class weights."""
    class_weight = getattr(model, "class_weight", None)
    if class_weight is None:
        return weights
    labels, codes = np.unique(y, return_inverse=True)
    if class_weight == "balanced":
        totals = np.bincount(codes, weights)
        return weights * totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)[codes]
    return weights * np.array([class_weight.get(label, 1.0) for label in labels])[codes]


def machines(model: Any, y: Any, weights: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each machine's rows, their targets and their coefficients."""
    table = np.zeros((model.dual_coef_.shape[0], len(weights)))
    table[:, model.support_] = dense(model.dual_coef_)
    kept = (weights > 0) | table.any(axis=0)
    if not hasattr(model, "classes_"):
        yield kept.nonzero()[0], np.zeros(kept.sum()) if y is None else np.asarray(y, float)[kept], table[0, kept]
        return
    members = [(np.asarray(y) == label) & kept for label in model.classes_]
    for i, j in combinations(range(len(members)), 2):
        rows, signs = members[i] | members[j], np.where(members[j if len(members) == 2 else i], 1.0, -1.0)
        yield rows.nonzero()[0], signs[rows], np.where(members[i], table[j - 1], table[i])[rows]


def _extremes(beta: np.ndarray, lower: Any, upper: Any, residuals: np.ndarray) -> tuple[float, float]:
    """The highest residual of the coefficients that can rise, and the lowest of those that can fall."""
    if (beta < lower * (1 + SLOP)).any() or (beta > upper * (1 + SLOP)).any():
        return np.inf, -np.inf
    rising, falling = beta < upper * (1 - SLOP), beta > lower * (1 - SLOP)
    return residuals[rising].max(initial=-np.inf), residuals[falling].min(initial=np.inf)


def _violation(*sums: tuple[float, float]) -> float:
    return float(max(max(highest - lowest, highest, -lowest, 0) for highest, lowest in sums))


def _classifier(model: Any, beta: np.ndarray, signs: np.ndarray, f: np.ndarray, weights: np.ndarray) -> float:
    is_nu = type(model).__name__ == "NuSVC"
    limit = signs * weights * (np.abs(beta).sum() / (model.nu * weights.sum()) if is_nu else model.C)
    lower, upper, residuals = np.minimum(limit, 0), np.maximum(limit, 0), signs - f
    groups = (signs > 0, signs < 0) if is_nu else (signs != 0,)
    return _violation(*(_extremes(beta[g], lower[g], upper[g], residuals[g]) for g in groups))


def _regressor(model: Any, beta: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> float:
    limit = model.C * weights
    above = _extremes(np.maximum(beta, 0), 0, limit, residuals)
    below = _extremes(np.minimum(beta, 0), -limit, 0, residuals)

    def in_tube(tube: float) -> float:
        return _violation((max(above[0] - tube, below[0] + tube), min(above[1] - tube, below[1] + tube)))

    if type(model).__name__ == "SVR":
        return in_tube(model.epsilon)
    used = np.abs(beta).sum() / (model.nu * limit.sum())
    if abs(used - 1) > SLOP:  # the sum may fall short only if the tube has no width; each of the two sums has its tol
        return in_tube(0) / 2 if used < 1 else np.inf
    tube = max((max(above[0], -below[1], 0) + min(above[1], -below[0])) / 2, 0)
    return _violation((above[0] - tube, above[1] - tube), (below[0] + tube, below[1] + tube))


def own_values(model: Any, X: Any) -> np.ndarray:
    """The model's decision values, with a column for each machine."""
    if hasattr(model, "decision_function_shape"):
        shape, model.decision_function_shape = model.decision_function_shape, "ovo"
        values, model.decision_function_shape = model.decision_function(X), shape
    else:
        values = model.decision_function(X) if hasattr(model, "offset_") else model.predict(X)
    return values.reshape(len(values), -1)


def audit(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Audit:
    """Check a model against the arguments that it was fitted with."""
    said = own_values(model, X)
    weights = np.ones(len(said)) if sample_weight is None else np.maximum(sample_weight, 0.0)
    space, weights, findings = Space(model, X, weights), final_weights(model, y, weights), []
    planes = dense(model.coef_).astype(np.longdouble) if space.origin.any() else None
    for index, (rows, targets, beta) in enumerate(machines(model, y, weights)):
        # `tol` is absolute, but tiny targets or a tiny one-class sum must not make any model pass.
        total, unit, intercept = 0.0, 1.0, model.intercept_[index]
        if hasattr(model, "offset_"):
            total = model.nu * weights.sum()
            largest = max(np.abs(space.values(part, part).diagonal()).max() for part in _chunks(rows))
            unit = min(1.0, total * largest) or 1.0
        elif not hasattr(model, "classes_"):
            unit = min(1.0, np.ptp(targets) / 2) or 1.0
        f, rounding = space.expansion(rows, beta, 1e-4 * model.tol * unit)
        f += intercept if planes is None else intercept + planes[index] @ space.origin
        shift = 0 if planes is None else float(np.abs(planes[index]) @ np.abs(space.origin))
        rounding += EPSILON * (abs(intercept) + shift + np.abs(targets).max())
        if abs(beta.sum() - total) > DRIFT * np.abs(beta).sum() or not np.isfinite(f).all():
            violation = np.inf
        elif hasattr(model, "offset_"):
            violation = _violation(_extremes(beta, 0, weights[rows], -f))
        elif hasattr(model, "classes_"):
            violation = _classifier(model, beta, targets, f, weights[rows])
        else:
            violation = _regressor(model, beta, targets - f, weights[rows])
        findings.append(np.array([violation, np.abs(said[rows, index] - f).max(), rounding], float) / unit)
    return Audit(*np.max(findings, axis=0).tolist())
