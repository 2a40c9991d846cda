"""Reading a fitted SVM and some rows as one problem for each pair of classes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from widemargin import multiclass
from widemargin.explanation.analysis import ROUNDING, Problem
from widemargin.explanation.data import Data
from widemargin.explanation.unwrap import Task, Unwrapped
from widemargin.kernels.supplied import take_rows
from widemargin.model import Model
from widemargin.runtime.threads import thread_count

Expansion = tuple[np.ndarray, np.ndarray]


def expansions(fitted: Model) -> list[Expansion]:
    """For each decision value, its support vectors (as positions in `support_`) and their signed coefficients."""
    table = fitted.by_machine
    return list(zip(*(np.split(part, table.indptr[1:-1]) for part in (table.indices, table.data)), strict=True))


def read_problems(model: Unwrapped, data: Data) -> Iterator[Problem]:
    """One problem for each of the model's decision values."""
    svm, task, kept = model.svm, model.task, data.weight > 0
    pairs = multiclass.pairs(len(svm.classes_)) if task is Task.CLASSIFICATION else []
    by_class = [np.flatnonzero(kept & (data.target == code)) for code in range(len(svm.n_support_))]
    members = [np.sort(np.r_[by_class[i], by_class[j]]) for i, j in pairs] or [np.flatnonzero(kept)]
    decisions = _decisions(lambda keep: svm._decision_values(data.prepared, keep), members)
    terms = expansions(model.fitted)
    norms = np.where(_is_definite(model), _squared_norms(model, data, terms, members, decisions), np.nan)
    for index, (vectors, signed) in enumerate(terms):
        rows, f = members[index], decisions[index]
        target, scale, classes = data.target[rows], data.weight[rows], None
        if pairs:
            positive, negative = svm.classes_[list(pairs[index])].tolist()
            scale, classes = scale * svm.class_weight_[target], (negative, positive)
            target = np.where(target == pairs[index][0], 1.0, -1.0)
        coefficient = None
        if data.is_training:
            coefficient = np.zeros(len(rows))
            coefficient[np.searchsorted(rows, svm.support_[vectors])] = signed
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


def _is_definite(model: Unwrapped) -> Any:
    known = model.fitted.kernel.is_definite
    if known is None and not model.is_imported:  # the fit examined a supplied kernel
        return ~np.isnan(model.svm.duality_gap_)
    return bool(known)


def _squared_norms(
    model: Unwrapped, data: Data, terms: list[Expansion], members: list[np.ndarray], decisions: list[np.ndarray]
) -> Any:
    """‖w‖² = Σ coefficient · (f - b) over the support vectors."""
    svm, fitted = model.svm, model.fitted
    if not len(svm.support_):
        return np.zeros(len(terms))
    if svm.kernel == "linear":
        return (fitted.hyperplanes * fitted.hyperplanes).sum(axis=1)
    if data.is_training:
        places = [np.searchsorted(rows, svm.support_[v]) for rows, (v, _) in zip(members, terms, strict=True)]
        at_vectors = [f[place] for f, place in zip(decisions, places, strict=True)]
    elif svm.kernel == "precomputed":
        return _squared_norms_from_objective(model, terms)
    else:
        vectors = take_rows(fitted.vectors, svm.support_) if fitted.holds_all_rows else fitted.vectors
        threads = thread_count(svm.n_jobs)
        at_vectors = _decisions(lambda keep: fitted.decision_values(vectors, threads, keep), [v for v, _ in terms])
    sums = [signed @ (f - b) for (_, signed), f, b in zip(terms, at_vectors, svm.intercept_, strict=True)]
    return np.maximum(sums, 0)


def _squared_norms_from_objective(model: Unwrapped, terms: list[Expansion]) -> np.ndarray:
    """Other rows of a precomputed kernel do not hold the values between support vectors."""
    if model.is_imported or model.task is Task.REGRESSION:  # whose objective involves the training targets
        return np.full(len(terms), np.nan)
    rewards = np.array([0 if model.is_nu else np.abs(signed).sum() for _, signed in terms])
    return np.maximum(2 * (model.svm.objective_ + rewards), 0)


def _decisions(predict: Callable[[Any], Any], members: list[np.ndarray]) -> list[np.ndarray]:
    """Each decision value on its own member rows only, so that memory grows with the classes, not with their pairs."""
    values, done = [np.empty(len(rows)) for rows in members], 0

    def keep(chunk: np.ndarray) -> np.ndarray:
        nonlocal done
        for column, rows in enumerate(members):
            first, last = rows.searchsorted([done, done + len(chunk)])
            values[column][first:last] = chunk[rows[first:last] - done, column]
        done += len(chunk)
        return np.empty(0)

    predict(keep)
    return values


def _cost(model: Unwrapped, signed: np.ndarray, scale: np.ndarray | None) -> float:
    """C; for nu-SVC, the C at which C-SVC has the same solution, since Σ alpha = nu · C · n."""
    if model.task is Task.ONE_CLASS:
        return 1.0
    if model.task is Task.CLASSIFICATION and model.is_nu:
        return np.nan if scale is None else float(np.abs(signed).sum() / (model.svm.nu * scale.sum()))
    return np.nan if model.is_imported else float(model.svm.C)


def _epsilon(model: Unwrapped, residual: np.ndarray, coefficient: np.ndarray | None, cost: np.ndarray) -> float:
    """The tube's half-width; nu-SVR's is where its free support vectors lie."""
    if not model.is_nu:
        return float(model.svm.epsilon)
    if coefficient is None:
        if not hasattr(model.svm, "epsilon_"):
            raise ValueError("This NuSVR does not record the width of its tube, which only its training rows can show.")
        return max(float(model.svm.epsilon_), 0.0)
    alpha, height = np.abs(coefficient), np.sign(coefficient) * residual
    below_bound = alpha < cost * (1 - ROUNDING)
    if (free := below_bound & (alpha > 0)).any():
        return max(float(height[free].mean()), 0.0)
    least = np.abs(residual[below_bound]).max(initial=0)  # KKT leaves an interval: take its middle
    return max(float(least + (height[~below_bound].min() if alpha.any() else least)) / 2, 0.0)
