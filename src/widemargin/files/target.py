"""The column to predict: which task it sets, and its values as an estimator takes them."""

import re
from dataclasses import dataclass

import numpy as np

from widemargin.files.cells import category_key
from widemargin.files.columns import MISSING, UNSEEN, CategoryColumn, NumericColumn, holds_numbers, learn_categories
from widemargin.files.table import Table

MAX_CLASSES = 1000
_CODE_LIKE_NA = re.compile("(?!NO|OK)[A-Z]{2}|EMEA|APAC|LATAM")  # beside these, NA may be North America or Namibia

Target = CategoryColumn | NumericColumn


@dataclass
class Answers:
    """A target column as read: `values` means something only where `is_given`."""

    values: np.ndarray
    is_given: np.ndarray
    is_new: np.ndarray  # given, but a class that the model does not have, or text in place of a number

    @property
    def is_usable(self) -> np.ndarray:
        return self.is_given & ~self.is_new


def learn_target(table: Table, column: int, task: str | None, notes: list[str]) -> Target:
    """Categories for classification or numbers for regression; the values decide if `task` is None."""
    name = table.names[column]
    numbers = table.read_numbers(column)
    is_numeric = holds_numbers(table, column, numbers)
    if task == "regression" or (task is None and is_numeric):
        values = table.checked(column, numbers, ", or give --task classification")
        if task or not _look_like_classes(values[~np.isnan(values)]):
            return NumericColumn(name)
    if is_numeric:
        table = table.rows(~numbers.is_missing)  # among numbers, "-" is a gap and not a class
    classes, rows = learn_categories(table, column, notes)
    count = len(classes.values)
    if not count:
        raise ValueError(f"{table.source}: the target {name!r} is empty. Choose another with --target")
    if code := next(filter(_CODE_LIKE_NA.fullmatch, classes.values), None):
        texts, places = table.texts(column)
        fault = f"may be a gap, or a class like {code!r}. Empty these cells, or give the class another name"
        table.refuse(column, np.array([text == "NA" for text in texts])[places], fault)
    if count > MAX_CLASSES or (count > max(rows / 2, 20)):
        raise ValueError(
            f"{table.source}: column {name!r} has {count:,} different values in {rows:,} rows, too many to be classes "
            f"(the limit is {MAX_CLASSES:,}, and one for every two rows). Choose another --target or --task"
        )
    return classes


def task_for(target: Target | None) -> str:
    if target is None:
        return "outliers"
    return "classification" if isinstance(target, CategoryColumn) else "regression"


def class_labels(target: CategoryColumn) -> np.ndarray:
    """The classes as the estimator knows them: integers if they are written as such, otherwise text."""
    keys = [category_key(value) for value in target.values]
    is_padded = any(value[:1] == "0" and value[1:2].isdigit() for value in target.values)
    if not is_padded and all(key.removeprefix("-").isdecimal() and len(key) < 19 for key in keys):
        return np.array([int(key) for key in keys])
    return np.array(target.values)


def read_answers(target: Target, table: Table, column: int) -> Answers:
    if isinstance(target, NumericColumn):
        numbers = table.read_numbers(column)
        values = table.checked(column, numbers._replace(is_text=np.zeros(len(table), bool)))
        return Answers(values, ~numbers.is_missing, numbers.is_text)
    values = target.read(table, column)
    if (values == UNSEEN).any():
        values[(values == UNSEEN) & table.read_numbers(column).is_missing] = MISSING
    return Answers(class_labels(target)[values.clip(min=0)], values != MISSING, values == UNSEEN)


def _look_like_classes(values: np.ndarray) -> bool:
    """Two values, or whole numbers that are few or evenly used. Counts and prices thin out towards their ends."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= 2:
        return True
    if (distinct % 1 != 0).any() or counts.mean() < 2:
        return False
    is_numbered = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    return len(distinct) <= 10 or bool(is_numbered and counts.min() >= max(5, counts.mean() / 4))
