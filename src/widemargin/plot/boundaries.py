"""The boundary and margins of a classifier or a one-class model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.spatial import KDTree

from widemargin import multiclass
from widemargin.explanation.analysis import Analysis
from widemargin.explanation.report import Report
from widemargin.explanation.text import printable
from widemargin.explanation.unwrap import Task
from widemargin.plot import style
from widemargin.plot.rows import MOST_POINTS, Columns, as_report, exact_columns, padded_range, sample, side_view

GRID = 240  # points along each axis
MARGIN_SHADE, CLEAR_SHADE = 0.05, 0.15  # opacity of a class's colour inside its margin, and beyond it


def boundary(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    ax: Axes | None = None,
    pair: tuple[Any, Any] | None = None,
    feature_names: Sequence[str] | None = None,
    slack: bool | None = None,
    legend: bool = True,
    max_points: int = MOST_POINTS,
) -> Axes:
    """Draw the boundary, the margins, each row by class and role, and its slack.

    Two features are drawn as they are. Wider data is seen edge-on: the horizontal axis is each row's
    exact distance from the boundary, so every row is on its true side of every line.

    Parameters
    ----------
    model : fitted classifier or one-class model, or a Report
        Anything that `explain` takes, with `X` and `y`; or what it returned, without them.
    ax : Axes, optional
        If both its limits have been set, a plot of two features keeps them.
    pair : two labels, optional
        Show these two classes only, edge-on. Wide data with more classes defaults to the hardest pair.
    feature_names : two strings, optional
        Axis labels, by default a data frame's column names.
    slack : bool, optional
        Whether to join rows to the margin that they fall short of. By default, when there are few.
    legend : bool
    max_points : int
        With more rows than this, a random sample is drawn, and the plot says so.
    """
    report = as_report(model, X, y)
    if report.model.task is Task.REGRESSION:
        raise ValueError("A regression model has no boundary: draw it with widemargin.plot.tube.")
    analysis = hardest_pairs(report)[0] if pair is None else report.pair(*pair)
    columns = exact_columns(report, 2, feature_names) if pair is None else None
    ax = style.axes(ax)
    if columns is None:
        names, entries, note = _draw_edge_on(ax, report, analysis, slack, max_points)
        if report.is_multiclass and pair is None:
            note = "; ".join(filter(None, [f"the hardest of {len(report.pairs):,} pairs of classes", note]))
    else:
        names, (entries, note) = columns.names, _draw_plane(ax, report, columns, slack, max_points)
    return style.finish(ax, names, entries, legend, note)


def hardest_pairs(report: Report) -> list[Analysis]:
    return sorted(report.analyses, key=lambda analysis: (-analysis.errors, -np.nan_to_num(analysis.error_bound)))


def _draw_plane(
    ax: Axes, report: Report, columns: Columns, slack: bool | None, max_points: int
) -> tuple[style.Legend, str]:
    is_classifier = report.model.task is Task.CLASSIFICATION
    kept = np.flatnonzero(report.severity >= 0)
    chosen, note = sample(len(kept), max_points)
    rows = kept[chosen]
    points, codes = columns.values[rows], report.data.target[rows] if is_classifier else np.zeros(len(rows), int)
    limits = np.array([padded_range(values, 0.08) for values in points.T])
    if not (ax.get_autoscalex_on() or ax.get_autoscaley_on()):
        limits = np.array([ax.get_xlim(), ax.get_ylim()])
    spans = np.ptp(limits, axis=1)
    is_square = spans.max() <= 2.5 * spans.min() and not report.model.steps  # a scaler bends right angles
    unit = np.ones(2) if is_square else spans  # "nearest" is as the eye judges it

    # The grid overhangs the view, since a row's nearest margin may lie just outside.
    xs, ys = (np.linspace(*padded_range(limit, 0.15), GRID) for limit in limits)
    surfaces = _class_surfaces(report, columns.decide(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)))
    colours, ends = style.class_colours(len(surfaces)), np.full(points.shape, np.nan)
    for code, surface in enumerate(surfaces):
        tracer = contour_generator(xs, ys, surface, line_type="Separate")
        curves: Any = tracer.lines(0)
        levels, shades = (
            ([0, 1, np.inf], [MARGIN_SHADE, CLEAR_SHADE]) if is_classifier else ([0, np.inf], [CLEAR_SHADE])
        )
        ax.contourf(xs, ys, surface, levels, colors=[(*colours[code, :3], shade) for shade in shades], zorder=0)
        if code == 0 or report.is_multiclass:
            ax.add_collection(LineCollection(curves, gid="boundary", **style.BOUNDARY_LINE))
        if is_classifier:
            curves = tracer.lines(1)
            ax.add_collection(LineCollection(curves, gid="margin", **style.MARGIN_LINE))
        short = (codes == code) & (report.slack[rows] > 0)
        if curves and short.any():
            ends[short] = _nearest([curve / unit for curve in curves], points[short] / unit) * unit

    entries = style.class_legend(report.model.svm.classes_, colours) if is_classifier else []
    entries += style.draw_rows(ax, points, colours[codes], report.severity[rows], report.model.task)
    has_end = np.isfinite(ends[:, 0])
    entries += _line_legend(is_classifier) + style.draw_slack(ax, points[has_end], ends[has_end], slack)
    ax.set(xlim=limits[0], ylim=limits[1], aspect="equal" if is_square else "auto")
    return entries, note


def _class_surfaces(report: Report, decisions: np.ndarray) -> np.ndarray:
    """For each class, its least t·f over its pairs: 0 on its boundary, 1 on its margin."""
    if report.model.task is Task.ONE_CLASS:
        return decisions.reshape(1, GRID, GRID)
    surfaces = np.full((len(report.model.svm.classes_), len(decisions)), np.inf)
    for (positive, negative), f in zip(multiclass.pairs(len(surfaces)), decisions.T, strict=True):
        surfaces[negative] = np.minimum(surfaces[negative], -f)
        surfaces[positive] = np.minimum(surfaces[positive], f)
    return surfaces.reshape(-1, GRID, GRID)


def _nearest(curves: list[np.ndarray], points: np.ndarray) -> np.ndarray:
    """The point of `curves` nearest to each of `points`."""
    starts, stops = np.concatenate([c[:-1] for c in curves]), np.concatenate([c[1:] for c in curves])
    steps = np.linspace(0, 1, 8)[:, None, None]  # finer than the grid, so that segments look perpendicular
    candidates = (starts + steps * (stops - starts)).reshape(-1, 2)
    return candidates[KDTree(candidates).query(points)[1]]


def _draw_edge_on(
    ax: Axes, report: Report, analysis: Analysis, slack: bool | None, max_points: int
) -> tuple[list[str], style.Legend, str]:
    if not len(analysis.rows):
        raise ValueError(f"There are no rows of the classes {analysis.classes} to draw.")
    chosen, note = sample(len(analysis.rows), max_points)
    rows, sides = analysis.rows[chosen], analysis.target[chosen]
    has_distances = 0 < analysis.weight_norm < np.inf
    unit = 1 / analysis.weight_norm if has_distances else 1.0
    across = analysis.decision[chosen] * unit
    up, up_name = side_view(report, rows, across)
    points = np.column_stack([across, up])

    margin, entries = (unit if analysis.classes else 0.0), []
    limits = padded_range(np.r_[across, -margin, margin], 0.05)
    if analysis.classes:
        labels = report.model.svm.classes_.tolist()
        palette = style.class_colours(len(labels))[[labels.index(label) for label in analysis.classes]]
        if len(labels) > 4:  # two of so many colours might look alike
            palette = style.class_colours(2)
        entries, colours = style.class_legend(analysis.classes, palette), palette[(sides > 0).astype(int)]
        for side, colour, limit in zip((-1, 1), palette, limits, strict=True):
            ax.axvspan(0, side * margin, color=colour, alpha=MARGIN_SHADE, linewidth=0, zorder=0)
            ax.axvspan(side * margin, limit, color=colour, alpha=CLEAR_SHADE, linewidth=0, zorder=0)
            ax.axvline(side * margin, gid="margin", **style.MARGIN_LINE)
    else:
        colours = style.class_colours(1)
        ax.axvspan(0, limits[1], color=colours[0], alpha=CLEAR_SHADE, linewidth=0, zorder=0)
    ax.axvline(0, gid="boundary", **style.BOUNDARY_LINE)

    short = analysis.slack[chosen] > 0
    entries += style.draw_rows(ax, points, colours, analysis.severity[chosen], report.model.task)
    entries += _line_legend(bool(analysis.classes))
    entries += style.draw_slack(ax, points[short], np.column_stack([sides * margin, up])[short], slack)
    ax.set_xlim(limits)
    name = "distance from the boundary, f(x) / ‖w‖" if has_distances else "decision value, f(x)"
    if report.is_multiclass and analysis.classes:
        name += ":  {} against {}".format(*(printable(label, 14) for label in analysis.classes))
    return [name, up_name], entries, note


def _line_legend(has_margin: bool) -> style.Legend:
    entries: style.Legend = [(style.line(style.BOUNDARY_LINE), "boundary"), (style.line(style.MARGIN_LINE), "margin")]
    return entries if has_margin else entries[:1]
