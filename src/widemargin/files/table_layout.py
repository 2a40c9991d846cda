"""Where the table is in a file's first rows: its delimiter, its width, the titles above it and its header."""

import csv
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from widemargin.files.cells import MISSING_TEXT, decimal_mark, name_key, read_numbers, tidy
from widemargin.files.table import TEXT, column_names

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    names: list[str]
    has_header: bool
    titles: int  # rows above the table
    has_units: bool  # in a row of their own, below the header
    decimal: str | None


def is_blank(row: Row) -> bool:
    """Whether a row holds nothing, or only the fence of a code block that it was copied from."""
    text = "".join(row).strip()
    return not text or (len(row) == 1 and text.startswith("```"))


def find_delimiter(lines: Sequence[str]) -> str:
    """The delimiter that cuts the most lines into the same number of cells."""

    def agreeing_rows(delimiter: str) -> int:
        rows: list[Row] = []
        with suppress(csv.Error):  # the reader proper reports this, with its line
            rows.extend(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        rows = [row for row in rows if not is_blank(row)]
        width = _usual_length(rows)
        return sum(len(row) == width for row in rows) if width > 1 else 0

    best = max("\t;|,", key=agreeing_rows)  # a comma loses ties, since it may be a decimal mark
    if agreeing_rows(best):
        return best
    return " " if agreeing_rows(" ") else ","


def find_layout(rows: Sequence[Row], header: bool | None, names: Collection[str] | None) -> Layout:
    """Lay out the first rows of a file, blank ones removed.

    `names` are those to expect in a header. None means that the file probably has no header.
    """
    length = _usual_length(rows)
    width = max(_filled_length(row) for row in rows if len(row) == length)
    cells = pa.array([cell for row in rows for cell in [*row, *[""] * width][:width]], TEXT)
    numbers = read_numbers(cells, None)
    is_text, is_number = numbers.is_text.reshape(-1, width), ~np.isnan(numbers.values).reshape(-1, width)

    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    is_whole = [len(row) >= width >= _filled_length(row) for row in rows]
    half = np.median(filled[len(rows) // 2 :]) / 2
    start = next((i for i in range(len(rows)) if is_whole[i] and filled[i] > half), 0)
    if header is None:
        header = _is_header(rows[start:], is_text[start:], is_number[start:], names)

    def is_title(i: int) -> bool:
        if rows[i][0].startswith("#") or (filled[i] == 1 and not is_number[i].any() and not is_whole[i]):
            return True
        return bool(header) or (filled[i] == 1 and is_text[i, 0] and is_number[start, 0])

    titles = next((i for i in range(start) if not is_title(i)), start)
    if header:
        width = max(width, _filled_length(rows[titles]))
    heading = rows[titles][:width] if header else [""] * width
    body = titles + header
    has_units = header and _is_units(rows[body:], is_text[body:], is_number[body:])
    return Layout(column_names(heading), header, titles, has_units, decimal_mark(cells[body * width :]))


def _is_header(rows: Sequence[Row], is_text: np.ndarray, is_number: np.ndarray, names: Collection[str] | None) -> bool:
    first = [tidy(cell) for cell in rows[0][: is_text.shape[1]]]
    keys = {name_key(name) for name in names or ()}
    is_expected = [name_key(cell) in keys for cell in first]
    if any(is_expected[j] and is_text[0, j] and not _recurs(rows, j) for j in range(len(first))):
        return True
    numeric = _numeric_below(is_text, is_number)
    if numeric.any() and is_text[0, numeric].mean() >= 0.5:
        return True
    if names is None:
        return False
    if len(first) > 2 and (all(is_expected) or first[:-1] == [str(j) for j in range(len(first) - 1)]):
        return True  # names that are numbers: wavelengths, years, or a data frame's 0, 1, 2
    if is_number[0].any() or numeric.any():
        return False
    return sum(_recurs(rows, j) for j in range(len(first))) < len(first) / 2


def _is_units(rows: Sequence[Row], is_text: np.ndarray, is_number: np.ndarray) -> bool:
    """Whether the first row has words or dashes above columns of numbers, and nothing that looks like data."""
    if len(rows) < 2 or len(rows[0]) < is_text.shape[1] or is_number[0].any():
        return False
    numeric = _numeric_below(is_text, is_number)
    words = sum(rows[0][j].strip().lower() not in MISSING_TEXT for j in np.flatnonzero(numeric).tolist())
    has_category = any(is_text[0, j] and _recurs(rows, j) for j in np.flatnonzero(~numeric).tolist())
    return bool(words >= max(2, numeric.sum() / 2)) and not has_category


def _numeric_below(is_text: np.ndarray, is_number: np.ndarray) -> np.ndarray:
    return is_number[1:].sum(axis=0) > is_text[1:].sum(axis=0)


def _recurs(rows: Sequence[Row], column: int) -> bool:
    """Whether the first row's cell appears again below."""
    first = rows[0][column].strip()
    return any(column < len(row) and row[column].strip() == first for row in rows[1:])


def _usual_length(rows: Sequence[Row]) -> int:
    """The commonest number of cells, away from the top where titles are."""
    counts = Counter(len(row) for row in rows[len(rows) // 3 :])
    return max(counts, key=lambda length: (counts[length], length), default=0)


def _filled_length(row: Row) -> int:
    return next((j + 1 for j in reversed(range(len(row))) if row[j].strip()), 0)
