"""Finding a GPU: the only code that knows PyTorch or CuPy."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

INSTALL = 'pip install ".[gpu]" in a clone of widemargin'


class Device(NamedTuple):
    xp: Any  # an array API namespace
    place: Any  # its `device` argument
    free_bytes: Callable[[], float]
    to_host: Callable[[Any], np.ndarray]
    in_use: Callable[[], AbstractContextManager[Any]] = nullcontext  # surrounds all work on it

    def upload(self, array: np.ndarray) -> Any:
        return self.xp.asarray(np.require(array, requirements=["C", "W"]), device=self.place)


def torch_device(name: str, free_bytes: Callable[[], float]) -> Device:
    import torch
    from array_api_compat import torch as xp

    place = torch.device(name)
    return Device(xp, place, free_bytes, lambda a: a.cpu().numpy(), lambda: torch.autocast(place.type, enabled=False))


def _through_torch(number: int) -> Device | None:
    from torch import cuda

    def free_bytes() -> float:
        return cuda.mem_get_info(number)[0] + cuda.memory_reserved(number) - cuda.memory_allocated(number)

    return torch_device(f"cuda:{number}", free_bytes) if cuda.is_available() and number < cuda.device_count() else None


def _through_cupy(number: int) -> Device | None:
    import cupy
    from array_api_compat import cupy as xp

    if not cupy.is_available() or number >= cupy.cuda.runtime.getDeviceCount():
        return None
    place = cupy.cuda.Device(number)

    def free_bytes() -> float:
        return place.mem_info[0] + cupy.get_default_memory_pool().free_bytes()

    return Device(xp, place, free_bytes, cupy.asnumpy, lambda: cupy.cuda.Device(number))


_LIBRARIES = {"torch": _through_torch, "cupy": _through_cupy}


def open_device(name: str) -> Device:
    """The GPU called "cuda" or "cuda:N"."""
    match = re.fullmatch(r"cuda(?::(\d+))?", name)
    if not match:
        raise ValueError(f"device must be 'cpu', 'cuda' or a numbered GPU such as 'cuda:1'; got {name!r}.")
    installed = [library for library in _LIBRARIES if find_spec(library)]
    if not installed or not find_spec("array_api_compat"):
        raise ImportError(
            f"device={name!r} needs array-api-compat and either PyTorch or CuPy: {INSTALL}, or use device='cpu'."
        )
    for library in installed:
        if device := _LIBRARIES[library](int(match[1] or 0)):
            return device
    raise RuntimeError(
        f"device={name!r} was asked for, but {' and '.join(installed)} can find no such CUDA GPU. "
        "Check the driver and that the library is a CUDA build, or use device='cpu'."
    )
