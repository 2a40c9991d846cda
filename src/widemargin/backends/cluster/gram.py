"""`block` and `product` for rows that stay on the workers."""

import time
from typing import Any

import numpy as np

from widemargin.backends.cluster import shard
from widemargin.backends.cluster.chunks import stacked
from widemargin.backends.cluster.rows import ClusterRows
from widemargin.kernels.gram import EXACT, Gram, Precision
from widemargin.kernels.linear import LinearGram
from widemargin.kernels.tiled import TiledGram

THREAD_RATE = 1e11  # multiply-adds a second, about what one core's tiles reach
MESSAGE_WORK = 2e11  # multiply-adds for each thread in one request, so that an interrupted fit soon frees the workers


class ClusterGram(Gram):
    """The driver holds the rows of the latest block. For a product, the shorter side visits the longer one's shards."""

    is_thread_safe = False

    def __init__(self, X: ClusterRows, pattern: TiledGram, threads: int = 1) -> None:
        self.X, self.pattern, self.threads = X, pattern, threads
        self.precisions, self.is_definite, self.cost = pattern.precisions, pattern.is_definite, pattern.cost
        self.diagonal_varies = pattern.diagonal_varies
        if isinstance(pattern, LinearGram):
            self.origin = pattern.origin
        self.team = X.team.derived(shard.own_gram, [(pattern,)] * len(X.team))
        self.diagonal, self.sizes = np.concatenate(self.team.call_all(shard.measures), axis=1)
        self.worker_threads = sum(X.team.client.nthreads(list(set(self.team.addresses))).values())
        self.round_trip = min(self._round_trip() for _ in range(5))
        self.call_cost = self.round_trip * THREAD_RATE * self.worker_threads
        self._held, self._held_rows = np.empty(0, np.int64), X.no_rows
        self._place = np.full(X.shape[0], -1, np.int64)  # of each row in `_held`
        self.copies: dict[str, Any] = {}  # of the whole matrix, by the worker that was given one for whole solves

    def _round_trip(self) -> float:
        """The seconds that a call to every worker takes when there is nothing to compute."""
        start = time.perf_counter()
        self.team.call_all(shard.nothing)
        return time.perf_counter() - start

    def _rows(self, rows: np.ndarray) -> Any:
        """Some rows of X, of which only those outside the latest block are fetched."""
        places = self._place[rows]
        absent = places < 0
        if absent.all():
            return self.X[rows]
        if not absent.any():
            return self._held_rows[places]
        if isinstance(self._held_rows, np.ndarray):
            out = self._held_rows[places]
            out[absent] = self.X[rows[absent]]
            return out
        places[absent] = len(self._held) + np.arange(np.count_nonzero(absent))
        return stacked([self._held_rows, self.X[rows[absent]]])[places]

    def _hold(self, rows: np.ndarray) -> None:
        self._held_rows = self._rows(rows)
        self._place[self._held] = -1
        self._held, self._place[rows] = rows, np.arange(len(rows))

    def block(self, rows: np.ndarray, cols: np.ndarray, out: np.ndarray, precision: Precision = EXACT) -> None:
        if 4 * len(rows) < len(cols) and len(rows) * out.itemsize < self.X.row_bytes * np.mean(self._place[cols] < 0):
            return self._strip(rows, cols, out, precision)
        self._hold(np.union1d(rows, cols))
        held = self.pattern.against(self._held_rows, self.threads)
        shard.between(held, held, self.threads).block(self._place[rows], self._place[cols], out, precision)

    def _strip(self, rows: np.ndarray, cols: np.ndarray, out: np.ndarray, precision: Precision) -> None:
        """A block so flat that its values are shorter than its columns' rows."""
        visitors, shares = self._rows(rows), self.X.split(cols)
        requests = {member: (visitors, picked, precision) for member, (_, picked) in shares.items()}
        for (places, _), values in zip(shares.values(), self.team.call(shard.block, requests), strict=True):
            out[:, places] = values

    def product(self, rows: np.ndarray, cols: np.ndarray, weights: Any, precision: Precision = EXACT) -> np.ndarray:
        out = np.zeros((len(rows), *weights.shape[1:]))
        if len(rows) == 0 or len(cols) == 0:
            return out
        if isinstance(self.pattern, LinearGram) and weights.ndim == 1:
            self._through_w(rows, cols, weights, out)
        elif len(cols) <= len(rows) or len(cols) <= len(self._held):
            self._send_cols(rows, cols, weights, precision, out)
        else:
            self._send_rows(rows, cols, weights, precision, out)
        return out

    def _runs(self, visitors: int, hosts: int) -> list[slice]:
        by_work = max(1024, int(MESSAGE_WORK * self.worker_threads / (hosts * self.cost)))
        step = min(by_work, max(256, self.X.rows_a_message // len(self.team)))
        return [slice(start, start + step) for start in range(0, visitors, step)]

    def _send_cols(self, rows: np.ndarray, cols: np.ndarray, weights: Any, precision: Precision, out: Any) -> None:
        shares = self.X.split(rows)
        unit = 1.0 if precision is EXACT else float(abs(weights).max()) or 1.0  # keeps the replies in float32's range
        for run in self._runs(len(cols), len(rows)):
            visit = self._rows(cols[run]), weights[run] / unit, precision
            requests = {member: (picked, *visit) for member, (_, picked) in shares.items()}
            parts = self.team.call(shard.product_at_own, requests)
            for (places, _), values in zip(shares.values(), parts, strict=True):
                out[places] += values
        out *= unit

    def _send_rows(self, rows: np.ndarray, cols: np.ndarray, weights: Any, precision: Precision, out: Any) -> None:
        shares = [(member, picked, weights[places]) for member, (places, picked) in self.X.split(cols).items()]
        for run in self._runs(len(rows), len(cols)):
            visitors = self._rows(rows[run])
            requests = {member: (picked, visitors, own, precision) for member, picked, own in shares}
            out[run] = sum(self.team.call(shard.product_at_visitors, requests))

    def _through_w(self, rows: np.ndarray, cols: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
        requests = {member: (picked, weights[places]) for member, (places, picked) in self.X.split(cols).items()}
        w, shares = sum(self.team.call(shard.combination, requests)), self.X.split(rows)
        parts = self.team.call(shard.along, {member: (picked, w) for member, (_, picked) in shares.items()})
        for (places, _), values in zip(shares.values(), parts, strict=True):
            out[places] = values
