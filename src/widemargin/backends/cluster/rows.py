"""Training rows, cut into one *shard* of consecutive rows for each worker."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.backends.cluster.chunks import stacked
from widemargin.backends.cluster.team import Team, brief
from widemargin.runtime.memory import physical_bytes

MESSAGE_BYTES = 32 << 20  # of rows in one message


class Picked:
    """Some rows of a shard, as a slice, a bit mask or indices, whichever is shortest to send."""

    def __init__(self, rows: np.ndarray, ascending: bool) -> None:
        self.first, self.span = (int(rows[0]), int(rows[-1] - rows[0]) + 1) if ascending else (0, 0)
        self.code: np.ndarray | None = None
        if not 0 < self.span <= 32 * len(rows):
            self.code = rows
        elif self.span > len(rows):
            mask = np.zeros(self.span, bool)
            mask[rows - self.first] = True
            self.code = np.packbits(mask)

    def indices(self) -> np.ndarray:
        if self.code is None:
            return np.arange(self.first, self.first + self.span)
        if self.code.dtype == np.uint8:
            return np.unpackbits(self.code).view(bool).nonzero()[0] + self.first
        return self.code.copy()  # writable, as compiled code expects


@brief
def _take(X: Any, rows: Picked) -> Any:
    return X.take(rows.indices(), axis=0) if isinstance(X, np.ndarray) else X[rows.indices()]


def _describe(X: Any) -> tuple[Any, int]:
    return X[:0], sum(part.nbytes for part in arrays_of(X))


def arrays_of(X: Any) -> list[np.ndarray]:
    return [X.indptr, X.indices, X.data] if sp.issparse(X) else [X]


def _memory(dask_worker: Any) -> float:
    return dask_worker.memory_manager.memory_limit or physical_bytes()


class ClusterRows:
    """A matrix whose rows stay on the workers, unless they are fetched. Shard k starts at row `bounds[k]`."""

    def __init__(self, team: Team, bounds: np.ndarray) -> None:
        self.team, self.bounds = team, bounds
        empties, sizes = zip(*team.call_all(_describe), strict=True)
        self.no_rows, self.nbytes = stacked(list(empties)), sum(sizes)
        self.shape = int(bounds[-1]), self.no_rows.shape[1]
        self.row_bytes = self.nbytes / self.shape[0]
        self.rows_a_message = max(1, int(MESSAGE_BYTES / self.row_bytes))
        self.copies: dict[str, Any] = {}  # futures of the whole matrix, by the worker that has one for whole solves

    @cached_property
    def worker_bytes(self) -> float:
        """The memory of the smallest worker."""
        return min(self.team.client.run(_memory, on_error="ignore").values(), default=0)

    def split(self, rows: np.ndarray) -> dict[int, tuple[Any, Picked]]:
        """For each shard with some of these rows: their places in `rows`, and which of its own they are."""
        ascending = bool((rows[1:] > rows[:-1]).all())
        order = None if ascending else rows.argsort(kind="stable")
        if order is not None:
            rows = rows[order]
            ascending = bool((rows[1:] > rows[:-1]).all())
        parts = (slice(start, end) for start, end in pairwise(rows.searchsorted(self.bounds).tolist()))
        return {
            shard: (part if order is None else order[part], Picked(rows[part] - self.bounds[shard], ascending))
            for shard, part in enumerate(parts)
            if part.stop > part.start
        }

    def by_shard(self, values: np.ndarray) -> list[np.ndarray]:
        """A vector with an entry for each row, cut as the rows are."""
        return np.split(values, self.bounds[1:-1])

    def __getitem__(self, rows: np.ndarray) -> "SomeRows":
        return SomeRows(self, rows)

    def fetch(self, rows: np.ndarray) -> Any:
        if len(rows) == 0:
            return self.no_rows
        if sp.issparse(self.no_rows):
            shares = self.split(rows)
            return _in_order(self._parts(shares), shares)
        out = np.empty((len(rows), self.shape[1]), self.no_rows.dtype)
        for start in range(0, len(rows), self.rows_a_message):
            run = slice(start, start + self.rows_a_message)
            shares = self.split(rows[run])
            for (places, _), part in zip(shares.values(), self._parts(shares), strict=True):
                out[run][places] = part
        return out

    def _parts(self, shares: dict[int, tuple[Any, Picked]]) -> list[Any]:
        return self.team.call(_take, {shard: (picked,) for shard, (_, picked) in shares.items()})


def _apply(X: Any, rows: Picked, function: bytes, threads: int) -> np.ndarray:
    return pickle.loads(function)(_take(X, rows), threads)


@dataclass(frozen=True)
class SomeRows:
    """Rows of `ClusterRows`, such as those that a fold holds out. A model predicts them where they are."""

    whole: ClusterRows
    numbers: np.ndarray
    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.numbers), self.whole.shape[1]

    def map(self, function: Callable[[Any, int], np.ndarray]) -> np.ndarray:
        from cloudpickle import dumps

        team, shares, packed = self.whole.team, self.whole.split(self.numbers), dumps(function)
        requests = {shard: (picked, packed, team.threads[shard]) for shard, (_, picked) in shares.items()}
        return _in_order(team.call(_apply, requests), shares)


def _in_order(parts: list[Any], shares: dict[int, tuple[Any, Picked]]) -> Any:
    return stacked(parts)[np.concatenate([np.r_[places] for places, _ in shares.values()]).argsort()]
