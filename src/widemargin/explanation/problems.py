"""Reading a fitted SVM and some rows as one problem for each pair of classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import _safe_indexing, column_or_1d, gen_batches

from widemargin.explanation.analysis import ROUNDING, Problem
from widemargin.explanation.unwrap import Task, Unwrapped

BATCH_VALUES = 2**23  # decision values held at once, which matters with many classes


@dataclass(frozen=True)
class Data:
    """Rows as the SVM sees them."""

    prepared: Any
    target: np.ndarray  # positions in `classes_`, or y in the SVM's units; all ones for one class
    weight: np.ndarray
    is_training: bool


def read_data(model: Unwrapped, X: Any, y: Any, sample_weight: Any) -> Data:
    """Check the caller's rows against the model."""
    prepared = model.prepare(X)
    count = count_rows(prepared)
    weight = np.ones(count)
    if sample_weight is not None:
        weight = _numbers(
            np.full(count, sample_weight) if np.isscalar(sample_weight) else sample_weight, "sample_weight"
        )
        _check_length(weight, count, "sample_weight")
    if not (weight > 0).any():
        raise ValueError("There are no rows to explain" + (": every weight is zero or less." if count else "."))
    target = _read_target(model, y, weight)
    return Data(prepared, target, weight, _is_training(model, prepared, target))


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: Any) -> Any:
    return _safe_indexing(X.tocsr() if sp.issparse(X) else X, rows)


def dense(X: Any) -> np.ndarray:
    return np.asarray(X.toarray() if sp.issparse(X) else X, dtype=np.float64)


def class_pairs(svm: Any) -> list[tuple[int, int]]:
    """The (negative, positive) class of each decision value, by scikit-learn's signs."""
    count = len(svm.classes_)
    return [(0, 1)] if count == 2 else [(second, first) for first, second in combinations(range(count), 2)]


def support_classes(svm: Any) -> np.ndarray:
    return np.repeat(np.arange(len(svm.classes_)), svm.n_support_)


def pair_coefficients(model: Unwrapped) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each decision value, its support vectors (as positions in `support_`) and their signed coefficients."""
    table = dense(model.svm.dual_coef_)
    if model.task is not Task.CLASSIFICATION:
        yield np.arange(table.shape[1]), table[0]
        return
    owner = support_classes(model.svm)
    for first, second in map(sorted, class_pairs(model.svm)):
        vectors = np.flatnonzero((owner == first) | (owner == second))
        yield vectors, table[np.where(owner[vectors] == first, second - 1, first), vectors]


def read_problems(model: Unwrapped, data: Data) -> Iterator[Problem]:
    """One problem for each of the model's decision values."""
    svm, task, kept = model.svm, model.task, data.weight > 0
    pairs = class_pairs(svm) if task is Task.CLASSIFICATION else []
    members = [np.flatnonzero(kept & np.isin(data.target, pair)) for pair in pairs] or [np.flatnonzero(kept)]
    decisions = _decisions(model, data.prepared, members)
    norms = squared_norms(model, data, members, decisions)
    for index, (vectors, signed) in enumerate(pair_coefficients(model)):
        rows, f = members[index], decisions[index]
        target, scale, classes = data.target[rows], data.weight[rows], None
        if pairs:
            negative, positive = svm.classes_[list(pairs[index])].tolist()
            scale, classes = scale * svm.class_weight_[target], (negative, positive)
            target = np.where(target == pairs[index][1], 1.0, -1.0)
        coefficient = None
        if data.is_training:
            coefficient = np.bincount(svm.support_[vectors], signed, minlength=len(kept))[rows]
        C = _cost(model, signed, scale if data.is_training else None)
        yield Problem(
            task=task,
            rows=rows,
            decision=f,
            target=target,
            weight=data.weight[rows],
            cost=C * scale,
            coefficient=coefficient,
            squared_norm=norms[index],
            intercept=float(svm.intercept_[index]),
            C=C,
            epsilon=_epsilon(model, target - f, coefficient, C * scale) if task is Task.REGRESSION else np.nan,
            tol=svm.tol,
            is_nu=model.is_nu,
            classes=classes,
        )


