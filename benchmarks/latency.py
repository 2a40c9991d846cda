"""The waits that a small job has, beside scikit-learn's.

python benchmarks/latency.py
"""

import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from measuring import best_of, parser_for, record
from sklearn.datasets import load_digits

MODULES = ("widemargin", "sklearn.svm")
TURNS = 10
PROGRAM = "from {} import SVC; from sklearn.datasets import load_iris; SVC().fit(*load_iris(return_X_y=True))"


def process_seconds(module: str, **environment: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", PROGRAM.format(module)], check=True, env=os.environ | environment)
    return time.perf_counter() - start


def new_process_waits() -> list[float]:
    """The modules take turns, so that a slow spell of the machine meets both."""
    turns = [[process_seconds(module) for module in MODULES] for _ in range(TURNS)]
    return [min(seconds) for seconds in zip(*turns, strict=True)]


def waits(module: str, new_process: float, compiling: bool) -> Iterator[tuple[str, float]]:
    yield "import and fit iris in a new process", new_process
    X, y = load_digits(return_X_y=True)
    for name, labels in ("two classes", y % 2), ("ten classes", y):
        model = importlib.import_module(module).SVC().fit(X, labels)
        model.predict(X[:1])
        yield f"predict one row of digits, {name}", best_of(model.predict, X[:1])[0]
    if compiling:
        with tempfile.TemporaryDirectory() as empty:
            yield (
                "import and fit iris for the first time after installing",
                process_seconds(module, NUMBA_CACHE_DIR=empty),
            )


def main() -> None:
    parser = parser_for(__doc__, needs_data=False)
    parser.add_argument("--skip-compiling", action="store_true")
    args = parser.parse_args()
    both = (waits(*pair, not args.skip_compiling) for pair in zip(MODULES, new_process_waits(), strict=True))
    for (name, ours), (_, theirs) in zip(*both, strict=True):
        print(f"{name:58}widemargin {ours:10.6f} s  scikit-learn {theirs:10.6f} s", flush=True)
        record(args.json, "latency", name, ours=ours, theirs=theirs)


if __name__ == "__main__":
    main()
