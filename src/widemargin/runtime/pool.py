"""Threads that stay awake briefly between jobs.

A fit hands out hundreds of jobs a millisecond apart. Waking a sleeping core takes a good part of that,
and the scheduler then often puts the helper on the caller's own core.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from queue import SimpleQueue
from typing import Any

import numpy as np
from numba import types

from widemargin.runtime.jit import jit

LINGER = 10_000  # turns, each of which offers the core to others: a few milliseconds

_sched_yield = types.ExternalFunction("sched_yield", types.int32())


@jit
def _linger(waiting: np.ndarray) -> None:
    for _ in range(LINGER):
        if waiting[0] > 0:
            return
        _sched_yield()


class Pool:
    """Has as many threads as there have been jobs at once."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[tuple[Callable[[], None], Future[None]]] = SimpleQueue()
        self.lock, self.threads, self.open_jobs = threading.Lock(), 0, 0
        self.waiting = np.zeros(1, np.int64)

    def submit(self, work: Callable[[], None]) -> "Future[None]":
        future: Future[None] = Future()
        future.add_done_callback(self._close)
        with self.lock:
            self.open_jobs += 1
            self.waiting[0] += 1
            if self.threads < self.open_jobs:
                self.threads += 1
                threading.Thread(target=self._serve, name=f"widemargin-{self.threads}", daemon=True).start()
        self.jobs.put((work, future))
        return future

    def _close(self, _: Any) -> None:
        with self.lock:
            self.open_jobs -= 1

    def _run(self, work: Callable[[], None], future: "Future[None]") -> None:
        with self.lock:
            self.waiting[0] -= 1
        if future.set_running_or_notify_cancel():
            try:
                work()
            except BaseException as error:
                future.set_exception(error)
            else:
                future.set_result(None)

    def _serve(self) -> None:
        while True:
            self._run(*self.jobs.get())
            if os.name == "posix":
                _linger(self.waiting)


@cache
def shared_pool() -> Pool:
    if os.name == "posix":
        _linger(np.ones(1, np.int64))  # compiled here, since a fork must not find a helper holding Numba's lock
    return Pool()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=shared_pool.cache_clear)
