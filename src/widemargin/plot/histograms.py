"""Where the rows stand, relative to the boundary and the margin."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from widemargin.explanation.analysis import BEYOND, ON, ROLES
from widemargin.explanation.unwrap import Task
from widemargin.plot import style
from widemargin.plot.rows import as_report, padded_range

ROLE_COLOURS = ("#a9c4d6", style.BLUE, style.ORANGE, style.RED)
AXIS_NAMES = {
    Task.CLASSIFICATION: "t · f(x), positive on the row's own side",
    Task.REGRESSION: "residual, y \N{MINUS SIGN} f(x)",
    Task.ONE_CLASS: "decision value, f(x)",
}


def histogram(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    ax: Axes | None = None,
    pair: tuple[Any, Any] | None = None,
    legend: bool = True,
) -> Axes:
    """Draw a histogram of t·f(x) by role, with the boundary at 0 and the margin at 1.

    For regression it shows the residuals and the tube; for one class, f(x). With more than two classes
    each row counts once, in its hardest pair, unless `pair` names one. The other parameters are those
    of `boundary`.
    """
    report = as_report(model, X, y)
    task, source = report.model.task, report if pair is None else report.pair(*pair)
    kept = source.severity >= 0
    values, severity = source.standing[kept], source.severity[kept]
    if not len(values):
        raise ValueError(f"There are no rows of the classes {pair} to draw.")
    margins = {Task.CLASSIFICATION: [1.0], Task.ONE_CLASS: []}.get(task, [-report.margin, report.margin])
    edges = _bin_edges(values, margins)
    # Rows that are on the margin to within tolerance would otherwise straddle two bars.
    nudge = (edges[1] - edges[0]) / 2
    if task is Task.REGRESSION:
        placed = np.clip(values, *np.array([-1, 1]) * max(report.margin - nudge, 0))
    else:
        placed = np.maximum(values, max(margins, default=0) + nudge)
    shown = np.where(np.isin(severity, (BEYOND, ON)), placed, values).clip(edges[0], edges[-1])

    ax, stacked, entries = style.axes(ax), np.zeros(len(edges) - 1), style.Legend()
    for code in reversed(range(len(ROLE_COLOURS))):
        counts, role = np.histogram(shown[severity == code], edges)[0], ROLES[task][code]
        if counts.any():
            look: dict[str, Any] = {"color": ROLE_COLOURS[code], "edgecolor": "white", "linewidth": 0.4}
            ax.bar(edges[:-1], counts, np.diff(edges), stacked, align="edge", label=role, **look)
            entries.insert(0, (Patch(color=ROLE_COLOURS[code]), f"{role} ({counts.sum():,})"))
        stacked = stacked + counts
    if task is not Task.REGRESSION:
        entries.append((ax.axvline(0, **style.BOUNDARY_LINE), "boundary"))
    lines = [ax.axvline(margin, **style.MARGIN_LINE) for margin in margins]
    entries += [(line, "tube" if task is Task.REGRESSION else "margin") for line in lines[:1]]
    ax.set_ylim(0, 1.06 * stacked.max())
    ax.yaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    outside = int(((values < edges[0]) | (values > edges[-1])).sum())
    note = f"the end bars include {outside:,} rows from further out" if outside > 1 else ""
    name = AXIS_NAMES[task] + (", in the transformed target's units" if report.model.target_steps else "")
    return style.finish(ax, [name, "rows"], entries, legend, note)


def _bin_edges(values: np.ndarray, margins: list[float]) -> np.ndarray:
    """Even bins with an edge at 0 and, where it is not too near, at the margin. Far tails are cut."""
    landmarks = np.nan_to_num([0, *margins])
    low, high = padded_range(np.r_[np.quantile(values, [0.01, 0.99]), landmarks], 0.5)
    low, high = padded_range(np.r_[values[(values >= low) & (values <= high)], landmarks], 0.02)
    margin = landmarks.max()
    width = (high - low) / np.clip(3 * np.sqrt(len(values)), 20, 60)
    if margin > width / 4:
        width = margin / np.ceil(margin / width)
    return np.arange(np.floor(low / width), np.ceil(high / width) + 1) * width
