"""LIBSVM data files: one row a line, as `label index:value index:value ...`.

Column j of a matrix read here holds index j, so column 0 is empty unless the file counts from 0. That is the
one rule under which chunks, training files and test files agree without being compared. A matrix is as wide
as its largest index, and keeps the zeros that the file spells out.
"""

import io
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

import numpy as np
from scipy.sparse import csr_matrix

from widemargin.files.opening import FilePath, open_bytes

MAX_INDEX = 2**31 - 2  # LIBSVM keeps an index in a C int, and the width must fit one too
_BLOCK_CHARACTERS = 1 << 22
_BLOCK_ENTRIES = 1 << 17
_NUMBER = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"
_COMMENT = re.compile("#.*")


def read_libsvm(path: FilePath) -> tuple[csr_matrix, np.ndarray]:
    """Read the rows and labels of a file, which may be gzipped, a pipe, or "-" for standard input."""
    return stack_rows(iter_libsvm(path))


def iter_libsvm(
    path: FilePath, rows: int = sys.maxsize, labelled: bool = True
) -> Iterator[tuple[csr_matrix, np.ndarray]]:
    """Read a file in chunks of at most `rows` rows and a few megabytes. Chunks may differ in width.

    Unless `labelled`, lines hold features only, every label reads as 0, and an empty line is a row of zeros.
    """
    empty = True
    with open_text(path) as file:
        for X, labels in iter_rows(file, path, leading=int(labelled)):
            empty = False
            if len(labels) <= rows:
                yield X, labels[:, 0]
            else:
                yield from ((X[i : i + rows], labels[i : i + rows, 0]) for i in range(0, len(labels), rows))
    if empty:
        raise ValueError(f"{path} has no rows")


@contextmanager
def open_text(path: FilePath) -> Iterator[TextIO]:
    """Open a plain or gzipped file, reading it once only so that pipes work."""
    with open_bytes(path) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")
        try:
            yield text
        finally:
            text.detach()


def iter_rows(
    file: TextIO, path: FilePath, leading: int = 1, line_number: int = 1, final_newline: bool = False
) -> Iterator[tuple[csr_matrix, np.ndarray]]:
    """Parse lines of `leading` numbers and then pairs: a data file has one label, a model several coefficients."""
    while lines := file.readlines(_BLOCK_CHARACTERS):
        if final_newline and not lines[-1].endswith("\n"):
            raise ValueError(f"{path} is cut short: line {line_number + len(lines) - 1} has no end")
        if not leading:
            lines = [line if line.lstrip().startswith("#") else f"0 {line}" for line in lines]
        try:
            X, heads = _parse(lines, leading or 1)
        except _BadLine as error:
            raise ValueError(f"{path}: Wrong input format at line {line_number + error.offset}: {error}") from None
        line_number += len(lines)
        if len(heads):
            yield X, heads


def stack_rows(chunks: Iterable[tuple[csr_matrix, np.ndarray]]) -> tuple[csr_matrix, np.ndarray]:
    """Join chunks of different widths."""
    matrices, labels = zip(*chunks, strict=True)
    starts = np.cumsum(np.concatenate([[0], *(np.diff(X.indptr) for X in matrices)]))
    entries = np.concatenate([X.data for X in matrices]), np.concatenate([X.indices for X in matrices]), starts
    return csr_matrix(entries, shape=(len(starts) - 1, max(X.shape[1] for X in matrices))), np.concatenate(labels)


