"""`widemargin explain`: one HTML page about a model and its data."""

from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from widemargin.cli import options
from widemargin.cli.console import command, counted, say
from widemargin.cli.libsvm.command import check_output
from widemargin.runtime.atomic import replacing

if TYPE_CHECKING:
    from widemargin.files.prepared_model import PreparedModel


@command
def explain(
    model_file: options.Model,
    data: options.Data,
    output: Annotated[str, typer.Option("--output", "-o", metavar="PAGE", help="The page to write.")] = "report.html",
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
) -> None:
    """Write an HTML report on a model and its training data."""
    import pandas as pd
    from scipy.sparse import issparse

    from widemargin.cli.applying import expecting_columns, find_answers, open_model, say_gaps
    from widemargin.explanation.page import render_page
    from widemargin.files.preparation import Gaps
    from widemargin.files.table_reading import read_table

    check_output("cannot write", output, data, model_file)
    model = open_model(model_file)
    reading = expecting_columns(options.read_options(encoding, delimiter, decimal, header, sheet), model)
    table = model.encoding.named(read_table(data, reading), model.target_name)
    y = None
    if model.target is not None:
        answers = find_answers(model, table)
        if answers is None or not answers.is_usable.any():
            raise ValueError(f"{table.source} has no {model.target_name!r} that the model knows; the report needs it")
        if left_out := int((~answers.is_usable).sum()):
            fault = "not a number" if model.task == "regression" else "new to the model"
            say("Left out", f"{counted(left_out, 'row')} whose {model.target_name} is missing or {fault}")
        table, y = table.rows(answers.is_usable), answers.values[answers.is_usable]
    gaps = Gaps()
    X = model.scaling.filled(model.encoding.encode(table, gaps))
    if not issparse(X):  # the report then names a row by its line in the file
        X = pd.DataFrame(X, pd.Index(table.places, name=table.place_word), model.encoding.feature_names)
    page = render_page(
        _in_own_units(model),
        X,
        y,
        title=f"{Path(model_file).name} on {Path(table.source).name}",
        feature_names=model.encoding.feature_names,
        target_name=model.target_name,
    )
    with replacing(output) as draft:
        draft.write_text(page, encoding="utf-8")
    say("Explained", f"{counted(len(table), 'row')}, written to {output}", *table.remarks)
    say_gaps(gaps)


def _in_own_units(model: "PreparedModel") -> Any:
    """The model over encoded but unscaled columns, so that plots have the file's units."""
    return SimpleNamespace(**vars(model), task=model.task, transform=model.scaling.apply)
