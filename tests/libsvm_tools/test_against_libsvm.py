"""Models travel both ways between our tools and LIBSVM's own."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from widemargin.files.libsvm_model_file import read_model_file

BINARY, FOUR = [-1, 1], [7, -2, 30, 0]
CASES = [
    ("-s 0", BINARY),
    ("-s 0 -w1 3 -w0 0.5 -w1 2", [0, 1]),
    ("-s 0 -c 4 -w30 2", FOUR),
    ("-s 1 -n 0.4", BINARY),
    ("-s 1", FOUR),
    ("-s 2 -n 0.3", BINARY),
    ("-s 3 -p 0.2", None),
    ("-s 4 -c 2", None),
    ("-t 0", FOUR),
    ("-t 1 -d 2 -r 1 -g 0.5", BINARY),
    ("-t 3 -g 0.02 -r -0.1", BINARY),
]
NUMBER = r"-?\d[\d.]*(?:e[-+]\d+)?"


def assert_same_text(text, expected, **tolerance):
    assert re.sub(NUMBER, "#", text) == re.sub(NUMBER, "#", expected)
    assert_allclose(*(np.array(re.findall(NUMBER, each), float) for each in (text, expected)), **tolerance)


def assert_both_predict_alike(ours, theirs, model, options=""):
    assert ours(f"predict {options} test {model} a").out == theirs(f"predict {options} test {model} b")
    assert_same_text(Path("a").read_text(), Path("b").read_text(), rtol=2e-5 if "-b 1" in options else 0, atol=1e-11)


def result_lines(text):
    return [line for line in text.splitlines() if re.match("(nu|C|epsilon|obj|nSV|Total nSV) =", line)]


@pytest.mark.parametrize(("options", "labels"), CASES)
def test_training_finds_libsvms_model(options, labels, problem, ours, theirs):
    problem(labels)
    printed = ours(f"train -e 1e-7 {options} train ours").out
    expected = theirs(f"train -e 1e-7 {options} train theirs")
    assert_same_text("\n".join(result_lines(printed)), "\n".join(result_lines(expected)), rtol=1e-4, atol=1e-4)
    assert_same_text(Path("ours").read_text(), Path("theirs").read_text(), rtol=1e-3, atol=2e-3)
    for model in ("ours", "theirs"):
        assert_both_predict_alike(ours, theirs, model)


@pytest.mark.parametrize(("options", "labels"), [case for case in CASES if "-s 2" not in case[0]])
def test_probability_models_travel_both_ways(options, labels, problem, ours, theirs):
    problem(labels)
    ours(f"train -b 1 {options} train ours")
    theirs(f"train -b 1 {options} train theirs")
    for model in ("ours", "theirs"):
        assert_both_predict_alike(ours, theirs, model, "-b 1")
        assert_both_predict_alike(ours, theirs, model)


@pytest.mark.parametrize("labels", [BINARY, [0, 1], FOUR])
def test_our_probabilities_are_close_to_libsvms(labels, problem, ours, theirs):
    problem(labels, rows=300)
    ours("train -b 1 train ours")
    theirs("train -b 1 train theirs")
    for model in ("ours", "theirs"):
        theirs(f"predict -b 1 test {model} {model}.out")
    assert np.abs(np.loadtxt("ours.out", skiprows=1) - np.loadtxt("theirs.out", skiprows=1))[:, 1:].mean() < 0.03


def test_the_laplace_scale_is_close_to_libsvms(problem, ours, theirs):
    problem(rows=300)
    ours("train -s 3 -b 1 train ours")
    theirs("train -s 3 -b 1 train theirs")
    assert_allclose(read_model_file("ours").probA, read_model_file("theirs").probA, rtol=0.05)


def test_one_class_probabilities_travel_both_ways(problem, ours):
    svmutil = pytest.importorskip("libsvm.svmutil")  # newer than Debian's tools, which lack these
    problem(BINARY, rows=400)
    ours("train -s 2 -b 1 train ours")
    svmutil.svm_save_model("theirs", svmutil.svm_train(*svmutil.svm_read_problem("train"), "-q -s 2 -b 1"))
    for model in ("ours", "theirs"):
        ours(f"predict -b 1 test {model} out")
        sides, _, chances = svmutil.svm_predict(
            *svmutil.svm_read_problem("test"), svmutil.svm_load_model(model), "-q -b 1"
        )
        assert Path("out").read_text().startswith("label normal outlier\n")
        assert_allclose(np.loadtxt("out", skiprows=1), np.column_stack([sides, chances]))
    marks, expected = (read_model_file(model).prob_density_marks for model in ("ours", "theirs"))
    assert_allclose(marks, expected, atol=0.01 * np.ptp(expected))


@pytest.mark.parametrize(("options", "labels"), [("-s 0", FOUR), ("-s 2", BINARY), ("-s 3", None)])
def test_precomputed_kernels(options, labels, problem, ours, theirs):
    data = problem(labels, rows=60)
    for name, X, y in (("train", data.X, data.y), ("test", data.X_test, data.y_test)):
        lines = [
            f"{label} 0:{serial} " + " ".join(f"{j}:{value}" for j, value in enumerate(row, 1)) + "\n"
            for serial, (label, row) in enumerate(zip(y, (X @ data.X.T / 5 + 1) ** 2, strict=True), 1)
        ]
        Path(name).write_text("".join(lines[:9:-1]))  # serials need be neither in order nor all there
    ours(f"train -e 1e-7 -t 4 {options} train ours")
    theirs(f"train -e 1e-7 -t 4 {options} train theirs")
    assert_array_equal(read_model_file("ours").serials, read_model_file("theirs").serials)
    assert_allclose(read_model_file("ours").rho, read_model_file("theirs").rho, atol=1e-3)
    for model in ("ours", "theirs"):
        assert_both_predict_alike(ours, theirs, model)
    Path("test").write_text("1 0:1 1:0.5 2:0.25\n")
    assert "is missing" in ours("predict test ours out", status=1).err


@pytest.mark.parametrize("kernel", [0, 1, 2])
def test_zero_based_files_and_features_that_training_never_saw(kernel, problem, ours, theirs):
    problem(zero_based=True)
    Path("test").write_text(Path("test").read_text().replace("\n", " 9:0.5 2000000000:-1\n", 50))
    ours(f"train -s 3 -t {kernel} train ours")
    assert_both_predict_alike(ours, theirs, "ours")


@pytest.mark.parametrize(("options", "labels"), [("-s 0", [5]), ("-s 3 -p 100", None), ("-s 3 -p 100 -t 0", None)])
def test_models_without_support_vectors(options, labels, problem, ours, theirs):
    problem(labels)
    ours(f"train {options} train ours")
    theirs(f"train {options} train theirs")
    for model in ("ours", "theirs"):
        ours(f"predict test {model} a")
        theirs(f"predict test {model} b")
        assert Path("a").read_text() == Path("b").read_text()
    assert_same_text(Path("ours").read_text(), Path("theirs").read_text(), atol=1e-9)


@pytest.mark.parametrize(("options", "labels"), [("-s 0", FOUR), ("-s 2", BINARY), ("-s 3", None)])
def test_leave_one_out_scores_match(options, labels, problem, ours, theirs):
    problem(labels, rows=30)
    line = f"train -q -e 1e-7 -v 99 {options} train"
    assert_same_text(ours(line).out, theirs(line), rtol=1e-4)
    assert not Path("train.model").exists()
