"""Rows of a data file in memory, with enough of their origin to name a bad cell."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from widemargin.files.cells import Numbers, doubtful_points, name_key, read_numbers, tidy

TEXT = pa.large_string()


@dataclass(frozen=True)
class Table:
    """Named columns of text or numbers. LIBSVM text is one column of labels, with its features in `sparse`."""

    source: str
    names: list[str]
    columns: list[pa.Array]
    places: np.ndarray  # where each row is in the file, counted from 1
    place_word: str = "row"
    has_header: bool = True
    decimal: str | None = None
    remarks: tuple[str, ...] = ()  # what the reader passed over or chose
    sparse: csr_matrix | None = None
    delimiter: str | None = None  # of a text file with several columns

    def __len__(self) -> int:
        return len(self.places)

    def find(self, name: str, taken: Collection[str] = ()) -> int | None:
        """The column of this name, or else the only one, not in `taken`, that is spelled almost like it."""
        if name in self._by_name:
            return self._by_name[name]
        near = [column for column in self._by_key.get(name_key(name), []) if self.names[column] not in taken]
        return near[0] if len(near) == 1 else None

    def choose(self, name: str) -> int:
        """The column that a user means by a name or by a number counted from 1."""
        if (column := self.find(name)) is not None:
            return column
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        if self.sparse is not None:
            raise ValueError(f"{self.source} is LIBSVM text, which has no column {name!r}: its label comes first")
        if not self.has_header:
            remedy = f"It seems to have no header: give a number from 1 to {len(self.names)}, or --header"
        elif close := get_close_matches(name, self.names, 1):
            remedy = f"Did you mean {close[0]!r}?"
        else:
            remedy = f"Its columns are {listing(self.names)}"
        raise ValueError(f"{self.source} has no column {name!r}. {remedy}")

    def choose_all(self, names: Iterable[str]) -> list[int]:
        """Like `choose`, where each name may also be several with commas between."""
        parts = ([name] if self.find(name) is not None else name.split(",") for name in names)
        return [self.choose(name.strip()) for part in parts for name in part]

    def read_numbers(self, column: int) -> Numbers:
        numbers = read_numbers(self.columns[column], self.decimal)
        if self.delimiter == ";" and self.decimal is None:  # semicolons are usual where a point marks thousands
            return numbers._replace(is_ambiguous=numbers.is_ambiguous | doubtful_points(self.columns[column], numbers))
        return numbers

    def checked(self, column: int, numbers: Numbers, remedy: str = "") -> np.ndarray:
        """The values of a column that must hold finite numbers or gaps."""
        self.refuse(column, numbers.is_text, f"is not a number. Correct or empty the cell{remedy}")
        self.refuse(column, np.isinf(numbers.values), "is not a finite number. Correct or empty the cell")
        self.refuse(
            column, numbers.is_ambiguous, "has two readings. Name the decimal mark: --decimal point or --decimal comma"
        )
        if numbers.is_percent.any():
            is_sized = np.abs(numbers.values) > 0  # zero is the same either way
            is_odd = min(is_sized & ~numbers.is_percent, is_sized & numbers.is_percent, key=np.count_nonzero)
            self.refuse(column, is_odd, "is in a column that mixes percentages and plain numbers. Write them all alike")
        return numbers.values

    def texts(self, column: int) -> tuple[list[str], np.ndarray]:
        """The distinct texts of a column, and for each row the index of its own."""
        distinct = self.columns[column].cast(TEXT).fill_null("").dictionary_encode()
        return [tidy(text) for text in distinct.dictionary.to_pylist()], distinct.indices.to_numpy()

    def refuse(self, column: int, is_bad: np.ndarray, fault: str) -> None:
        """Raise an error that names the first cell marked as bad, if there is one."""
        if is_bad.any():
            row = int(is_bad.argmax())
            cell = str(self.columns[column][row].as_py())[:60]
            where = f"{self.source}, {self.place_word} {self.places[row]}, column {self.names[column]!r}"
            others = f" (the first of {is_bad.sum():,} such cells)" if is_bad.sum() > 1 else ""
            raise ValueError(f"{where}: {cell!r}{others} {fault}")

    def rows(self, keep: np.ndarray) -> "Table":
        """The rows that a mask marks."""
        if keep.all():
            return self
        sparse = None if self.sparse is None else self.sparse[keep]
        mask = pa.array(keep)
        return replace(self, columns=[c.filter(mask) for c in self.columns], places=self.places[keep], sparse=sparse)

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.names)}

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            found.setdefault(name_key(name), []).append(column)
        return found


def from_arrow(source: str, batch: pa.RecordBatch, first_row: int = 1) -> Table:
    """A table of typed columns, as Parquet and data frames hold them."""
    places = np.arange(first_row, first_row + batch.num_rows)
    return Table(source, column_names(batch.schema.names), [_numbers_or_text(c) for c in batch.columns], places)


def from_sparse(source: str, X: csr_matrix, labels: np.ndarray, first_row: int = 1) -> Table:
    places = np.arange(first_row, first_row + len(labels))
    return Table(source, ["label"], [pa.array(labels)], places, has_header=False, sparse=X)


def column_names(header: Iterable[str]) -> list[str]:
    """Distinct names: an empty one becomes "column 3", and a repeated one "x (2)"."""
    seen: Counter[str] = Counter()
    names = []
    for number, cell in enumerate(header, 1):
        name = stem = tidy(cell) or f"column {number}"
        while seen[name]:
            seen[stem] += 1
            name = f"{stem} ({seen[stem]})"
        seen[name] += 1
        names.append(name)
    return names


def listing(items: Sequence[str], most: int = 16) -> str:
    """Items for a message, cut short if there are many."""
    if len(items) <= most:
        return ", ".join(items)
    return f"{', '.join(items[: most - 2])} and {len(items) - most + 2:,} more"


def _numbers_or_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells
    if pa.types.is_decimal(cells.type):
        return cells.cast(pa.float64())
    try:
        return cells.cast(TEXT).fill_null("")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # lists, records and raw bytes
        return pa.array(["" if cell is None else str(cell) for cell in cells.to_pylist()], TEXT)
