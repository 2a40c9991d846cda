import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import svm as reference
from sklearn.datasets import dump_svmlight_file, load_svmlight_file, make_circles
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import widemargin
from widemargin.cli.folds import class_numbers, deal


def figure(output, label):
    return float(re.search(rf"^{label} +\D*([\d.,]+)", output, re.MULTILINE)[1].replace(",", ""))


@pytest.fixture
def rings(tmp_path):
    X, y = make_circles(120, noise=0.05, factor=0.5, random_state=0)
    frame = pd.DataFrame({"a": 1000 * X[:, 0] + 5e4, "b": X[:, 1] / 1000, "ring": np.array(["out", "in"])[y]})
    frame.to_csv(tmp_path / "rings.csv", index=False)
    return frame


@pytest.fixture
def prices(tmp_path):
    x = np.random.default_rng(0).uniform(-3, 3, 100)
    frame = pd.DataFrame({"x": x, "price": 5e6 + 1e5 * np.sin(x)})
    frame.to_csv(tmp_path / "prices.csv", index=False)
    return frame


def test_penguins_with_no_other_option(cli, penguins):
    out = cli("train", penguins, "--target", "Species").out
    for line in (
        "Task         classify species: Adelie (152), Gentoo (124), Chinstrap (68)",
        "Numeric      bill_length_mm, bill_depth_mm, flipper_length_mm, body_mass_g, year",
        "Categorical  island (Biscoe, Dream, Torgersen), sex (male, female)",
        "             sex (11): in no category",
        "Baseline     44.19% by always answering Adelie",
        "Saved        penguins.model",
    ):
        assert line in out.splitlines()
    assert "settings tried" in out
    assert figure(out, "Accuracy") > 98
    frame = pd.read_csv(penguins)
    assert (widemargin.load("penguins.model").predict(frame) == frame.species).mean() > 0.98


def test_the_model_is_the_one_that_scikit_learn_fits_on_the_same_preparation(cli, penguins):
    cli("train", penguins, "-t", "species", "-C", 2, "--gamma", 0.1, "--drop", "year,sex")
    frame = pd.read_csv(penguins)
    numbers = frame.iloc[:, 2:6]
    X = np.hstack(
        [(numbers.fillna(numbers.median()) - numbers.mean()) / numbers.std(ddof=0), pd.get_dummies(frame.island)]
    )
    expected = reference.SVC(C=2, gamma=0.1, tol=1e-6).fit(X, frame.species).decision_function(X)
    np.testing.assert_allclose(widemargin.load("penguins.model").decision_function(frame), expected, atol=2e-3)


@pytest.mark.parametrize("options", [[], ["--nu", 0.5, "--gamma", 1], ["--nu", 0.5], ["--no-tune"]])
def test_regression_answers_in_the_targets_units(cli, prices, options):
    out = cli("train", "prices.csv", *options).out
    assert figure(out, "Baseline") == round(prices.price.std(ddof=0))
    assert figure(out, "Error") < figure(out, "Baseline") / 8
    np.testing.assert_allclose(widemargin.load("prices.model").predict(prices), prices.price, atol=4e4)


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        (["--hard-margin"], "hard-margin SVM, rbf kernel, gamma"),
        (["--nu", 0.2], "nu-SVM, rbf kernel, nu = 0.2"),
        (["--nu", 0.2, "--kernel", "laplacian"], "nu-SVM, laplacian kernel"),
        (["--kernel", "poly", "--degree", 2], "degree = 2"),
        (["--kernel", "laplacian", "--gamma", 0.5], "gamma = 0.5"),
        (["-C", 3, "--balanced"], "C = 3"),
        (["--tune-rows", 100, "--probability"], "on a sample of 100 rows"),
        (["--folds", 3], "3-fold"),
    ],
)
def test_options_fix_the_model(cli, rings, options, shown):
    out = cli("train", "rings.csv", *options).out
    assert shown in out
    assert figure(out, "Accuracy") > 97


def test_a_linear_kernel_cannot_tell_rings_apart_and_says_so(cli, rings):
    assert figure(cli("train", "rings.csv", "--kernel", "linear").out, "Accuracy") < 70


@pytest.mark.parametrize("copies", [1, 3, 5])
def test_the_score_is_of_rows_that_the_fit_did_not_see(cli, copies):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(200, 3))).assign(y=rng.integers(2, size=200))
    pd.concat([noise] * copies).to_csv("noise.csv", index=False)
    assert figure(cli("train", "noise.csv", "-C", 1000, "--gamma", 50).out, "Accuracy") < 62
    assert figure(cli("predict", "noise.model", "noise.csv").err, "Accuracy") == 100


def test_rows_that_repeat_by_nature_are_not_held_out_together(cli):
    Path("xor.csv").write_text("a,b,y\n" + "0,0,no\n0,1,yes\n1,0,yes\n1,1,no\n" * 20)
    out = cli("train", "xor.csv").out
    assert figure(out, "Accuracy") == 100
    assert "76 repeated rows: scored like any other" in out


def test_copies_of_a_single_measurement_share_a_fold(cli):
    noise = pd.DataFrame({"x": np.random.default_rng(0).normal(size=40), "y": [0, 1] * 20})
    pd.concat([noise] * 5).to_csv("noise.csv", index=False)
    assert "160 repeated rows: kept, and scored in the same fold" in cli("train", "noise.csv", "--no-tune").out


def test_a_class_of_one_repeated_row_leaves_other_copies_together(cli):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(200, 3))).assign(y=rng.integers(2, size=200))
    pd.concat([noise, pd.DataFrame([[9, 9, 9]]).assign(y=2)] * 3).to_csv("noise.csv", index=False)
    out = cli("train", "noise.csv", "-C", 1000, "--gamma", 50).out
    assert figure(out, "Accuracy") < 62
    assert "400 repeated rows: kept" in out
    assert "every row of class 2 is the same" in out


