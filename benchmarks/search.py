"""SVCCV and SVRCV beside GridSearchCV over scikit-learn's SVM with two processes, and over Intel's.

    python benchmarks/search.py [binary] [multiclass] [regression] [--rows N] [--alone]

Each search is timed once, refit included, after a small one that loads its code. `--alone` skips the peers, which take
minutes, and also times the default search. The run fails if a mean score differs from a peer's by over 0.002, or if
the binary search at its full size is under 10 times as fast as the faster peer.
"""

import sys
import time
from importlib import import_module
from typing import Any

import numpy as np
from measuring import parser_for, record
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale
from workloads import standard, table

import widemargin

MOST_DIFFERENCE, LEAST_RATIO = 0.002, 10


def powers(first: int, last: int) -> list[float]:
    return [2.0**power for power in range(first, last + 1, 2)]


# The estimator, the data set, its rows, what is done to its target, and the grid.
SEARCHES: dict[str, Any] = {
    "binary": ("SVC", "magic", 5000, np.asarray, {"C": powers(-3, 9), "gamma": powers(-9, 1)}),
    "multiclass": ("SVC", "pendigits", 2000, np.asarray, {"C": powers(-1, 7), "gamma": powers(-7, -1)}),
    "regression": (
        "SVR",
        "kin8nm",
        1500,
        standard,
        {"C": powers(-1, 5), "gamma": powers(-5, -1), "epsilon": [0.1, 0.3]},
    ),
}
PEERS = {"sklearn.svm": 2, "sklearnex.svm": None}  # and GridSearchCV's n_jobs: Intel's solver has threads of its own


def timed(search: Any, X: np.ndarray, y: np.ndarray) -> float:
    search.fit(X[:200], y[:200])
    start = time.perf_counter()
    search.fit(X, y)
    return time.perf_counter() - start


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*", default=list(SEARCHES))
    parser.add_argument("--rows", type=int)
    parser.add_argument("--alone", action="store_true")
    args, missed = parser.parse_args(), []
    for name in args.names:
        estimator, data, rows, target, grid = SEARCHES[name]
        X, y = table(data, scale, target, args.rows or rows)(args.data)
        kind = getattr(widemargin, f"{estimator}CV")
        getattr(widemargin, estimator)().fit(X, y)  # loads the code for large problems
        search = kind(**{f"{parameter}s": values for parameter, values in grid.items()})
        ours, scores = timed(search, X, y), search.cv_results_["mean_test_score"]
        print(f"{name}: {len(y):,} rows of {data}, {len(scores)} points, best score {search.best_score_:.4f}")
        print(f"  {'widemargin':14} {ours:7.2f} s", flush=True)
        record(args.json, "search", name, runner="widemargin", rows=len(y), seconds=ours)
        if args.alone:
            seconds, points = timed(default := kind(), X, y), len(default.cv_results_["params"])
            print(f"  {'default search':14} {seconds:7.2f} s, {points} points, best score {default.best_score_:.4f}")
            continue
        for module, n_jobs in PEERS.items():
            peer = GridSearchCV(getattr(import_module(module), estimator)(), grid, n_jobs=n_jobs)
            seconds = timed(peer, X, y)
            difference = float(np.abs(peer.cv_results_["mean_test_score"] - scores).max())
            print(
                f"  {module:14} {seconds:7.2f} s, {seconds / ours:.1f} times; scores within {difference:.4f}",
                flush=True,
            )
            record(args.json, "search", name, runner=module, rows=len(y), seconds=seconds, difference=difference)
            if difference > MOST_DIFFERENCE or (name == "binary" and not args.rows and seconds < LEAST_RATIO * ours):
                missed.append(f"{name} beside {module}")
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
