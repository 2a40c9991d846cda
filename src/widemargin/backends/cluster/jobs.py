"""Whole solves, such as class pairs, folds and grid points, dealt out to workers that each get a copy of the rows."""

import io
import math
import operator
import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from widemargin.backends.cluster import shard
from widemargin.backends.cluster.chunks import ship, stacked
from widemargin.backends.cluster.gram import ClusterGram
from widemargin.backends.cluster.rows import SomeRows
from widemargin.backends.cluster.team import submit
from widemargin.checkpoint import Checkpoint
from widemargin.kernels.gram import Gram
from widemargin.kernels.tiled import TiledGram
from widemargin.runtime.progress import GapBar
from widemargin.solver import Settings

COPY_SHARE = 0.25  # of a worker's memory that X may take; joining the shards needs as much again
FEW_ROWS = 100_000  # in a solve, below which round trips outweigh the help of further workers
BATCHES = 32  # for each thread, at most


def suits_workers(gram: ClusterGram, jobs: int, rows_each: float) -> bool:
    """Whether to deal the jobs out, or else to run them in turn with every worker sharing in each product."""
    if jobs < 2 or (jobs < len(gram.team) and rows_each > FEW_ROWS):
        return False
    return gram.X.nbytes <= COPY_SHARE * gram.X.worker_bytes


def _with_time_left(settings: Settings, seconds: float) -> Settings:
    return replace(settings, deadline=time.monotonic() + seconds)


def _packed(jobs: Sequence[Callable[[Gram], Any]], gram: ClusterGram) -> tuple[bytes, list[TiledGram]]:
    """The jobs, less what they close over that belongs to the driver, and the pattern of each Gram matrix in them."""
    from cloudpickle import Pickler
    from tqdm import tqdm

    patterns: list[TiledGram] = []

    class Packer(Pickler):
        def persistent_id(self, value: Any) -> int | str | None:
            if isinstance(value, ClusterGram) and value.X is gram.X:
                if value.pattern not in patterns:
                    patterns.append(value.pattern)
                return patterns.index(value.pattern)
            return "rows" if value is gram.X else "watcher" if isinstance(value, GapBar | tqdm | Checkpoint) else None

        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, SomeRows):
                return operator.getitem, (value.whole, value.numbers)
            if isinstance(value, Settings) and value.deadline < math.inf:  # each machine has a clock of its own
                return _with_time_left, (replace(value, deadline=math.inf), value.deadline - time.monotonic())
            return super().reducer_override(value)

    packed = io.BytesIO()
    Packer(packed, protocol=5).dump((jobs, gram))
    return packed.getvalue(), patterns


class Unpacked:
    """The jobs, over a worker's copy X of the rows."""

    def __init__(self, packed: tuple[bytes, list[TiledGram]], X: Any) -> None:
        self.packed, self.X = packed, X
        stand_ins: dict[Any, Any] = {"rows": X, "watcher": None}
        stand_ins |= {number: shard.own_gram(X, pattern) for number, pattern in enumerate(packed[1])}

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, name: Any) -> Any:
                return stand_ins[name]

        self.jobs, self.gram = Unpacker(io.BytesIO(packed[0])).load()

    def __reduce__(self) -> tuple[Any, ...]:
        return Unpacked, (self.packed, self.X)

    def run(self, X: Any, batch: range, threads: int) -> list[Any]:
        """X tells Dask what it would have to move to run these jobs elsewhere."""
        share = self.gram.with_threads(min(threads, self.gram.threads))
        return [self.jobs[index](share) for index in batch]


def on_workers(
    jobs: Sequence[Callable[[Gram], Any]], gram: ClusterGram, done: Callable[[int, Any], None] | None = None
) -> list[Any]:
    """The result of each job. Jobs are pickled, and find None in place of a progress bar or a checkpoint."""
    from distributed import as_completed

    client = gram.team.client
    workers = dict(sorted(client.nthreads().items())[: len(jobs)])
    size, threads = 1 + len(jobs) // (BATCHES * sum(workers.values())), max(1, sum(workers.values()) // len(jobs))
    batches = (range(start, min(start + size, len(jobs))) for start in range(0, len(jobs), size))
    packed, copies, own_jobs = ship(client, _packed(jobs, gram)), gram.X.copies, {}
    for worker in workers:
        if worker not in copies:
            copies[worker] = submit(client, worker, stacked, gram.X.team.members)
        own_jobs[worker] = submit(client, worker, Unpacked, packed, copies[worker])
    running: dict[Any, tuple[str, range]] = {}
    finishing, results = as_completed(), [None] * len(jobs)

    def deal(worker: str) -> None:
        if batch := next(batches, None):
            future = submit(client, worker, Unpacked.run, own_jobs[worker], copies[worker], batch, threads)
            running[future] = worker, batch
            finishing.add(future)

    try:
        for turn in range(max(workers.values()) + 1):  # one in reserve, so that no worker waits for the driver
            for worker, count in workers.items():
                if turn <= count:
                    deal(worker)
        for future in finishing:
            worker, batch = running.pop(future)
            deal(worker)
            for index, result in zip(batch, future.result(), strict=True):
                results[index] = result
                if done:
                    done(index, result)
    finally:
        client.cancel(list(running))
    return results
