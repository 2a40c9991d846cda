"""Aligned and reusable buffers: the first touch of fresh memory costs more than most uses of it."""

import os
import threading
from typing import Any

import numpy as np

from widemargin.runtime.cpu import LINE_BYTES

KEPT_BYTES = 16 << 20  # of each named buffer, by each thread

_kept = threading.local()


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned(count: int, dtype: Any) -> np.ndarray:
    """A flat array of zeros that starts on a cache line."""
    size = round_up(count * np.dtype(dtype).itemsize, LINE_BYTES)
    raw = np.zeros(size + LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % LINE_BYTES
    return raw[start : start + size].view(dtype)


def scratch(name: str, count: int, dtype: Any) -> np.ndarray:
    """This thread's buffer of that name and type: at least `count` long, holding what was last left in it."""
    buffers: dict[Any, np.ndarray] = vars(_kept)
    buffer = buffers.get((name, dtype))
    if buffer is None or len(buffer) < count:
        buffer = aligned(count + count // 2, dtype)
        if count * buffer.itemsize <= KEPT_BYTES:
            buffers[name, dtype] = buffer
    return buffer


def read_only(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A contiguous view that compiled code cannot write to. Writable and mapped input then share one compilation."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def physical_bytes() -> float:
    """The machine's memory, where the system tells."""
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else float("inf")
