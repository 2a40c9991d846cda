"""Training rows, cut into one *shard* of consecutive rows for each worker."""

import zlib
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.backends.cluster.chunks import active_client, as_rows, chunks_of, stacked
from widemargin.backends.cluster.team import Team, brief, submit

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
    return X[:0], sum(part.nbytes for part in _arrays(X))


def _arrays(X: Any) -> list[np.ndarray]:
    return [X.indptr, X.indices, X.data] if sp.issparse(X) else [X]


class ClusterRows:
    """A matrix whose rows stay on the workers. Indexing it by an array of row numbers fetches those rows."""

    def __init__(self, team: Team, bounds: np.ndarray) -> None:
        self.team, self.bounds = team, bounds
        empties, sizes = zip(*team.call_all(_describe), strict=True)
        self.no_rows, self.nbytes = stacked(list(empties)), sum(sizes)
        self.shape = int(bounds[-1]), self.no_rows.shape[1]
        self.row_bytes = self.nbytes / self.shape[0]
        self.rows_a_message = max(1, int(MESSAGE_BYTES / self.row_bytes))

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

    def __getitem__(self, rows: np.ndarray) -> Any:
        if len(rows) == 0:
            return self.no_rows
        if sp.issparse(self.no_rows):
            places, parts = zip(*self._fetch(rows), strict=True)
            return stacked(list(parts))[np.concatenate([np.r_[place] for place in places]).argsort()]
        out = np.empty((len(rows), self.shape[1]), self.no_rows.dtype)
        for start in range(0, len(rows), self.rows_a_message):
            run = slice(start, start + self.rows_a_message)
            for place, part in self._fetch(rows[run]):
                out[run][place] = part
        return out

    def _fetch(self, rows: np.ndarray) -> list[tuple[Any, Any]]:
        shares = self.split(rows)
        parts = self.team.call(_take, {shard: (picked,) for shard, (_, picked) in shares.items()})
        return [(place, part) for (place, _), part in zip(shares.values(), parts, strict=True)]


def _checksum(X: Any) -> list[int]:
    return [zlib.crc32(np.ascontiguousarray(part)) for part in _arrays(X)]  # type: ignore[arg-type]


def _shard(chunks: list[Any], cuts: list[slice]) -> tuple[Any, list[int]]:
    X = stacked([as_rows(chunk, finite=False)[cut] for chunk, cut in zip(chunks, cuts, strict=True)])
    X = X if sp.issparse(X) else np.ascontiguousarray(X)
    return X, _checksum(X)


def _checksum_of(shard: tuple[Any, list[int]]) -> list[int]:
    return shard[1]


def _unchanged(shard: tuple[Any, list[int]], checksum: list[int]) -> Any:
    if shard[1] != checksum:
        raise ValueError(
            "A worker was lost, and its rows of X came out differently when Dask computed them again. "
            "Store X in files, or seed whatever is random in it."
        )
    return shard[0]


def _height(chunk: Any) -> int:
    return int(chunk.shape[0])


def spread(X: Any, *columns: Any) -> tuple[Any, ...]:
    """X as `ClusterRows`, and then `columns`, such as the targets, with any Dask collection among them brought here."""
    client = active_client()
    workers = sorted(client.nthreads())
    if not workers:
        raise ValueError("The Dask cluster has no workers. Start some, or call client.wait_for_workers(n) before fit.")
    # In one go, so that a shuffle behind both X and y happens once, and leaves them in step.
    lazy = {place: column for place, column in enumerate(columns) if hasattr(column, "__dask_graph__")}
    X, *persisted = client.persist([X, *lazy.values()])
    here = dict(zip(lazy, client.gather(client.compute(persisted)), strict=True))
    chunks = client.compute(chunks_of(X))
    edges = np.cumsum([0, *client.gather(client.map(_height, chunks))])
    if edges[-1] == 0:
        raise ValueError("Found array with 0 samples, while a minimum of 1 is required.")
    bounds = np.unique(np.arange(len(workers) + 1) * edges[-1] // len(workers))
    shards = []
    for worker, (start, end) in zip(workers, pairwise(bounds.tolist()), strict=False):
        used = ((edges[:-1] < end) & (edges[1:] > start)).nonzero()[0]
        cuts = [slice(max(start - edge, 0), end - edge) for edge in edges[used].tolist()]
        shards.append(submit(client, worker, _shard, [chunks[i] for i in used], cuts))
    first = Team(client, shards)
    team = first.derived(_unchanged, [(checksum,) for checksum in first.call_all(_checksum_of)])
    return ClusterRows(team, bounds), *(here.get(place, column) for place, column in enumerate(columns))
