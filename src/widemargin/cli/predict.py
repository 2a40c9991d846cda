"""`widemargin predict`: one row of output for each row of data, a chunk at a time."""

import csv
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from widemargin.cli import options
from widemargin.cli.console import command, counted, progress, say
from widemargin.cli.libsvm.command import check_output
from widemargin.runtime.atomic import replacing

if TYPE_CHECKING:
    import numpy as np

    from widemargin.cli.scores import Score
    from widemargin.files.prepared_model import PreparedModel
    from widemargin.files.table import Table

OutputColumns = list[tuple[str, list[Any]]]
_FORMULA = re.compile(r"\s*(?![-+][\d.,]+([eE][-+]?\d+)?\s*$)[-=+@].", re.DOTALL)


@command
def predict(
    model_file: options.Model,
    data: options.Data,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="OUT.csv", help="By default standard output.")
    ] = None,
    probability: Annotated[bool, typer.Option("--probability", help="Add each class's probability.")] = False,
    decision: Annotated[bool, typer.Option("--decision", help="Add the decision values.")] = False,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMNS", help="Copy these columns, such as an ID, to the output.")
    ] = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
) -> None:
    """Predict each row of a data file, and score it if it can."""
    from widemargin.cli.applying import expecting_columns, open_model, say_gaps
    from widemargin.cli.scores import new_score
    from widemargin.files.preparation import Gaps
    from widemargin.files.table_reading import iter_table

    output = None if output == "-" else output
    if output:
        check_output("cannot write", output, data, model_file)
        if output.lower().endswith((".xlsx", ".parquet", ".gz")):
            raise ValueError(f"cannot write {output}: predictions are written as plain CSV; choose a .csv name")
    model = open_model(model_file)
    if probability and not hasattr(model.estimator, "predict_proba"):
        raise ValueError(f"{model_file} has no probabilities. Train a classifier with --probability")
    if decision and model.task == "regression":
        raise ValueError("--decision does not apply to regression, where the prediction is the decision value")
    reading = expecting_columns(options.read_options(encoding, delimiter, decimal, header, sheet), model)

    gaps, rows, unscored, remarks = Gaps(), 0, 0, tuple[str, ...]()
    score = new_score(model.task, model.target_centre, model.target_spread)
    with _csv_writer(output) as writer, progress(None, "Predicting", "rows") as bar:
        for chunk in iter_table(data, reading):
            table = model.encoding.named(chunk, model.target_name)
            X = model.scaling.apply(model.encoding.encode(table, gaps))
            predicted = model.predict_transformed(X)
            unscored += _add_to_score(score, model, table, predicted)
            columns = _kept_columns(table, keep or []) + _model_columns(model, X, predicted, probability, decision)
            if not rows:
                writer.writerow(_as_text(name) for name, _ in columns)
            writer.writerows(zip(*(cells for _, cells in columns), strict=True))
            rows, remarks = rows + len(table), table.remarks
            bar.update(len(table))

    report = sys.stdout if output else sys.stderr
    say("Predicted", counted(rows, "row") + (f", written to {output}" if output else ""), *remarks, file=report)
    say_gaps(gaps, report)
    for label, line in score.lines("on this data") if len(score) else []:
        say(label, line, file=report)
    if unscored:
        say("Not scored", f"{counted(unscored, 'row')} whose {model.target_name} is not a number", file=report)


@contextmanager
def _csv_writer(output: str | None) -> Iterator[Any]:
    if output is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        yield csv.writer(sys.stdout, lineterminator="\n")
        sys.stdout.flush()
        return
    with replacing(output) as draft, open(draft, "w", encoding="utf-8", newline="") as file:
        yield csv.writer(file, delimiter="\t" if output.lower().endswith(".tsv") else ",", lineterminator="\n")


def _add_to_score(score: "Score", model: "PreparedModel", table: "Table", predicted: "np.ndarray") -> int:
    """Returns how many rows have an answer that cannot be scored, such as TBD for a price."""
    from widemargin.cli.applying import find_answers
    from widemargin.cli.scores import ClassScore, OutlierScore

    if isinstance(score, OutlierScore):
        score.add(None, predicted)
    elif (answers := find_answers(model, table)) is not None:
        score.add(answers.values[answers.is_usable], predicted[answers.is_usable])
        if not isinstance(score, ClassScore):
            return int(answers.is_new.sum())
        score.add_new_classes(int(answers.is_new.sum()))
    return 0


def _kept_columns(table: "Table", names: list[str]) -> OutputColumns:
    return [(table.names[j], [*map(_as_text, table.columns[j].to_pylist())]) for j in table.choose_all(names)]


def _model_columns(
    model: "PreparedModel", X: Any, predicted: "np.ndarray", probability: bool, decision: bool
) -> OutputColumns:
    columns: OutputColumns
    if model.task == "outliers":
        columns = [("prediction", ["outlier" if value < 0 else "normal" for value in predicted.tolist()])]
    else:
        shown = {label: _as_text(label) for label in set(predicted.tolist())}
        columns = [(f"predicted_{model.target_name}", [shown[label] for label in predicted.tolist()])]
    if probability:
        chances = model.estimator.predict_proba(X).T.tolist()
        columns += [(f"probability_{label}", cells) for label, cells in zip(model.classes_, chances, strict=True)]
    if decision:
        values = model.estimator.decision_function(X).reshape(len(predicted), -1).T.tolist()
        labels = ["normal"] if model.task == "outliers" else model.classes_[-len(values) :]
        columns += [(f"decision_{label}", cells) for label, cells in zip(labels, values, strict=True)]
    return columns


def _as_text(cell: Any) -> Any:
    """A spreadsheet runs a cell such as =1+1 as a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
