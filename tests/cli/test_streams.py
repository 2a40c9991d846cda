"""Standard input and output when the shell has pointed them at files."""

import subprocess
import sys
from pathlib import Path

import pytest

WRITE = """
import sys
from widemargin.runtime.atomic import replacing
print("before")
with replacing(sys.argv[1]) as draft:
    draft.write_text("content\\n")
print("after")
"""


@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
@pytest.mark.parametrize(("mode", "kept"), [("w", ""), ("a", "old\n")])
def test_redirected_output_keeps_everything_in_order(tmp_path, path, mode, kept):
    if not Path(path).exists():
        pytest.skip(f"no {path}")
    log = tmp_path / "log"
    log.write_text("old\n")
    with open(log, mode) as file:
        subprocess.run([sys.executable, "-c", WRITE, path], stdout=file, check=True)
    assert log.read_text() == f"{kept}before\ncontent\nafter\n"


def test_the_file_on_standard_input_is_not_overwritten(tmp_path, penguins, penguin_model):
    data = tmp_path / "data.csv"
    data.write_bytes(penguins.read_bytes())
    with open(data) as file:
        words = [sys.executable, "-m", "widemargin", "predict", penguin_model, "-", "-o", data]
        done = subprocess.run(words, stdin=file, capture_output=True, text=True)
    assert done.returncode == 1
    assert "it is also an input" in done.stderr
    assert data.read_bytes() == penguins.read_bytes()
