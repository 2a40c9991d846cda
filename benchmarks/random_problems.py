"""The sweep's problems. A seed decides everything about one."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from audit import dense, final_weights, kernel_matrix, scale_gamma

import widemargin

ESTIMATORS = {"SVC": 0.32, "NuSVC": 0.16, "SVR": 0.22, "NuSVR": 0.15, "OneClassSVM": 0.15}
KERNELS = {"rbf": 0.35, "linear": 0.25, "poly": 0.2, "laplacian": 0.1, "sigmoid": 0.1}
SIZES = {(4, 30): 0.2, (30, 320): 0.55, (320, 600): 0.08, (700, 3000): 0.17}
FIRST_LARGE_SEED, LARGE_SIZES = 100_000, (3000, 6000)
SHAPES = {"plain": 0.4, "low rank": 0.1, "duplicates": 0.15, "integers": 0.1, "mostly zeros": 0.15, "outliers": 0.1}
UNITS = {"unit": 0.5, "scaled": 0.25, "mixed units": 0.25}
WEIGHTS = {"unweighted": 0.5, "counts": 0.15, "wide weights": 0.15, "some dropped": 0.1, "balanced": 0.1}
STORAGES = {
    "dense": 0.4,
    "float32": 0.15,
    "fortran": 0.05,
    "csr": 0.2,
    "csc": 0.05,
    "precomputed": 0.1,
    "callable": 0.05,
}


class Case(NamedTuple):
    model: Any  # not yet fitted
    X: Any
    y: np.ndarray | None
    weights: np.ndarray | None
    summary: str


def _pick(rng: np.random.Generator, shares: dict[Any, float]) -> Any:
    return list(shares)[rng.choice(len(shares), p=list(shares.values()))]


def _power(rng: np.random.Generator, low: float, high: float, size: int | None = None) -> Any:
    return 10 ** rng.uniform(low, high, size)


def _points(rng: np.random.Generator, rows: int, columns: int, shape: str) -> np.ndarray:
    X = rng.normal(size=(rows, columns))
    if shape == "low rank":
        return X[:, :2] @ rng.normal(size=(min(columns, 2), columns))
    if shape == "duplicates":
        return X[rng.integers(max(2, rows // 4), size=rows)]
    if shape == "integers":
        return X.round()
    if shape == "mostly zeros":
        return X * (rng.random(X.shape) < 0.2)
    return X


def _targets(rng: np.random.Generator, X: np.ndarray, name: str) -> np.ndarray | None:
    if name == "OneClassSVM":
        return None
    signal = X @ rng.normal(size=X.shape[1]) / np.sqrt(X.shape[1]) + rng.choice([0, 1]) * np.sin(2 * X[:, 0])
    signal += rng.choice([1e-6, 0.1, 0.3, 1]) * rng.normal(size=len(X))
    if name in ("SVR", "NuSVR"):
        unit = _power(rng, -8, 6) if rng.random() < 0.3 else 1.0
        return unit * (signal + (_power(rng, 1, 6) if rng.random() < 0.2 else 0))
    places = signal.argsort().argsort() / len(X)
    if len(X) >= 12 and rng.random() < 0.2:
        return (places * rng.integers(3, 5)).astype(int)
    return (places >= np.clip(rng.choice([0.5, 0.5, 0.7, 0.95]), 0, 1 - 1.5 / len(X))).astype(int)


def _weights(rng: np.random.Generator, rows: int, y: np.ndarray | None, kind: str) -> np.ndarray | None:
    if kind == "counts":
        return rng.integers(1, 6, rows).astype(float)
    if kind == "wide weights":
        return _power(rng, -3, 3, rows)
    if kind != "some dropped":
        return None
    weights = rng.choice([-1.0, 0.0, 1.0, 1.0, 2.5], rows)
    weights[[0, 1] if y is None else [y.argmin(), y.argmax()]] = 1
    return weights


def _parameters(rng: np.random.Generator, name: str, kernel: str, y: Any) -> dict[str, Any]:
    parameters: dict[str, Any] = {"kernel": kernel}
    if kernel != "linear":
        parameters["gamma"] = "scale" if rng.random() < 0.3 else _power(rng, -6, 3)
    if kernel in ("poly", "sigmoid"):
        parameters["coef0"] = float(rng.choice([0, 0, 1, 1, 10, -1]))
    if kernel == "poly":
        parameters["degree"] = int(rng.choice([1, 2, 2, 3, 3, 4, 6]))
    if name in ("SVC", "SVR", "NuSVR"):
        parameters["C"] = np.inf if name == "SVC" and rng.random() < 0.08 else _power(rng, -4, 8)
    if name == "SVR":
        parameters["epsilon"] = float(y.std() * rng.choice([0, 0.01, 0.1, 0.1, 0.5, 3]))
    elif name != "SVC":
        parameters["nu"] = _pick(rng, {rng.uniform(0.05, 0.95): 0.85, _power(rng, -4, -1): 0.1, 1.0: 0.05})
    if rng.random() < 0.1:
        parameters["tol"] = 1e-5
    if rng.random() < 0.12:
        parameters["cache_size"] = float(rng.choice([0.3, 2]))
    return parameters


def _on_dense_rows(function: Any, A: Any, B: Any) -> np.ndarray:
    return function(dense(A), dense(B))


def _stored(model: Any, X: np.ndarray, weights: np.ndarray, storage: str) -> Any:
    """X in that storage. For a supplied kernel, the model's built-in one is replaced."""
    if storage in ("precomputed", "callable"):
        gamma = scale_gamma(X, weights) if model.gamma == "scale" else model.gamma
        function = partial(kernel_matrix, model.kernel, gamma=gamma, degree=model.degree, coef0=model.coef0)
        model.kernel = partial(_on_dense_rows, function) if storage == "callable" else storage
        return X if storage == "callable" else function(X, X)
    if storage in ("csr", "csc"):
        return sp.csr_array(X).asformat(storage)
    return np.asarray(X, np.float32 if storage == "float32" else np.float64, "F" if storage == "fortran" else "C")


