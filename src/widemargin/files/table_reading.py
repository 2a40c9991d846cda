"""Reading delimited text, xlsx, Parquet and LIBSVM text, in chunks. The content tells the format, not the name."""

import csv
import io
import re
import warnings
import zipfile
import zlib
from bisect import bisect
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from widemargin.files.cells import TWO_READINGS
from widemargin.files.libsvm_data import iter_rows, stack_rows
from widemargin.files.opening import open_bytes, source_name
from widemargin.files.table import TEXT, Table, from_arrow, from_sparse
from widemargin.files.table_layout import Row, find_delimiter, find_layout, is_blank

MAX_COLUMNS = 100_000
_HEAD_ROWS = 200
_CHUNK_CELLS = 1 << 19
# Loose enough that a flawed LIBSVM file gets its own error, and strict enough to leave out times of day in a table.
_PAIR = r"(?:\s+(?:qid|\d+):\s*[-+]?[\w.]+(?:[-+,]\d+)?(?![^\s#]))"
_LIBSVM_ROW = re.compile(
    rf"\s*(\S+({_PAIR}{{8}}|{_PAIR}{{2,7}}\s*(#|$))|[-+]?\d*\.?\d+(e[-+]?\d+)?\s+\d+:\s*[^\s:,;]+\s*(#|$))"
)
_ENCODING_REMEDY = "Save it as UTF-8, or name its encoding: --encoding cp1252 or --encoding utf-16, for example"

PlacedRows = Iterator[tuple[int, Row]]


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. What is None is worked out from its first rows."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | None = None
    names: Collection[str] | None = ()  # names to expect in a header; None if there is probably no header
    trained_decimal: str | None = None  # of a model's training file
    trained_delimiter: str | None = None

    def inherited_decimal(self, delimiter: str | None) -> str | None:
        """The training file's mark, unless a change to commas or semicolons shows that this file has other habits."""
        return None if delimiter in (",", ";") and delimiter != self.trained_delimiter else self.trained_decimal


def read_table(path: str, options: ReadOptions) -> Table:
    """Read a whole file, which may be gzipped, a pipe, or "-" for standard input."""
    chunks = list(iter_table(path, options))
    sparse = None
    if chunks[0].sparse is not None:
        sparse, _ = stack_rows((chunk.sparse, chunk.places) for chunk in chunks)
    columns = [pa.concat_arrays(parts) for parts in zip(*(chunk.columns for chunk in chunks), strict=True)]
    return replace(chunks[-1], columns=columns, places=np.concatenate([c.places for c in chunks]), sparse=sparse)


def iter_table(path: str, options: ReadOptions) -> Iterator[Table]:
    """Read a file a few megabytes at a time."""
    source = source_name(path)
    is_empty = True
    try:
        with open_bytes(path, seekable=True) as file:  # xlsx and Parquet keep their index at the end
            signature = file.read(4)
            file.seek(0)
            reader = {b"PAR1": _read_parquet, b"PK\3\4": _read_workbook}.get(signature, _read_text)
            for chunk in reader(source, file, options):
                is_empty = False
                yield chunk
    except UnicodeError as error:
        raise ValueError(f"{source} is not {options.encoding or 'UTF-8'} text. {_ENCODING_REMEDY}") from error
    if is_empty:
        raise ValueError(f"{source} has no rows of data")


def _read_parquet(source: str, file: Any, options: ReadOptions) -> Iterator[Table]:
    from pyarrow.parquet import ParquetFile

    try:
        parquet = ParquetFile(file)
        row = 1
        for batch in parquet.iter_batches(_chunk_rows(source, len(parquet.schema_arrow))):
            yield replace(from_arrow(source, batch, row), decimal=options.decimal)
            row += batch.num_rows
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{source} is a damaged or incomplete Parquet file: {error}") from None


def _read_workbook(source: str, file: Any, options: ReadOptions) -> Iterator[Table]:
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which play no part
            sheets = {sheet.title: sheet for sheet in load_workbook(file, read_only=True, data_only=True).worksheets}
        title = options.sheet or next((t for t in sheets if sheets[t].sheet_state == "visible"), next(iter(sheets)))
        if title not in sheets:
            raise ValueError(f"{source} has no sheet {title!r}. Its sheets are {', '.join(sheets)}")
        sheets[title].reset_dimensions()  # some programs write them wrongly
        rows = enumerate(([_cell_text(value) for value in row] for row in sheets[title].values), 1)
        remarks = [f"read sheet {title!r} of {len(sheets)}; --sheet chooses another"] if len(sheets) > 1 else []
        yield from _read_rows(source, rows, options, None, remarks)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, SyntaxError) as error:
        raise ValueError(f"{source} is a zip archive but not a readable xlsx workbook: {error}") from None


