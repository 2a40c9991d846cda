"""Opening a data file, which may be gzipped, a pipe, or "-" for standard input."""

import gzip
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

FilePath = str | os.PathLike[str]


def source_name(path: FilePath) -> str:
    return "standard input" if path == "-" else os.fspath(path)


@contextmanager
def open_bytes(path: FilePath, seekable: bool = False) -> Iterator[Any]:
    """The file's content, unzipped. If it must be `seekable`, a pipe is first copied to a temporary file."""
    with ExitStack() as stack:
        file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        if seekable and (path == "-" or not file.seekable()):
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
            file.seek(0)
        try:
            yield stack.enter_context(gzip.open(file)) if file.peek(1)[:1] == b"\x1f" else file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{source_name(path)} is a damaged or incomplete gzip file: {error}") from None
