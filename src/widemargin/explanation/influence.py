"""One decision value taken apart: f(x) = b + Σ ±alpha · k(x, support vector)."""

from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from widemargin.explanation.problems import class_pairs, dense, pair_coefficients, support_classes
from widemargin.explanation.unwrap import Task
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.tiled import TiledGram

if TYPE_CHECKING:
    from widemargin.explanation.report import Report


def influences(report: "Report", prepared: Any, column: int | None) -> pd.DataFrame:
    """Every term of one row's decision value, heaviest first."""
    model, svm = report.model, report.model.svm
    decisions = model.decisions(prepared)[0]
    if column is None:
        column = _deciding_pair(class_pairs(svm), decisions) if report.is_multiclass else 0
    vectors, signed = next(islice(pair_coefficients(model), column, None))
    vectors, signed = vectors[signed != 0], signed[signed != 0]
    rows, kernel = svm.support_[vectors], _kernel_row(svm, prepared)[vectors]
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


def _deciding_pair(pairs: list[tuple[int, int]], decisions: np.ndarray) -> int:
    """Among the pairs of the class with the most votes, the one in which it does worst."""
    negative, positive = np.transpose(pairs)
    winner = np.bincount(np.where(decisions > 0, positive, negative)).argmax()
    return int(np.select([positive == winner, negative == winner], [decisions, -decisions], np.inf).argmin())


def _kernel_row(svm: Any, prepared: Any) -> np.ndarray:
    out = np.empty((1, len(svm.support_)))
    gram = TiledGram(Kernel(svm.kernel, svm._gamma, svm.degree, svm.coef0), dense(svm.support_vectors_))
    gram.against(dense(prepared), 1).block(np.arange(1), np.arange(out.shape[1]), out)
    return out[0]