def draw(seed: int) -> Case:
    rng = np.random.default_rng(seed)
    name, kernel, sizes, shape, units, weighting, storage = (
        _pick(rng, shares) for shares in (ESTIMATORS, KERNELS, SIZES, SHAPES, UNITS, WEIGHTS, STORAGES)
    )
    sizes = LARGE_SIZES if seed >= FIRST_LARGE_SEED else sizes
    rows, columns = int(_power(rng, *np.log10(sizes))), int(rng.choice([1, 2, 2, 3, 5, 8, 12, 20, 50]))
    X = _points(rng, rows, columns, shape)
    y = _targets(rng, X, name)
    if shape == "outliers":
        X[rng.integers(rows, size=2)] *= _power(rng, 1, 5)
    if has_offset := rng.random() < 0.25:
        X += _power(rng, 1, 5 if storage == "float32" else 9) * (rng.random(columns) < 0.7)
    if units != "unit":
        X *= _power(rng, -6, 6) if units == "scaled" else _power(rng, -3, 4, columns)
    weights, parameters = _weights(rng, rows, y, weighting), _parameters(rng, name, kernel, y)
    if weighting == "balanced" and name in ("SVC", "NuSVC"):
        parameters["class_weight"] = "balanced"
    model = getattr(widemargin, name)(**parameters)
    shares = np.ones(rows) if weights is None else np.maximum(weights, 0)
    if name == "NuSVC":  # a share of the largest feasible nu
        totals = np.bincount(y, final_weights(model, y, shares))
        least, most = totals[totals > 0].min(), totals.max()
        model.nu = parameters["nu"] = float(model.nu * 2 * least / (least + most))
    settings = ", ".join(f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in parameters.items())
    traits = ", ".join([shape, units, *["offset"] * has_offset, weighting, storage])
    return Case(model, _stored(model, X, shares, storage), y, weights, f"{name}({settings}) {rows}x{columns}, {traits}")