def test_with_probabilities_the_score_is_of_the_most_probable_class(cli):
    y = (np.arange(120) % 4 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(120, 2)) + 2 * y[:, None]
    pd.DataFrame(X).assign(y=y).to_csv("data.csv", index=False)
    folds = PredefinedSplit(deal(class_numbers(y, "classification"), np.arange(120), 5, seed=1))
    margin, probable = (
        (cross_val_predict(widemargin.SVC(C=0.01, probability=flag, random_state=0), X, y, cv=folds) == y).sum()
        for flag in (False, True)
    )
    assert margin != probable
    out = cli("train", "data.csv", "-C", 0.01, "--no-tune", "--no-scale", "--probability").out
    assert f"({probable} of 120 rows)" in out


@pytest.mark.parametrize("name", ["No", "#", "Specimen"])
def test_a_row_counter_does_not_give_away_a_sorted_target(cli, name):
    frame = pd.DataFrame({name: np.arange(1, 101), "x": np.random.default_rng(0).normal(size=100)})
    frame.assign(y=["a"] * 50 + [""] + ["b"] * 49).to_csv("data.csv", index=False)
    out = cli("train", "data.csv", "--no-tune").out
    assert f"Ignored      {name} (" in out
    assert figure(out, "Accuracy") < 70
    assert figure(cli("train", "data.csv", "--no-tune", "--numeric", name).out, "Accuracy") > 90


def test_no_hard_margin_names_the_lines(cli):
    Path("data.csv").write_text("x,y\n0,a\n\n1,b\n2,a\n")
    assert "lines 2, 4, 5 cannot" in cli("train", "data.csv", "--hard-margin", "--kernel", "linear", status=1).err
    assert not Path("data.model").exists()


def test_a_row_of_totals_is_not_learnt(cli):
    Path("data.csv").write_text("shop,x,y\na,1,1.5\nb,2,2.5\nTotal,3,4\n")
    assert "line 4, column 'shop': 'Total' looks like a row of totals" in cli("train", "data.csv", status=1).err


def test_outliers(cli, rings):
    out = cli("train", "rings.csv", "--task", "outliers", "--drop", "ring", "--nu", 0.1).out
    assert "one-class SVM" in out
    assert 5 < figure(out, "Outliers") < 25
    Path("new.csv").write_text("a,b\n90000,0\n")
    assert cli("predict", "rings.model", "new.csv").out == "prediction\noutlier\n"


@pytest.mark.parametrize("features", [5, 400])
def test_libsvm_text_dense_and_sparse(cli, features):
    rng = np.random.default_rng(0)
    X = rng.random((100, features)) * (rng.random((100, features)) < 3 / features)
    X[:, 0] = 100 * (y := np.arange(100) % 2)
    dump_svmlight_file(X, 2 * y - 1, "data")
    assert figure(cli("train", "data", "--gamma", 0.03).out, "Accuracy") == 100
    assert cli("predict", "data.model", "data").out.split()[1:] == ["-1", "1"] * 50
    assert widemargin.load("data.model").predict(X).tolist() == [-1, 1] * 50


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_libsvm_file_loaded_by_scikit_learn_predicts_as_the_file_does(cli, zero_based):
    X = np.random.default_rng(0).normal(size=(60, 3))
    dump_svmlight_file(X, np.sign(X[:, 0]), "data", zero_based=zero_based)
    cli("train", "data", "--no-tune")
    expected = [float(row.split(",")[1]) for row in cli("predict", "data.model", "data", "--decision").out.split()[1:]]
    found = widemargin.load("data.model").decision_function(load_svmlight_file("data")[0])
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_tiny_classes_train_and_are_reported(cli):
    Path("data.csv").write_text("x,y\n0,a\n1,a\n5,b\n6,b\n9,c\n3,\n")
    out = cli("train", "data.csv").out
    assert "left out 1 row with no y" in out
    assert "line 6 (c): the only row of its class" in out
    Path("two.csv").write_text("x,y\n0,a\n1,b\n")
    assert "too few rows" in cli("train", "two.csv").out
    assert cli("predict", "two.model", "two.csv").out.split()[1:] == ["a", "b"]


def test_the_same_command_gives_the_same_model(cli, rings):
    for name in "12":
        cli("train", "rings.csv", "--probability", "-o", name)
    first, second = (widemargin.load(name).predict_proba(rings) for name in "12")
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.csv"], "absent.csv: No such file"),
        (["rings.csv", "-t", "rong"], "no column 'rong'. Did you mean 'ring'?"),
        (["rings.csv", "--task", "regression"], "line 2, column 'ring'"),
        (["rings.csv", "--drop", "a,b"], "no column to learn from"),
        (["rings.csv", "--drop", "ring"], "'ring' is the target"),
        (["rings.csv", "--drop", "a", "--numeric", "a"], "cannot be both"),
        (["rings.csv", "-C", "nan"], "-C must be above 0"),
        (["rings.csv", "-C", 1, "--hard-margin"], "does not go with -C"),
        (["rings.csv", "-C", 1, "--nu", 0.5], "-C does not apply to classification with --nu"),
        (["rings.csv", "-t", "a", "--probability"], "--probability does not apply to regression"),
        (["rings.csv", "--encoding", "klingon"], "not an encoding"),
        (["rings.csv", "-o", "rings.csv"], "it is also an input"),
        (["rings.csv", "-o", "nowhere/x"], "no such folder"),
    ],
)
def test_errors_name_the_cause_and_lose_nothing(cli, rings, tmp_path, words, message):
    Path("rings.model").write_text("old")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in cli("train", *words, status=1).err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
