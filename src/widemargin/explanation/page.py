"""The report and its plots as one HTML page that needs no other file and runs no script."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from widemargin import plot
from widemargin.explanation.display import contents, templates
from widemargin.explanation.grid import search_table
from widemargin.explanation.report import Report, explain
from widemargin.explanation.unwrap import Task
from widemargin.plot.boundaries import hardest_pairs
from widemargin.plot.rows import exact_columns
from widemargin.plot.style import FIGURE_SIZE

MOST_PAIR_PLOTS = 3
SUSPECTS = 10


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    source: str


def render_page(
    model: Any,
    X: Any,
    y: Any,
    *,
    title: str,
    feature_names: Sequence[str] | None = None,
    target_name: str | None = None,
) -> str:
    """The page for `explain(model, X, y)`. `feature_names` are those of X's columns. Save it as UTF-8."""
    report = explain(model, X, y)
    pictures = [
        Picture(name, caption, _image(draw)) for name, caption, draw in _plots(report, feature_names, target_name)
    ]
    shown = contents(report, SUSPECTS, target_name)
    return templates().get_template("page.html").render(title=title, contents=shown, pictures=pictures)


def _plots(
    report: Report, feature_names: Sequence[str] | None, target_name: str | None
) -> Iterator[tuple[str, str, Callable[..., Any]]]:
    if report.model.task is Task.REGRESSION:
        caption = "Rows inside the tube cost nothing. Those on or outside it are the ones that shape the model."
        yield "The tube", caption, partial(plot.tube, report, feature_names=feature_names, target_name=target_name)
    elif exact_columns(report, 2, feature_names):
        caption = "The model over its two features. Outlined rows are the ones that shape it."
        yield "The boundary", caption, partial(plot.boundary, report, feature_names=feature_names)
    else:
        caption = (
            "Seen edge-on, so that each row is at its true distance from the boundary. "
            "The vertical axis only spreads the rows out."
        )
        for rank, analysis in enumerate(a for a in hardest_pairs(report)[:MOST_PAIR_PLOTS] if len(a.rows)):
            name = "The boundaries of the hardest pairs" if report.is_multiclass else "The boundary"
            draw = partial(plot.boundary, report, pair=analysis.classes)
            yield (name, caption, draw) if rank == 0 else ("", "", draw)
    yield "Where the rows stand", "Every row, counted once and coloured by its role.", partial(plot.histogram, report)
    if report.model.search is not None and len(search_table(report.model.search).columns) > 1:
        yield (
            "The search",
            "The score of each setting tried. The chosen one is outlined, and grey was not tried.",
            partial(plot.search, report),
        )


def _image(draw: Callable[..., Any]) -> str:
    """An SVG as a data address. Its text is left to the browser, whose fonts cover every script."""
    drawing = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "widemargin"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(figsize=FIGURE_SIZE, layout="compressed")
        draw(ax=figure.add_subplot())
        figure.savefig(drawing, format="svg", metadata={"Date": None}, bbox_inches="tight", pad_inches=0.15)
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
