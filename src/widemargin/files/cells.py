"""What a cell of a table means: a number, a category or a missing value, however it was typed."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# "None" and "-" can be categories in their own right, so they stand for a gap only among numbers.
MISSING_TEXT = frozenset(
    ["", "?", "na", "n/a", "nan", "<na>", "null", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
)
_MISSING_NUMBER = [*MISSING_TEXT, "none", "missing", "n.a.", "-nan", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}"]
_USUAL_GAPS, _NULL = pa.array(["", "NA", "?"], pa.large_string()), pa.scalar(None, pa.large_string())
_SYNTAX = r"^[-+]?(([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?$"
_WITH_POINT = _SYNTAX.format(mark=".", group=",")
_WITH_COMMA = _SYNTAX.format(mark=",", group=".")
TWO_READINGS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_AMOUNT = r"[-+$€£¥ ]*[.,]?\d[\d., ']*([eE][-+]?\d+)?[$€£¥% ]*"
_MARKED_AMOUNT = rf"^[$€£¥ ]*(\({_AMOUNT}\)|[<>≤≥~]=?{_AMOUNT})[$€£¥% ]*$"
_PLAIN_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?", re.ASCII)
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*m|[\x00\u200b\ufeff]")


class Numbers(NamedTuple):
    """A column read as numbers. `values` is NaN for missing cells and for those that `is_text` marks."""

    values: np.ndarray
    is_text: np.ndarray
    is_ambiguous: np.ndarray  # such as 1,234 in a file that nowhere shows its decimal mark
    is_percent: np.ndarray

    @property
    def is_missing(self) -> np.ndarray:
        return np.isnan(self.values) & ~self.is_text


def read_numbers(cells: pa.Array, decimal: str | None) -> Numbers:
    """Read cells as numbers; `decimal` settles those like 1,234 and 1.234, which have two readings."""
    nowhere = np.zeros(len(cells), bool)
    if not pa.types.is_large_string(cells.type):
        return Numbers(_floats(cells), nowhere, nowhere, nowhere)
    with suppress(pa.ArrowInvalid):
        plain = cells
        if decimal == "," and not pc.any(pc.match_substring(cells, ".")).as_py():
            plain = pc.replace_substring(cells, ",", ".")
        if decimal != "," or plain is not cells:
            if len(cells) > 1000:  # a cast that fails is slow, so text should fail on a few cells
                _floats(_without_gaps(plain[:64]))
            return Numbers(_floats(_without_gaps(plain)), nowhere, nowhere, nowhere)
    distinct = cells.dictionary_encode()
    places = distinct.indices.to_numpy()
    return Numbers(*(part[places] for part in _read_spelled_numbers(distinct.dictionary, decimal)))


def decimal_mark(cells: pa.Array) -> str | None:
    """The decimal mark that these cells show, or None if they show neither or both."""
    text = _bare(cells)
    point, comma = _matches(text, _WITH_POINT), _matches(text, _WITH_COMMA)
    shows_point, shows_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if shows_point == shows_comma else "." if shows_point else ","


def doubtful_points(cells: pa.Array, numbers: Numbers) -> np.ndarray:
    """The numbers that have a point, if in every one it could mark thousands, as in 3.750."""
    is_dotted = _matches(cells, r"\.") & ~np.isnan(numbers.values)
    return is_dotted & _matches(_bare(cells.filter(pa.array(is_dotted))), TWO_READINGS).all()


def marked_amounts(cells: pa.Array) -> np.ndarray:
    """The cells that hold a number in brackets or with a bound, such as ($1,200.00) or <0.35."""
    return _matches(cells, _MARKED_AMOUNT)


def tidy(text: str) -> str:
    """Text without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", _UNPRINTABLE.sub("", text)).split())


def category_key(text: str) -> str:
    """What the spellings of one category share: "Male", "male." and "MALE"; "+1", "1" and "1.0"."""
    key = unicodedata.normalize("NFKC", text).casefold()
    if _PLAIN_NUMBER.fullmatch(key):
        digits = f"{Decimal(key):f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return key.rstrip(".") or key


def name_key(name: str) -> str:
    """What the spellings of one column name share: "Body Mass", "body_mass" and "body.mass"."""
    return re.sub(r"[\s_]|^#|(?<=[^\W\d])[-.](?=[^\W\d])", "", unicodedata.normalize("NFKC", name).casefold())


def _read_spelled_numbers(cells: pa.Array, decimal: str | None) -> Numbers:
    text = _bare(cells)
    point, comma = _matches(text, _WITH_POINT), _matches(text, _WITH_COMMA)
    by_comma = comma & (~point | (decimal == ","))
    is_number = point | comma | _matches(text, r"^[-+]?inf(inity)?$")
    digits = pc.if_else(
        by_comma,
        pc.replace_substring(pc.replace_substring(text, ".", ""), ",", "."),
        pc.replace_substring(text, ",", ""),
    )
    values = _floats(pc.if_else(is_number, pc.replace_substring_regex(digits, "[ ']", ""), None))
    is_percent = is_number & _matches(cells, "%")
    values = np.where(is_percent, values / 100, values)  # as a spreadsheet stores it
    is_missing = pc.is_in(text, pa.array(_MISSING_NUMBER)).to_numpy(zero_copy_only=False)
    is_ambiguous = _matches(text, TWO_READINGS) & _matches(text, ",") & (decimal is None)
    return Numbers(values, ~is_number & ~is_missing, is_ambiguous, is_percent)


def _bare(cells: pa.Array) -> pa.Array:
    """Cells without the spaces, currency and percent signs that people put around a number."""
    text = pc.utf8_trim(pc.utf8_lower(pc.utf8_normalize(cells, "NFKC")), " \t\r\n\0$€£¥%")
    return pc.replace_substring_regex(text, "^[-\N{MINUS SIGN}][$€£¥]?", "-")


def _without_gaps(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(cells, _USUAL_GAPS), _NULL, cells)


def _floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)
