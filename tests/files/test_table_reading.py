"""A table as people really save it reads like a clean one, or is refused with its cause."""

import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from widemargin.files import table_reading
from widemargin.files.cells import read_numbers
from widemargin.files.table import TEXT
from widemargin.files.table_reading import ReadOptions, iter_table, read_table

CLEAN = "kind,length,mass\ncat,39.1,3750\ndog,NA,3800\ncat,40.25,3250\ndog,1.125,3450\n"
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data [1]"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(str(path), ReadOptions(**options))

    return read


def numbers(table, column):
    return table.checked(column, table.read_numbers(column))


def texts(table, column):
    distinct, places = table.texts(column)
    return [distinct[place] for place in places]


def assert_is_clean(table):
    assert table.names == ["kind", "length", "mass"]
    assert texts(table, 0) == ["cat", "dog", "cat", "dog"]
    np.testing.assert_array_equal(numbers(table, 1), [39.1, np.nan, 40.25, 1.125])
    np.testing.assert_array_equal(numbers(table, 2), [3750, 3800, 3250, 3450])


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets:
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


SHEET = [["kind", "length", "mass"], ["cat", 39.1, 3750], ["dog", None, 3800], ["cat", 40.25, 3250]]
SHEET += [["dog", 1.125, 3450]]
PARQUET = pd.read_csv(io.StringIO(CLEAN)).astype({"kind": "category"}).to_parquet()
FORMS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "decimal commas and thousands": SEMICOLONS.replace(".", ",").replace(";3750", ";3.750"),
    "quoted thousands": CLEAN.replace("3750", '"3,750"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   ").replace("\ndog", "\n  dog"),
    "space after commas": CLEAN.replace(",", ", "),
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no final newline": CLEAN.rstrip(),
    "title": "Animals, 2024\n\n" + CLEAN,
    "padded title": "Animals,,\n,,\n" + CLEAN,
    "comments": "# exported today\n# by a program\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "code fence": f"```csv\n{CLEAN}```\n",
    "units": CLEAN.replace("mass\n", "mass\n,mm,g\n"),
    "empty rows": CLEAN.replace("3800\n", "3800\n\n  \n,,\n") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": PARQUET,
    "gzipped parquet": gzip.compress(PARQUET),
    "xlsx": workbook(("data", SHEET)),
    "xlsx with a title": workbook(("data", [["Animals"], [], *SHEET])),
    "xlsx with a decimal comma in text": workbook(("data", [SHEET[0], ["cat", "39,1", 3750], *SHEET[2:]])),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file(read, form):
    assert_is_clean(read(FORMS[form]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_until_named(read, encoding):
    content = CLEAN.replace("cat", "café").encode(encoding)
    with pytest.raises(ValueError, match=r"not UTF-8 text.*--encoding"):
        read(content)
    assert texts(read(content, encoding=encoding), 0)[0] == "café"


def test_a_sheet_can_be_chosen(read):
    content = workbook(("notes", [["a", "b"], [1, 2]]), ("data", SHEET))
    assert "sheet 'notes' of 2" in read(content).remarks[0]
    assert_is_clean(read(content, sheet="data"))
    with pytest.raises(ValueError, match="Its sheets are notes, data"):
        read(content, sheet="other")


@pytest.mark.parametrize(
    ("content", "names", "has_header", "rows"),
    [
        ("5.1,3.5,a\n4.9,3.0,b\n", (), False, 2),
        ("M,0.4,15\n", (), False, 1),
        ("Flowers\n5.1,3.5,a\n4.9,3.0,b\n5.0,3.1,b\n", (), False, 3),
        (",,,7\n1,2,3,4\n5,6,7,8\n", (), False, 3),
        ("0,1,2,3\n5.1,3.5,7,1\n4.9,3.0,8,0\n", (), True, 2),
        ("400,410,kind\n5.1,3.5,a\n4.9,3.0,b\n", ("kind",), True, 2),
        ("colour,size\nred,big\nblue,small\nred,small\n", (), True, 3),
        ("red,big\nblue,small\nred,big\n", (), False, 3),
        ("red,big\nblue,small\n", None, False, 2),
        ("# x y\n1 2\n3 4\n", (), False, 2),
    ],
)
def test_no_row_of_data_is_taken_for_a_header(read, content, names, has_header, rows):
    table = read(content, names=names)
    assert (table.has_header, len(table)) == (has_header, rows)


def test_the_header_can_be_forced_either_way(read):
    assert read("400,410\n1,2\n", header=True).names == ["400", "410"]
    assert len(read("a,b\nc,d\n", header=False)) == 2


def test_repeated_and_empty_names_become_distinct(read):
    assert read(",x,x,x (2)\n0,1,2,3\n1,1,2,3\n").names == ["column 1", "x", "x (2)", "x (2) (2)"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        ("a,b\n", "has no rows"),
        (CLEAN + "cat,1\n", "line 6 has the wrong number of cells: 2, where the table has 3"),
        (CLEAN + "cat,1,5,2\n", "line 6 has the wrong number of cells: 4"),
        (CLEAN + 'cat,1,"2\ndog,3,4\n', "line 6: a quotation mark"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged or incomplete"),
        (PARQUET[:-20], "damaged or incomplete Parquet"),
        (FORMS["xlsx"][:-200], "not a readable xlsx"),
        ("1 1:2 2:3\n1 1:2 2:4\n1 1:2 2:x\n", "line 3"),
        (f"1 {2**40}:1\n", "above the limit"),
        ("," * 100_001 + "1\n", "the limit is 100,000"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_bad_cell_is_named_by_its_line_in_the_file(read):
    table = read('Title\n\nnote,x\n"two\nlines",1\n\nfine,2\nfine,about 3\nfine,4\n')
    with pytest.raises(ValueError, match="line 8, column 'x': 'about 3' is not a number"):
        numbers(table, 1)


def test_a_number_with_two_readings_needs_the_option(read):
    content = "a;b\n1,234;1\n2,500;2\n"
    with pytest.raises(ValueError, match=r"line 2, column 'a': '1,234'.*--decimal"):
        numbers(read(content), 0)
    assert numbers(read(content, decimal=","), 0).tolist() == [1.234, 2.5]
    assert numbers(read(content, decimal="."), 0).tolist() == [1234, 2500]


def test_among_semicolons_a_point_may_mark_thousands(read):
    content = "mass;rooms\n3.750;1\n950;2\n12.400;3\n"
    with pytest.raises(ValueError, match=r"line 2, column 'mass': '3.750'.*--decimal"):
        numbers(read(content), 0)
    assert numbers(read(content), 1).tolist() == [1, 2, 3]
    assert numbers(read(content, decimal=","), 0).tolist() == [3750, 950, 12400]
    for table in (read(content, decimal="."), read(content.replace(";1", ";0.7")), read(content.replace(";", ","))):
        assert numbers(table, 0).tolist() == [3.75, 950, 12.4]
    assert numbers(read(content + "1;1\n" * 300 + "2.5;1\n"), 0)[0] == 3.75


def test_percentages_do_not_mix_with_plain_numbers(read):
    with pytest.raises(ValueError, match=r"line 3, column 'rate': '15' .*mixes percentages"):
        numbers(read("rate,y\n12%,a\n15,b\n18%,a\n"), 0)
    with pytest.raises(ValueError, match="line 4, column 'rate': '18%'"):
        numbers(read("rate,y\n12,a\n15,b\n18%,a\n"), 0)
    np.testing.assert_array_equal(numbers(read("rate,y\n12%,a\n0,b\n,a\n"), 0), [0.12, 0, np.nan])


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[("+1.5E3", 1500), (" .5 ", 0.5), ("\uff17.\uff14", 7.4), ("\u22122", -2), ("0,125", 0.125), ("12%", 0.12)],
        *[("$1,234.50", 1234.5), ("-$3", -3), ("1.234,5 €", 1234.5), ("1\u00a0234", 1234), ("1,234,567", 1234567)],
        *[(gap, np.nan) for gap in ("", "n/a", "NaN", "#DIV/0!", "-", "?", "None")],
    ],
)
def test_spellings_of_numbers(cell, value):
    found = read_numbers(pa.array([cell], TEXT), None)
    np.testing.assert_array_equal(found.values, [value])
    assert not found.is_text[0]


@pytest.mark.parametrize("cell", ["1_000", "2024-01-02", "1.2.3", "12:30", "0x10", "1,2,3", "5 kg", "e5"])
def test_what_only_resembles_a_number_is_text(cell):
    assert read_numbers(pa.array([cell], TEXT), None).is_text[0]


def test_libsvm_text_is_told_from_a_table(read):
    table = read("# a comment\n+1 1:0.5 3:2\n-1\n-1 2:1\n")
    assert table.sparse.toarray().tolist() == [[0, 0.5, 0, 2], [0, 0, 0, 0], [0, 0, 1, 0]]
    assert numbers(table, 0).tolist() == [1, -1, -1]
    assert read("2024-01-02 12:30,1\n2024-01-03 12:40,2\n").sparse is None


@pytest.mark.parametrize("pairs", [2, 7, 8, 9])
def test_libsvm_rows_of_any_length_are_recognised(read, pairs):
    row = " ".join(f"{index + 1}:-1.5e-05" for index in range(pairs))
    assert read(f"1 {row} # note\n-1 {row} \n").sparse.nnz == 2 * pairs


@pytest.mark.parametrize(
    "row",
    [
        "17,1/5/2024 10:30,1/5/2024 11:45,3.2,yes",
        "17,2024-01-05 10:30,2024-01-05 11:45,3,1",
        "17;5.1.2024 10:30;5.1.2024 11:45;3,2;1",
        "17\t10:30\t11:45\t3.2\tyes",
    ],
)
def test_times_of_day_are_not_libsvm_pairs(read, row):
    assert len(read(f"{row}\n" * 3).names) == 5


def test_chunks_hold_every_row_once(tmp_path, monkeypatch):
    monkeypatch.setattr(table_reading, "_CHUNK_CELLS", 600)
    path = tmp_path / "data.csv"
    path.write_text("x,y\n" + "".join(f"{i},1\n" + ",\n" * (i == 500) for i in range(1000)))
    chunks = list(iter_table(str(path), ReadOptions()))
    assert [len(chunk) for chunk in chunks] == [300, 300, 300, 100]
    assert np.concatenate([numbers(chunk, 0) for chunk in chunks]).tolist() == list(range(1000))
    assert chunks[-1].remarks == ("skipped empty rows amid the data: 1",)
