"""Choosing how to hold rows, by how many of their entries are zero and not by the container they came in."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.runtime.jit import jit
from widemargin.runtime.memory import read_only
from widemargin.runtime.simd import peek, store
from widemargin.runtime.threads import parallel_map

SPARSE_SHARE = 0.25  # of entries that are not zero, below which sparse tiles are faster
FEW_ROWS = 600  # up to here, full enough sparse input is held densely, so that both give the same bits
SAMPLE = 64
MOST_COLUMNS = 2**31 - 1


def sample_of(X: Any) -> Any:
    return X[:: max(1, X.shape[0] // SAMPLE)]


def canonical(X: Any) -> Any:
    """Float64 CSR with sorted, unrepeated entries. The caller's matrix is left as it is."""
    if X.shape[1] > MOST_COLUMNS:
        raise ValueError(f"X has {X.shape[1]:,} columns; the limit is {MOST_COLUMNS:,}.")
    X = sp.csr_array(X, dtype=np.float64)
    if len(X.indices) and not 0 <= X.indices.min() <= X.indices.max() < X.shape[1]:
        raise ValueError(f"X has column indices outside 0 to {X.shape[1] - 1}: are they counted from 1?")
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


@jit
def _compress(X: np.ndarray, ends: np.ndarray, columns: np.ndarray, values: np.ndarray) -> int:
    """Append rows until the buffers might overflow, and return how many."""
    end, width = 0, X.shape[1]
    for row in range(len(X)):
        if end + width > len(columns):
            return row
        for first in range(0, width, 8):
            start = row * width + first
            if first + 8 <= width:
                occupied = False
                for k in range(8):
                    occupied |= peek(X, start + k) != 0
                if not occupied:
                    continue
            for k in range(min(8, width - first)):
                store(columns, end, first + k)
                store(values, end, peek(X, start + k))
                end += peek(X, start + k) != 0
        ends[row] = end
    return len(X)


def compressed(X: np.ndarray, threads: int = 1) -> Any:
    """A dense array as CSR, many times faster than SciPy's route through coordinates."""
    X = read_only(X, X.dtype if X.dtype == np.float32 else np.float64)
    height, width = X.shape
    step = max(1, (1 << 20) // width)

    def compress(first: int) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        rest, parts = X[first : first + step], []
        while len(rest):
            room = int(SPARSE_SHARE * rest.size) + width
            ends, columns, values = np.empty(len(rest), np.int32), np.empty(room, np.int32), np.empty(room)
            done = _compress(rest, ends, columns, values)
            parts.append((np.diff(ends[:done], prepend=0), columns[: ends[done - 1]], values[: ends[done - 1]]))
            rest = rest[done:]
        return parts

    pieces = [part for parts in parallel_map(compress, range(0, height, step), threads) for part in parts]
    lengths, columns, values = (np.concatenate(arrays) for arrays in zip(*pieces, strict=True))
    starts = np.zeros(height + 1, np.int32 if len(values) < 2**31 else np.int64)
    np.cumsum(lengths, out=starts[1:])
    return sp.csr_array((values, columns, starts), X.shape)


def dense_if_full(X: Any) -> Any:
    """A sparse matrix as an array, if it is full enough to give kernel values faster that way."""
    return X.toarray() if X.count_nonzero() >= SPARSE_SHARE * X.shape[0] * X.shape[1] else X


def best_storage(X: Any, threads: int = 1) -> Any:
    """X as a dense array or as canonical CSR, whichever makes kernel values faster."""
    height = X.shape[0]
    if sp.issparse(X):
        X = canonical(X)
        return dense_if_full(X) if height <= FEW_ROWS else X
    sample = X if height <= FEW_ROWS else sample_of(X)
    return compressed(X, threads) if np.count_nonzero(sample) < SPARSE_SHARE * sample.size else X


def typical_row(X: np.ndarray) -> np.ndarray:
    """A median of each column: a centre that outliers cannot move."""
    sample = np.sort(sample_of(X), axis=0)
    return sample[len(sample) // 2].astype(np.float64) if len(sample) else np.zeros(X.shape[1])


def centred_sparse(X: Any) -> tuple[Any, np.ndarray]:
    """X less a centre, and that centre. Only columns with no zeros can have a large offset, so only those move."""
    centre = np.zeros(X.shape[1])
    if X.shape[0] == 0 or np.bincount(X.indices[: X.indptr[min(SAMPLE, X.shape[0])]], minlength=1).max() < min(
        SAMPLE, X.shape[0]
    ):
        return X, centre
    full = np.flatnonzero(np.bincount(X.indices) == X.shape[0])
    if len(full) == 0:
        return X, centre
    centre[full] = typical_row(sample_of(X)[:, full].toarray())
    return sp.csr_array((X.data - centre[X.indices], X.indices, X.indptr), X.shape), centre
