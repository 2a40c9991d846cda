import re
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

from widemargin import SVC
from widemargin.cli.libsvm.examples import read_examples
from widemargin.cli.libsvm.options import Options
from widemargin.cli.libsvm.validation import splits

SMALL = "-log2c -4,4,4 -log2g 1,-3,-4"


def listed(path="train.out"):
    rows = re.findall(r"^log2c=(\S+) log2g=(\S+) rate=(\S+)$", Path(path).read_text(), re.MULTILINE)
    return {(2 ** float(c), 2 ** float(g)): float(rate) for c, g, rate in rows}


@pytest.mark.parametrize(
    ("options", "labels", "best_of"),
    [
        ("-s 0 -w1 3", [2, 1, 3], max),
        ("-s 0 -t 0", [0, 1], max),
        ("-s 0 -b 1", [2, 1, 3], max),
        ("-s 1 -n 0.3", [-1, 1], max),
        ("-s 2", [-1, 1], max),
        ("-s 3 -p 0.2", None, min),
        ("-s 4", None, min),
    ],
)
def test_each_rate_is_svm_trains_and_the_best_wins(options, labels, best_of, problem, ours):
    problem(labels, rows=62)
    *progress, last = ours(f"grid {SMALL} -v 3 -e 1e-7 {options} train").out.splitlines()
    rates = listed()
    assert len(rates) == len(progress) == 6
    for (C, gamma), rate in rates.items():
        printed = ours(f"train -v 3 -e 1e-7 {options} -c {C} -g {gamma} train").out
        assert rate == pytest.approx(float(re.search(r"= ([\d.]+)", printed)[1]), rel=1e-4)
    best = best_of(rates.values())
    C, gamma = min(point for point, rate in rates.items() if rate == best)
    assert last == f"{C} {gamma} {best}"
    assert progress[-1] == f"[local] 4 -3 {rates[16, 0.125]} (best c={C}, g={gamma}, rate={best})"


def test_the_default_grid_is_grid_pys(problem, ours):
    problem([0, 1], rows=20)
    ours("grid -gnuplot null -svmtrain svm-train -v 2 -png picture train")
    assert set(listed()) == {(2.0**c, 2.0**g) for c in range(-5, 16, 2) for g in range(-15, 4, 2)}
    assert Path("picture").read_bytes().startswith(b"\x89PNG")


def test_another_score_on_one_axis(problem, ours):
    data = problem([0, 1])
    gamma, rate = ours("grid -log2c null -c 3 -log2g -2,-2,1 -scoring roc_auc -out null train").out.split()[-2:]
    areas = [
        roc_auc_score(
            data.y[held], SVC(C=3, gamma=0.25).fit(data.X[used], data.y[used]).decision_function(data.X[held])
        )
        for used, held in splits(*read_examples("train", Options()), 5)
    ]
    assert (float(gamma), float(rate)) == pytest.approx((0.25, sum(areas) / 5), abs=1e-5)
    assert not Path("train.out").exists()


def test_with_probabilities_another_score_rates_the_most_probable_class(problem, ours):
    problem([0, 1])
    line = "grid -log2c null -c 0.001 -w1 3 -log2g -2,-2,1 -scoring balanced_accuracy -out null train"
    assert float(ours(line).out.split()[-1]) == 0.5  # the margin puts every row in the heavier class
    assert float(ours(f"{line} -b 1").out.split()[-1]) > 0.55


@pytest.mark.parametrize("resume", ["-resume", "-resume train.out", "-resume -v 5"])
def test_resuming_keeps_earlier_points(resume, problem, ours):
    problem([0, 1], rows=40)
    Path("train.out").write_text("log2c=0.0 log2g=1.0 rate=101.0\n")
    *progress, last = ours(f"grid {SMALL} {resume} train").out.splitlines()
    assert (len(progress), len(listed()), last) == (5, 6, "1.0 2.0 101.0")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-c 2", "Use -log2c and -log2g"),
        ("-log2c null -log2g null", "simultaneously"),
        ("-log2c 1,5", "begin,end,step"),
        ("-log2c 1,5,0", "from begin to end"),
        ("-log2c 5,1,1", "from begin to end"),
        ("-log2c 0,1,1e-9", "at most 1000"),
        ("-log2c 1,5000,1000", "powers of two"),
        ("-scoring best", "roc_auc"),
        ("-s 3 -scoring roc_auc", "needs another -s"),
        ("-resume", "train.out, line 1"),
        ("-s 1 -n 1", "infeasible"),
        ("-out train", "also an input"),
    ],
)
def test_a_failure_ends_the_search_and_keeps_the_old_listing(line, cause, problem, ours):
    problem([0, 1], rows=21)
    Path("train.out").write_text("old")
    assert cause in ours(f"grid {line} train", status=1).err
    assert Path("train.out").read_text() == "old"
