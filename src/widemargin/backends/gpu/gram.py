"""`block` and `product` on a device. A tile is one matrix product and one elementwise function:

    K = shape([x, bias(x), 1] . [z, 1, bias(z) + offset])

for rows that are centred and scaled in float64 first. Kernels of distances that cannot go through norms (the
laplacian, and the RBF of far-flung rows) add up differences instead, a few columns at a time.
"""

import math
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from widemargin.backends.gpu import devices
from widemargin.backends.gpu.devices import Device
from widemargin.kernels.gram import EXACT, Gram, Precision
from widemargin.kernels.linear import LinearGram
from widemargin.kernels.tiled import TiledGram
from widemargin.runtime.threads import stop_if_cancelled

ROWS_SHARE = 0.4  # of the free memory, for rows that stay on the device; more are sent over as tiles need them
TILE_SHARE = 0.05  # for one tile, of which a few are alive at a time
LARGEST_TILE = 1 << 28  # bytes
LONGEST_SUM = 2048  # terms added in float32, before the sum goes on in float64
CALL_COST = 2e9  # multiply-adds: a few launches and one wait for the device, at a GPU's rate


def require_device(name: str, is_built_in: bool, is_sparse: bool) -> Device:
    device = devices.open_device(name)
    if not is_built_in:
        raise ValueError(f"device={name!r} computes only the built-in kernels: use device='cpu' for a supplied one.")
    if is_sparse:
        raise ValueError(f"device={name!r} takes dense rows: pass X.toarray(), or use device='cpu'.")
    return device


def keeps_float32(device: Device) -> bool:
    """Whether a float32 matrix product keeps all its bits. With TF32 switched on, 11 of the 24 are left."""
    values = np.full((256, 256), 1 + 2.0**-20, np.float32)
    product = device.upload(values) @ device.upload(np.eye(256, dtype=np.float32))
    return bool((device.to_host(product) == values).all())


class Points:
    """Dense rows as the device multiplies them: centred, scaled, and with their bias and a 1 as further columns."""

    def __init__(self, X: np.ndarray, gram: "DeviceGram", stay: bool) -> None:
        self.X, self.device, self.scale, self.norm_weight = X, gram.device, gram.scale, gram.norm_weight
        self.centre, self.whole = self.device.upload(np.asarray(gram.host.centre)), None
        if stay and len(X) and 8 * len(X) * (X.shape[1] + 2) < ROWS_SHARE * self.device.free_bytes():
            xp, step = self.device.xp, gram.most_rows
            self.whole = xp.empty((len(X), X.shape[1] + 2), dtype=xp.float64, device=self.device.place)
            for start in range(0, len(X), step):
                self.whole[start : min(start + step, len(X)), :] = self._prepared(X[start : start + step])

    def _prepared(self, X: np.ndarray) -> Any:
        xp = self.device.xp
        points = (xp.astype(self.device.upload(X), xp.float64, copy=False) - self.centre) * self.scale
        bias = xp.sum(points * points, axis=1, keepdims=True) * self.norm_weight
        return xp.concat([points, bias, xp.ones_like(bias)], axis=1)

    def take(self, rows: np.ndarray) -> Any:
        if self.whole is None:
            return self._prepared(self.X[rows])
        return self.device.xp.take(self.whole, self.device.upload(rows), axis=0)


