"""The Python blocks of the README and the docs work as written: each page in one namespace and an empty folder."""

import re
import sys
from pathlib import Path
from types import ModuleType

import matplotlib
import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^(?P<skip> *<!-- not run -->\s*\n)?(?P<indent> *)```python\n(?P<code>.*?)^ *```", re.M | re.S)


def blocks(text):
    """Each block to run, padded so that a traceback gives the page's line numbers."""
    return [
        "\n" * text.count("\n", 0, found.start("code")) + re.sub(f"(?m)^{found['indent']}", "", found["code"])
        for found in BLOCK.finditer(text)
        if not found["skip"]
    ]


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if blocks(page.read_text("utf-8"))]


def test_blocks_are_found_and_skipped():
    text = (
        "```python\na = 1\n```\n<!-- not run -->\n```python\nb\n```\n```sh\nc\n```\n- d\n  ```python\n  e = 2\n  ```\n"
    )
    assert blocks(text) == ["\na = 1\n", "\n" * 12 + "e = 2\n"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    module = ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)  # so that what a page defines can be pickled
    try:
        for code in blocks(page.read_text("utf-8")):
            exec(compile(code, page, "exec"), vars(module))
    finally:
        pyplot.close("all")
