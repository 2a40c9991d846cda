"""Dask arrays and data frames, as runs of whole rows."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.kernels.storage import canonical


def active_client() -> Any:
    from distributed import get_client

    return get_client()


def chunks_of(X: Any) -> list[Any]:
    """The delayed chunks of a collection, each with every column."""
    if hasattr(X, "to_dask_array"):
        return list(X.to_delayed())
    whole_rows = X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X
    return list(whole_rows.to_delayed().ravel())


def as_rows(chunk: Any, finite: bool) -> Any:
    """A chunk as a float array or canonical CSR."""
    from sklearn.utils import check_array  # which the LIBSVM commands start without

    X = check_array(
        chunk, "csr", dtype=[np.float64, np.float32], ensure_all_finite=finite, ensure_min_samples=0, input_name="X"
    )
    return canonical(X) if sp.issparse(X) else X


def stacked(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    return sp.vstack([sp.csr_array(part) for part in parts]) if any(map(sp.issparse, parts)) else np.concatenate(parts)


def worker_threads() -> int:
    """The threads of the worker that runs this task."""
    from distributed import get_worker

    return int(get_worker().state.nthreads)


def ship(client: Any, value: Any) -> Any:
    """A future of `value`. Unlike scattered data, it outlives the workers that hold it."""
    import cloudpickle

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(cloudpickle.loads, cloudpickle.dumps(value), pure=False)
