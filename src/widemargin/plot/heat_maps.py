"""The scores of a search."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator
from scipy.interpolate import griddata

from widemargin.explanation.grid import best_point, search_table
from widemargin.explanation.report import Report
from widemargin.explanation.text import number
from widemargin.explanation.unwrap import unwrap
from widemargin.plot import style

MOST_NUMBERED, MOST_TICKS = 10, 11  # along one axis
SCORE_NAME = "cross-validated score"


def search(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated score over the values of C and gamma that a search tried, and mark the best.

    `model` is a fitted SVCCV, SVRCV, GridSearchCV or RandomizedSearchCV, a wrapper around one, or a
    Report of one. If only one of C, nu, gamma and epsilon varied, the plot is a curve. Where anything
    else varied too, each cell shows its best score.
    """
    found = (
        model if hasattr(model, "cv_results_") else (model.model if isinstance(model, Report) else unwrap(model)).search
    )
    if found is None:
        raise ValueError("This model holds no search: pass a fitted SVCCV, SVRCV or GridSearchCV.")
    table = search_table(found)
    names = table.columns.drop("score").tolist()[:2]
    if not names:
        raise ValueError("The search varied none of C, nu, gamma and epsilon, so there is nothing to draw.")
    best, ax = best_point(found, table), style.axes(ax)
    scores = table.groupby(names)["score"].max()
    chosen = best.drop("score").dropna()
    note = f"best {number(best['score'])} at " + ", ".join(f"{name} = {number(v)}" for name, v in chosen.items())
    if len(names) == 1:
        _draw_curve(ax, scores, best[names[0]])
    else:
        _draw_cells(ax, scores.unstack(names[0]), best)
    return style.finish(ax, [*names, SCORE_NAME], [], legend=False, note=note)


def _draw_curve(ax: Axes, scores: pd.Series, best: float) -> None:
    places, chosen = _places(scores.index), scores.index == best
    ax.plot(places, scores, marker="o", color=style.BLUE)
    ax.scatter(places[chosen], scores[chosen], s=190, facecolors="none", edgecolors=style.RED, linewidths=2, gid="best")
    _tick(ax.xaxis, scores.index)
    ax.grid(axis="y", alpha=0.3)


def _draw_cells(ax: Axes, cells: pd.DataFrame, best: pd.Series) -> None:
    xs, ys, scores = _places(cells.columns), _places(cells.index), cells.to_numpy()
    (x, y), tried = np.meshgrid(xs, ys), np.isfinite(scores)
    filled = griddata((x[tried], y[tried]), scores[tried], (x, y), method="nearest")
    # Hopeless corners would use up the colours that are needed to tell the good points apart.
    floor = np.quantile(np.unique(scores[tried]), 0.25)
    x_edges, y_edges = _edges(xs), _edges(ys)
    mesh = ax.pcolormesh(x_edges, y_edges, filled, cmap="YlGnBu", vmin=floor, edgecolors="face", linewidth=0.3)
    ax.figure.colorbar(mesh, ax=ax, label=SCORE_NAME, extend="min", pad=0.02).outline.set_visible(False)
    inks = np.where(np.asarray(mesh.norm(scores[tried])) > 0.5, "white", style.INK)
    if tried.all() and max(scores.shape) <= MOST_NUMBERED:
        for across, up, score, ink in zip(x[tried], y[tried], scores[tried], inks, strict=True):
            text = f"{score:.3f}" if 0.01 <= np.abs(scores).max() < 10 else f"{score:.3g}"
            ax.text(across, up, text, color=ink, ha="center", va="center", fontsize="x-small")
    elif not tried.all():
        ax.scatter(x[tried], y[tried], s=9, c=inks, linewidths=0, gid="tried")
        ax.set_title("dots mark the points tried", loc="right", fontsize="small", color=style.MUTED)
    for row, column in np.argwhere(
        np.outer(cells.index == best[cells.index.name], cells.columns == best[cells.columns.name])
    ):
        corner, size = (x_edges[column], y_edges[row]), (np.diff(x_edges)[column], np.diff(y_edges)[row])
        ax.add_patch(
            Rectangle(
                corner, *size, fill=False, edgecolor=style.RED, linewidth=2.5, clip_on=False, zorder=4, gid="best"
            )
        )
    _tick(ax.xaxis, cells.columns)
    _tick(ax.yaxis, cells.index)
    ax.spines[:].set_visible(False)


def _places(values: pd.Index) -> np.ndarray:
    """A logarithmic axis; evenly spaced if it holds 0 or infinity."""
    numbers = values.to_numpy(float)
    return np.log2(numbers) if ((numbers > 0) & (numbers < np.inf)).all() else np.arange(len(numbers), dtype=float)


def _edges(places: np.ndarray) -> np.ndarray:
    reach = np.diff(places).mean() / 2 if len(places) > 1 else 0.5
    return np.r_[places[0] - reach, (places[1:] + places[:-1]) / 2, places[-1] + reach]


def _tick(axis: Any, values: pd.Index) -> None:
    """A tick at each value, or, if they would crowd, at round powers."""
    places, numbers = _places(values), values.to_numpy(float)
    are_powers_of_two = np.allclose(np.exp2(places.round()), numbers, atol=0)
    if len(places) > 1 and np.diff(places).min() < np.ptp(places) / MOST_TICKS:
        if are_powers_of_two or not np.allclose(np.exp2(places), numbers, atol=0):
            stride = -(-len(places) // MOST_TICKS)
            places, numbers = places[::stride], numbers[::stride]
        else:
            round_numbers = LogLocator(numticks=MOST_TICKS, subs=(1,) if np.ptp(places) > 9 else (1, 2, 5))
            ticks = np.asarray(round_numbers.tick_values(numbers[0], numbers[-1]))
            ticks = ticks[(ticks >= numbers[0] * 0.999) & (ticks <= numbers[-1] * 1.001)]
            numbers = ticks if len(ticks) > 1 else numbers[[0, -1]]
            places = np.log2(numbers)
    if are_powers_of_two and len(places) > 2:
        axis.set_ticks(places, [f"$2^{{{place:.0f}}}$" for place in places])
    else:
        axis.set_ticks(places, [f"{value:.3g}" if value < 999 else number(value) for value in numbers])
