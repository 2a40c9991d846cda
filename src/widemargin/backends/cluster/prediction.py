"""Applying a model to rows that are on a cluster."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.backends.cluster.chunks import active_client, as_rows, chunks_of, ship, worker_threads
from widemargin.backends.cluster.rows import SomeRows


def is_on_cluster(X: Any) -> bool:
    """Whether X is a Dask collection with a client to compute it. Without one it is just another array."""
    if not hasattr(X, "__dask_graph__") or "distributed" not in sys.modules:
        return type(X) is SomeRows
    try:
        active_client()
    except ValueError:
        return False
    return True


def _apply(function: Callable[[Any, int], np.ndarray], chunk: Any, abreast: int) -> np.ndarray | None:
    X = as_rows(chunk, finite=True)
    return function(X, max(1, worker_threads() // abreast)) if X.shape[0] else None


def map_chunks(function: Callable[[Any, int], np.ndarray], X: Any) -> np.ndarray:
    """`function(rows, threads)` of each chunk, computed where the chunk is, and joined here."""
    from dask import delayed

    if isinstance(X, SomeRows):
        return X.map(function)
    client, chunks = active_client(), chunks_of(X)
    abreast = -(-len(chunks) // max(len(client.nthreads()), 1))
    shipped = ship(client, function)
    results = client.gather(client.compute([delayed(_apply)(shipped, chunk, abreast) for chunk in chunks]))
    if all(result is None for result in results):
        raise ValueError("Found array with 0 samples, while a minimum of 1 is required.")
    return np.concatenate([result for result in results if result is not None])
