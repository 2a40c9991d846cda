"""The kinds of column that a model reads, and how a table's columns are sorted into them."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from widemargin.files.cells import MISSING_TEXT, Numbers, category_key, marked_amounts
from widemargin.files.table import Table

MISSING, UNSEEN = -1, -2
MAX_CATEGORIES = 100
FEW_VALUES = 12
_IDENTIFIER = re.compile(
    r"(?i:(.*[\s_.-])?id|index|row(\W?names?|.?number)?|unnamed: 0|__index_level_0__)|.*[a-z]I[dD]|#|N[or]\.?"
)


@dataclass
class NumericColumn:
    name: str

    @property
    def feature_names(self) -> list[str]:
        return [self.name]

    def read(self, table: Table, column: int) -> np.ndarray:
        """The column's numbers, with NaN for gaps."""
        return table.checked(column, table.read_numbers(column))


@dataclass
class CategoryColumn:
    name: str
    values: list[str]  # commonest first

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name} = {value}" for value in self.values]

    def read(self, table: Table, column: int) -> np.ndarray:
        """For each row the index of its value, or MISSING or UNSEEN."""
        texts, places = table.texts(column)
        exact = {value: code for code, value in enumerate(self.values)}
        loose = {category_key(value): code for value, code in reversed(exact.items())}
        loose |= dict.fromkeys(MISSING_TEXT, MISSING)
        return np.array([exact.get(text, loose.get(category_key(text), UNSEEN)) for text in texts], int)[places]


Column = NumericColumn | CategoryColumn


@dataclass
class IgnoredColumn:
    name: str
    reason: str


def learn_categories(table: Table, column: int, notes: list[str]) -> tuple[CategoryColumn, int]:
    """A column's categories, each under its commonest spelling, and the number of rows that have one."""
    texts, places = table.texts(column)
    counts: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(places).tolist(), strict=True):
        counts[text] += count
    usual: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        key = category_key(text)
        if key in MISSING_TEXT:
            continue
        spelling = usual.setdefault(key, text)
        if spelling != text and _are_distinct_codes(key, counts[text] / counts[spelling]):
            spelling = text
        elif spelling != text:
            notes.append(f"{table.names[column]}: read {text!r} as {spelling!r}")
        totals[spelling] += counts[text]
    return CategoryColumn(table.names[column], sorted(totals, key=lambda v: (-totals[v], v))), totals.total()


def _are_distinct_codes(key: str, share: float) -> bool:
    """Case tells short codes apart, such as the letters a and A or the genotypes Aa and AA, unless one is rare."""
    return len(key) <= 2 and key.isalpha() and key not in ("no", "ok") and share > 0.1


def classify_column(table: Table, column: int, kind: str | None, notes: list[str]) -> Column | IgnoredColumn:
    """Decide how to use a column; `kind` is "numeric" or "categorical" if the user has said."""
    name = table.names[column]
    if kind == "categorical":
        return _as_categories(table, column, notes, is_forced=True)
    numbers = table.read_numbers(column)
    if kind is None and not holds_numbers(table, column, numbers):
        return _as_categories(table, column, notes, is_forced=False)
    values = table.checked(column, numbers, ", or give the column to --categorical or --drop")
    values = values[~np.isnan(values)]
    if not len(values):
        return IgnoredColumn(name, "empty")
    if values.min() == values.max():
        if kind is None and len(values) < len(table):
            return _as_categories(table, column, notes, is_forced=False)  # a tick or a gap
        return IgnoredColumn(name, "constant")
    # Row numbers follow the order of the file, which is often that of the target, so they would give it away.
    if kind is None and _is_identifier(name, values, table.has_header):
        return IgnoredColumn(name, "identifier")
    is_sole_feature = len(table.names) <= 2  # then it is the x of a curve
    if kind is None and not is_sole_feature and _counts_rows(numbers.values, table.places):
        return IgnoredColumn(name, "counts the rows; --numeric keeps it")
    return NumericColumn(name)


def holds_numbers(table: Table, column: int, numbers: Numbers) -> bool:
    """Whether a column is meant to be numeric, so that any text in it is a mistake to report."""
    is_number, is_text = ~np.isnan(numbers.values), numbers.is_text
    if not is_text.any():
        return bool(is_number.any())
    is_amount = is_number | marked_amounts(table.columns[column])
    is_word = is_text & ~is_amount
    if is_amount.sum() <= is_word.sum():
        return False
    texts, places = table.texts(column)
    do_texts_recur = np.unique(places[is_text], return_counts=True)[1].min() > 1
    is_scale = len(texts) <= FEW_VALUES and (do_texts_recur or not is_number.any())  # 2, 3, 4, "5 or more"
    is_code = len(np.unique(places[is_word])) > max(len(table) / 10, FEW_VALUES)  # ticket numbers, some with letters
    return not (is_scale or is_code)


def _is_identifier(name: str, values: np.ndarray, has_header: bool) -> bool:
    is_named_so = has_header and (name == "column 1" or _IDENTIFIER.fullmatch(name) is not None)
    return is_named_so and bool((values % 1 == 0).all()) and len(np.unique(values)) > 0.9 * len(values)


def _counts_rows(values: np.ndarray, places: np.ndarray) -> bool:
    """Whether the values go 1, 2, 3... or 0, 1, 2..., allowing for the rows that were left out."""
    steps = np.diff(values)
    is_in_step = ((steps == 1) | (steps == np.diff(places))).all()
    return len(values) > FEW_VALUES and bool(values[0] % 1 == 0 and 0 <= values[0] <= places[0] and is_in_step)


def _as_categories(table: Table, column: int, notes: list[str], is_forced: bool) -> CategoryColumn | IgnoredColumn:
    merges: list[str] = []
    categories, filled = learn_categories(table, column, merges)
    name, count = categories.name, len(categories.values)
    if count == 0 or (count == 1 and filled == len(table)):
        return IgnoredColumn(name, "constant" if count else "empty")
    if count > max(filled / 2, FEW_VALUES) and not is_forced:
        return IgnoredColumn(name, f"{count:,} different texts, such as {categories.values[0][:30]!r}")
    notes += merges
    if count > MAX_CATEGORIES:
        notes.append(f"{name}: kept the commonest {MAX_CATEGORIES} of {count:,} categories")
    return CategoryColumn(name, categories.values[:MAX_CATEGORIES])
