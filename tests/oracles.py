"""Data and independent answers for the core's tests. The strict certificate is benchmarks/audit.py."""

import clarabel
import numpy as np
import scipy.sparse as sp
from audit import audit, dense, kernel_matrix, own_values
from sklearn import svm

import widemargin
from widemargin.solver.small import MOST_ROWS

NAMES = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")
KERNELS = {
    "linear": dict(kernel="linear"),
    "poly": dict(kernel="poly", degree=3, gamma=0.2, coef0=1.0),
    "rbf": dict(kernel="rbf", gamma=0.4),
    "laplacian": dict(kernel="laplacian", gamma=0.3),
    "sigmoid": dict(kernel="sigmoid", gamma=0.02, coef0=-0.2),
}
DEFINITE = ("linear", "poly", "rbf", "laplacian")

SMALL = 90  # rows: solved in one float64 block
MEDIUM = MOST_ROWS + 30  # tried as one float32 block
LARGE = 2500  # solved by decomposition: grown in stages, with parked rows


def make(name, **parameters):
    return getattr(widemargin, name)(**parameters)


def blobs(rows, classes=2, columns=3, radius=1.0, seed=0):
    """Unit Gaussians whose centres lie on a circle. Labels cycle through the classes."""
    X, y = np.random.default_rng(seed).normal(size=(rows, columns)), np.arange(rows) % classes
    X[:, :2] += radius * np.column_stack([np.cos(2 * np.pi * y / classes), np.sin(2 * np.pi * y / classes)])
    return X, y


def separable(rows, columns=3, seed=0):
    X, y = blobs(rows, columns=columns, seed=seed)
    X[:, 0] = (2 * y - 1) * (0.3 + np.abs(X[:, 0]))
    return X, y


def data_for(name, rows, columns=3, seed=0):
    """Rows and targets that suit an estimator at its default nu."""
    X, y = blobs(rows, columns=columns, radius=1.3, seed=seed)
    if name in ("SVR", "NuSVR"):
        return X, np.sin(2 * X[:, 0]) + X[:, 1] / 2 + 0.3 * np.random.default_rng(seed + 1).normal(size=rows)
    return (X + 2 if name == "OneClassSVM" else X), y


def gram(model, A, B=None):
    """The kernel matrix of an estimator whose gamma is a number, or unused."""
    return kernel_matrix(model.kernel, A, A if B is None else B, model.gamma, model.degree, model.coef0)


def values(model, X):
    """Decision values, or a regressor's predictions."""
    found = own_values(model, X)
    return found[:, 0] if found.shape[1] == 1 else found


def coefficients(model, rows):
    """The signed coefficient of every training row, for a model of one machine."""
    beta = np.zeros(rows)
    beta[model.support_] = dense(model.dual_coef_)[0]
    return beta


def assert_optimal(model, X, y=None, weights=None):
    found = audit(model, X, y, weights)
    assert found.meets(model.tol), found
    assert model.fit_status_ == 0
    assert np.max(model.kkt_violation_) <= model.tol


def fit_checked(model, X, y=None, weights=None):
    assert_optimal(model.fit(X, y, sample_weight=weights), X, y, weights)
    return model


def _quadratic_program(P, q, equalities, targets, inequalities, limits):
    """Minimise x'Px / 2 + q'x. Returns x, the multipliers of the equalities, and the minimum."""
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-10
    constraints = sp.vstack([sp.csr_array(equalities), inequalities], "csc", float)
    cones = [clarabel.ZeroConeT(len(targets)), clarabel.NonnegativeConeT(len(limits))]
    bounds = np.concatenate([targets, limits])
    found = clarabel.DefaultSolver(sp.triu(P, format="csc"), q, constraints, bounds, cones, settings).solve()
    assert "Solved" in str(found.status), f"the oracle failed: {found.status}"
    return np.array(found.x), np.array(found.z[: len(targets)]), found.obj_val


def _boxed(K, q, equalities, targets, lower, upper):
    eye = sp.eye(len(q))
    return _quadratic_program(K, q, equalities, targets, sp.vstack([-eye, eye]), np.concatenate([-lower, upper]))


