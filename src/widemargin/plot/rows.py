"""Which rows a plot shows, and where."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from widemargin.explanation.data import dense
from widemargin.explanation.report import Report, explain
from widemargin.kernels.supplied import take_rows

MOST_POINTS = 1500


@dataclass(frozen=True)
class Columns:
    """One or two columns that fix the model's output, so that it can be drawn exactly."""

    values: np.ndarray
    names: list[str]
    decide: Callable[[np.ndarray], np.ndarray]


def as_report(model: Any, X: Any, y: Any) -> Report:
    if isinstance(model, Report):
        if X is not None or y is not None:
            raise ValueError("A report already holds its rows: pass either a report, or a model with X and y.")
        return model
    if X is None:
        raise ValueError("Pass the rows to draw after the model, or pass a report from widemargin.explain.")
    return explain(model, X, y)


def sample(count: int, most: int) -> tuple[np.ndarray, str]:
    """At most `most` positions, in a random order so that no class is painted over another, and a note if cut."""
    note = f"{most:,} of {count:,} rows, drawn at random" if count > most else ""
    return np.random.default_rng(0).permutation(count)[:most], note


def exact_columns(report: Report, width: int, names: Sequence[str] | None) -> Columns | None:
    """The caller's columns if there are just `width`; failing that, those that reach the SVM."""
    model, X, prepared = report.model, report.X, report.data.prepared
    if model.svm.kernel == "precomputed":
        return None
    given, seen = _numbers(X, width), _numbers(prepared, width)
    # Whole numbers that a pipeline widens are probably categories, with nothing in between to draw.
    if given is not None and (seen is not None or (given != given.round()).any(axis=0).all()):
        if names is not None and len(names) != width:
            raise ValueError(f"X has {width} columns but feature_names has {len(names)}.")
        labels = getattr(X, "columns", _default_names(width)) if names is None else names
        return Columns(given, list(labels), lambda grid: model.decisions(model.prepare(_like(X, grid))))
    if seen is not None:
        labels = [f"{name}, as the SVM sees it" for name in getattr(prepared, "columns", _default_names(width))]
        return Columns(seen, labels, lambda grid: model.decisions(_like(prepared, grid)))
    return None


def side_view(report: Report, rows: np.ndarray, across: np.ndarray) -> tuple[np.ndarray, str]:
    """A second coordinate that spreads `rows` out without repeating `across`, and its name."""
    table = take_rows(report.data.prepared, rows)
    if callable(report.model.svm.kernel) or len(rows) < 3:
        return rows.astype(float), "position in X"
    if np.shape(table)[1] == 1:
        return dense(table)[:, 0], "the only feature, as the SVM sees it"
    if sp.issparse(table) and min(table.shape) > 10:  # too wide to centre in place
        left, lengths, _ = randomized_svd(table.astype(float), 10, random_state=0)
        table = left * lengths
    table = dense(table)
    left, lengths, _ = randomized_svd(table - table.mean(axis=0), 2, random_state=0)
    components = left * lengths
    first, second = (across - across.mean()) @ components
    angle = np.arctan2(-first, second)
    return components @ [np.cos(angle), np.sin(angle)], "main direction of the remaining spread"


def padded_range(values: np.ndarray, share: float) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    pad = share * (high - low) or 1.0
    return low - pad, high + pad


def _numbers(X: Any, width: int) -> np.ndarray | None:
    try:
        values = dense(X) if np.shape(X)[1:] == (width,) else None
    except (TypeError, ValueError):  # text, or the ragged input of a callable kernel
        return None
    return values if values is not None and np.isfinite(values).all() else None


def _like(X: Any, grid: np.ndarray) -> Any:
    if isinstance(X, pd.DataFrame):
        return pd.DataFrame(grid, columns=X.columns)
    return sp.csr_matrix(grid) if sp.issparse(X) else grid


def _default_names(width: int) -> list[str]:
    return ["x"] if width == 1 else ["x₁", "x₂"]
