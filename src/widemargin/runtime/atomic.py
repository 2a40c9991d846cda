"""Writing a file so that a failure leaves the old one untouched."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block ends without an error."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device has no content to protect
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
