"""What the benchmarks share: options, timing, and the log that `report.py` reads."""

import argparse
import json
import math
import os
import platform
import re
import time
from collections.abc import Callable
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from joblib import cpu_count
from threadpoolctl import threadpool_info

PACKAGES = ("widemargin", "numba", "numpy", "scikit-learn", "scikit-learn-intelex")


def parser_for(description: str | None, needs_data: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--json", type=Path, metavar="FILE", help="append each measurement, as one line of JSON")
    if needs_data:
        folder = os.environ.get("WIDEMARGIN_DATA", "data")
        parser.add_argument("--data", type=Path, default=folder, help="the .npz files; or set WIDEMARGIN_DATA")
    return parser


def best_of(call: Callable[[Any], Any], X: Any) -> tuple[float, Any]:
    """The best time of three calls on fresh copies (more if quick, fewer past 15 s), and the last result."""
    times: list[float] = []
    while sum(times) < (15 if len(times) < 3 else 0.3):
        result, fresh = None, X.copy()
        start = time.perf_counter()
        result = call(fresh)
        times.append(time.perf_counter() - start)
        del fresh
    return min(times), result


def fit_seconds(model: Any, X: Any, y: Any) -> float:
    model.fit(X[:3000], y[:3000])  # compile, start threads
    return best_of(lambda X: model.fit(X, y), X)[0]


def blas_kernels() -> list[str]:
    return sorted({library["architecture"] for library in threadpool_info() if "architecture" in library})


@cache
def hardware() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = {package.name: package.version for package in distributions()}
    return {
        "cpu": name[1] if name else platform.machine(),
        "cores": cpu_count(),
        "blas": ", ".join(blas_kernels()),
        "versions": {"Python": platform.python_version()} | {p: versions[p] for p in PACKAGES if p in versions},
    }


def record(log: Path | None, benchmark: str, name: str, **fields: Any) -> None:
    """Append a measurement. JSON has no NaN or infinity, so both become null."""
    if log is None:
        return
    fields = {key: None if isinstance(v, float) and not math.isfinite(v) else v for key, v in fields.items()}
    with log.open("a") as file:
        print(json.dumps({"benchmark": benchmark, "name": name, **fields, "hardware": hardware()}), file=file)
