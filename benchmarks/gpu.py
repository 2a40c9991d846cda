"""Check a GPU against this machine's cores, and time both. Exits with 1 if they disagree.

    python benchmarks/gpu.py covtype-dense-200k fashion-60k [--device cuda:1] [--rows N]

The two fits must reach the same objective, and the GPU's must pass an audit in NumPy on a part of the rows.
One model must then predict the same labels, and the same float64 decision values, on both devices.
"""

import time
from pathlib import Path
from typing import Any

import numpy as np
from audit import audit, own_values
from measuring import parser_for, record
from sklearn.base import clone
from workloads import chosen

import widemargin

AUDITED_ROWS = 5000
PREDICTED_ROWS = 20_000


def timed(call: Any, *arguments: Any) -> tuple[float, Any]:
    start, result = time.perf_counter(), call(*arguments)
    return time.perf_counter() - start, result


def agree(name: str, cpu: Any, device: str, X: np.ndarray, y: np.ndarray, log: Path | None) -> bool:
    gpu, few, rows = clone(cpu).set_params(device=device), (X[:AUDITED_ROWS], y[:AUDITED_ROWS]), X[:PREDICTED_ROWS]
    for model in gpu, cpu:  # compile, and wake the GPU
        model.fit(*few).predict(few[0])
    checks = {"audit": audit(gpu, *few).meets(gpu.tol)}
    fits = [timed(model.fit, X, y)[0] for model in (cpu, gpu)]
    checks["objective"] = gpu.fit_status_ == 0 and np.allclose(gpu.objective_, cpu.objective_, rtol=cpu.tol)
    devices = "cpu", device
    predictions, labels = zip(*(timed(gpu.set_params(device=each).predict, rows) for each in devices), strict=True)
    checks["predictions"] = np.allclose(*labels, atol=1e-8)
    checks["decision values"] = np.allclose(*(own_values(gpu.set_params(device=each), rows) for each in devices))
    print(f"{name}, {len(X):,} rows")
    for what, (on_cpu, on_gpu) in ("fit", fits), (f"predict {len(rows):,} rows", predictions):
        print(f"  {what}: {on_cpu:.2f} s on the CPU, {on_gpu:.2f} s on {device}, {on_cpu / on_gpu:.1f}x")
    print("  " + ", ".join(f"{check} {'ok' if passed else 'FAILED'}" for check, passed in checks.items()), flush=True)
    record(log, "gpu", name, rows=len(X), fits=fits, predictions=predictions, agree=all(checks.values()))
    return all(checks.values())


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("workloads", nargs="+")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rows", type=int, help="use only so many")
    options, verdicts = parser.parse_args(), []
    for name, work in chosen(options.workloads).items():
        X, y = (part[: options.rows] for part in work.load(options.data))
        model = getattr(widemargin, work.estimator)(**work.params)
        verdicts.append(agree(name, model, options.device, X, y, options.json))
    raise SystemExit(not all(verdicts))


if __name__ == "__main__":
    main()