def squared_norms(model: Unwrapped, data: Data, members: list[np.ndarray], decisions: list[np.ndarray]) -> list[float]:
    """‖w‖² = Σ coefficient · (f - b) over the support vectors."""
    svm, expansions = model.svm, list(pair_coefficients(model))
    if data.is_training:
        at_vectors = [
            f[np.searchsorted(rows, svm.support_[v]).clip(0, len(f) - 1)]
            for rows, f, (v, _) in zip(members, decisions, expansions, strict=True)
        ]
    elif model.takes_features:
        vectors = svm.support_vectors_
        if hasattr(svm, "feature_names_in_"):
            vectors = pd.DataFrame(dense(vectors), columns=svm.feature_names_in_)
        at_vectors = _decisions(model, vectors, [v for v, _ in expansions])
    else:
        return [np.nan] * len(expansions)
    return [
        max(float(signed @ (f - b)), 0.0)
        for (_, signed), f, b in zip(expansions, at_vectors, svm.intercept_, strict=True)
    ]


def _decisions(model: Unwrapped, prepared: Any, members: list[np.ndarray]) -> list[np.ndarray]:
    """Each decision value, on its own member rows only."""
    values = [np.empty(len(rows)) for rows in members]
    count = count_rows(prepared)
    for batch in gen_batches(count, max(1, BATCH_VALUES // len(members))) if count else ():
        block = model.decisions(take_rows(prepared, batch))
        for column, rows in enumerate(members):
            first, last = np.searchsorted(rows, [batch.start, batch.stop])
            values[column][first:last] = block[rows[first:last] - batch.start, column]
    return values


def _cost(model: Unwrapped, signed: np.ndarray, scale: np.ndarray | None) -> float:
    """C; for nu-SVC, the C at which C-SVC has the same solution, since Σ alpha = nu · C · n."""
    if model.task is Task.ONE_CLASS:
        return 1.0
    if model.task is Task.CLASSIFICATION and model.is_nu:
        return np.nan if scale is None else float(np.abs(signed).sum() / (model.svm.nu * scale.sum()))
    return float(model.svm.C)


def _epsilon(model: Unwrapped, residual: np.ndarray, coefficient: np.ndarray | None, cost: np.ndarray) -> float:
    """The tube's half-width; nu-SVR's is where its free support vectors lie."""
    if not model.is_nu:
        return float(model.svm.epsilon)
    if coefficient is None:
        return np.nan
    edges = []
    for side in (1, -1):
        alpha, height = side * coefficient, side * residual
        below_bound = alpha < cost * (1 - ROUNDING)
        free = below_bound & (alpha > 0)
        limits = [height[below_bound].max(), height[alpha > 0].min()] if (alpha > 0).any() else [height.max()]
        edges.append(height[free].mean() if free.any() else np.mean(limits))
    return max(float(np.mean(edges)), 0.0)


def _read_target(model: Unwrapped, y: Any, weight: np.ndarray) -> np.ndarray:
    if model.task is Task.ONE_CLASS:
        return np.ones(len(weight))
    if y is None:
        raise ValueError(f"y is needed to explain a {model.task.value} model.")
    y = column_or_1d(y)
    _check_length(y, len(weight), "y")
    if model.task is Task.REGRESSION:
        return model.to_svm_units(_numbers(y, "y"))
    classes = model.svm.classes_
    codes = pd.Index(classes, dtype=object).get_indexer(pd.Index(y, dtype=object))
    unknown = pd.unique(y[(codes < 0) & (weight > 0)]).tolist()
    if unknown:
        raise ValueError(
            f"y holds labels that the model was not trained on: {unknown[:5]}. Its classes are {classes.tolist()[:20]}."
        )
    return codes


def _numbers(values: Any, name: str) -> np.ndarray:
    numbers = column_or_1d(values, dtype=np.float64)
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} is NaN or infinite in row {np.argmin(np.isfinite(numbers))}.")
    return numbers


def _check_length(values: np.ndarray, count: int, name: str) -> None:
    if len(values) != count:
        raise ValueError(f"X has {count} rows but {name} has {len(values)}.")


def _is_training(model: Unwrapped, prepared: Any, target: np.ndarray) -> bool:
    """Whether the support vectors stand where they stood in the fit, so that each row has an alpha."""
    svm = model.svm
    if count_rows(prepared) != svm.shape_fit_[0]:
        return False
    if model.task is Task.CLASSIFICATION and (target[svm.support_] != support_classes(svm)).any():
        return False
    if not model.takes_features or not len(svm.support_):
        return True
    given, stored = take_rows(prepared, svm.support_), svm.support_vectors_
    if np.shape(given) != stored.shape:
        return False
    given, stored = (sp.csr_array(given), sp.csr_array(stored)) if sp.issparse(given) else (dense(given), dense(stored))
    # A transformer may round differently in fit_transform and in transform.
    return bool(abs(given - stored).max() <= 1e-6 * abs(stored).max())
