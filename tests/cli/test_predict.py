import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import widemargin
from widemargin.files import table_reading


def frame_of(result):
    return pd.read_csv(io.StringIO(result.out))


def test_one_row_out_for_each_row_in_and_a_score(cli, penguins, penguin_model):
    result = cli("predict", penguin_model, penguins, "-o", "out.csv")
    right = (pd.read_csv("out.csv").predicted_species == pd.read_csv(penguins).species).sum()
    assert right > 338
    assert f"on this data ({right} of 344 rows)" in result.out


def test_columns_are_matched_by_name_in_any_format(cli, penguins, penguin_model):
    expected = cli("predict", penguin_model, penguins, "--decision").out
    frame = pd.read_csv(penguins).iloc[:, :0:-1].rename(columns=lambda name: name.replace("_", " ").title())
    frame["Remark"] = "x"
    frame.to_csv("a.csv", sep=";", decimal=",", index=False)
    frame.to_parquet("a.parquet")
    frame.to_excel("a.xlsx", index=False)
    for name in ("a.csv", "a.parquet", "a.xlsx"):
        result = cli("predict", penguin_model, name, "--decision")
        assert result.out == expected
        assert "Accuracy" not in result.err


@pytest.mark.parametrize("first_column", [0, 1])
def test_with_no_header_columns_go_by_position(cli, penguins, penguin_model, first_column):
    pd.read_csv(penguins).iloc[:, first_column:].to_csv("a.csv", header=False, index=False)
    assert cli("predict", penguin_model, "a.csv").out == cli("predict", penguin_model, penguins).out


def test_probabilities_decisions_and_kept_columns(cli, penguins, penguin_model):
    found = frame_of(cli("predict", penguin_model, penguins, "--probability", "--decision", "--keep", "island,year"))
    frame, model = pd.read_csv(penguins), widemargin.load(penguin_model)
    assert list(found.columns[:4]) == ["island", "year", "predicted_species", "probability_Adelie"]
    assert found.island.equals(frame.island)
    np.testing.assert_allclose(found.filter(like="probability_"), model.predict_proba(frame), atol=1e-12)
    np.testing.assert_allclose(found.filter(like="decision_"), model.decision_function(frame), atol=1e-12)


def test_a_binary_decision_is_named_for_the_class_that_it_favours(cli):
    Path("data.csv").write_text("x,y\n0,no\n1,no\n8,yes\n9,yes\n")
    cli("train", "data.csv", "--no-tune")
    assert (frame_of(cli("predict", "data.model", "data.csv", "--decision")).decision_yes > 0).tolist() == [0, 0, 1, 1]


def test_unseen_categories_and_classes_are_reported(cli, penguins, penguin_model):
    header = penguins.read_text().splitlines()[0]
    rows = ["gentoo,Atlantis,47,14,215,5200,male,2008", "Emperor,Biscoe,47,14,215,5200,,2008", ",Biscoe,47,14,215,,,"]
    Path("new.csv").write_text("\n".join([header, *rows]))
    result = cli("predict", penguin_model, "new.csv")
    assert result.out.split()[1:] == ["Gentoo"] * 3
    assert "Unseen       island (1)" in result.err
    assert "(1 of 2 rows)" in result.err


def test_a_file_that_shows_no_decimal_mark_takes_the_training_files(cli):
    def decision(text):
        Path("new.csv").write_text(text)
        return frame_of(cli("predict", "data.model", "new.csv", "--decision")).decision_b.item()

    Path("data.csv").write_text("length;mass;y\n39,1;3.750;a\n38,5;3.500;a\n47,2;5.200;b\n48,9;5.400;b\n")
    cli("train", "data.csv", "--no-tune")
    thousands, units = decision("length;mass\n39;3750\n"), decision("length;mass\n39;3,75\n")
    assert thousands != units
    assert decision("length;mass\n39;3.750\n") == decision("length\tmass\n39\t3.750\n") == thousands
    assert decision("length;mass\n39.0;3.750\n") == decision("length,mass\n39,3.750\n") == units


