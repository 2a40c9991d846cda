"""`block` and `product` for rows that stay on the workers."""

import time
from typing import Any

import numpy as np

from widemargin.backends.cluster import shard
from widemargin.backends.cluster.held import Held
from widemargin.backends.cluster.rows import ClusterRows
from widemargin.kernels.gram import EXACT, Gram, Precision
from widemargin.kernels.linear import LinearGram
from widemargin.kernels.tiled import TiledGram

THREAD_RATE = 1e11  # multiply-adds a second, about what one core's tiles reach
STRAGGLERS = 1 / 8  # of a flat block's columns, whose rows are fetched so that the driver can compute it
MESSAGE_WORK = 2e11  # multiply-adds for each thread in one request, so that an interrupted fit soon frees the workers


class ClusterGram(Gram):
    """A block is computed on the driver. For a product, the shorter side's rows visit the longer side's shards."""

    def __init__(self, X: ClusterRows, pattern: TiledGram, threads: int = 1) -> None:
        self.X, self.pattern, self.threads = X, pattern, threads
        self.precisions, self.is_definite, self.cost = pattern.precisions, pattern.is_definite, pattern.cost
        self.diagonal_varies = pattern.diagonal_varies
        if isinstance(pattern, LinearGram):
            self.origin, self.has_cheap_product = pattern.origin, True
        self.team = X.team.derived(shard.own_gram, [(pattern,)] * len(X.team))
        self.diagonal, self.sizes = np.concatenate(self.team.call_all(shard.measures), axis=1)
        self.worker_threads = sum(self.team.threads)
        self.round_trip = min(self._round_trip() for _ in range(5))
        self.call_cost = self.round_trip * THREAD_RATE * self.worker_threads
        self.held = Held(X)

    def _round_trip(self) -> float:
        """The seconds that a call to every worker takes when there is nothing to compute."""
        start = time.perf_counter()
        self.team.call_all(shard.nothing)
        return time.perf_counter() - start

    def block(self, rows: np.ndarray, cols: np.ndarray, out: np.ndarray, precision: Precision = EXACT) -> None:
        if self.held.lacks(cols) > len(rows) + STRAGGLERS * len(cols):
            return self._strip(rows, cols, out, precision)
        self.held.allow_for(max(len(rows), len(cols)))
        held, places = self.held.hold(np.concatenate([rows, cols]))
        gram = self.pattern.against(held, self.threads)
        shard.between(gram, gram, self.threads).block(places[: len(rows)], places[len(rows) :], out, precision)

    def _strip(self, rows: np.ndarray, cols: np.ndarray, out: np.ndarray, precision: Precision) -> None:
        """A few rows against many columns, whose own rows had better stay where they are."""
        visitors, shares = self.held.take(rows), self.X.split(cols)
        requests = {member: (visitors, picked, precision) for member, (_, picked) in shares.items()}
        for (places, _), values in zip(shares.values(), self.team.call(shard.block, requests), strict=True):
            out[:, places] = values

    def product(self, rows: np.ndarray, cols: np.ndarray, weights: Any, precision: Precision = EXACT) -> np.ndarray:
        out = np.zeros((len(rows), *weights.shape[1:]))
        if len(rows) == 0 or len(cols) == 0:
            return out
        self.held.allow_for(len(cols))
        if isinstance(self.pattern, LinearGram) and weights.ndim == 1:
            self._through_w(rows, cols, weights, out)
        elif len(cols) <= len(rows):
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
        unit = precision.unit_of(weights)
        for run in self._runs(len(cols), len(rows)):
            visit = self.held.take(cols[run]), weights[run] / unit, precision
            requests = {member: (picked, *visit) for member, (_, picked) in shares.items()}
            parts = self.team.call(shard.product_at_own, requests)
            for (places, _), values in zip(shares.values(), parts, strict=True):
                out[places] += values
        out *= unit

    def _send_rows(self, rows: np.ndarray, cols: np.ndarray, weights: Any, precision: Precision, out: Any) -> None:
        shares = [(member, picked, weights[places]) for member, (places, picked) in self.X.split(cols).items()]
        for run in self._runs(len(rows), len(cols)):
            visitors = self.held.take(rows[run])
            requests = {member: (picked, visitors, own, precision) for member, picked, own in shares}
            out[run] = sum(self.team.call(shard.product_at_visitors, requests))

    def _through_w(self, rows: np.ndarray, cols: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
        requests = {member: (picked, weights[places]) for member, (places, picked) in self.X.split(cols).items()}
        w, shares = sum(self.team.call(shard.combination, requests)), self.X.split(rows)
        parts = self.team.call(shard.along, {member: (picked, w) for member, (_, picked) in shares.items()})
        for (places, _), values in zip(shares.values(), parts, strict=True):
            out[places] = values
