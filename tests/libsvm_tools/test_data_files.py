import gzip
import os
import threading
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from widemargin.files import libsvm_data
from widemargin.files.libsvm_data import MAX_INDEX, format_rows, iter_libsvm, read_libsvm

CLEAN = "+1 1:0.5 3:-2e1\n-1\n2.5 2:.25 3:0\n"
GZIPPED = gzip.compress(CLEAN.encode(), mtime=0)  # it names tests, which every worker must collect alike
ROWS, LABELS = [[0, 0.5, 0, -20], [0, 0, 0, 0], [0, 0, 0.25, 0]], [1, -1, 2.5]


def assert_reads_clean(path):
    X, y = read_libsvm(path)
    assert_array_equal(X.toarray(), ROWS)
    assert_array_equal(y, LABELS)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.strip().encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(" ", " \t ").replace(":", ": ").encode(),
        ("# caf\xe9 1:2\n\n" + CLEAN.replace("\n", " # note 9:9\n \n")).encode("latin-1"),
        GZIPPED,
    ],
)
def test_ordinary_spellings_read_alike(content):
    Path("data").write_bytes(content)
    assert_reads_clean("data")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_reads_gzip_from_a_pipe():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[GZIPPED], daemon=True).start()
    assert_reads_clean("pipe")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 1:nan", "finite"),
        ("inf 1:1", "finite"),
        ("1 1:1e999", "too large"),
        ("1 1:", "finite"),
        ("1 1:0,5", "with a point"),
        ("1 0.5 0.7", "index:value"),
        ("1 qid:3 1:1", "index:value"),
        ("1 -1:1", "index:value"),
        ("1:1 2:1", "label"),
        ("1 2:1 1:1", "increase"),
        ("1 2:1 2:1", "increase"),
        (f"1 {2**40}:1", f"limit of {MAX_INDEX}"),
    ],
)
@pytest.mark.parametrize("block", [10, 1000])
def test_a_bad_line_is_named(line, cause, block, monkeypatch):
    monkeypatch.setattr(libsvm_data, "_BLOCK_CHARACTERS", block)
    Path("data").write_text(f"{CLEAN}\n# comment\n{line}\n{CLEAN}")
    with pytest.raises(ValueError, match=f"data: Wrong input format at line 6: .*{cause}"):
        read_libsvm("data")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no rows"),
        (b"\n# nothing\n", "no rows"),
        (CLEAN.encode("utf-16"), "save the file as UTF-8"),
        (GZIPPED[:-6], "incomplete gzip"),
    ],
)
def test_a_bad_file_is_refused(content, cause):
    Path("data").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read_libsvm("data")


def test_written_rows_read_back_exactly_whole_and_in_chunks(monkeypatch):
    monkeypatch.setattr(libsvm_data, "_BLOCK_CHARACTERS", 2000)
    monkeypatch.setattr(libsvm_data, "_BLOCK_ENTRIES", 50)
    rng = np.random.default_rng(0)
    X = sp.csr_matrix(rng.normal(size=(200, 9)) * 10.0 ** rng.integers(-20, 20, 9) * (rng.random((200, 9)) < 0.3))
    y = rng.normal(size=200)
    Path("data").write_text("".join(format_rows(X, y[:, None])))
    read, labels = read_libsvm("data")
    assert_array_equal(read.toarray(), X.toarray())
    assert_array_equal(labels, y)
    chunks = list(iter_libsvm("data", 7))
    assert max(len(labels) for _, labels in chunks) == 7
    assert_array_equal(np.concatenate([labels for _, labels in chunks]), y)
    assert_array_equal(np.concatenate([rows.data for rows, _ in chunks]), X.data)
