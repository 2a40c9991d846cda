"""What the four tools share: LIBSVM's style of flags, and its way of failing.

Flags such as `-w-1 5`, `-log2c -5,15,2` and a `-h` that is not help are outside what argparse and Click parse.
"""

import atexit
import gc
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Spares the last collection, which takes a fifth of a short run once Numba is loaded. No file is left open for it.
atexit.register(gc.freeze)


class UsageError(ValueError):
    """The command line is wrong, so the usage text is worth showing."""


@dataclass(frozen=True)
class Flag:
    """A flag that takes `words` values. With `suffixed`, the rest of its own word is a value too: `-w-1 5`."""

    name: str
    convert: Callable[..., Any] = str
    words: int = 1
    suffixed: bool = False


def switch(name: str) -> Flag:
    return Flag(name, lambda: True, words=0)


def number(word: str) -> float:
    try:
        if not math.isnan(value := float(word)):
            return value
    except ValueError:
        pass
    raise ValueError("expected a number")


def finite(word: str) -> float:
    if math.isinf(value := number(word)):
        raise ValueError("expected a finite number")
    return value


def whole(word: str) -> int:
    if (value := finite(word)) % 1:
        raise ValueError("expected a whole number")
    return int(value)


def one_of(*choices: Any) -> Callable[[str], Any]:
    """A converter from 0, 1, 2... to the choices."""

    def choose(word: str) -> Any:
        if not 0 <= (place := whole(word)) < len(choices):
            raise ValueError(f"expected a number from 0 to {len(choices) - 1}")
        return choices[place]

    return choose


def parse(argv: Sequence[str], flags: Mapping[str, Flag], files: range) -> tuple[dict[str, Any], list[str]]:
    """Split a command line into values by flag name, and file names. A suffixed flag collects a list."""
    values: dict[str, Any] = {}
    names: list[str] = []
    rest = list(argv)
    while rest:
        word = rest.pop(0)
        if word == "-" or not word.startswith("-"):
            names.append(word)
            continue
        flag = flags.get(word) or flags.get(word[:2])
        # LIBSVM reads one letter only, so there -gamma works but -coef0 sets C.
        if flag is None or not (word in flags or flag.suffixed or word[1:] == flag.name):
            raise UsageError(f"Unknown option: {word}")
        given, rest = rest[: flag.words], rest[flag.words :]
        if len(given) < flag.words:
            raise UsageError(f"{word} lacks its value")
        try:
            if flag.suffixed:
                values.setdefault(flag.name, []).append(flag.convert(word[2:], *given))
            else:
                values[flag.name] = flag.convert(*given)
        except ValueError as error:
            raise ValueError(f"{word} {' '.join(given)}: {error}") from None
    if len(names) not in files:
        raise UsageError(f"unexpected word: {names[-1]}" if len(names) >= files.stop else "a file name is missing")
    return values, names


def run(tool: Callable[[list[str]], None], argv: list[str], usage: str) -> int:
    """Run a tool and return its exit status. Usage goes to stdout, warnings and errors to stderr."""
    if "--help" in argv:
        print(usage, end="")
        return 0
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            tool(argv)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `svm-scale data | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (ValueError, OSError, MemoryError) as error:
        if isinstance(error, UsageError):
            print(usage, end="")
        print(f"ERROR: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    return 0


def warn(message: str) -> None:
    print(f"WARNING: {message}", file=sys.stderr)


@contextmanager
def failing_as(complaint: str, path: str) -> Iterator[None]:
    """Word a failure to use `path` as LIBSVM does, for the scripts that match its messages."""
    try:
        yield
    except OSError as error:
        if error.filename != path:
            raise
        raise ValueError(f"{complaint} {path}: {error.strerror}") from None


def check_output(complaint: str, path: str, *inputs: str) -> None:
    """Refuse, before any long work, an output that has nowhere to go or would replace an input."""
    output = Path(path)
    if output.is_dir() or not output.absolute().parent.is_dir():
        raise ValueError(f"{complaint} {path}: {'it is a folder' if output.is_dir() else 'no such folder'}")
    if output.is_file() and any(_is_read_from(output, name) for name in inputs):
        raise ValueError(f"{complaint} {path}: it is also an input; choose another name")


def _is_read_from(file: Path, name: str) -> bool:
    """Whether the input `name`, which is "-" for standard input, is this file."""
    try:
        return os.path.samestat(file.stat(), os.stat(0 if name == "-" else name))
    except OSError:  # reading it will say why
        return False
