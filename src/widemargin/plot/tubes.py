"""The tube of a regression model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from widemargin.explanation.data import dense
from widemargin.explanation.text import printable
from widemargin.explanation.unwrap import Task
from widemargin.plot import style
from widemargin.plot.rows import MOST_POINTS, as_report, exact_columns, padded_range, sample

CURVE_POINTS = 400


def tube(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    ax: Axes | None = None,
    feature_names: Sequence[str] | None = None,
    target_name: str | None = None,
    slack: bool | None = None,
    legend: bool = True,
    max_points: int = MOST_POINTS,
) -> Axes:
    """Draw the prediction, the tube around it, each row by role, and its slack.

    One feature is drawn against y. With more, y is drawn against the prediction, so the tube follows
    the diagonal. Both are in y's own units, even where the model transforms it. `target_name` labels
    y; the other parameters are those of `boundary`.
    """
    report = as_report(model, X, y)
    if report.model.task is not Task.REGRESSION:
        raise ValueError("Only a regression model has a tube: draw this one with widemargin.plot.boundary.")
    analysis, to_target = report.analyses[0], report.model.to_target_units
    chosen, note = sample(len(analysis.rows), max_points)
    rows, f = analysis.rows[chosen], analysis.decision[chosen]
    target_name = printable("y" if target_name is None else target_name)
    columns = exact_columns(report, 1, feature_names)
    if columns is None:
        curve = np.linspace(*padded_range(f, 0.03), CURVE_POINTS)
        across, along, names = to_target(f), to_target(curve), [f"predicted {target_name}", f"actual {target_name}"]
    else:
        across = columns.values[rows, 0]
        along = np.linspace(across.min(), across.max(), CURVE_POINTS)  # a pipeline may not take values beyond
        curve, names = columns.decide(along[:, None])[:, 0], [columns.names[0], target_name]

    ax = style.axes(ax)
    edges = [to_target(curve + side * analysis.margin) for side in (-1, 1)]
    ax.fill_between(along, edges[0], edges[1], color=style.BLUE, alpha=0.13, linewidth=0, zorder=0)
    above_rows: dict[str, Any] = {"zorder": 8} if len(rows) > style.MOST_SEGMENTS else {}
    for edge in edges:
        ax.plot(along, edge, gid="margin", **style.MARGIN_LINE | above_rows)
    ax.plot(along, to_target(curve), gid="prediction", **style.BOUNDARY_LINE | above_rows)

    points, short = np.column_stack([across, dense(report.y)[rows]]), analysis.slack[chosen] > 0
    ends = np.column_stack([across, to_target(f + np.sign(analysis.standing[chosen]) * analysis.margin)])
    colours = style.class_colours(2)[short.astype(int)]
    entries = style.draw_rows(ax, points, colours, analysis.severity[chosen], Task.REGRESSION)
    entries += [(style.line(style.BOUNDARY_LINE), "prediction"), (style.line(style.MARGIN_LINE), "tube, ± epsilon")]
    entries += style.draw_slack(ax, points[short], ends[short], slack)
    return style.finish(ax, names, entries, legend, note)
