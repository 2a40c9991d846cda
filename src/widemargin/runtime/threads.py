"""Sharing work among threads. Compiled functions release the GIL."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, wait
from functools import cache
from typing import TypeVar

from widemargin.runtime.pool import shared_pool

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 512

_job = threading.local()


def fork_safe_lock() -> "threading.Lock":
    """A lock that a forked child never finds held."""
    lock = threading.Lock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


@cache
def _cores() -> int:
    from joblib import cpu_count  # knows about affinity and container quotas

    return int(cpu_count())


def thread_count(n_jobs: int | None = None) -> int:
    """The threads that `n_jobs` asks for. None means all cores, or a joblib or Dask worker's share of them."""
    if n_jobs is None:
        share = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(int(share), _cores())) if share.isdigit() else _cores()
    return min(n_jobs, MOST_THREADS) if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


def together(work: Callable[[], None], threads: int) -> None:
    """Call `work` here and on up to `threads - 1` other threads. The calls share out the job among themselves."""
    if threads <= 1:
        return work()
    helpers = [shared_pool().submit(work) for _ in range(threads - 1)]
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()


def stop_if_cancelled() -> None:
    """End this task if another of the same `parallel_map` has failed, as on Ctrl-C."""
    if any(failures for failures in getattr(_job, "failures", ())):
        raise CancelledError


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """`function` of each item, in order. Of several errors, the first to occur is raised."""
    if min(threads, len(items)) <= 1:
        return [function(item) for item in items]
    results: dict[int, Result] = {}
    failures: list[BaseException] = []
    tickets, outer = iter(range(len(items))), getattr(_job, "failures", ())

    def work() -> None:
        before, _job.failures = getattr(_job, "failures", ()), (*outer, failures)
        try:
            for index in tickets:
                stop_if_cancelled()
                results[index] = function(items[index])
        except BaseException as error:
            failures.append(error)
        finally:
            _job.failures = before

    helpers = [shared_pool().submit(work) for _ in range(min(threads, len(items)) - 1)]
    try:
        work()
        wait([helper for helper in helpers if not helper.cancel()])
    except BaseException as error:  # Ctrl-C while waiting
        failures.append(error)
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]
