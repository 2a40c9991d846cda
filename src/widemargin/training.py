"""From rows, targets and a formulation to a fitted `Model`."""

import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from widemargin import multiclass
from widemargin.backends import cluster, gpu
from widemargin.checkpoint import Checkpoint, Coefficients, digest, row_checksums
from widemargin.errors import NotSeparableError
from widemargin.formulations import Formulation, Machine, Task
from widemargin.kernels.factory import WHOLE_CALL_ROWS, checked_gamma, training_gram
from widemargin.kernels.gram import Gram
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.storage import best_storage, canonical
from widemargin.kernels.supplied import SuppliedGram, row_count, take_rows
from widemargin.kernels.tiled import TiledGram
from widemargin.model import Model
from widemargin.runtime.memory import physical_bytes
from widemargin.runtime.progress import GapBar
from widemargin.runtime.threads import parallel_map
from widemargin.solver import Settings, Solution, Start, Status, solve

Result = TypeVar("Result")

THREAD_WORK = 3e5  # rows squared, summed over the machines, that repay fitting them side by side
COEFFICIENT_BYTES = 32  # in the table, in its machine, and while packing one into the other
BLOCK_BYTES = 40e6  # of the largest block that a machine usually holds


@dataclass(frozen=True)
class TrainingSet:
    """The rows with a positive weight, ready for the solver. Tasks and machines number them as `gram` does."""

    X: Any  # as the caller gave it
    kernel: Kernel  # with gamma as a number
    gram: Gram
    kept: np.ndarray  # the rows of `gram` to train on
    callers_rows: np.ndarray  # for each row of `gram`, its row in X
    targets: np.ndarray  # for each row of `gram`: the number of its class, or a real number
    weights: np.ndarray
    classes: int  # 0 unless classifying
    checkpoint: str | os.PathLike[str] | None = None  # where `train` keeps its progress

    def tasks(self) -> Sequence[Callable[[], Task]]:
        """Makers of the task of each machine."""
        rows = self.kept
        if not self.classes:
            return [lambda: Task(rows, self.targets[rows], self.weights[rows])]
        codes = self.targets[rows]
        members = [rows[codes == code] for code in range(self.classes)]

        def task(positive: int, negative: int) -> Task:
            both = rows if self.classes == 2 else np.concatenate([members[positive], members[negative]])
            return Task(both, np.where(self.targets[both] == positive, 1.0, -1.0), self.weights[both])

        return [partial(task, *pair) for pair in multiclass.pairs(self.classes)]


class Trained(NamedTuple):
    model: Model
    machines: list[Machine]
    extras: list[Any]  # what `then` returned for each machine


def refuse_if_too_large(classes: int, rows: int, plane_width: int = 0) -> None:
    machines = classes * (classes - 1) // 2
    if (
        classes > multiclass.MOST_CLASSES
        or COEFFICIENT_BYTES * (classes - 1) * rows + 8 * machines * plane_width > physical_bytes()
    ):
        raise ValueError(
            f"{classes:,} classes on {rows:,} rows would take {machines:,} machines, one for each pair, and "
            f"more memory than there is (the limit is {multiclass.MOST_CLASSES:,} classes). "
            "Is the target an ID, or a number to regress on?"
        )


def prepare(
    X: Any,
    targets: np.ndarray,
    weights: np.ndarray,
    kernel: Kernel,
    formulation: Formulation,
    threads: int = 1,
    gamma: float | str | None = None,
    gamma_weights: np.ndarray | None = None,
    device: str = "cpu",
) -> TrainingSet:
    """A classifier's `targets` number its classes from 0, and each class has a row of positive weight.

    `gamma`, which may be "scale" or "auto", replaces the kernel's. "scale" counts rows by `gamma_weights`, if given.
    """
    kept = callers_rows = (weights > 0).nonzero()[0]
    classes = int(targets[kept].max()) + 1 if formulation.is_classifier else 0
    refuse_if_too_large(classes, len(kept), X.shape[1] if kernel.function == "linear" and not sp.issparse(X) else 0)
    rows, zero_sum = X, formulation.kind != "one_class"
    gamma, shares = kernel.gamma if gamma is None else gamma, weights if gamma_weights is None else gamma_weights
    if isinstance(X, cluster.ClusterRows):
        kernel, pattern = cluster.survey(X, kernel, gamma, shares * (weights > 0), zero_sum)
        spread = cluster.ClusterGram(X, pattern, threads)
        return TrainingSet(X, kernel, spread, kept, np.arange(len(weights)), targets, weights, classes)
    found = None if device == "cpu" else gpu.require_device(device, kernel.is_built_in, sp.issparse(X))
    if kernel.is_built_in:
        if len(kept) < len(weights):
            rows, targets, weights, shares = take_rows(X, kept), targets[kept], weights[kept], shares[kept]
            kept = np.arange(len(kept))
        rows = rows if found else best_storage(rows, threads)
        kernel = replace(kernel, gamma=checked_gamma(gamma, rows, shares, threads))
    else:
        callers_rows = np.arange(len(weights))
    gram = training_gram(kernel, rows, threads, zero_sum)
    if found and isinstance(gram, TiledGram):
        gram = gpu.DeviceGram(gram, found)
    return TrainingSet(X, kernel, gram, kept, callers_rows, targets, weights, classes)


