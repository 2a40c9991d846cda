"""A report as a few tables, and those tables as text or HTML."""

import textwrap
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from widemargin.explanation.analysis import ROLES, WRONG
from widemargin.explanation.text import NOT_AVAILABLE, number, printable
from widemargin.explanation.unwrap import Task

if TYPE_CHECKING:
    from widemargin.explanation.report import Report

MOST_PAIRS = 10
TEXT_WIDTH = 100
ROLE_MEANINGS = {
    Task.CLASSIFICATION: (
        "right, with room to spare",
        "holding the margin in place",
        "right, but close to the boundary",
        "on the wrong side of the boundary",
    ),
    Task.REGRESSION: ("predicted to within epsilon", "holding the tube in place", None, "missed by more than epsilon"),
    Task.ONE_CLASS: ("inside the boundary", "holding the boundary in place", None, "outside the boundary"),
}
FIGURE_MEANINGS = {
    Task.CLASSIFICATION: {
        "margin": "1/‖w‖, on each side of the boundary",
        "errors": "misclassified rows",
        "error_bound": "the total slack, which the errors cannot exceed",
    },
    Task.REGRESSION: {
        "margin": "epsilon, the tube's half-width",
        "weight_norm": "‖w‖: the smaller, the flatter the function",
        "errors": "the total absolute error",
        "error_bound": "epsilon plus slack, summed over the rows",
    },
    Task.ONE_CLASS: {
        "margin": "the boundary's distance from the origin of the feature space",
        "errors": "outliers",
        "error_bound": "nu times the rows, which the outliers cannot exceed",
    },
}
OPTIMALITY_MEANINGS = {
    "primal": "the objective that this model reaches",
    "dual": "no model can reach less",
    "duality_gap": "the most that a better fit could gain",
    "kkt_violation": "the worst breach of the optimality conditions",
}


@dataclass
class Table:
    title: str
    header: list[str]  # empty when the columns need no names
    lines: list[list[str]]
    numeric: list[bool]


@dataclass
class Contents:
    heading: str
    notes: list[str]
    advice: list[str]
    tables: list[Table] = field(default_factory=list)


@cache
def templates() -> Environment:
    loader = PackageLoader("widemargin.explanation")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def contents(report: "Report", suspects: int = 5, target_name: str | None = None) -> Contents:
    figures = _pairs_table(report) if report.is_multiclass else _figures_table(report)
    tables = [_roles_table(report), figures, _suspects_table(report, suspects, target_name)]
    return Contents(_heading(report), _notes(report), report.advice, [table for table in tables if table.lines])


def as_html(report: "Report") -> str:
    return templates().get_template("report.html").render(contents=contents(report))


def as_text(report: "Report") -> str:
    shown = contents(report)
    blocks = ["\n".join([shown.heading, *(textwrap.fill(note, TEXT_WIDTH) for note in shown.notes)])]
    for table in shown.tables:
        lines = [table.header, *table.lines] if table.header else table.lines
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        pads = [str.rjust if numeric else str.ljust for numeric in table.numeric]
        cells = [[pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)] for line in lines]
        blocks.append("\n  ".join([table.title, *("  ".join(line).rstrip() for line in cells)]))
    if shown.advice:
        items = (textwrap.fill(s, TEXT_WIDTH, initial_indent="  - ", subsequent_indent="    ") for s in shown.advice)
        blocks.append("\n".join(["Advice", *items]))
    return "\n\n".join(blocks)


def _heading(report: "Report") -> str:
    svm = report.model.svm
    kernel = svm.kernel if isinstance(svm.kernel, str) else "custom"
    known = () if report.model.is_imported else ("C", "nu", "epsilon")
    settings = {name: value for name, value in svm.get_params().items() if name in known}
    if kernel in ("rbf", "laplacian", "poly", "sigmoid"):
        settings["gamma"] = svm._gamma
    if kernel == "poly":
        settings["degree"] = svm.degree
    listed = "".join(f", {name} = {number(value)}" for name, value in settings.items())
    return f"{type(svm).__name__} ({kernel} kernel{listed}) with {len(svm.support_):,} support vectors"


