import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_script_draws_every_picture_that_the_pages_show(tmp_path):
    runpy.run_path(str(ROOT / "examples" / "tutorial.py"))["main"](tmp_path)
    pages = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("tutorial.md", "explaining.md"))
    shown = set(re.findall(r"\(images/(.+?)\)", pages))
    assert shown == {path.name for path in tmp_path.iterdir()}
    assert shown <= {path.name for path in (ROOT / "docs" / "images").iterdir()}
