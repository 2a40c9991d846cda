import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from widemargin.files import libsvm_data
from widemargin.files.libsvm_data import MAX_INDEX
from widemargin.files.libsvm_model_file import read_model_file

TWO_POINTS = "-1 1:1\n+1 1:3\n"


def test_two_points_give_the_model_that_algebra_does(ours):
    Path("data").write_text(TWO_POINTS)
    printed = ours("train -t 0 data").out.splitlines()
    assert printed[1:] == ["nu = 0.500000", "obj = -0.500000, rho = 2.000000", "nSV = 2, nBSV = 0", "Total nSV = 2"]
    assert Path("data.model").read_text() == (
        "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 2\nlabel 1 -1\nnr_sv 1 1\n"
        "SV\n0.5 1:3 \n-0.5 1:1 \n"
    )
    assert ours("predict data data.model out").out == "Accuracy = 100% (2/2) (classification)\n"
    assert Path("out").read_text() == "-1\n1\n"


def test_unlabelled_rows_and_decision_values(ours):
    Path("data").write_text(TWO_POINTS)
    Path("new").write_text("# comment\n1:5\n\n1:2.5 7:1\n")
    ours("train -t 0 data")
    assert ours("predict -u -f new data.model out").out == ""
    assert_allclose(np.loadtxt("out"), [[1, 3], [-1, -2], [1, 0.5]])


def test_features_keep_every_digit_and_any_index(ours):
    Path("data").write_text(f"1 {MAX_INDEX}:1000000000.25\n2 {MAX_INDEX}:1000000000.75\n")
    ours("train -t 0 -c inf data")
    assert_array_equal(read_model_file("data.model").vectors.data, [1000000000.25, 1000000000.75])
    assert "100%" in ours("predict data data.model out").out


def test_chunks_predict_as_the_whole_file_does(problem, ours, monkeypatch):
    problem([3, 1, 2])
    ours("train -b 1 train")
    whole = ours("predict -b 1 test train.model whole")
    monkeypatch.setattr(libsvm_data, "_BLOCK_CHARACTERS", 300)
    assert ours("predict -b 1 test train.model chunks") == whole
    assert Path("chunks").read_text() == Path("whole").read_text()
    assert Path("whole").read_text().startswith("labels 3 1 2\n")


def test_unscaled_test_data_draws_a_warning(problem, ours):
    problem([-1, 1])
    Path("scaled").write_text(ours("scale -l -0.1 -u 0.1 train").out)
    ours("train scaled")
    assert "svm-scale -r" in ours("predict test scaled.model out").err
    assert not ours("predict scaled scaled.model out").err


def test_a_model_of_one_class_is_certain(ours):
    Path("data").write_text("3 1:1\n3 1:2\n")
    assert "only one class" in ours("train -b 1 data").err
    ours("predict -b 1 data data.model out")
    assert Path("out").read_text() == "labels 3\n3 1\n3 1\n"


def test_a_class_of_one_row_survives_cross_validation(ours):
    Path("data").write_text("1 1:1\n1 1:2\n1 1:3\n2 1:9\n")
    assert ours("train -v 4 -b 1 data").out == "Cross Validation Accuracy = 75%\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-c 0 train", "ERROR: C <= 0"),
        ("-g -1 train", "ERROR: gamma < 0"),
        ("-s 1 -n 2 train", "ERROR: nu <= 0 or nu > 1"),
        ("-s 1 -n 0.99 train", "ERROR: specified nu is infeasible"),
        ("-t 0 -c inf train", "cannot be separated"),
        ("-c 1,5 train", "-c 1,5: expected a number"),
        ("-c nan train", "expected a number"),
        ("-s 5 train", "from 0 to 4"),
        ("-v 1 train", "n must >= 2"),
        ("-w1 0 train", "weight <= 0"),
        ("-coef0 1 train", "Unknown option: -coef0"),
        ("-t 4 train", "0:sample_serial_number"),
        ("absent", "can't open input file absent"),
        ("fractions", "1.5 in row 2 is not an integer"),
        ("featureless", "no features"),
    ],
)
def test_training_refuses_and_keeps_the_old_model(line, cause, problem, ours):
    problem([0, 1, 2], rows=50)
    Path("fractions").write_text("1 1:1\n1.5 1:2\n")
    Path("featureless").write_text("1\n2\n")
    Path("model").write_text("old")
    assert cause in ours(f"train {line} model", status=1).err
    assert Path("model").read_text() == "old"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train train absent/model", "can't save model to file absent/model"),
        ("train train train", "also an input"),
        ("predict test model model", "also an input"),
        ("predict absent model out", "can't open input file absent"),
        ("predict test absent out", "can't open model file absent"),
        ("predict model test out", "not a LIBSVM model file"),
        ("predict -b 1 test model out", "Model does not support probabiliy estimates"),
        ("predict late_fault model out", "Wrong input format at line 121"),
    ],
)
def test_wrong_files_are_refused_and_nothing_is_touched(line, cause, problem, ours, monkeypatch):
    monkeypatch.setattr(libsvm_data, "_BLOCK_CHARACTERS", 1000)
    problem([-1, 1])
    ours("train train model")
    Path("late_fault").write_text(Path("test").read_text() + "1 1:nan\n")
    Path("out").write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in ours(line, status=1).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_model_cut_anywhere_is_refused(problem, ours):
    problem([0, 1, 2], rows=6)
    ours("train -b 1 train model")
    whole = Path("model").read_bytes()
    for size in range(len(whole)):
        Path("cut").write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"cut short|damaged"):
            read_model_file("cut")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("rho 2", "rho nan", "finite"),
        ("rho 2", "rho 2 3", "rho has 2 numbers"),
        ("nr_sv 1 1", "nr_sv 2 1", "add up"),
        ("label 1 -1", "label 1 1", "repeated"),
        ("linear", "rbf", "gamma is missing"),
        ("nr_class 2", "nr_class 2000000000", "rho has 1 numbers"),
        ("SV\n", "SV\n1 1:1\n", "3 of its 2"),
    ],
)
def test_a_damaged_model_is_refused(old, new, cause, ours):
    Path("data").write_text(TWO_POINTS)
    ours("train -t 0 data model")
    Path("model").write_text(Path("model").read_text().replace(old, new))
    assert cause in ours("predict data model out", status=1).err


@pytest.mark.parametrize("tool", ["train", "predict", "scale", "grid"])
def test_usage(tool, ours):
    assert ours(tool, status=1).out == ours(f"{tool} --help").out != ""


def test_help_loads_no_solver_and_piped_training_no_scikit_learn():
    script = """
import sys
from widemargin.cli import main
for tool in "train", "predict", "scale", "grid":
    assert main([f"svm-{tool}", "--help"]) == 0
assert "numba" not in sys.modules
assert main(["svm-train", "-"]) == 0
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], input=gzip.compress(TWO_POINTS.encode()), check=True)
    assert read_model_file("stdin.model").label.tolist() == [1, -1]
