"""Plain advice, given only where the figures call for it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from widemargin.explanation.analysis import ON, WRONG, intercept_rounding
from widemargin.explanation.data import dense
from widemargin.explanation.grid import best_point, search_table
from widemargin.explanation.text import number, printable
from widemargin.explanation.unwrap import Task
from widemargin.kernels.supplied import row_count, take_rows

if TYPE_CHECKING:
    from widemargin.explanation.report import Report

UNEVEN = 10  # the ratio of two scales at which the larger drowns the smaller
NEARLY_ALL = 0.9
SAMPLE_ROWS, MOST_COLUMNS = 5_000, 1_000


def advise(report: "Report") -> list[str]:
    rules = (_not_optimal, _unscaled_columns, _unscaled_target, _all_support_vectors, _lost_classes, _grid_edge)
    return [sentence for rule in rules for sentence in rule(report)]


def _not_optimal(report: "Report") -> Iterator[str]:
    svm, worst = report.model.svm, np.max(report.kkt_violation)
    if not worst > 2 * svm.tol + intercept_rounding(np.abs(svm.intercept_).max()):
        return
    finding, remedy = {
        0: ("The model is not optimal for these rows", "Check that X, y and sample_weight are those given to fit"),
        1: ("The fit stopped before the optimum", "Raise max_iter or max_time"),
        2: ("Rounding in float64 hides the optimum", "Scale the columns, lower C or raise tol"),
        3: (  # a pair of classes with no margin hides the status of the other pairs
            "The model is not optimal for these rows",
            "Check that X, y and sample_weight are those given to fit, and that no max_iter or max_time stopped it",
        ),
    }[svm.fit_status_]
    yield f"{finding}: the KKT violation is {number(worst)} and tol is {number(svm.tol)}. {remedy}."


def _unscaled_columns(report: "Report") -> Iterator[str]:
    prepared = report.data.prepared
    if not report.model.fitted.kernel.is_built_in or not 2 <= np.shape(prepared)[1] <= MOST_COLUMNS:
        return
    count = row_count(prepared)
    sample = dense(take_rows(prepared, np.random.default_rng(0).permutation(count)[:SAMPLE_ROWS]))
    low, high, spread = sample.min(axis=0), sample.max(axis=0), sample.std(axis=0)
    # A rare indicator has a tiny deviation, yet it moves a row as far as a common one does.
    is_indicator = ((sample == low) | (sample == high)).all(axis=0)
    widest, varying = int(spread.argmax()), high > low
    if count < 10 or varying.sum() < 2:
        return
    typical_spread = np.quantile(np.where(is_indicator, (high - low) / 2, spread)[varying], 0.5, method="lower")
    typical_range = np.quantile((high - low)[varying], 0.5, method="lower")
    # Either test alone would blame columns that were standardised, or scaled to a range, on purpose.
    if spread[widest] > UNEVEN * typical_spread and (high - low)[widest] > UNEVEN * typical_range:
        name = f"'{printable(prepared.columns[widest])}'" if hasattr(prepared, "columns") else widest
        yield (
            f"The columns are not on one scale: column {name} spreads {spread[widest] / typical_spread:,.0f} times "
            "as wide as a typical one, so it drowns the others. Put a StandardScaler before the SVM."
        )


def _unscaled_target(report: "Report") -> Iterator[str]:
    if report.model.task is not Task.REGRESSION or len(report.analyses[0].rows) < 10:
        return
    analysis = report.analyses[0]
    spread = analysis.target.std()
    remedy = "Standardise y with TransformedTargetRegressor(transformer=StandardScaler())"
    if 0 < spread < analysis.margin:
        yield (
            f"The tube (epsilon = {number(analysis.margin)}) is wider than the spread of y ({number(spread)}), so the "
            f"model ignores most of the signal. {remedy}, or lower epsilon."
        )
    elif spread > UNEVEN * max(analysis.C, 1):
        yield (
            f"y spreads over {number(spread)} but C is only {number(analysis.C)}, which keeps the predictions too "
            f"flat. {remedy}, or raise C."
        )


def _all_support_vectors(report: "Report") -> Iterator[str]:
    svm = report.model.svm
    asked_for = report.model.is_nu and svm.nu > NEARLY_ALL - 0.1
    if not report.is_training_data or asked_for or (rows := int((report.data.weight > 0).sum())) < 20:
        return
    if len(svm.support_) < NEARLY_ALL * rows:
        return
    if (report.severity == ON).sum() > rows / 2 and svm.kernel in ("rbf", "laplacian"):
        cause = "The model is memorising them: lower gamma"
    elif report.model.task is Task.REGRESSION:
        cause = "The tube holds almost none of them: raise epsilon, or tune C and gamma"
    else:
        cause = "The model has found little to separate them by: tune C and the kernel's parameters"
    yield f"Nearly all rows are support vectors ({len(svm.support_):,} of {rows:,}). {cause}."


def _lost_classes(report: "Report") -> Iterator[str]:
    if report.model.task is not Task.CLASSIFICATION:
        return
    classes, kept = report.model.svm.classes_, report.data.weight > 0
    sizes = np.bincount(report.data.target[kept], minlength=len(classes))
    wrong = np.bincount(report.data.target[report.severity == WRONG], minlength=len(classes))
    lost = [f"'{printable(label)}'" for label in classes[(sizes >= 5) & (wrong == sizes)]]
    if lost:
        yield (
            f"Every row labelled {' or '.join(lost[:5])} is misclassified. "
            "Raise C, or give rare classes more say with class_weight='balanced'."
        )


def _grid_edge(report: "Report") -> Iterator[str]:
    search = report.model.search
    if search is None:
        return
    table = search_table(search)
    best = best_point(search, table)
    as_good = table[table["score"] >= best["score"]]
    for name in table.columns.drop("score"):
        if getattr(search, f"{name}s", True) is None:  # SVCCV or SVRCV went as far as paid
            continue
        values = table[name]
        for edge, word, limit in ((values.min(), "smallest", 0), (values.max(), "largest", np.inf)):
            # A tie away from the edge shows that the score has levelled off.
            if values.nunique() > 2 and edge != limit and (as_good[name] == edge).all():
                yield (
                    f"The best {name} ({number(edge)}) is the {word} that the search tried. "
                    "A better one may lie past the edge of the grid: extend it."
                )
