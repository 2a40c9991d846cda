"""Kernel values on a GPU, written against the array API standard."""

from widemargin.backends.gpu.gram import DeviceGram, require_device

__all__ = ["DeviceGram", "require_device"]
