"""One decision value taken apart: f(x) = b + Σ ±alpha · k(x, support vector)."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from widemargin import multiclass
from widemargin.explanation.data import kernel_values, support_classes
from widemargin.explanation.problems import expansions
from widemargin.explanation.unwrap import Task

if TYPE_CHECKING:
    from widemargin.explanation.report import Report


def influences(report: "Report", prepared: Any, column: int | None) -> pd.DataFrame:
    """Every term of one row's decision value, heaviest first."""
    model, svm = report.model, report.model.svm
    decisions = model.decisions(prepared)[0]
    if column is None:
        column = _deciding_pair(len(svm.classes_), decisions) if report.is_multiclass else 0
    vectors, signed = expansions(model.fitted)[column]
    rows, kernel = svm.support_[vectors], kernel_values(model, prepared, vectors)[0]
    terms = {"alpha": np.abs(signed), "kernel": kernel, "contribution": signed * kernel}
    if model.task is Task.CLASSIFICATION:
        terms = {"label": svm.classes_[support_classes(svm)[vectors]], **terms}
    frame = pd.DataFrame(terms, index=report.row_names[rows] if report.is_training_data else pd.Index(rows, name="row"))
    frame.attrs = {
        "decision": float(decisions[column]),
        "intercept": float(svm.intercept_[column]),
        "classes": report.analyses[column].classes,
    }
    return frame.sort_values("contribution", key=np.abs, ascending=False, kind="stable")


def _deciding_pair(classes: int, decisions: np.ndarray) -> int:
    """Among the pairs of the class with the most votes, the one in which it does worst."""
    positive, negative = np.transpose(multiclass.pairs(classes))
    winner = multiclass.winners(decisions[None], classes)[0]
    return int(np.select([positive == winner, negative == winner], [decisions, -decisions], np.inf).argmin())
