"""Time an SVM module beside the fastest peers, each in a process of its own.

    python benchmarks/race.py binary multiclass          # groups or names from workloads.py
    python benchmarks/race.py --alone binary             # no peers, for quick iteration
    python benchmarks/race.py --module none small        # the peers alone

Needs scikit-learn and scikit-learn-intelex. The module gets float64 input and its default
settings; each peer gets its best settings, float32 included. `kkt` is the largest KKT
violation, recomputed in float64: the module must meet the default tol of 1e-3, the peers need not.
"""

import importlib
import multiprocessing
import os
import signal
import statistics
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from certificate import kkt_violation
from measuring import best_of, blas_kernels, parser_for, record
from workloads import Workload, chosen

LEAST_LIMIT = 20  # seconds that a peer always gets
PREDICT_ROWS = 10_000
FLOOR_ROWS = 16_384  # on each side of the product that is timed


class Runner(NamedTuple):
    module: str
    dtype: str = "float64"
    cache_size: int | None = None

    def __str__(self) -> str:
        return f"{self.module.split('.')[0]} {self.dtype} {self.cache_size or ''}"


class Result(NamedTuple):
    fit: float
    predict: float
    peak_mb: float
    score: float
    kkt: float
    support: int
    floor: float


STOCK = Runner("sklearn.svm", "float64", 2000)
INTEL = [
    Runner("sklearnex.svm", "float64", 8000),
    Runner("sklearnex.svm", "float32", 8000),
    Runner("sklearnex.svm", "float32", 200),
]
LIBLINEAR = Runner("liblinear")  # penalises the intercept: a near neighbour of our problem


def peers(work: Workload) -> list[Runner]:
    if work.estimator == "OneClassSVM":  # Intel has none
        return [STOCK]
    return INTEL + [STOCK] * work.stock + [LIBLINEAR] * (work.group == "linear")


def build(runner: Runner, estimator: str, params: dict[str, Any]) -> Any:
    if runner == LIBLINEAR:
        return importlib.import_module("sklearn.svm").LinearSVC(C=params["C"], loss="hinge", max_iter=10**6)
    cache = {"cache_size": runner.cache_size} if runner.cache_size else {}
    return getattr(importlib.import_module(runner.module), estimator)(**params, **cache)


def floor_seconds(model: Any, X: Any) -> float:
    """The time for rows x support vectors kernel values, at the rate of widemargin's fastest product."""
    from widemargin.kernels.kernel import Kernel
    from widemargin.kernels.storage import best_storage
    from widemargin.kernels.tiled import TiledGram
    from widemargin.runtime.threads import thread_count

    kernel = Kernel(model.kernel, model._gamma, model.degree, model.coef0)
    gram = TiledGram(kernel, best_storage(X), thread_count())
    rows, cols = np.arange(min(X.shape[0], FLOOR_ROWS)), model.support_[:FLOOR_ROWS].astype(np.int64)
    seconds, _ = best_of(lambda weights: gram.product(rows, cols, weights, gram.precisions[0]), np.ones(len(cols)))
    return seconds * X.shape[0] * len(model.support_) / (len(rows) * len(cols))


def peak_mb_of(process: int) -> float:
    """From VmHWM, because ru_maxrss is inherited from the parent process."""
    return int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measure(
    runner: Runner, estimator: str, params: dict[str, Any], X: Any, y: np.ndarray, certify: bool, limit: float
) -> Result:
    warnings.simplefilter("ignore")
    given = X.astype(runner.dtype, copy=False)
    build(runner, estimator, params).fit(given[:3000], y[:3000]).predict(given[:3000])  # compile, start threads

    def fit_in_time(X: Any) -> Any:
        signal.setitimer(signal.ITIMER_REAL, limit)  # the signal ends this process; a limit of 0 is none
        return build(runner, estimator, params).fit(X, y)

    fit, model = best_of(fit_in_time, given)
    signal.setitimer(signal.ITIMER_REAL, 0)
    peak_mb = peak_mb_of(os.getpid())
    rows, truth = given[:PREDICT_ROWS] * 1.001, y[:PREDICT_ROWS]  # so that none is a training row
    predict, labels = best_of(model.predict, rows)
    score = np.mean(labels > 0) if estimator == "OneClassSVM" else model.score(rows, truth)
    kkt = kkt_violation(model, X, y) if certify and runner != LIBLINEAR else np.nan
    has_floor = runner.module == "widemargin" and model.kernel != "linear"  # whose product goes through w
    floor = floor_seconds(model, X) if has_floor else np.nan
    return Result(fit, predict, peak_mb, float(score), kkt, len(getattr(model, "support_", ())), floor)


