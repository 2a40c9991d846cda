"""The arguments and options that the commands share."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from widemargin.files.table_reading import ReadOptions


class DecimalMark(StrEnum):
    point = "point"
    comma = "comma"


Data = Annotated[
    str,
    typer.Argument(metavar="DATA", help="CSV, TSV, Parquet, xlsx or LIBSVM text, plain or gzipped; - reads a pipe."),
]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A file from `widemargin train`.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="The text encoding, if it is not UTF-8.")]
Delimiter = Annotated[str | None, typer.Option(metavar="CHAR", help="What separates cells; `tab` for a tab.")]
Decimal = Annotated[DecimalMark | None, typer.Option(help="The decimal mark, where the file leaves it open.")]
Header = Annotated[bool | None, typer.Option("--header/--no-header", help="Whether the first row names the columns.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The xlsx sheet, if not the first.")]


def read_options(
    encoding: str | None, delimiter: str | None, decimal: DecimalMark | None, header: bool | None, sheet: str | None
) -> "ReadOptions":
    from widemargin.files.table_reading import ReadOptions

    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ValueError(f"--delimiter takes one character other than a quotation mark, or `tab`, not {delimiter!r}")
    mark = {DecimalMark.point: ".", DecimalMark.comma: ",", None: None}[decimal]
    return ReadOptions(encoding, delimiter, mark, header, sheet)
