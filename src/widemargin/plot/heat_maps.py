"""The scores of a search."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import LogLocator

from widemargin.explanation.grid import best_point, search_table
from widemargin.explanation.report import Report
from widemargin.explanation.text import number
from widemargin.explanation.unwrap import unwrap
from widemargin.plot import style

MOST_NUMBERED, MOST_TICKS = 11.5, 12.5  # along one axis
SCORE_NAME = "cross-validated score"


def search(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated score over the values of C and gamma that a search tried, and mark the best.

    `model` is a fitted SVCCV, SVRCV, GridSearchCV or RandomizedSearchCV, a wrapper around one, or a
    Report of one. If only one of C, nu, gamma and epsilon varied, the plot is a curve. Where anything
    else varied too, each cell shows its best score. Points that were not tried stay grey.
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
    table = cells.to_numpy()
    rows, columns = np.nonzero(np.isfinite(table))
    scores, is_full = table[rows, columns], np.isfinite(table).all()
    xs, ys = _spans(_places(cells.columns), is_full)[columns], _spans(_places(cells.index), is_full)[rows]
    corners = np.stack([xs[:, [0, 1, 1, 0]], ys[:, [0, 0, 1, 1]]], axis=-1)
    tiles = PolyCollection(list(corners), array=scores, cmap="YlGnBu", edgecolors="white", linewidths=0.6, gid="tried")
    # Hopeless corners would use up the colours that are needed to tell the good points apart.
    tiles.set_clim(np.quantile(np.unique(scores), 0.25), scores.max())
    ax.add_collection(tiles)
    ax.figure.colorbar(tiles, ax=ax, label=SCORE_NAME, extend="min", pad=0.02).outline.set_visible(False)
    if np.ptp(xs) / np.diff(xs).min() < MOST_NUMBERED and np.ptp(ys) / np.diff(ys).min() < 2 * MOST_NUMBERED:
        for centre, score in zip(corners.mean(axis=1), scores, strict=True):
            text = f"{score:.3f}" if abs(scores.max()) >= 0.01 and abs(score) < 10 else _short(score)
            ink = "white" if score > np.mean(tiles.get_clim()) else style.INK
            ax.text(centre[0], centre[1], text, color=ink, ha="center", va="center", fontsize="x-small")
    is_best = (cells.index == best[cells.index.name])[rows] & (cells.columns == best[cells.columns.name])[columns]
    outline: dict[str, Any] = {"facecolors": "none", "edgecolors": style.RED, "linewidths": 2.5, "clip_on": False}
    ax.add_collection(PolyCollection(list(corners[is_best]), gid="best", **outline))
    _tick(ax.xaxis, cells.columns)
    _tick(ax.yaxis, cells.index)
    ax.set(xlim=(xs.min(), xs.max()), ylim=(ys.min(), ys.max()), facecolor="#ebebeb")  # grey was not tried
    ax.spines[:].set_visible(False)


def _places(values: pd.Index) -> np.ndarray:
    """A logarithmic axis; evenly spaced if it holds 0 or infinity."""
    numbers = values.to_numpy(float)
    return np.log2(numbers) if ((numbers > 0) & (numbers < np.inf)).all() else np.arange(len(numbers), dtype=float)


def _spans(places: np.ndarray, is_full: bool) -> np.ndarray:
    """Where each cell starts and ends. A full grid's cells touch; otherwise each is one finest step wide."""
    steps = np.diff(places) if len(places) > 1 else np.ones(1)
    if is_full and len(places) > 1:
        return np.column_stack([places - np.r_[steps[0], steps] / 2, places + np.r_[steps, steps[-1]] / 2])
    return places[:, None] + np.array([-0.5, 0.5]) * max(steps.min(), np.ptp(places) / 30)


def _short(value: float) -> str:
    return number(value) if 999 <= abs(value) < 1e5 else f"{value:.3g}"


def _tick(axis: Any, values: pd.Index) -> None:
    """A tick at each value, or, if they would crowd, at round powers."""
    places, numbers = _places(values), values.to_numpy(float)
    are_powers_of_two = np.allclose(np.exp2(places.round()), numbers, atol=0)
    most = MOST_TICKS if are_powers_of_two else MOST_TICKS / 1.5  # other numbers take more room
    if len(places) > 1 and np.diff(places).min() < np.ptp(places) / most:
        if are_powers_of_two or not np.allclose(np.exp2(places), numbers, atol=0):
            stride = int(np.ceil(len(places) / most))
            places, numbers = places[::stride], numbers[::stride]
        else:
            round_numbers = LogLocator(numticks=8, subs=(1,) if np.ptp(places) > 9 else (1, 2, 5))
            ticks = np.asarray(round_numbers.tick_values(numbers[0], numbers[-1]))
            ticks = ticks[(ticks >= numbers[0] * 0.999) & (ticks <= numbers[-1] * 1.001)]
            numbers = ticks if len(ticks) > 1 else numbers[[0, -1]]
            places = np.log2(numbers)
    if are_powers_of_two and len(places) > 2:
        axis.set_ticks(places, [f"$2^{{{place:.0f}}}$" for place in places])
    else:
        axis.set_ticks(places, [_short(value) for value in numbers])