def side_by_side(
    jobs: Sequence[Callable[[Gram], Result]],
    gram: Gram,
    rows_each: float,
    cache_bytes: float,
    done: Callable[[int, Result], None] | None = None,
) -> list[Result]:
    """Run solves on threads or workers of their own, where that beats sharing them within each and memory allows.

    A job on a worker cannot change what it closes over. `done` hears each job's number and result, in this process.
    """
    if isinstance(gram, cluster.ClusterGram) and cluster.suits_workers(gram, len(jobs), rows_each):
        return cluster.on_workers(jobs, gram, done)

    def run(index: int, gram: Gram) -> Result:
        result = jobs[index](gram)
        if done:
            done(index, result)
        return result

    abreast = min(gram.threads, int(cache_bytes / min(8 * rows_each**2, BLOCK_BYTES)))
    if len(jobs) < 2 * abreast or abreast < 2 or len(jobs) * rows_each**2 < THREAD_WORK or not gram.is_thread_safe:
        return [run(index, gram) for index in range(len(jobs))]
    share = gram.with_threads(gram.threads // abreast)
    return parallel_map(lambda index: run(index, share), range(len(jobs)), abreast)


def _earlier_coefficients(previous: Model | None, data: TrainingSet) -> Callable[[int, Task], np.ndarray] | None:
    """What a model fitted before gave the rows of each task, if it has the same machines."""
    if previous is None or len(previous.counts) != max(data.classes, 1):
        return None
    by_machine = previous.by_machine

    def coefficients(machine: int, task: Task) -> np.ndarray:
        known = np.zeros(max(row_count(data.X), previous.support.max(initial=0) + 1))
        part = slice(*by_machine.indptr[machine : machine + 2])
        known[previous.support[by_machine.indices[part]]] = by_machine.data[part]
        return known[data.callers_rows[task.rows]]

    return coefficients


def _open_checkpoint(path: str | os.PathLike[str], data: TrainingSet, formulation: Formulation) -> Checkpoint:
    """It belongs to the problem. Settings that leave the optimum where it is may change between runs."""
    X, kernel, kept = data.X, data.kernel, data.kept
    rows = np.concatenate(X.team.call_all(row_checksums)) if isinstance(X, cluster.ClusterRows) else row_checksums(X)
    weights = np.stack([data.callers_rows[kept], data.weights[kept]])
    inputs = {"X": rows, "y": data.targets[kept].astype(np.float64), "weights": weights}
    settings = asdict(formulation) | {"kernel": kernel.function if isinstance(kernel.function, str) else "callable"}
    if isinstance(data.gram, SuppliedGram):  # a function is known only by what it returns
        inputs["kernel values"] = data.gram.values(kept[:16], kept[-16:]).astype(np.float32)
    else:
        settings |= {"gamma": float(kernel.gamma), "degree": int(kernel.degree), "coef0": float(kernel.coef0)}
    return Checkpoint(path, {name: digest(values) for name, values in inputs.items()}, settings)


def train(
    data: TrainingSet,
    formulation: Formulation,
    settings: Settings,
    previous: Model | None = None,
    verbose: bool = False,
    then: Callable[[Gram, Task, Solution, Machine], Any] | None = None,
) -> Trained:
    """Fit every machine, starting from the checkpoint or `previous`. `then` sees each solution before it is dropped."""
    tasks, earlier = data.tasks(), _earlier_coefficients(previous, data)
    checkpoint = None if data.checkpoint is None else _open_checkpoint(data.checkpoint, data, formulation)
    saved = checkpoint.saved if checkpoint else None
    rows_each = 2 * len(data.kept) / max(data.classes, 2)
    lanes = data.gram.worker_threads if isinstance(data.gram, cluster.ClusterGram) else data.gram.threads
    bar = GapBar(len(tasks), settings.tol) if verbose else None

    def watch(index: int, gap: float, beta: np.ndarray) -> None:
        if bar:
            bar.show(index, gap)
        if checkpoint:
            checkpoint.note(index, beta)

    def fit(
        index: int, waiting: int, resumed: Coefficients | None, gram: Gram
    ) -> tuple[Machine, Any, Coefficients | None]:
        task, own = tasks[index](), settings
        if bar or checkpoint:
            own = replace(own, watch=partial(watch, index))
        if settings.deadline < math.inf:  # leave the later machines their share of the time
            abreast = 1 if isinstance(gram, cluster.ClusterGram) else lanes / gram.threads
            now, share = time.monotonic(), min(1, abreast / waiting)
            own = replace(own, deadline=now + (settings.deadline - now) * share)
        problem = formulation.problem(gram, task)
        start = Start(formulation.seed(problem, earlier(index, task))) if earlier else None
        if resumed is not None and len(resumed.places):
            start = Start(resumed.beta(len(problem.reward)))
        solution = solve(gram, problem, own, start)
        machine = formulation.best_machine(gram, task, own, solution)
        is_needed = saved is not None or machine.status is Status.MAX_TIME
        reached = Coefficients.of(solution.beta) if is_needed else None
        return machine, then(gram, task, solution, machine) if then else None, reached

    def done(place: int, result: tuple[Machine, Any, Any]) -> None:
        index = pending[place]
        if bar:
            bar.show(index, result[0].kkt_violation, finished=True)
        if checkpoint:
            checkpoint.note(index, result[2])

    pending, extras = list(range(len(tasks))), [None] * len(tasks)
    starts: dict[int, Coefficients | None] = dict(saved or {})
    fitted: dict[int, Machine] = {}
    try:
        while pending:  # machines that ran out of their share of the time go on with what the others left
            jobs = [partial(fit, index, len(pending) - place, starts.get(index)) for place, index in enumerate(pending)]
            results = side_by_side(jobs, data.gram, rows_each, settings.cache_bytes, done)
            for index, (machine, extra, reached) in zip(pending, results, strict=True):
                before = fitted[index].iterations if index in fitted else 0
                fitted[index] = machine._replace(iterations=before + machine.iterations) if before else machine
                extras[index], starts[index] = extra, reached
            has_time = time.monotonic() < settings.deadline
            pending = [index for index in pending if has_time and fitted[index].status is Status.MAX_TIME]
    except NotSeparableError as error:
        raise _naming_rows(error, data) from None
    finally:
        if bar:
            bar.close()
        if checkpoint:
            checkpoint.save()
    machines = list(fitted.values())
    return Trained(assemble(data, machines), [_honest(data, machine) for machine in machines], extras)


def _naming_rows(error: NotSeparableError, data: TrainingSet) -> NotSeparableError:
    rows = data.callers_rows[error.rows].tolist()
    named = ", ".join(map(str, sorted(rows[:10]))) + (f" and {len(rows) - 10:,} more" if len(rows) > 10 else "")
    return NotSeparableError(
        f"{error}, to float64's precision: rows {named} (counted from 0) together rule it out. "
        "Use a finite C, such as C=1, which lets rows cross the margin at a price.",
        rows,
    )


def _honest(data: TrainingSet, machine: Machine) -> Machine:
    """Without a positive semidefinite kernel there is no primal problem, and so no duality gap."""
    gram = data.gram
    is_definite = gram.looks_definite(machine.rows) if isinstance(gram, SuppliedGram) else gram.is_definite
    return machine if is_definite else machine._replace(duality_gap=math.nan)


def assemble(data: TrainingSet, machines: Sequence[Machine]) -> Model:
    if data.classes:
        supports, coefficients = [machine.rows for machine in machines], [machine.coefficients for machine in machines]
        support, counts, table = multiclass.pack(supports, coefficients, data.targets, data.classes)
    else:
        support, counts, table = machines[0].rows, np.array([len(machines[0].rows)]), machines[0].coefficients[None]
    support, intercepts = data.callers_rows[support], np.array([machine.intercept for machine in machines])
    if not (np.isfinite(table).all() and np.isfinite(intercepts).all()):
        raise ValueError("The dual coefficients or intercepts are not finite: scale the columns.")
    holds_all_rows = callable(data.kernel.function) and row_count(data.X) <= WHOLE_CALL_ROWS
    if holds_all_rows or data.kernel.function == "precomputed":
        vectors = data.X if holds_all_rows else None
    else:
        vectors = data.X.fetch(support) if isinstance(data.X, cluster.ClusterRows) else take_rows(data.X, support)
        if data.kernel.is_built_in:
            vectors = canonical(vectors) if sp.issparse(vectors) else np.asarray(vectors, np.float64)
    model = Model(data.kernel, vectors, support, counts, table, intercepts, holds_all_rows)
    origin = getattr(data.gram, "origin", None)  # a linear kernel's rows were measured from here
    if origin is not None and origin.any():
        intercepts -= model.hyperplanes @ origin
    return model
