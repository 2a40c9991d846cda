"""The program as a process: its start, its pipes and its hand-over to the LIBSVM tools."""

import gzip
import os
import subprocess
import sys

import pytest

import widemargin
from widemargin.cli import LIBSVM_TOOLS


def process(*words, python=(), **options):
    return subprocess.run([sys.executable, *python, "-m", "widemargin", *words], capture_output=True, **options)


@pytest.mark.parametrize("command", [[], ["train"]])
def test_help_imports_nothing_heavy(command):
    done = process(*command, "--help", python=["-X", "importtime"], text=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "Usage: widemargin" in done.stdout
    assert "typer" in imported
    assert not imported & {"numba", "sklearn", "numpy", "pandas", "pyarrow"}


def test_help_lists_every_command(cli):
    words = cli("--help").out.split()
    assert {"train", "predict", "explain", *LIBSVM_TOOLS} <= set(words)
    assert cli("--version").out == f"widemargin {widemargin.__version__}\n"


@pytest.mark.parametrize("tool", LIBSVM_TOOLS)
def test_libsvm_tools_get_their_words_untouched(cli, monkeypatch, tool):
    words, seen = ["-h", "0", "-w-1", "5", "--", "--help"], []
    monkeypatch.setattr(f"widemargin.cli.libsvm.{tool[4:]}.main", lambda argv: seen.append(argv) or 7)
    cli(tool, *words, status=7)
    assert seen == [words]


def test_a_gzipped_pipe_in_and_utf8_out_under_an_ascii_locale(cli, tmp_path):
    data = "x,kind\n0,é\n1,é\n8,鳥\n9,鳥\n".encode()
    (tmp_path / "data.csv").write_bytes(data)
    cli("train", "data.csv", "--no-tune")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = process("predict", "data.model", "-", input=gzip.compress(data), env=ascii_only)
    assert done.stdout.decode().split() == ["predicted_kind", "é", "é", "鳥", "鳥"]
    assert b"100.00% on this data" in done.stderr