def _regression_dual(model, K, y, limit):
    """Over beta and u >= |beta|."""
    eye, zeros, ones = sp.eye(len(y)), np.zeros(len(y)), np.ones(len(y))
    rows, limits = [[eye, -eye], [-eye, -eye], [None, eye]], [zeros, zeros, limit]
    if hasattr(model, "nu"):
        rows, limits = [*rows, [None, ones[None]]], [*limits, [model.nu * limit.sum()]]
    P, q = sp.block_diag([K, 0 * eye]), np.concatenate([-y, getattr(model, "epsilon", 0) * ones])
    x, (b,), least = _quadratic_program(P, q, [np.r_[ones, zeros]], [0], sp.bmat(rows), np.concatenate(limits))
    return K @ x[: len(y)] + b, least


def clarabel_dual(model, X, y, weights=None):
    """The training rows' decision values and the objective, for an estimator's parameters and two classes at most."""
    name, K, ones = type(model).__name__, gram(model, X), np.ones(len(X))
    weights = ones if weights is None else weights
    if name in ("SVR", "NuSVR"):
        return _regression_dual(model, K, y, model.C * weights)
    if name == "OneClassSVM":
        beta, (b,), least = _boxed(K, 0 * ones, [ones], [model.nu * weights.sum()], 0 * ones, weights)
        return K @ beta + b, least
    signs = 2.0 * y - 1
    edge = signs * weights * getattr(model, "C", 1)
    box = np.minimum(edge, 0), np.maximum(edge, 0)
    if name == "SVC":
        beta, (b,), least = _boxed(K, -signs, [ones], [0], *box)
        return K @ beta + b, least
    beta, (b, minus_rho), least = _boxed(K, 0 * ones, [ones, signs], [0, model.nu * weights.sum()], *box)
    return (K @ beta + b) / -minus_rho, least / minus_rho**2


def clarabel_primal(features, y, C=1.0, epsilon=None):
    """Training decision values from the primal problem: a classifier's, or with `epsilon` a regressor's.

    It works in standardised columns, so it stays accurate where the dual is badly conditioned.
    """
    (rows, columns), units = features.shape, features.std(axis=0)
    Z = np.column_stack([(features - features.mean(axis=0)) / units, np.ones(rows)])
    eye, signs = sp.eye(rows), 2.0 * y - 1
    if epsilon is None:
        blocks, limits = [[-signs[:, None] * Z, -eye]], [-np.ones(rows)]
    else:
        blocks, limits = [[Z, -eye], [-Z, -eye]], [epsilon + y, epsilon - y]
    P, q = sp.diags(np.r_[1 / (C * units**2), np.zeros(rows + 1)]), np.r_[np.zeros(columns + 1), np.ones(rows)]
    inequalities, limits = sp.bmat([*blocks, [None, -eye]]), np.concatenate([*limits, np.zeros(rows)])
    return Z @ _quadratic_program(P, q, np.zeros((0, len(q))), [], inequalities, limits)[0][: columns + 1]


def libsvm_twin(model, X, y):
    """The same estimator fitted tightly by LIBSVM, as scikit-learn bundles it."""
    twin = getattr(svm, type(model).__name__)()
    shared = {key: value for key, value in model.get_params().items() if key in twin.get_params()}
    shared.pop("probability", None)
    if model.kernel == "laplacian":
        shared["kernel"] = lambda A, B: gram(model, A, B)
    return twin.set_params(**shared | {"tol": 1e-7, "cache_size": 200}).fit(X, y)


def objective(fitted, K, y):
    """The minimised dual objective of any library's one-machine model."""
    name, beta = type(fitted).__name__, coefficients(fitted, len(K))
    half_norm = beta @ K @ beta / 2
    if name in ("SVR", "NuSVR"):
        return half_norm - y @ beta + getattr(fitted, "epsilon", 0) * np.abs(beta).sum()
    return half_norm - np.abs(beta).sum() if name == "SVC" else half_norm
