from pathlib import Path

import pytest

from widemargin.files import libsvm_range
from widemargin.files.libsvm_data import MAX_INDEX


@pytest.mark.parametrize("options", ["", "-l 0", "-l -3 -u 0.5 -y 0 1"])
def test_output_and_range_file_equal_libsvms(options, problem, ours, theirs, monkeypatch):
    monkeypatch.setattr(libsvm_range, "_BLOCK_ENTRIES", 100)
    problem()
    assert ours(f"scale {options} -s ours train").out == theirs(f"scale {options} -s theirs train")
    assert Path("ours").read_text() == Path("theirs").read_text()
    assert ours("scale -r theirs test").out == theirs("scale -r ours test")


def test_omitted_entries_count_as_zero_and_constants_are_dropped(ours):
    Path("data").write_text("1 1:4 2:7\n2 2:7\n3 1:2 2:7\n")
    assert ours("scale data").out == "1 1:1 \n2 1:-1 \n3 \n"


def test_index_zero_keeps_its_range(ours):
    Path("train").write_text("1 0:10\n2 0:20\n")
    Path("test").write_text("1 0:30\n2 0:12\n")
    ours("scale -l 0 -s range train")
    assert ours("scale -r range test").out == "1 0:2 \n2 0:0.2 \n"


def test_a_feature_without_a_range_is_dropped_with_a_warning(ours):
    Path("range").write_text("x\n0 1\n1 0 2\n")
    Path("data").write_text("1 1:1 5:3\n2 1:4\n")
    result = ours("scale -r range data")
    assert result.out == "1 1:0.5 \n2 1:2 \n"
    assert "left out: 5" in result.err


def test_the_largest_index_costs_nothing(ours):
    Path("data").write_text(f"1 {MAX_INDEX}:3\n2 1:1\n")
    assert ours("scale -l 0 data").out == f"1 {MAX_INDEX}:1 \n2 1:1 \n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not a range file"),
        ("1 1:2\n", "not a range file"),
        ("x\n", "cut short"),
        ("y\n0 1\nx\n-1 1\n", "line 3"),
        ("x\n-1 1\n1 0\n", "line 3"),
        ("x\n-1 1\n1 0 nan\n", "line 3"),
        ("x\n-1 1\n2 0 1\n1 0 1\n", "line 4"),
        ("x\n-1 1\n1 0 1\n2 0 12", "cut short"),
    ],
)
def test_a_bad_range_file_is_refused(content, cause, problem, ours):
    problem()
    Path("range").write_text(content)
    result = ours("scale -r range test", status=1)
    assert cause in result.err
    assert not result.out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-l 1 -u 1 train", "lower/upper"),
        ("-l x train", "-l x: expected a number"),
        ("-s a -r b train", "simultaneously"),
        ("-s train train", "also an input"),
        ("absent", "can't open file absent"),
        ("-r absent train", "can't open file absent"),
    ],
)
def test_a_bad_command_is_refused(line, cause, problem, ours):
    problem()
    assert cause in ours(f"scale {line}", status=1).err
