"""What a worker computes with its shard. Rows of other shards arrive with the request, as *visitors*."""

import copyreg
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.backends.cluster.chunks import worker_threads
from widemargin.backends.cluster.rows import Picked
from widemargin.kernels.gram import EXACT, Precision
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.tiled import TiledGram

# The tiles and the solver know `EXACT` by identity, so it travels by name.
copyreg.pickle(Precision, lambda precision: "EXACT" if precision is EXACT else (Precision, tuple(precision)))


def measured(pattern: TiledGram, X: Any, threads: int) -> TiledGram:
    """The Gram matrix of X, with the centre and the arithmetic of `pattern`."""
    gram = pattern.against(X, threads)
    gram.cols = gram.rows
    gram._measure_rows()
    return gram


def between(left: TiledGram, right: TiledGram, threads: int) -> TiledGram:
    """The matrix with the rows of `left`, and those of `right` as its columns."""
    gram: Any = left.with_threads(threads)
    gram.cols = right.rows
    return gram


def own_gram(X: Any, pattern: TiledGram) -> TiledGram:
    return measured(pattern, X, worker_threads())


def nothing(gram: TiledGram) -> None:
    pass


def measures(gram: TiledGram) -> np.ndarray:
    return np.stack([gram.diagonal, gram.sizes])


def block(gram: TiledGram, visitors: Any, cols: Picked, precision: Precision) -> np.ndarray:
    indices = cols.indices()
    out = np.empty((visitors.shape[0], len(indices)), precision.dtype)
    pair = between(gram.against(visitors, gram.threads), gram, gram.threads)
    pair.block(np.arange(len(out)), indices, out, precision)
    return out


def product_at_own(gram: TiledGram, rows: Picked, visitors: Any, weights: Any, precision: Precision) -> np.ndarray:
    """K[rows, visitors] @ weights, in the precision's own type: more digits would only lengthen the reply."""
    pair = between(gram, gram.against(visitors, gram.threads), gram.threads)
    values = pair.product(rows.indices(), np.arange(visitors.shape[0]), weights, precision)
    return values.astype(precision.dtype, copy=False)


def product_at_visitors(gram: TiledGram, cols: Picked, visitors: Any, weights: Any, precision: Precision) -> np.ndarray:
    """K[visitors, cols] @ weights."""
    pair = gram.against(visitors, gram.threads)
    return pair.product(np.arange(visitors.shape[0]), cols.indices(), weights, precision)


def combination(gram: Any, cols: Picked, weights: np.ndarray) -> np.ndarray:
    """For a linear kernel, this shard's part of w."""
    return gram.combination(cols.indices(), weights)


def along(gram: TiledGram, rows: Picked, w: np.ndarray) -> np.ndarray:
    """For a linear kernel, the products of some rows with w."""
    size = float(np.abs(w).max()) or 1.0
    line = TiledGram(Kernel("linear"), sp.csr_array(w[None] / size) if gram.is_sparse else w[None] / size)
    line.rows, line.threads = gram.rows, gram.threads
    return line.product(rows.indices(), np.zeros(1, np.int64), np.array([size]))
