"""From a Dask collection, in chunks of any shape, to shards."""

import zlib
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.backends.cluster.chunks import active_client, as_rows, chunks_of, stacked
from widemargin.backends.cluster.rows import ClusterRows, arrays_of
from widemargin.backends.cluster.team import Team, submit


def _checksum(X: Any) -> list[int]:
    return [zlib.crc32(np.ascontiguousarray(part)) for part in arrays_of(X)]  # type: ignore[arg-type]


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


def _workers(client: Any) -> list[str]:
    if workers := sorted(client.nthreads()):
        return workers
    raise ValueError("The Dask cluster has no workers. Start some, or call client.wait_for_workers(n) before fit.")


def in_step(X: Any, *columns: Any) -> tuple[Any, ...]:
    """X persisted, and then `columns`, such as the targets, with any Dask collection among them brought here.

    They are computed in one go, so that a shuffle behind both X and y happens once.
    """
    client = active_client()
    _workers(client)
    lazy = {place: column for place, column in enumerate(columns) if hasattr(column, "__dask_graph__")}
    X, *persisted = client.persist([X, *lazy.values()])
    here = dict(zip(lazy, client.gather(client.compute(persisted)), strict=True))
    return X, *(here.get(place, column) for place, column in enumerate(columns))


def spread(X: Any) -> ClusterRows:
    """A Dask collection as an equal shard for each worker."""
    client = active_client()
    workers = _workers(client)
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
    return ClusterRows(team, bounds)
