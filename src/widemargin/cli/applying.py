"""What `predict` and `explain` share: opening a model, and matching a table to it."""

from dataclasses import replace
from typing import TextIO

import widemargin
from widemargin.cli.console import say
from widemargin.cli.examples import tally
from widemargin.files.preparation import Gaps, TableEncoding
from widemargin.files.prepared_model import PreparedModel
from widemargin.files.table import Table
from widemargin.files.table_reading import ReadOptions
from widemargin.files.target import Answers, read_answers


def open_model(path: str) -> PreparedModel:
    model = widemargin.load(path)
    if not isinstance(model, PreparedModel):
        raise ValueError(
            f"{path} holds a bare {type(model).__name__}, with no record of its columns or their scaling. "
            "Use it from Python with widemargin.load, or make a model with `widemargin train`"
        )
    return model


def expecting_columns(reading: ReadOptions, model: PreparedModel) -> ReadOptions:
    encoding = model.encoding
    if not isinstance(encoding, TableEncoding):
        return replace(reading, names=None)
    names = encoding.file_names if encoding.had_header else None
    return replace(reading, names=names, trained_decimal=encoding.decimal, trained_delimiter=encoding.delimiter)


def find_answers(model: PreparedModel, table: Table) -> Answers | None:
    """The true values of the target, if the table has them."""
    if model.target is None:
        return None
    taken = model.encoding.file_names if isinstance(model.encoding, TableEncoding) else ()
    column = table.find(model.target.name, taken)
    return None if column is None else read_answers(model.target, table, column)


def say_gaps(gaps: Gaps, file: TextIO | None = None) -> None:
    missing, unseen = tally(gaps.missing), tally(gaps.unseen)
    say("Missing", missing and f"{missing}: treated as in training", file=file)
    say("Unseen", unseen and f"{unseen}: values that the model does not know, so they play no part", file=file)
