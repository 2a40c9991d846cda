"""Finding rows that are equal, so that the solver can treat them as one."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.runtime.jit import inline, jit
from widemargin.runtime.memory import read_only
from widemargin.runtime.simd import peek

SAMPLE = 1500
WORTHWHILE = 0.05  # equal pairs for each row


@inline
def _hash(words: np.ndarray, start: int, end: int) -> Any:
    total = np.int64(0)
    for k in range(start, end):
        mixed = (np.int64(peek(words, k)) + k - start) * 0x2545F4914F6CDD1D
        total += (mixed ^ mixed >> 29) * 0x1B873593CC9E2D51
    return total


@inline
def _equal(words: np.ndarray, first: int, second: int, length: int) -> bool:
    differences = 0
    for k in range(length):
        differences += peek(words, first + k) != peek(words, second + k)
    return differences == 0


@jit
def _match(
    values: np.ndarray, scale: int, columns: np.ndarray, starts: np.ndarray, rows: np.ndarray, table: Any, out: Any
) -> None:
    """Give each row the first that equals it. An entry is `scale` words of `values`; dense rows have no `columns`."""
    for i in range(len(rows)):
        row = rows[i]
        start, length = starts[row], starts[row + 1] - starts[row]
        key = _hash(values, scale * start, scale * (start + length))
        if len(columns):
            key += _hash(columns, start, start + length)
        slot = key >> 30 & len(table) - 1
        while table[slot] >= 0:
            other = starts[table[slot]]
            same = starts[table[slot] + 1] - other == length
            same = same and (len(columns) == 0 or _equal(columns, start, other, length))
            if same and _equal(values, scale * start, scale * other, scale * length):
                break
            slot = slot + 1 & len(table) - 1
        if table[slot] < 0:
            table[slot] = row
        out[i] = table[slot]


def first_twins(X: Any) -> np.ndarray | None:
    """For each row, the first one equal to it; None if a sample shows too few equal rows to matter."""
    count, width = X.shape
    if sp.issparse(X):
        values, columns, starts = X.data, X.indices, X.indptr.astype(np.int64)
    else:
        values, columns, starts = X.reshape(-1), np.empty(0), np.arange(0, X.size + 1, width)
    arrays = read_only(values).view(np.int32), values.itemsize // 4, read_only(columns, np.int32), starts

    def match(rows: np.ndarray) -> np.ndarray:
        out = np.empty(len(rows), np.int64)
        _match(*arrays, rows, np.full(2 << len(rows).bit_length(), -1, np.int32), out)
        return out

    sample = np.unique(np.random.default_rng(0).integers(count, size=SAMPLE))
    repeats = np.count_nonzero(match(sample) != sample)
    return match(np.arange(count)) if repeats * count > WORTHWHILE * len(sample) ** 2 else None