class DeviceGram(Gram):
    """The matrix of `host`, whose rows are dense. The host measures the rows; the device computes the values."""

    is_sparse = False
    call_cost = CALL_COST

    def __init__(self, host: TiledGram, device: Device) -> None:
        self.host, self.device, self.kernel, self.threads = host, device, host.kernel, host.threads
        self.turn = threading.Lock()  # threads solve side by side, but only one at a time has tiles on the device
        self.is_definite, self.cost, self.diagonal_varies = host.is_definite, host.cost, host.diagonal_varies
        self.diagonal, self.sizes, self.largest_size = host.diagonal, host.sizes, host.largest_size
        if isinstance(host, LinearGram):
            self.origin, self.has_cheap_product = host.origin, True
        through_norms = self.kernel.function == "rbf" and host.power is None
        has_offset = self.kernel.function in ("poly", "sigmoid")
        self.scale = math.sqrt(self.kernel.gamma * (2 if through_norms else 1)) if through_norms or has_offset else 1.0
        self.norm_weight, self.offset = -0.5 if through_norms else 0.0, float(self.kernel.coef0) if has_offset else 0.0
        with device.in_use():
            self.tile_values = int(min(TILE_SHARE * device.free_bytes(), LARGEST_TILE)) // 8
            self.most_rows = max(1, self.tile_values // (host.cols.X.shape[1] + 2))
            self.rows = self.cols = Points(host.cols.X, self, stay=True)
            rough = [each for each in host.precisions if each.word is np.float32 and keeps_float32(device)]
        self.precisions = (*rough, EXACT)

    def against(self, X: np.ndarray, threads: int) -> "DeviceGram":
        """The matrix with the rows of X, and with our rows as its columns."""
        twin: Any = self.with_threads(threads)
        with self.turn, self.device.in_use():
            twin.host, twin.rows = self.host.against(X, threads), Points(X, self, stay=False)
        return twin

    def twins(self) -> np.ndarray | None:
        return self.host.twins()

    def row_sizes(self) -> np.ndarray:
        return self.host.row_sizes()

    def _runs(self, count: int, step: int) -> Iterator[slice]:
        step = max(1, min(step, self.most_rows))
        for start in range(0, count, step):
            yield slice(start, start + step)
            stop_if_cancelled()

    def _left(self, rows: np.ndarray, dtype: Any) -> Any:
        return self.device.xp.astype(self.rows.take(rows), dtype, copy=False)

    def _right(self, cols: np.ndarray, dtype: Any) -> Any:
        xp, points = self.device.xp, self.cols.take(cols)
        return xp.astype(xp.concat([points[:, :-2], points[:, -1:], points[:, -2:-1] + self.offset], axis=1), dtype)

    def _tile(self, left: Any, right: Any) -> Any:
        xp, function = self.device.xp, self.kernel.function
        if self.host.power is not None:
            return xp.exp(self._distances(left[:, :-2], right[:, :-2]) * -self.kernel.gamma)
        products = left @ right.T
        if function == "poly":
            return products ** int(self.kernel.degree)
        return xp.exp(products) if function == "rbf" else xp.tanh(products) if function == "sigmoid" else products

    def _distances(self, left: Any, right: Any) -> Any:
        xp, total, width = self.device.xp, 0.0, left.shape[1]
        step = max(1, self.tile_values // (left.shape[0] * right.shape[0]))
        for start in range(0, width, step):
            columns = slice(start, min(start + step, width))
            differences = xp.expand_dims(left[:, columns], axis=1) - xp.expand_dims(right[:, columns], axis=0)
            total = total + xp.sum(xp.abs(differences) if self.host.power == 1 else differences**2, axis=2)
        return total

    def _dtype(self, precision: Precision) -> Any:
        return self.device.xp.float64 if precision is EXACT else self.device.xp.float32

    def block(self, rows: np.ndarray, cols: np.ndarray, out: np.ndarray, precision: Precision = EXACT) -> None:
        dtype, width = self._dtype(precision), min(len(cols), self.tile_values, self.most_rows)
        with self.turn, self.device.in_use():
            for part in self._runs(len(cols), width):
                right = self._right(cols[part], dtype)
                for run in self._runs(len(rows), self.tile_values // width):
                    out[run, part] = self.device.to_host(self._tile(self._left(rows[run], dtype), right))

    def product(self, rows: np.ndarray, cols: np.ndarray, weights: Any, precision: Precision = EXACT) -> np.ndarray:
        out = np.zeros((len(rows), *weights.shape[1:]))
        if len(rows) and len(cols):
            with self.turn, self.device.in_use():
                if self.kernel.function == "linear" and weights.ndim == 1:
                    self._through_w(rows, cols, weights, out)
                else:
                    self._by_tiles(rows, cols, weights, precision, out)
        return out

    def _by_tiles(self, rows: np.ndarray, cols: np.ndarray, weights: Any, precision: Precision, out: Any) -> None:
        xp, dtype, outputs = self.device.xp, self._dtype(precision), math.prod(weights.shape[1:])
        unit = precision.unit_of(weights)
        width = max(1, min(len(cols), LONGEST_SUM, math.isqrt(self.tile_values), self.tile_values // outputs))
        for run in self._runs(len(rows), self.tile_values // max(width, outputs)):
            left, sums = self._left(rows[run], dtype), 0.0
            for part in self._runs(len(cols), width):
                own = weights[part] if weights.ndim == 1 else weights[part].toarray()
                own = self.device.upload((own / unit).astype(precision.dtype))
                sums = sums + xp.astype(self._tile(left, self._right(cols[part], dtype)) @ own, xp.float64)
            out[run] = self.device.to_host(sums) * unit

    def _through_w(self, rows: np.ndarray, cols: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
        parts = self._runs(len(cols), len(cols))
        w = sum(self.device.upload(weights[part]) @ self._right(cols[part], self._dtype(EXACT)) for part in parts)
        for run in self._runs(len(rows), len(rows)):
            out[run] = self.device.to_host(self.rows.take(rows[run]) @ w)
