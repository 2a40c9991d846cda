"""The LIBSVM-style tools as whole processes: against LIBSVM's own, on large files, and on the guide's examples.

    python benchmarks/libsvm_tools.py race a9a a9a.t [svm-train options]   needs LIBSVM's tools on the PATH
    python benchmarks/libsvm_tools.py reading
    python benchmarks/libsvm_tools.py guide FOLDER                         with svmguide1, svmguide3 and their .t files

The data sets are those of https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

OURS = [sys.executable, "-m", "widemargin"]
# Hsu, Chang and Lin, "A Practical Guide to Support Vector Classification": data, scaled, options, test accuracy.
GUIDE = [
    ("svmguide1", False, "", 66.925),
    ("svmguide1", True, "", 96.15),
    ("svmguide1", True, "-c 2 -g 2", 96.875),
    ("svmguide3", True, "-c 128 -g 0.125", 87.8049),
]
WRITE_ROWS = """
import sys, numpy as np, scipy.sparse as sp
from widemargin.files.libsvm_data import format_rows
rng = np.random.default_rng(0)
X = sp.csr_matrix(rng.normal(size=(int(sys.argv[1]), 10)))
open(sys.argv[2], "w").writelines(format_rows(X, np.sign(X[:, :1].toarray()), "%g"))
"""
READ_ROWS = "import sys; from widemargin.files.libsvm_data import read_libsvm; read_libsvm(sys.argv[1])"


class Run(NamedTuple):
    seconds: float
    megabytes: float
    printed: str


def run(*command, output="printed"):
    start = time.perf_counter()
    with open(output, "w") as file:
        process = subprocess.Popen(list(map(str, command)), stdout=file)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"failed: {command}")
    with open(output) as file:  # a child's peak memory starts from this process's, which must stay small
        return Run(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), file.read(4096).strip())


def train_and_predict(program, training, test, options):
    trained = run(*program, "svm-train", "-q", *options, training, "model")
    return trained, run(*program, "svm-predict", test, "model", "predictions")


def race(arguments):
    totals = {}
    for name, program, repeats in [("widemargin", OURS, 5), ("LIBSVM", [], 1)][: 1 if arguments.ours_only else 2]:
        runs = [
            train_and_predict(program, arguments.training, arguments.test, arguments.options) for _ in range(repeats)
        ]
        training, predicting = (statistics.median(each.seconds for each in step) for step in zip(*runs, strict=True))
        totals[name] = training + predicting
        print(f"{name:<11} train {training:6.2f} s  predict {predicting:6.2f} s  {runs[-1][1].printed}", flush=True)
    if "LIBSVM" in totals:
        print(f"{totals['LIBSVM'] / totals['widemargin']:.1f} times LIBSVM's speed")


def reading(_):
    print("Ten features a row. Seconds and peak megabytes of the whole process.")
    run(sys.executable, "-c", WRITE_ROWS, 500, "data")
    run(*OURS, "svm-train", "data", "model")
    run(sys.executable, "-c", WRITE_ROWS, 20_000, "data")
    run(*OURS, "svm-predict", "data", "model", "predictions")  # compiles what large files need
    for rows in (1_000, 100_000, 300_000, 1_000_000):
        run(sys.executable, "-c", WRITE_ROWS, rows, "data")
        runs = {
            "read": run(sys.executable, "-c", READ_ROWS, "data"),
            "svm-scale": run(*OURS, "svm-scale", "data"),
            "svm-predict": run(*OURS, "svm-predict", "data", "model", "predictions"),
        }
        figures = (f"{name} {each.seconds:5.2f} s {each.megabytes:4.0f} MB" for name, each in runs.items())
        print(f"{rows:>9,} rows", *figures, sep="   ", flush=True)


def guide(arguments):
    for name, scaled, options, expected in GUIDE:
        training, test = arguments.folder / name, arguments.folder / f"{name}.t"
        if scaled:
            run(*OURS, "svm-scale", "-s", "range", training, output="training")
            run(*OURS, "svm-scale", "-r", "range", test, output="test")
            training, test = "training", "test"
        printed = train_and_predict(OURS, training, test, options.split())[1].printed
        print(f"{name} {'scaled' if scaled else 'raw':<7}{options:<16} guide {expected:g}%  {printed}")
        right, rows = map(int, re.search(r"(\d+)/(\d+)", printed).groups())
        if abs(right - round(expected * rows / 100)) > 1:
            sys.exit("That is more than one row from the guide's result.")


def main():
    def absolute(name):
        return Path(name).resolve()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    racing, _, guiding = parsers = [commands.add_parser(name) for name in ("race", "reading", "guide")]
    for each, action in zip(parsers, (race, reading, guide), strict=True):
        each.set_defaults(action=action)
    racing.add_argument("--ours-only", action="store_true")
    racing.add_argument("training", type=absolute)
    racing.add_argument("test", type=absolute)
    racing.add_argument("options", nargs=argparse.REMAINDER)
    guiding.add_argument("folder", type=absolute)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        arguments.action(arguments)


if __name__ == "__main__":
    main()
