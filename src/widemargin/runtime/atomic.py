"""Writing a file so that a failure leaves the old one untouched."""

import os
import re
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether a path is a pipe, a device or a file that is already open, so that it cannot be replaced."""
    is_open = _descriptor(path) is not None or os.path.abspath(path).startswith("/proc/")
    return is_open or (Path(path).exists() and not Path(path).is_file())


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block ends without an error."""
    if (descriptor := _descriptor(path)) is not None and Path(path).is_file():
        # Opening /dev/stdout anew would empty the file that it is redirected to, and lose the place in it.
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, "draft")
            sys.stdout.flush()
            with open(Path(folder, "draft"), "rb") as content, open(descriptor, "wb", closefd=False) as stream:
                shutil.copyfileobj(content, stream)
        return
    if is_stream(path):
        yield Path(path)
        return
    final = Path(path).resolve()
    draft = final.with_name(f".{uuid.uuid4().hex}{final.suffix}")
    try:
        yield draft
        with open(draft, "rb+") as written:
            os.fsync(written.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        os.replace(draft, final)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _descriptor(path: str | os.PathLike[str]) -> int | None:
    """Which of this process's open files a path such as /dev/stdout stands for."""
    name = os.path.abspath(path)
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]+)", name)
    return int(numbered[1]) if numbered else {"/dev/stdout": 1, "/dev/stderr": 2}.get(name)