def run(
    runner: Runner, name: str, work: Workload, data: Any, certify: bool, log: Path | None, limit: float = 0
) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        start, process, seen_mb = time.monotonic(), child.submit(os.getpid).result(), np.nan
        job = child.submit(measure, runner, work.estimator, work.params, *data, certify, limit)
        while limit and not wait([job], timeout=1).done:  # a stopped peer cannot report its memory
            with suppress(OSError, IndexError):
                seen_mb = peak_mb_of(process)
        try:
            r = job.result()
        except BrokenProcessPool:
            if not 0 < limit < time.monotonic() - start:
                raise
            r = Result(limit, np.nan, seen_mb, np.nan, np.nan, 0, np.nan)
    print(
        f"{name:19}{runner!s:26}fit {r.fit:9.4f} s  predict {r.predict:8.4f} s  "
        f"peak {r.peak_mb:6.0f} MB  score {r.score:.4f}  kkt {r.kkt:.1e}",
        flush=True,
    )
    problem = dict(group=work.group, estimator=work.estimator, params=work.params, shape=data[0].shape)
    record(log, "race", name, runner=" ".join(str(runner).split()), **problem, **r._asdict())
    return r


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--module", default="widemargin")
    parser.add_argument("--stock", action="store_true", help="also run scikit-learn everywhere (slow)")
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--certify-peers", action="store_true")
    parser.add_argument("--mean", type=float, default=0, help="fail under this geometric mean of fit ratios")
    parser.add_argument("--least", type=float, default=0, help="fail under this fit ratio")
    parser.add_argument("--predict-mean", type=float, default=0, help="the same as --mean, for predict")
    parser.add_argument(
        "--patience",
        type=float,
        default=0,
        help="stop a peer's fit at this many times ours: the ratio is then a lower bound",
    )
    args = parser.parse_args()
    print("BLAS kernel:", *blas_kernels())
    fits, predicts, wrong = [], [], []
    for name, work in chosen(args.names).items():
        data = work.load(args.data)
        ours = None if args.module == "none" else run(Runner(args.module), name, work, data, True, args.json)
        if args.alone:
            continue
        rivals = dict.fromkeys(peers(work) + [STOCK] * args.stock)
        limit = max(args.patience * ours.fit, LEAST_LIMIT) if ours and args.patience else 0
        theirs = [run(p, name, work, data, args.certify_peers, args.json, limit) for p in rivals]
        finished = [r for r in theirs if not np.isnan(r.predict)]
        if ours:
            fits.append(min(r.fit for r in theirs) / ours.fit)
            predicts += [min(r.predict for r in finished) / ours.predict] if finished else []
            if not ours.kkt <= 1.1e-3 or (finished and abs(ours.score - finished[0].score) > 3e-3):
                wrong.append(name)
            verdict = f"{fits[-1]:.1f}x  predict {predicts[-1]:.1f}x" if finished else f"over {fits[-1]:.1f}x"
            print(f"{name:19}=> fit {verdict}\n", flush=True)
    if fits:
        predicts = predicts or [np.nan]
        mean, predict_mean = statistics.geometric_mean(fits), statistics.geometric_mean(predicts)
        print(
            f"fit {mean:.1f}x (least {min(fits):.1f}x), predict {predict_mean:.1f}x "
            f"(least {min(predicts):.1f}x) the fastest peer; not optimal: {', '.join(wrong) or 'none'}"
        )
        raise SystemExit(bool(wrong) or mean < args.mean or min(fits) < args.least or predict_mean < args.predict_mean)


if __name__ == "__main__":
    main()