def test_a_placeholder_for_a_number_to_predict_is_only_left_unscored(cli):
    Path("data.csv").write_text("x,price\n0,1.5\n1,2.5\n2,3.5\n3,4.5\n")
    cli("train", "data.csv", "--no-tune")
    Path("new.csv").write_text("x,price\n0,1.5\n1,TBD\n2,\n3,4.5\n")
    result = cli("predict", "data.model", "new.csv")
    assert result.out == cli("predict", "data.model", "data.csv").out
    assert "on this data (2 rows)" in result.err
    assert "Not scored   1 row whose price is not a number" in result.err


def test_chunks_change_nothing(cli, penguins, monkeypatch):
    cli("train", penguins, "-t", "body_mass_g", "--no-tune")
    whole = cli("predict", "penguins.model", penguins)
    monkeypatch.setattr(table_reading, "_CHUNK_CELLS", 1)
    chunked = cli("predict", "penguins.model", penguins)
    np.testing.assert_allclose(frame_of(chunked), frame_of(whole), rtol=1e-9)
    assert chunked.err == whole.err
    error = (frame_of(whole).iloc[:, 0] - pd.read_csv(penguins).body_mass_g).dropna()
    assert f"RMSE {np.sqrt(np.mean(error**2)):.4g}, mean absolute error {error.abs().mean():.4g}" in whole.err


def test_text_stays_text_in_a_spreadsheet_and_on_a_terminal(cli):
    labels = ["=1+1", "@SUM(A1)", "-2+3", "<b>", 'a,"b"', "-1.5", "+", "bell\a"]
    frame = pd.DataFrame({"x": np.repeat(np.arange(8), 3), "=id": "=cmd()", "y": np.repeat(labels, 3)})
    frame.to_csv("data.csv", index=False)
    assert "\a" not in cli("train", "data.csv", "-C", 100, "--gamma", 5).out
    rows = list(csv.reader(io.StringIO(cli("predict", "data.model", "data.csv", "--keep", "=id").out)))
    assert rows[0] == ["'=id", "predicted_y"]
    assert rows[1::3] == [["'=cmd()", "'" * (place < 3) + label] for place, label in enumerate(labels)]


def test_a_late_error_leaves_the_old_output(cli, penguins, penguin_model, monkeypatch):
    monkeypatch.setattr(table_reading, "_CHUNK_CELLS", 1)
    Path("data.csv").write_text(penguins.read_text() + "Adelie,Dream,long,18,190,3600,male,2009\n")
    Path("out.csv").write_text("old")
    error = cli("predict", penguin_model, "data.csv", "-o", "out.csv", status=1).err
    assert "line 346, column 'bill_length_mm': 'long' is not a number" in error
    assert Path("out.csv").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "out.csv"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("a,c\n1,2\n", [], "lacks 'b', which the model needs"),
        ("1,2,3,4\n", [], "needs the 3 of the training file"),
        ("1 1:2 2:3\n", [], "is LIBSVM text, but the model was trained on a table"),
        ("a,b\n1,2\n", ["--probability"], "Train a classifier with --probability"),
        ("a,b\n1,2\n", ["-o", "data.model"], "it is also an input"),
        ("a,b\n1,2\n", ["-o", "out.xlsx"], "plain CSV"),
    ],
)
def test_errors_name_the_cause(cli, data, options, message):
    Path("data.csv").write_text("a,b,y\n0,1,no\n1,0,no\n8,9,yes\n9,8,yes\n")
    cli("train", "data.csv", "--no-tune")
    Path("new.csv").write_text(data)
    assert message in cli("predict", "data.model", "new.csv", *options, status=1).err


def test_what_is_not_a_command_line_model_is_refused(cli, penguins):
    assert "is not a widemargin model" in cli("predict", penguins, penguins, status=1).err
    widemargin.save(widemargin.SVC().fit([[0], [1]], [0, 1]), "bare.model")
    assert "holds a bare SVC" in cli("predict", "bare.model", penguins, status=1).err
