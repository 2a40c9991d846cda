"""From a table to training examples, and an account of what was understood on the way."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.cli.console import counted, say
from widemargin.cli.copies import find_copies
from widemargin.cli.folds import class_numbers
from widemargin.files.columns import CategoryColumn, IgnoredColumn, NumericColumn
from widemargin.files.preparation import Encoding, Gaps, SparseEncoding, learn_encoding
from widemargin.files.table import Table, listing
from widemargin.files.target import Target, learn_target, read_answers, task_for


@dataclass
class Examples:
    """Encoded rows that still have their gaps and their own units."""

    table: Table
    encoding: Encoding
    target: Target | None
    X: Any
    y: np.ndarray
    copies: np.ndarray  # rows with the same number stay in one fold

    @property
    def task(self) -> str:
        return task_for(self.target)

    def lone_rows(self) -> list[str]:
        """The place and class of each row that is the only one of its class."""
        if self.task != "classification":
            return []
        labels, rows, sizes = np.unique(self.y, return_index=True, return_counts=True)
        table = self.table
        return [f"{table.place_word} {table.places[rows[k]]} ({labels[k]})" for k in np.flatnonzero(sizes == 1)]


def understand(table: Table, target_name: str | None, task: str | None, chosen: Mapping[str, list[str]]) -> Examples:
    """Work out the task and the columns, and print them. `chosen` lists the columns that the user gave a kind."""
    _say_data(table)
    _refuse_totals(table)
    notes: list[str] = []
    kinds = _chosen_kinds(table, chosen)
    column = table.choose(target_name) if target_name is not None else len(table.names) - 1
    if task == "outliers":
        kinds |= {} if target_name is None else {column: "dropped"}
        target, y = None, np.zeros(len(table))
    else:
        if column in kinds:
            raise ValueError(f"{table.names[column]!r} is the target. Choose another with --target, or set its --task")
        target = learn_target(table, column, task, notes)
        answers = read_answers(target, table, column)
        if not answers.is_given.all():
            notes.append(f"left out {counted(int((~answers.is_given).sum()), 'row')} with no {target.name}")
        table, y = table.rows(answers.is_given), answers.values[answers.is_given]
        if len(np.unique(y)) < 2:
            fault = f"is {y[0]} in every row" if len(y) else "is empty"
            raise ValueError(f"{table.source}: the target {target.name!r} {fault}. Choose another with --target")
        _say_task(table, target, y, is_default=target_name is None, is_guessed=task is None)
    encoding, ignored = learn_encoding(table, column if target else None, kinds, notes)
    gaps = Gaps()
    X = encoding.encode(table, gaps)
    copies = find_copies(X, y, class_numbers(y, task_for(target)), encoding, notes)
    if target is None:
        say("Task", "find outliers: rows unlike the others")
    _say_columns(encoding, ignored, gaps)
    say("Notes", *notes[:8], *([f"and {len(notes) - 8:,} more"] if len(notes) > 8 else []))
    return Examples(table, encoding, target, X, y, copies)


def tally(counts: Counter[Any]) -> str:
    return listing([f"{name} ({count:,})" for name, count in counts.items() if count])


def _refuse_totals(table: Table) -> None:
    """A spreadsheet's closing row of sums would be a huge outlier, and spoil the scale of every column."""
    if str(table.columns[0][-1].as_py()).strip(" :").lower() in ("total", "totals", "grand total", "sum", "average"):
        _, places = table.texts(0)
        if np.count_nonzero(is_last := places == places[-1]) == 1:
            table.refuse(0, is_last, "looks like a row of totals and not an example. Remove the row, or reword it")


def _chosen_kinds(table: Table, chosen: Mapping[str, list[str]]) -> dict[int, str]:
    kinds: dict[int, str] = {}
    for kind, names in chosen.items():
        if names and table.sparse is not None:
            raise ValueError(f"{table.source} is LIBSVM text; --drop, --numeric and --categorical apply to tables")
        for column in table.choose_all(names):
            if kinds.setdefault(column, kind) != kind:
                raise ValueError(f"{table.names[column]!r} cannot be both {kinds[column]} and {kind}")
    return kinds


def _say_data(table: Table) -> None:
    shape = "LIBSVM text" if table.sparse is not None else counted(len(table.names), "column")
    header = "" if table.has_header or table.sparse is not None else ", no header"
    say("Data", f"{table.source}: {counted(len(table), 'row')}, {shape}{header}", *table.remarks)


def _say_task(table: Table, target: Target, y: np.ndarray, is_default: bool, is_guessed: bool) -> None:
    if isinstance(target, CategoryColumn):
        counts = Counter(y.tolist())
        is_numeric = y.dtype.kind == "i"
        classes = tally(Counter(dict(sorted(counts.items()) if is_numeric else counts.most_common())))
        lines = [f"classify {target.name}: {classes}"]
        if is_guessed and is_numeric and len(counts) > 2:
            lines.append("if these are amounts and not classes, give --task regression")
    else:
        lines = [f"predict {target.name}, a number from {y.min():.6g} to {y.max():.6g}"]
    if is_default and table.sparse is None:
        lines.append("the target is the last column; --target chooses another")
    say("Task", *lines)


def _say_columns(encoding: Encoding, ignored: list[IgnoredColumn], gaps: Gaps) -> None:
    if isinstance(encoding, SparseEncoding):
        first, last = encoding.indices[[0, -1]]
        say("Numeric", f"{counted(len(encoding.indices), 'feature')}, with indices from {first} to {last}")
        return
    numeric = [column.name for column in encoding.columns if isinstance(column, NumericColumn)]
    categorical = [column for column in encoding.columns if isinstance(column, CategoryColumn)]
    say("Numeric", listing(numeric))
    say("Categorical", listing([f"{c.name} ({listing(c.values, most=5)})" for c in categorical]))
    say("Ignored", listing([f"{column.name} ({column.reason})" for column in ignored]) or "none")
    filled = tally(Counter({name: gaps.missing[name] for name in numeric}))
    apart = tally(Counter({column.name: gaps.missing[column.name] for column in categorical}))
    treated = [filled and f"{filled}: filled with the median", apart and f"{apart}: in no category"]
    say("Missing", *(treated if filled or apart else ["none"]))
