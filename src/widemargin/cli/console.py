"""Talking to the user: labelled lines, progress and failures."""

import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, ParamSpec, TextIO

import typer

from widemargin.cli.libsvm.command import run

Arguments = ParamSpec("Arguments")
_LABEL_WIDTH = 13
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def command(body: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Make a command end with a message and an exit status, not a traceback, when its input is bad."""

    def run_body(*arguments: Arguments.args, **options: Arguments.kwargs) -> None:
        try:
            body(*arguments, **options)
        except OSError as error:
            if error.filename is None:
                raise
            raise ValueError(f"{error.filename}: {error.strerror}") from None
        except ValueError as error:
            raise ValueError(_printable(str(error))) from None

    @wraps(body)
    def guarded(*arguments: Arguments.args, **options: Arguments.kwargs) -> None:
        raise typer.Exit(run(lambda _: run_body(*arguments, **options), [], usage=""))

    return guarded


def say(label: str, *lines: str, file: TextIO | None = None) -> None:
    """Print lines in a column beside a label."""
    file = file or sys.stdout
    width = max(shutil.get_terminal_size().columns - _LABEL_WIDTH, 40) if file.isatty() else sys.maxsize
    for line in lines:
        for part in textwrap.wrap(_printable(line), width, break_long_words=False, break_on_hyphens=False):
            print(f"{label:<{_LABEL_WIDTH}}{part}", file=file, flush=True)
            label = ""


def progress(items: Iterable[Any] | None, description: str, unit: str) -> Any:
    """A bar that shows only on a terminal, and only once the wait is noticeable."""
    from tqdm import tqdm

    return tqdm(items, description, unit=f" {unit}", disable=None, leave=False, delay=0.5)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _printable(text: str) -> str:
    """Text from a file must not steer the terminal."""
    return _CONTROL.sub(lambda found: " " if found[0].isspace() else repr(found[0])[1:-1], text)
