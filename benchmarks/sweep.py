"""Fit seeded random problems, most of them badly conditioned, and judge each with an independent certificate.

    python benchmarks/sweep.py                          # seeds 0 to 1,999
    python benchmarks/sweep.py --first 500 --count 100  # a slice
    python benchmarks/sweep.py --seeds 17 803           # these, each with its findings

Seeds from 100,000 on have 3,000 to 6,000 rows, and the others at most 3,000.
The exit status is 1 if any fit hung, crashed, was refused wrongly, or missed the optimum without a warning.
`random_problems.draw(seed)` gives a case to debug.
"""

import multiprocessing
import time
import traceback
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import clarabel
import numpy as np
import scipy.sparse as sp
from audit import EPSILON, Space, audit, final_weights
from measuring import parser_for, record
from numba.core import event
from random_problems import Case, draw
from scipy.linalg.lapack import dpstrf
from sklearn.exceptions import ConvergenceWarning

OPTIMAL = "optimal"
# No float64 solver could do better.
ROUNDING = "warned: float64's rounding of the gradient exceeds tol"
NO_MARGIN = "refused or warned: no margin, as Clarabel confirms"
OVERFLOW = "refused: past float64's range"
# Honest, but a better solver might have finished.
WARNED = "warned: rounding is under tol"
INDEFINITE = "refused or warned: no margin, with an indefinite kernel"
UNCONFIRMED = "refused or warned: no margin, not confirmed"
# Faults.
MISS, HANG, CRASH, WRONG_REFUSAL = FAULTS = "SILENT MISS", "HANG", "CRASH", "WRONG REFUSAL"
VERDICTS = (OPTIMAL, ROUNDING, NO_MARGIN, OVERFLOW, WARNED, INDEFINITE, UNCONFIRMED, *FAULTS)

ORACLE_ENTRIES = 200_000  # of the features, up to which Clarabel checks a refusal


class Outcome(NamedTuple):
    verdict: str
    seconds: float = 0.0
    detail: str = ""


def _features(K: np.ndarray, noise: float) -> np.ndarray | None:
    """Centred points with these inner products, less the directions lost in noise. None if K is indefinite."""
    K = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
    size = np.abs(K).max()
    factor, order, rank, _ = dpstrf(K, max(1e-9 * size, 10 * noise), lower=True)
    features = np.tril(factor)[order.argsort(), :rank]
    return features if np.abs(K - features @ features.T).max() <= 1e-3 * size + 1000 * noise else None


def _hull_distance(features: np.ndarray, signs: np.ndarray, limits: np.ndarray) -> float:
    """The squared distance between the classes' reduced hulls, less Clarabel's error. NaN if it fails."""
    (count, rank), size = features.shape, np.abs(features).max(initial=0)
    if size == 0 or features.size > ORACLE_ENTRIES:
        return np.nan if size else 0.0
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    # The variables are each row's share of its class, then the difference of the two points.
    sums, box = sp.csr_array([signs > 0, signs < 0]), sp.vstack([-sp.eye(count), sp.eye(count)])
    constraints = sp.bmat([[sums, None], [features.T * signs / size, -sp.eye(rank)], [box, None]], "csc", float)
    bounds = np.concatenate([[1, 1], np.zeros(rank + count), np.minimum(limits, 1)])
    cones = [clarabel.ZeroConeT(2 + rank), clarabel.NonnegativeConeT(2 * count)]
    quadratic = sp.diags(np.repeat([0.0, 2.0], [count, rank]), format="csc")
    found = clarabel.DefaultSolver(quadratic, np.zeros(count + rank), constraints, bounds, cones, settings).solve()
    return max(found.obj_val_dual - 1e-7, 0) * size**2 if "Solved" in str(found.status) else np.nan


def _judge_no_margin(case: Case, error: ValueError | None = None) -> str:
    """Whether some pair of classes really has no margin that float64 could resolve to `tol`."""
    model, y = case.model, np.asarray(case.y)
    weights = np.ones(len(y)) if case.weights is None else np.maximum(case.weights, 0)
    space, weights = Space(model, case.X, weights), final_weights(model, y, weights)
    suspects = np.asarray(getattr(error, "rows", (weights > 0).nonzero()[0]))
    verdict = WRONG_REFUSAL
    for pair in combinations(np.unique(y[suspects]), 2):
        rows = suspects[np.isin(y[suspects], pair)]
        limits = 2 * weights[rows] / (model.nu * weights[rows].sum()) if hasattr(model, "nu") else np.ones(len(rows))
        K = space.values(rows, rows)
        noise = EPSILON * space.magnitudes(rows, rows, K).max()
        if (features := _features(K, noise)) is None:
            return INDEFINITE
        distance = _hull_distance(features, np.where(y[rows] == pair[0], 1.0, -1.0), limits)
        if distance / 2 * model.tol <= 2 * noise:
            return NO_MARGIN
        verdict = UNCONFIRMED if np.isnan(distance) else verdict
    return verdict


