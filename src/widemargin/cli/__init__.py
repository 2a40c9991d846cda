"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import sys
from importlib import import_module

LIBSVM_TOOLS = {
    "svm-train": "Train a model, as LIBSVM's svm-train does.",
    "svm-predict": "Predict with a LIBSVM model, as svm-predict does.",
    "svm-scale": "Scale LIBSVM text, as svm-scale does.",
    "svm-grid": "Search C and gamma, as LIBSVM's grid.py does.",
}


def main(argv: list[str] | None = None) -> int:
    """Run a command and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    if argv and argv[0] in LIBSVM_TOOLS:  # before Typer, which would take `-h 0` and `-w-1 5` for its own
        return import_module(f"widemargin.cli.libsvm.{argv[0].removeprefix('svm-')}").main(argv[1:])
    from widemargin.cli.app import run_app

    return run_app(argv)