def format_rows(X: csr_matrix, heads: np.ndarray, value_format: str = "%r") -> Iterator[str]:
    """Yield the text of rows that each start with a row of `heads`. By default no digit of a value is lost."""
    head, pair = "%.17g " * heads.shape[1], f"%d:{value_format} "
    step = max(1, _BLOCK_ENTRIES * len(heads) // max(1, X.nnz + heads.size))
    for start in range(0, len(heads), step):
        block, block_heads = X[start : start + step].sorted_indices(), heads[start : start + step]
        pairs = np.column_stack([block.indices, block.data]).ravel()
        numbers = np.insert(pairs, np.repeat(2 * block.indptr[:-1], heads.shape[1]), block_heads.ravel())
        template = "".join([f"{head}{pair * count}\n" for count in np.diff(block.indptr).tolist()])
        yield (template % tuple(numbers.tolist())).replace(".0 ", " ")


def keep_columns(X: csr_matrix, columns: np.ndarray) -> csr_matrix:
    """X[:, columns] for ascending columns, which may lie past X's edge, at a cost that ignores X's width."""
    places = np.searchsorted(columns, X.indices)
    kept = np.append(columns, -1)[places] == X.indices
    starts = np.append(0, np.cumsum(kept))[X.indptr]
    return csr_matrix((X.data[kept], places[kept], starts), shape=(X.shape[0], len(columns)))


def spread_columns(X: csr_matrix, columns: np.ndarray) -> csr_matrix:
    """Undo `keep_columns`: move column j to `columns[j]`."""
    return csr_matrix((X.data, columns[X.indices], X.indptr), shape=(X.shape[0], int(columns.max(initial=0)) + 1))


def row_serials(X: csr_matrix) -> np.ndarray:
    """What rows of a precomputed kernel hold at index 0: the number of a training row, counted from 1."""
    return X[:, :1].toarray()[:, 0]


def row_lengths(X: csr_matrix) -> np.ndarray:
    rows = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
    with np.errstate(over="ignore"):
        return np.sqrt(np.bincount(rows, X.data**2, X.shape[0]).astype(float))


def parse_number(word: str) -> float:
    """Read one finite number, by the rule that rows follow."""
    if not re.fullmatch(_NUMBER, word) or np.isinf(float(word)):
        raise ValueError(f"{word[:40]!r} is not a finite number")
    return float(word)


class _BadLine(Exception):
    def __init__(self, offset: int, cause: str) -> None:
        super().__init__(cause)
        self.offset = offset


def _parse(lines: Sequence[str], leading: int) -> tuple[csr_matrix, np.ndarray]:
    text = "".join(lines) + "\n"
    if "#" in text:
        text = _COMMENT.sub("", text)
        lines = text.split("\n")
    row = rf"{_NUMBER}(?:[ \t]++{_NUMBER}){{{leading - 1}}}(?:[ \t]++[0-9]++:[ \t]*+{_NUMBER})*+"
    valid = re.match(rf"(?:[ \t]*+(?:{row}[ \t]*+)?+\n)*+", text)
    assert valid is not None  # the pattern matches an empty start
    if valid.end() < len(text):
        offset = text.count("\n", 0, valid.end())
        raise _BadLine(offset, _diagnose(lines[offset], leading))

    offsets = [offset for offset, line in enumerate(lines) if line and not line.isspace()]
    if not offsets:
        return csr_matrix((0, 1)), np.empty((0, leading))
    starts = np.cumsum([0] + [lines[offset].count(":") for offset in offsets])
    numbers = np.fromstring(text.replace(":", " "), sep=" ")
    first_numbers = 2 * starts[:-1] + leading * np.arange(len(offsets))
    head_places = first_numbers[:, None] + np.arange(leading)
    indices, values = np.delete(numbers, head_places.ravel()).reshape(-1, 2).T

    def refuse(marked: np.ndarray, row_starts: np.ndarray, cause: str) -> None:
        if marked.any():
            place = marked.argmax()
            raise _BadLine(offsets[np.searchsorted(row_starts, place, side="right") - 1], cause)

    refuse(np.isinf(numbers), first_numbers, "a number is too large for double precision")
    refuse(indices > MAX_INDEX, starts, f"a feature index is above the limit of {MAX_INDEX}; renumber the features")
    falling = np.append(np.diff(indices, prepend=-1) <= 0, False)
    falling[starts] = False
    refuse(falling, starts, "feature indices must increase along a line, without repeats")
    shape = len(offsets), int(indices.max(initial=0)) + 1
    return csr_matrix((values.copy(), indices.astype(np.int32), starts), shape=shape), numbers[head_places]


def _diagnose(line: str, leading: int) -> str:
    """Say what is wrong with a line that is not a row."""
    if "\ufffd" in line or "\0" in line:
        return "this is not UTF-8 or ASCII text; save the file as UTF-8"
    words = re.findall(r"[^ \t\n]+", re.sub(r":[ \t]+(?=[^: \t]+(?:\s|$))", ":", line))
    for place, word in enumerate(words):
        index, colon, value = word.rpartition(":")
        shown = repr(word[:40])
        if place < leading and colon:
            return f"the {'label' if leading == 1 else 'coefficient'} before {shown} is missing"
        if place >= leading and not re.fullmatch("[0-9]+", index):
            return f"expected index:value with a whole index of 0 or more, found {shown}"
        if not re.fullmatch(_NUMBER, value):
            hint = "; write decimals with a point and separate items with spaces" if {",", ";"} & set(word) else ""
            return f"{shown} does not hold a finite number{hint}"
    return f"expected {leading} numbers before the features"
