import base64
import re
from pathlib import Path

import pandas as pd
import pytest


def pictures(page):
    return [base64.b64decode(found).decode() for found in re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)]


def test_the_page_is_whole_and_shows_the_search(cli, penguins, penguin_model):
    assert "344 rows, written to page.html" in cli("explain", penguin_model, penguins, "-o", "page.html").out
    page = Path("page.html").read_text(encoding="utf-8")
    assert "Chinstrap" in page
    assert "The search" in page
    assert len(pictures(page)) == page.count("<img") > 2


@pytest.mark.parametrize(("options", "rows"), [(["-t", "body_mass_g"], 342), (["--task", "outliers"], 344)])
def test_the_other_tasks(cli, penguins, options, rows):
    cli("train", penguins, "--no-tune", *options)
    assert f"{rows} rows, written" in cli("explain", "penguins.model", penguins).out
    assert pictures(Path("report.html").read_text(encoding="utf-8"))


def test_labels_and_names_stay_text(cli):
    Path("<i>.csv").write_text("<u>,z,<s>\n0,1,<b>\n1,3,<b>\n2,2,<b>\n8,1,=1+1\n9,3,=1+1\n7,2,=1+1\n")
    cli("train", "<i>.csv", "--no-tune")
    cli("explain", "<i>.model", "<i>.csv")
    page = Path("report.html").read_text(encoding="utf-8")
    everything = page + "".join(pictures(page))
    assert not re.search("<[bius]>", everything)
    assert all(text in everything for text in ("&lt;b&gt;", "&lt;i&gt;", "&lt;u&gt;", "=1+1"))


def test_the_target_is_needed(cli, penguins, penguin_model):
    pd.read_csv(penguins).drop(columns="species").to_csv("data.csv", index=False)
    assert "has no 'species'" in cli("explain", penguin_model, "data.csv", status=1).err
    assert not Path("report.html").exists()
