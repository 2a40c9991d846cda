"""The colours, marks and lettering that all the plots share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from widemargin.explanation.analysis import INSIDE, ON, ROLES, WRONG
from widemargin.explanation.text import printable
from widemargin.explanation.unwrap import Task

FIGURE_SIZE = (7.6, 4.6)
INK, MUTED = "#222222", "#666666"
# Okabe and Ito's palette, which stays distinct with the common kinds of colour blindness.
BLUE, ORANGE, GREEN, PINK, SKY, RED = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"
BOUNDARY_LINE: dict[str, Any] = {"color": INK, "linewidth": 1.6}
MARGIN_LINE: dict[str, Any] = {"color": INK, "linewidth": 0.9, "linestyle": (0, (5, 3))}
SLACK_LINE: dict[str, Any] = {"color": MUTED, "linewidth": 0.9}
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a user's $x$ is not a formula
MOST_SEGMENTS = 90  # more than this is a thicket
MOST_LEGEND_CLASSES = 10

Legend = list[tuple[Artist, str]]


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # only now, so that a caller with its own axes needs no window system

        ax = pyplot.figure(figsize=FIGURE_SIZE, layout="compressed").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def class_colours(count: int) -> np.ndarray:
    palette = [BLUE, ORANGE, GREEN, PINK, SKY, RED, "#8c6d31", "#7b4fb0", "#b5b500", "#777777"]
    if count <= len(palette):
        return to_rgba_array(palette[:count])
    return colormaps["turbo"](np.linspace(0.03, 0.97, count))


def class_legend(labels: Sequence[Any], colours: np.ndarray) -> Legend:
    entries = [(dot(colour), printable(label, 24)) for label, colour in zip(labels, colours, strict=True)]
    if len(entries) > MOST_LEGEND_CLASSES:
        entries[MOST_LEGEND_CLASSES - 1 :] = [(dot("none"), f"and {len(entries) - MOST_LEGEND_CLASSES + 1} more")]
    return list(entries)


def dot(colour: Any) -> Line2D:
    return Line2D([], [], linestyle="none", marker="o", markersize=6, color=colour, markeredgewidth=0)


def line(style: dict[str, Any]) -> Line2D:
    return Line2D([], [], **style)


def draw_rows(ax: Axes, points: np.ndarray, colours: Any, severity: np.ndarray, task: Task) -> Legend:
    """Colour says which class a row is in; shape and outline say which role it has."""
    inches = np.sqrt(ax.bbox.width * ax.bbox.height) / ax.figure.dpi
    scale = float(np.clip(2.6 * inches / np.sqrt(max(len(points), 1)), 0.3, 1))  # crowded marks shrink
    colours = np.broadcast_to(to_rgba_array(colours), (len(points), 4))
    marks = {ON: ("o", 30), INSIDE: ("D", 26), WRONG: ("X", 70) if task is Task.CLASSIFICATION else ("D", 26)}
    x, y = points.T
    entries: Legend = []
    for code, role in enumerate(ROLES[task]):
        chosen = severity == code
        if role is None or not chosen.any():
            continue
        marker, size = marks.get(code, ("o", 24))
        outline = 0.7 * np.sqrt(scale) if code in (INSIDE, WRONG) else 0
        style: dict[str, Any] = {"marker": marker, "edgecolors": INK, "linewidths": outline}
        alpha = 1 if code in marks else 0.65
        ax.scatter(
            x[chosen], y[chosen], s=size * scale, c=colours[chosen], alpha=alpha, zorder=3 + code, gid=role, **style
        )
        handle: Any = ax.scatter([], [], s=size, c="#aaaaaa", **style)
        if code == ON:
            ring: dict[str, Any] = {"facecolors": "none", "edgecolors": INK, "zorder": 3 + code}
            ax.scatter(x[chosen], y[chosen], s=125 * scale, linewidths=1.2 * np.sqrt(scale), **ring)
            handle = (handle, ax.scatter([], [], s=125, linewidths=1.2, **ring))
        entries.append((handle, role))
    return entries


def draw_slack(ax: Axes, starts: np.ndarray, ends: np.ndarray, wanted: bool | None) -> Legend:
    if not len(starts) or not (len(starts) <= MOST_SEGMENTS if wanted is None else wanted):
        return []
    segments = LineCollection(list(np.stack([starts, ends], axis=1)), zorder=2.5, gid="slack", **SLACK_LINE)
    ax.add_collection(segments, autolim=False)
    return [(line(SLACK_LINE), "slack")]


def finish(ax: Axes, names: Sequence[Any], entries: Legend, legend: bool, note: str = "") -> Axes:
    """Letter the axes, and put the key beside them, where it hides no data."""
    ax.set_xlabel(printable(names[0], 80), **LITERAL)
    ax.set_ylabel(printable(names[1], 60), **LITERAL)
    if note:
        ax.set_title(note, loc="left", fontsize="small", color=MUTED, **LITERAL)
    if legend and entries:
        handles, labels = zip(*entries, strict=True)
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "borderaxespad": 0}
        key = ax.legend(handles, [""] * len(labels), frameon=False, fontsize="small", labelspacing=0.7, **place)
        for text, label in zip(key.get_texts(), labels, strict=True):  # older Matplotlib drops a label like "_a"
            text.set(text=label, **LITERAL)
    return ax