def _notes(report: "Report") -> list[str]:
    notes, search = [], report.model.search
    if search is not None and hasattr(search, "best_score_"):
        notes.append(f"Chosen by a search, with a cross-validated score of {number(search.best_score_)}.")
    if report.model.is_imported:
        notes.append("A LIBSVM file keeps no record of the fit, so alpha and optimality cannot be shown.")
        if report.model.task is Task.REGRESSION:
            notes.append("Nor does it keep epsilon: give the true one with set_params(epsilon=...).")
    elif report.is_training_data:
        notes.append("These are the training rows: expect more errors on new ones.")
    else:
        notes.append("These are not the training rows in their order, so alpha and optimality do not apply.")
    if report.is_multiclass:
        notes.append("Each pair of classes has its own SVM. A row takes its role from its hardest pair.")
    if report.model.target_steps:
        notes.append("The figures are in the units of the transformed target, which is what the SVM fits.")
    if np.isnan(report.weight_norm).all():
        notes.append("‖w‖ is undefined here, so there are no distances and no duality gap.")
    return notes


def _roles_table(report: "Report") -> Table:
    task = report.model.task
    counts = np.bincount(report.severity + 1, minlength=WRONG + 2)
    roles = [*zip(ROLES[task], counts[1:], ROLE_MEANINGS[task], strict=True)]
    if counts[0]:
        roles.append(("left out", counts[0], "of weight zero or less"))
    lines = [[role, f"{n:,}", f"{n / counts.sum():.1%}", meaning] for role, n, meaning in roles if role and meaning]
    return Table(f"Roles of {counts.sum():,} rows", [], lines, [False, True, True, False])


def _figures_table(report: "Report") -> Table:
    meanings = FIGURE_MEANINGS[report.model.task] | OPTIMALITY_MEANINGS
    lines = [[_words(name), number(getattr(report, name)), meaning] for name, meaning in meanings.items()]
    return Table("Figures", [], [line for line in lines if line[1] != NOT_AVAILABLE], [False, True, False])


def _pairs_table(report: "Report") -> Table:
    summary = report.summary().drop(columns=["weight_norm", "C"])
    title = "Pairs of classes"
    if len(summary) > MOST_PAIRS:
        title = f"The {MOST_PAIRS} hardest of {len(summary):,} pairs of classes"
        summary = summary.nlargest(MOST_PAIRS, ["errors", "error_bound"])
    summary.index = pd.Index([f"{printable(a, 25)} / {printable(b, 25)}" for a, b in summary.index], name="pair")
    return _frame_table(title, summary[["margin", "errors", "error_bound", *OPTIMALITY_MEANINGS]])


def _suspects_table(report: "Report", count: int, target_name: str | None) -> Table:
    suspects = report.suspicious(count).drop(columns=["role", "alpha"])
    title = {
        Task.CLASSIFICATION: "Most suspicious labels",
        Task.REGRESSION: "Most suspicious targets",
        Task.ONE_CLASS: "Strongest outliers",
    }[report.model.task]
    if "label" in suspects:  # a label is a name even when it is a number
        suspects = suspects.astype({"label": object})
    table = _frame_table(title, suspects)
    if target_name is not None and report.y is not None and table.lines:
        table.header[1] = printable(target_name)
    return table


def _frame_table(title: str, frame: pd.DataFrame) -> Table:
    frame = frame.dropna(axis=1, how="all")
    numeric = [False, *(dtype.kind in "fiu" for dtype in frame.dtypes)]
    lines = [[_cell(*cell) for cell in zip(line, numeric, strict=True)] for line in frame.itertuples()]
    return Table(title, [printable(frame.index.name or "row"), *map(_words, frame.columns)], lines, numeric)


def _cell(value: Any, is_numeric: bool) -> str:
    return number(value) if is_numeric else printable(value)


def _words(name: str) -> str:
    return name.replace("_", " ").replace("kkt", "KKT")
