"""Turning a table into the matrix that a model was trained on."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from widemargin.files.columns import MISSING, UNSEEN, CategoryColumn, Column, IgnoredColumn, classify_column
from widemargin.files.libsvm_data import keep_columns
from widemargin.files.table import Table, listing

MAX_CELLS = 2**29  # 4 GiB of float64


@dataclass
class Gaps:
    """By column name, how many cells were missing and how many held something new to the model."""

    missing: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)


@dataclass
class TableEncoding:
    """One feature for each numeric column and one, 0 or 1, for each category."""

    columns: list[Column]
    file_names: list[str]  # every column of the training file, in order
    had_header: bool
    decimal: str | None  # the training file's mark and delimiter, for a later file that shows no mark
    delimiter: str | None

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names]

    def named(self, table: Table, target: str | None) -> Table:
        """Give a table the training file's names, by position, if either of the two has no header."""
        if table.sparse is not None:
            raise ValueError(f"{table.source} is LIBSVM text, but the model was trained on a table")
        if table.has_header and self.had_header:
            return table
        for names in (self.file_names, [name for name in self.file_names if name != target]):
            if len(names) == len(table.names):
                return replace(table, names=names)
        raise ValueError(
            f"{table.source} has {len(table.names)} columns. With no header to match them by, it needs the "
            f"{len(self.file_names)} of the training file in their order{', or all but the target' if target else ''}"
        )

    def encode(self, table: Table, gaps: Gaps) -> np.ndarray:
        taken = set(self.file_names)
        places = [table.find(column.name, taken) for column in self.columns]
        if absent := [repr(column.name) for column, place in zip(self.columns, places, strict=True) if place is None]:
            raise ValueError(
                f"{table.source} lacks {listing(absent)}, which the model needs. Its columns are {listing(table.names)}"
            )
        X = np.zeros(_checked_shape(table, len(self.feature_names)))
        start = 0
        for column, place in zip(self.columns, places, strict=True):
            assert place is not None
            values = column.read(table, place)
            if isinstance(column, CategoryColumn):
                rows = np.flatnonzero(values >= 0)
                X[rows, start + values[rows]] = 1
                gaps.missing[column.name] += int(np.count_nonzero(values == MISSING))
                gaps.unseen[column.name] += int(np.count_nonzero(values == UNSEEN))
            else:
                X[:, start] = values
                gaps.missing[column.name] += int(np.count_nonzero(np.isnan(values)))
            start += len(column.feature_names)
        return X


@dataclass
class SparseEncoding:
    """One feature for each index of LIBSVM text that the training file used."""

    indices: np.ndarray
    is_dense: bool
    first_index: int  # what the training file counted from: 0 if it has that index, and otherwise 1

    @classmethod
    def learn(cls, X: csr_matrix) -> "SparseEncoding":
        indices = np.unique(X.indices[X.data != 0])
        is_dense = len(indices) <= 100 or 4 * X.nnz >= X.shape[0] * len(indices)
        return cls(indices, is_dense, int(X.indices.min(initial=1)))

    @property
    def feature_names(self) -> list[str]:
        return [f"feature {index}" for index in self.indices]

    def named(self, table: Table, target: str | None) -> Table:
        if table.sparse is None:
            raise ValueError(f"{table.source} is a table, but the model was trained on LIBSVM text")
        return table

    def encode(self, table: Table, gaps: Gaps) -> Any:
        assert table.sparse is not None
        X = keep_columns(table.sparse, self.indices)
        gaps.unseen["feature indices"] += int(np.count_nonzero(table.sparse.data) - np.count_nonzero(X.data))
        return X.toarray(out=np.zeros(_checked_shape(table, X.shape[1]))) if self.is_dense else X


Encoding = TableEncoding | SparseEncoding


def learn_encoding(
    table: Table, target: int | None, kinds: Mapping[int, str], notes: list[str]
) -> tuple[Encoding, list[IgnoredColumn]]:
    """Sort the columns; `kinds` has "numeric", "categorical" or "dropped" for those that the user chose."""
    if table.sparse is not None:
        sparse = SparseEncoding.learn(table.sparse)
        if not len(sparse.indices):
            raise ValueError(f"{table.source} has no feature to learn from: every value is zero")
        return sparse, []
    found = [
        IgnoredColumn(name, "dropped") if kinds.get(j) == "dropped" else classify_column(table, j, kinds.get(j), notes)
        for j, name in enumerate(table.names)
        if j != target
    ]
    ignored = [column for column in found if isinstance(column, IgnoredColumn)]
    used = [column for column in found if not isinstance(column, IgnoredColumn)]
    if not used:
        reasons = listing([f"{column.name} ({column.reason})" for column in ignored])
        cause = f"it ignored {reasons}" if ignored else "it has one column only. Is --delimiter needed?"
        raise ValueError(f"{table.source} has no column to learn from: {cause}")
    return TableEncoding(used, table.names, table.has_header, table.decimal, table.delimiter), ignored


def _checked_shape(table: Table, features: int) -> tuple[int, int]:
    if len(table) * features > MAX_CELLS:
        raise ValueError(
            f"{table.source} makes {len(table):,} rows of {features:,} features; the limit is {MAX_CELLS:,} values. "
            "Use fewer rows, or --drop columns with many categories"
        )
    return len(table), features
