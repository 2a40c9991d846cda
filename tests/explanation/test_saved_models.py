"""Models that `widemargin train` saved, explained from Python with the table as pandas reads it."""

from pathlib import Path

import pandas as pd
import pytest

import widemargin
from widemargin.cli import main

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.mark.parametrize("target", ["species", "body_mass_g"])
def test_a_command_line_model(target, tmp_path):
    path = str(tmp_path / "penguins.model")
    assert main(["train", str(PENGUINS), "--target", target, "--no-tune", "-o", path]) == 0
    model, table = widemargin.load(path), pd.read_csv(PENGUINS).dropna(subset=target)
    report = widemargin.explain(model, table, table[target])
    assert report.is_training_data
    assert report.summary()["kkt_violation"].max() <= 1e-3
    assert set(report.influences(table.iloc[0]).index) <= set(table.index)
    if target == "body_mass_g":
        assert report.to_frame()["prediction"].tolist() == pytest.approx(model.predict(table))
