"""A fitted SVM: one or more machines that share their support vectors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin import multiclass
from widemargin.backends.cluster import is_on_cluster, map_chunks
from widemargin.backends.gpu import DeviceGram, require_device
from widemargin.kernels.factory import WHOLE_CALL_ROWS
from widemargin.kernels.gram import EXACT, Gram
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.linear import LinearGram
from widemargin.kernels.storage import best_storage, canonical, centred_sparse, compressed
from widemargin.kernels.supplied import CallableGram, PrecomputedGram, evaluate, row_count, take_rows
from widemargin.kernels.tiled import TiledGram

CHUNK_VALUES = 1 << 22  # decision values, or entries of converted input, held at a time
DENSE_PLANES = 1 << 24  # entries
ROUGH_WORK = 2e7  # multiply-adds, from which a first pass in low precision pays


@dataclass
class Model:
    """`support`, `counts`, `table` and `intercepts` are laid out and signed as scikit-learn's attributes are."""

    kernel: Kernel
    vectors: Any  # the support vectors; None for a precomputed kernel
    support: np.ndarray
    counts: np.ndarray  # of support vectors in each class; one number if there are no classes
    table: np.ndarray
    intercepts: np.ndarray
    holds_all_rows: bool = False  # `vectors` is the whole training set, as a kernel function may expect
    device: str = "cpu"  # where kernel values are computed

    @cached_property
    def weights(self) -> Any:
        """The coefficients: a vector for one machine, or CSR with a column for each."""
        return np.array(self.table[0]) if len(self.table) == 1 else multiclass.unpack(self.table, self.counts)

    @cached_property
    def by_machine(self) -> Any:
        """The coefficients as CSR with a row for each machine."""
        return sp.csr_array(self.weights.T if len(self.table) > 1 else self.table)

    @cached_property
    def hyperplanes(self) -> Any:
        """For a linear kernel, each machine's w as a row. Sparse if the vectors are and the array would be large."""
        by_machine = self.by_machine
        if sp.issparse(self.vectors) and len(self.intercepts) * self.vectors.shape[1] > DENSE_PLANES:
            vectors = canonical(self.vectors)
            return (by_machine @ (vectors if (by_machine.data > 0).all() else centred_sparse(vectors)[0])).tocsc()
        gram = LinearGram(best_storage(self.vectors), centred=True)
        planes = np.empty((self.vectors.shape[1], len(self.intercepts))).T  # the order that a sparse product wants
        for machine, plane in enumerate(planes):
            part = slice(*by_machine.indptr[machine : machine + 2])
            weights = by_machine.data[part]
            plane[:] = gram.combination(by_machine.indices[part].astype(np.int64), weights)
            if (weights > 0).all():  # one class; any other machine's sum is zero, less rounding that must not count
                plane += weights.sum() * gram.origin
        return planes

    @cached_property
    def _own_gram(self) -> TiledGram | DeviceGram:
        if self.device == "cpu":
            return TiledGram(self.kernel, best_storage(self.vectors))
        device = require_device(self.device, self.kernel.is_built_in, sp.issparse(self.vectors))
        return DeviceGram(TiledGram(self.kernel, self.vectors), device)

    def gram(self, X: Any, threads: int = 1) -> tuple[Gram, np.ndarray]:
        """The kernel values of the rows of X, and the columns in it of the support vectors."""
        function, support, own = self.kernel.function, self.support.astype(np.int64), np.arange(len(self.support))
        if function == "precomputed":
            if X.shape[1] <= support.max(initial=-1):
                raise ValueError(f"X has {X.shape[1]} columns, but needs one for each training row.")
            return PrecomputedGram(X), support
        if callable(function):
            if self.holds_all_rows:
                return PrecomputedGram(evaluate(function, X, self.vectors)), support
            return CallableGram(function, X, self.vectors), own
        if sp.issparse(X):
            X = canonical(X) if self._own_gram.is_sparse else X.toarray()
        elif self._own_gram.is_sparse:
            X = compressed(X, threads)
        return self._own_gram.against(X, threads), own

    def _chunks(self, X: Any) -> Iterator[Any]:
        if self.device != "cpu":
            _ = self._own_gram  # refuses a missing GPU, even for a kernel that would not use it
        width = len(self.intercepts)
        if self.kernel.is_built_in and self.kernel.function != "linear" and sp.issparse(X):
            width += 0 if self._own_gram.is_sparse else X.shape[1]
        elif callable(self.kernel.function):
            width += WHOLE_CALL_ROWS
        elif self.kernel.is_built_in and not sp.issparse(X):
            width += X.shape[1] // 2  # it may have to be converted
        count, step = row_count(X), max(64, CHUNK_VALUES // width)
        if count <= step:
            yield X
            return
        for start in range(0, count, step):
            yield (
                X[start : start + step]
                if self.kernel.is_built_in
                else take_rows(X, np.arange(count)[start : start + step])
            )

    def _values(self, X: Any, threads: int) -> np.ndarray:
        if self.kernel.function == "linear":
            values = X @ self.hyperplanes.T
            values = values.toarray() if sp.issparse(values) else values
        else:
            gram, cols = self.gram(X, threads)
            values = gram.product(np.arange(row_count(X)), cols, self.weights).reshape(-1, len(self.intercepts))
        if not np.isfinite(values).all():
            raise ValueError(
                "The decision values of these rows overflow float64: were they scaled as the training rows were?"
            )
        return values + self.intercepts

    def decision_values(self, X: Any, threads: int = 1, then: Callable[[np.ndarray], np.ndarray] | None = None) -> Any:
        """f(x) in float64, with a column for each machine. `then` reduces them, a chunk of rows at a time."""
        if is_on_cluster(X):
            return map_chunks(partial(replace(self).decision_values, then=then), X)  # a copy has no caches to send
        chunks = (self._values(chunk, threads) for chunk in self._chunks(X))
        return np.concatenate([then(values) if then else values for values in chunks])

    def classify(self, X: Any, threads: int = 1) -> np.ndarray:
        """The number of the class that float64's decision values vote for."""
        if is_on_cluster(X):
            return map_chunks(replace(self).classify, X)
        return np.concatenate([self._classify(chunk, threads) for chunk in self._chunks(X)])

    def _classify(self, X: Any, threads: int) -> np.ndarray:
        classes, count = len(self.counts), row_count(X)
        is_tiled = self.kernel.is_built_in and self.kernel.function != "linear"
        if not is_tiled or count < 64 or count * len(self.support) * self._own_gram.cost < ROUGH_WORK:
            return multiclass.winners(self._values(X, threads), classes)
        gram, cols = self.gram(X, threads)
        assert isinstance(gram, TiledGram | DeviceGram)
        rows, precision = np.arange(count), gram.precisions[0]
        values = gram.product(rows, cols, self.weights, precision).reshape(count, -1)
        values += self.intercepts
        if precision is not EXACT:
            size = 2 * gram.largest_size
            doubtful = multiclass.undecided(values, classes, 6 * precision.error * size * self._error_scales)
            if self.kernel.function != "rbf":  # whose values vanish, errors and all, far from the support vectors
                doubtful |= ~(gram.row_sizes() <= size) | ~np.isfinite(values).all(axis=1)
            again = doubtful.nonzero()[0]
            if len(again):
                values[again] = self._values(X[again], threads)
        return multiclass.winners(values, classes)

    @cached_property
    def _error_scales(self) -> np.ndarray:
        return np.sqrt(np.atleast_1d(self._own_gram.sizes**2 @ (self.weights * self.weights)))