def _judge_refusal(case: Case, error: ValueError) -> str:
    if hasattr(error, "rows"):
        return _judge_no_margin(case, error)
    if "overflow" not in str(error):
        return WRONG_REFUSAL
    space, rows = Space(case.model, case.X, np.ones(case.X.shape[0])), np.arange(case.X.shape[0])
    with np.errstate(all="ignore"):
        return WRONG_REFUSAL if np.abs(space.values(rows, rows)).max() < 1e280 else OVERFLOW


def _fit(case: Case) -> tuple[float, list[warnings.WarningMessage], ValueError | None]:
    start, refusal, compiling = time.perf_counter(), None, []
    with warnings.catch_warnings(record=True) as seen, event.install_timer("numba:compile", compiling.append):
        warnings.simplefilter("always")
        try:
            case.model.fit(case.X, case.y, sample_weight=case.weights)
        except ValueError as error:
            refusal = error
    return time.perf_counter() - start - sum(compiling), seen, refusal


def judge(seed: int, tell: Callable[[str], None] = lambda stage: None) -> Outcome:
    """Fit one case and judge the result. `tell` hears when the fit begins and ends."""
    case = draw(seed)
    tell("fitting")
    seconds, seen, refusal = _fit(case)
    tell("judging")
    if stray := [warning for warning in seen if warning.category is not ConvergenceWarning]:
        return Outcome(CRASH, seconds, f"{stray[0].filename}:{stray[0].lineno}: {stray[0].message}")
    if refusal:
        return Outcome(_judge_refusal(case, refusal), seconds, str(refusal)[:90])
    if seen and "no margin" in str(seen[0].message):
        return Outcome(_judge_no_margin(case), seconds, str(seen[0].message)[:90])
    model, found = case.model, audit(case.model, case.X, case.y, case.weights)
    detail = (
        f"violation {found.violation:.2g} (claimed {np.max(model.kkt_violation_):.2g}), "
        f"outputs off by {found.output_error:.2g}, rounding {found.rounding:.2g}"
    )
    if seen and model.fit_status_:
        return Outcome(ROUNDING if found.rounding > model.tol else WARNED, seconds, detail)
    return Outcome(OPTIMAL if found.meets(model.tol) and not seen and not model.fit_status_ else MISS, seconds, detail)


class _Heartbeat(event.Listener):
    """Restarts the clock whenever Numba compiles, which is no hang."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    def on_start(self, _: event.Event) -> None:
        self.connection.send("compiling")

    on_end = on_start


def _await(connection: Any, limit: float) -> Outcome:
    timeout = None
    while connection.poll(timeout):
        message = connection.recv()
        if isinstance(message, Outcome):
            return message
        if message != "compiling":
            timeout = limit if message == "fitting" else None
    return Outcome(HANG, limit)


def _serve(connection: Any) -> None:
    event.register("numba:compile", _Heartbeat(connection))
    while True:
        seed = connection.recv()
        try:
            connection.send(judge(seed, connection.send))
        except Exception:
            connection.send(Outcome(CRASH, detail=traceback.format_exc(-2)))


def outcomes(seeds: Iterable[int], limit: float) -> Iterator[tuple[int, Outcome]]:
    """Judge each seed in a worker, which is replaced if a fit takes over `limit` seconds or kills it."""
    context, worker = multiprocessing.get_context("spawn"), None
    for seed in seeds:
        if worker is None:
            ours, theirs = context.Pipe()
            worker = context.Process(target=_serve, args=(theirs,), daemon=True)
            worker.start()
            theirs.close()
        ours.send(seed)
        try:
            outcome = _await(ours, limit)
        except EOFError:
            outcome = Outcome(CRASH, detail="the process died")
        if outcome.verdict in (HANG, CRASH):
            worker.kill()
            worker = None
        yield seed, outcome
    if worker:
        worker.kill()


def main() -> None:
    parser = parser_for(__doc__, needs_data=False)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--limit", type=float, default=30, help="seconds after which a fit counts as hung")
    parser.add_argument("--slow", type=float, default=3, help="also show the fits that take this many seconds")
    args = parser.parse_args()
    seeds, by_verdict, times = args.seeds or range(args.first, args.first + args.count), defaultdict(list), {}
    for seed, (verdict, seconds, detail) in outcomes(seeds, args.limit):
        by_verdict[verdict].append(seed)
        times[seed] = seconds
        if args.seeds or verdict in (WARNED, *FAULTS) or seconds > args.slow:
            print(f"{seed}: {verdict}, {seconds:.2f} s: {draw(seed).summary}\n      {detail}", flush=True)
    slowest = max(times, key=times.__getitem__)
    print(
        f"\n{len(seeds):,} problems, {sum(times.values()):.0f} s of fitting; seed {slowest} took {times[slowest]:.1f} s"
    )
    for verdict in VERDICTS:
        found = by_verdict[verdict]
        examples = "" if verdict == OPTIMAL else " ".join(map(str, found[:12]))
        print(f"{len(found):6,} {len(found) / len(seeds):7.2%}  {verdict:58}{examples}")
    counts = {verdict: len(by_verdict[verdict]) for verdict in VERDICTS}
    if not args.seeds:
        record(args.json, "sweep", f"--first {args.first} --count {args.count}", counts=counts)
    raise SystemExit(any(by_verdict[fault] for fault in FAULTS))


if __name__ == "__main__":
    main()
