"""`block` and `product` for the built-in kernels, on this machine's cores."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.kernels.dense import DenseRows
from widemargin.kernels.gram import EXACT, Gram, Precision
from widemargin.kernels.islands import NEGLIGIBLE, WITHIN_ISLANDS, find_islands, spans
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.sparse import SparseRows
from widemargin.kernels.storage import typical_row
from widemargin.kernels.tiles import EXPONENTIAL, MOST_LANES, POWER, SPREAD, STORE, SUM, TANH, Recipe, Sink
from widemargin.kernels.twins import first_twins
from widemargin.runtime.cpu import HAS_PAIR_PRODUCTS, STRIP_BYTES
from widemargin.runtime.memory import round_up
from widemargin.runtime.threads import stop_if_cancelled, together

SHAPE_COST = 10  # of an exponential, in multiply-adds
THREAD_WORK = 6e6  # multiply-adds that repay waking a thread
CALL_WORK = 3e9  # multiply-adds for each thread between returns to Python
STAGED_ENTRIES = 1 << 20  # so that the staged rows stay in the L3 cache
SATURATED = 1e3
CANCELLATION = 1e4  # gamma |x|^2 beyond which distances come from differences, not from norms

_NO_INDICES = np.empty(0, np.int32)
_NOTHING = {dtype: np.empty(0, dtype) for dtype in (np.float32, np.float64)}


def _recipe(kernel: Kernel, differences: bool) -> Recipe:
    rate = kernel.gamma / math.log(2)
    if differences:
        return Recipe(EXPONENTIAL, gain=-rate)
    if kernel.function == "rbf":
        return Recipe(EXPONENTIAL, scale=math.sqrt(2 * rate), norm_weight=-0.5)
    if kernel.function == "linear":
        return Recipe(POWER)
    shape = POWER if kernel.function == "poly" else TANH
    return Recipe(shape, int(kernel.degree), math.sqrt(kernel.gamma), offset=float(kernel.coef0))


class TiledGram(Gram):
    """The Gram matrix of X, a dense array or canonical CSR; `against` gives that of other rows with X."""

    def __init__(self, kernel: Kernel, X: Any, threads: int = 1, centre: np.ndarray | None = None) -> None:
        self.kernel, self.threads, self.is_definite = kernel, threads, kernel.is_definite
        self.is_sparse = sp.issparse(X)
        if centre is None and not self.is_sparse:
            centre = typical_row(X) if kernel.function == "rbf" else np.zeros(X.shape[1])
        self.centre = centre
        self._found: dict[str, np.ndarray | None] = {}  # when first needed, and for all copies
        self.power = 1 if kernel.function == "laplacian" else None
        self.recipe = _recipe(kernel, differences=self.power is not None)
        self.rows = self.cols = self._held(X)
        self.cost = min(2 * self.cols.entries, X.shape[1]) + SHAPE_COST
        self._measure_rows()
        if kernel.function == "rbf" and not self.largest_size**2 < CANCELLATION:
            self.power, self.recipe, self.centre = 2, _recipe(kernel, differences=True), np.zeros(X.shape[1])
            self.rows = self.cols = self._held(X)
            self._measure_rows()
        # Differences run over every column that a panel uses.
        if self.is_sparse and self.power is not None and not self.cols.is_full:
            self.cost = 2 * min(X.shape[1], MOST_LANES * self.cols.entries) + SHAPE_COST
        if not self.largest_size < 1e150:
            raise ValueError(
                f"The {kernel.function} kernel's values on these rows overflow float64: "
                "scale the columns, or lower gamma or the degree."
            )
        self.diagonal_varies = self.recipe.shape == POWER
        self.precisions = (*self._rough_precisions(), EXACT)

    def _held(self, X: Any, reused: bool = True) -> Any:
        return SparseRows(X) if self.is_sparse else DenseRows(X, self.centre, reused)  # type: ignore[arg-type]

    def _measure_rows(self) -> None:
        recipe = self.recipe
        if self.power is not None:
            self.diagonal = self.sizes = np.ones(self.rows.X.shape[0])
        else:
            reach = self.rows.squared_norms(recipe.scale, self.threads) + abs(recipe.offset)
            if recipe.shape == POWER:
                with np.errstate(over="ignore"):
                    self.diagonal = reach**recipe.degree
                    self.sizes = np.sqrt(max(recipe.degree, 1) * self.diagonal)
            elif recipe.shape == TANH:  # which hides the error of a large inner product
                self.diagonal = np.tanh(reach)
                self.sizes = np.sqrt(np.minimum(np.minimum(25 * reach, 1 + reach), SATURATED))
            else:
                self.diagonal, self.sizes = np.ones(len(reach)), np.sqrt(1 + reach)
        self.largest_size = float(self.sizes.max(initial=0))

    def _rough_precisions(self) -> Iterator[Precision]:
        """The arithmetics faster than float64 whose range and rounding suit these rows."""
        largest = self.largest_size**2
        if self.power == 2 or not (1e-12 < largest < 1e12 and 1e-12 < abs(self.recipe.gain) < 1e12):
            return
        if self.recipe.shape == TANH and largest > 0.99 * SATURATED:
            return
        if self.power == 1:  # rows are not centred, so rounding them costs more the larger they are
            longest = math.sqrt(self.rows.squared_norms(1.0, self.threads).max())
            if self.kernel.gamma * math.sqrt(self.cost) * longest > 100:
                return
        is_wide = not self.is_sparse and 48 <= self.rows.entries <= 1 << 20
        if HAS_PAIR_PRODUCTS and is_wide and self.power is None and (self.recipe.shape == POWER or largest < 100):
            yield Precision(np.int32, np.float32, 5e-6)
        yield Precision(np.float32, np.float32, 6e-8 * (1 + math.sqrt(self.rows.entries) / 4))

    def twins(self) -> np.ndarray | None:
        if "twins" not in self._found:
            self._found["twins"] = first_twins(self.rows.X)
        return self._found["twins"]

    def _islands(self) -> np.ndarray | None:
        if "islands" not in self._found:
            is_spread_out = self.kernel.function == "rbf" and self.largest_size**2 > NEGLIGIBLE / 2
            self._found["islands"] = find_islands(self.rows.X, self.kernel.gamma) if is_spread_out else None
        return self._found["islands"]

    def product_precisions(self) -> tuple[Precision, ...]:
        return self.precisions if self._islands() is None else (*self.precisions[:-1], WITHIN_ISLANDS, EXACT)

    def against(self, X: Any, threads: int) -> "TiledGram":
        """The matrix with the rows of X, which is stored as ours is, and with our rows as its columns."""
        twin: Any = self.with_threads(threads)
        twin.rows = self._held(X, reused=False)
        return twin

    def row_sizes(self) -> np.ndarray:
        """`sizes` for the rows of a matrix made by `against`."""
        twin: Any = self.with_threads(self.threads)
        twin._measure_rows()
        return twin.sizes

    def _parts(self, lanes: int, staged: int, precision: Precision) -> Iterator[tuple[slice, list[slice], int]]:
        """Cut a job into staged runs, each with its runs of lanes and the threads that they can use."""
        stride = max(64, int(STAGED_ENTRIES * (2 if precision.word is np.int32 else 1) / max(self.cols.entries, 1)))
        for start in range(0, staged, stride):
            work = (min(stride, staged - start) + 20) * self.cost  # of one lane, with its way into the panel
            threads = min(self.threads, 1 + int(lanes * work / THREAD_WORK), -(-lanes // (MOST_LANES // 2)))
            step = threads * round_up(int(CALL_WORK / work) + 1, MOST_LANES)
            yield slice(start, start + stride), [slice(i, i + step) for i in range(0, lanes, max(step, 1))], threads
            stop_if_cancelled()

    def block(self, rows: np.ndarray, cols: np.ndarray, out: np.ndarray, precision: Precision = EXACT) -> None:
        cols = np.ascontiguousarray(cols)
        stride, nothing = out.strides[0] // out.itemsize, _NOTHING[np.float64]
        for part, runs, threads in self._parts(len(cols), len(rows), precision):
            staged = self.rows.stage(rows[part], self.recipe, precision, self.threads)
            for run in runs:
                sink = Sink(STORE, out[part.start, run], stride, nothing, nothing, *[_NO_INDICES] * 3)
                together(self.cols.sweep(cols[run], self.recipe, self.power, staged, sink, precision), threads)

    def product(self, rows: np.ndarray, cols: np.ndarray, weights: Any, precision: Precision = EXACT) -> np.ndarray:
        may_skip = precision is not EXACT and self.rows is self.cols and weights.ndim == 1 and len(cols) > MOST_LANES
        islands = self._islands() if may_skip else None
        if islands is None:
            return self._product(np.ascontiguousarray(rows), cols, weights, precision, None)
        by_row, by_col = (islands[side].argsort(kind="stable") for side in (rows, cols))
        out = np.empty(len(rows))
        out[by_row] = self._product(rows[by_row], cols[by_col], weights[by_col], precision, islands)
        return out

    def _product(
        self, rows: np.ndarray, cols: np.ndarray, weights: Any, precision: Precision, islands: np.ndarray | None
    ) -> np.ndarray:
        lanes, single = STRIP_BYTES // np.dtype(precision.dtype).itemsize, weights.ndim == 1
        count, values = (1, weights) if single else (weights.shape[1], weights.data)
        unit = precision.unit_of(values) if len(values) else 1.0
        values, sums = values / unit, np.zeros(round_up(len(rows), lanes) * count)
        nothing = _NOTHING[precision.dtype]
        for part, runs, threads in self._parts(len(rows), len(cols), precision):
            staged = self.cols.stage(cols[part], self.recipe, precision, self.threads)
            if single:
                use, table = SUM, (values[part], _NO_INDICES, _NO_INDICES)
            else:
                starts, outputs = (np.asarray(a, np.int32) for a in (weights.indptr[part.start :], weights.indices))
                use, table = SPREAD, (values, starts, outputs)
            for run in runs:
                near = _NO_INDICES if islands is None else spans(islands, rows[run], cols[part], lanes)
                sink = Sink(use, nothing, count, sums[run.start * count :], *table, near)
                together(self.rows.sweep(rows[run], self.recipe, self.power, staged, sink, precision), threads)
                stop_if_cancelled()
        if unit != 1:
            sums *= unit
        if single:
            return sums[: len(rows)]
        return sums.reshape(-1, count, lanes).transpose(0, 2, 1).reshape(-1, count)[: len(rows)]
