"""The one way in which this package compiles a function."""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# Compiled code allocates nothing, so it needs no reference counts, on which threads would contend.
# The fast-math flags leave NaN and infinity alone: both carry meaning here.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
    "fastmath": {"contract", "reassoc", "nsz"},
}


class _QuickCache(FunctionCache):
    """Loads machine code without first setting up Numba's compiler, which takes a third of a second."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


@cache
def _stamp(folder: Path) -> int:
    """A checksum of the compiled code in a folder."""
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return zlib.crc32(b"".join(text for text in sources if b"runtime.jit" in text or b"numba" in text))


def jit(function: Callable[..., Any]) -> Any:
    """Compile on first call, and keep the machine code on disk."""
    # Numba's cache watches only the function's own file; the stamp covers the files of its callees.
    package = Path(__file__).parents[1]
    folders = {Path(function.__code__.co_filename).parent, package / "kernels", package / "runtime"}
    stamp = sum(map(_stamp, folders)) % 2**32
    function.__qualname__ += f"_{stamp:08x}"
    compiled = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _QuickCache(function)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a function that only other compiled functions call."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return njit(**options)(function)


class _CompileNotice(event.Listener):
    """Says once, on a terminal, why the first fit waits."""

    said = False

    def on_start(self, started: event.Event) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("widemargin.")
        if ours and not self.said and sys.stderr is not None and sys.stderr.isatty():
            self.said = True
            print("widemargin: compiling for this CPU; later runs reuse the result", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