def _cell_text(value: object) -> str:
    text = "" if value is None else str(value)
    if isinstance(value, float) and re.match(TWO_READINGS, text):
        return text + "0"  # a stored 1.234 must not be taken for thousands
    return text


def _read_text(source: str, file: Any, options: ReadOptions) -> Iterator[Table]:
    try:
        text = io.TextIOWrapper(file, encoding=options.encoding or "utf-8-sig")
    except LookupError:
        raise ValueError(f"{options.encoding!r} is not an encoding. Try utf-8, utf-16 or cp1252") from None
    with text:
        head = list(islice((line for line in text if not line.isspace()), _HEAD_ROWS))
        text.seek(0)
        if head and "\0" in head[0][:4]:
            raise UnicodeError
        content = [line for line in head if not line.startswith("#")] or head
        if options.delimiter is None and _is_libsvm(content):
            row = 1
            for X, labels in iter_rows(text, source):
                yield from_sparse(source, X, labels[:, 0], row)
                row += len(labels)
        else:
            delimiter = options.delimiter or find_delimiter(content)
            yield from _read_rows(source, _split_lines(source, text, delimiter), options, delimiter, [])


def _is_libsvm(lines: list[str]) -> bool:
    """Whether most lines are LIBSVM rows, leaving aside those of one word, as a row of zeros is."""
    lines = [line for line in lines if len(line.split(None, 1)) > 1 or "," in line or ";" in line]
    return sum(bool(_LIBSVM_ROW.match(line)) for line in lines) > len(lines) / 2


def _split_lines(source: str, text: io.TextIOWrapper, delimiter: str) -> PlacedRows:
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{source}, line {line}: a quotation mark is unclosed or misplaced, or a cell is too long ({error})"
        ) from None


def _read_rows(
    source: str, rows: PlacedRows, options: ReadOptions, delimiter: str | None, remarks: list[str]
) -> Iterator[Table]:
    """Turn numbered rows of text into tables; `delimiter` is None for a sheet."""
    is_sheet = delimiter is None  # a sheet stores no empty cells at the end of a row
    word = "row" if is_sheet else "line"
    empty_rows: list[int] = []

    def filled(rows: PlacedRows) -> PlacedRows:
        for place, row in rows:
            if (len(row) > 1 and row[0].strip()) or not is_blank(row):
                yield place, row
            elif len(row) > 1 or is_sheet:
                empty_rows.append(place)

    rows = filled(rows)
    head = list(islice(rows, _HEAD_ROWS))
    if not head:
        return
    longest = max(len(row) for _, row in head)
    chunk_rows = _chunk_rows(source, longest)
    first_rows = [[*row, *[""] * (longest - len(row))] if is_sheet else row for _, row in head]
    layout = find_layout(first_rows, options.header, options.names)
    width = len(layout.names)
    delimiter = delimiter if longest > 1 else None
    decimal = options.decimal or layout.decimal or options.inherited_decimal(delimiter)
    if layout.titles:
        remarks.append(f"the table starts at {word} {head[layout.titles][0]}")
    body = layout.titles + layout.has_header + layout.has_units
    if layout.has_units:
        remarks.append(f"took {word} {head[body - 1][0]} for units and not for data")

    def fitted(place: int, row: Row) -> Row:
        if (len(row) < width and not is_sheet) or "".join(row[width:]).strip():
            raise ValueError(
                f"{source}, {word} {place} has the wrong number of cells: {len(row)}, where the table has {width}. "
                "Complete or remove it; put quotation marks around a value that holds the delimiter"
            )
        return [*row, *[""] * width][:width]

    rows = chain(head[body:], rows)
    while True:
        places: list[int] = []
        cells: list[str] = []
        for place, row in islice(rows, chunk_rows):
            places.append(place)
            cells += row if len(row) == width else fitted(place, row)
        if not places:
            return
        flat = pa.array(cells, TEXT)
        columns = [flat.take(np.arange(j, len(flat), width)) for j in range(width)]
        skipped = bisect(empty_rows, places[-1]) - bisect(empty_rows, head[body][0])
        gaps = [f"skipped empty rows amid the data: {skipped:,}"] if skipped else []
        table = Table(source, layout.names, columns, np.array(places), word, layout.has_header)
        yield replace(table, decimal=decimal, delimiter=delimiter, remarks=(*remarks, *gaps))


def _chunk_rows(source: str, width: int) -> int:
    if width > MAX_COLUMNS:
        raise ValueError(
            f"{source} has {width:,} columns; the limit is {MAX_COLUMNS:,}. Use LIBSVM text for wider data"
        )
    return max(_CHUNK_CELLS // max(width, 1), _HEAD_ROWS)
