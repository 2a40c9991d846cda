"""The Typer application that gathers the commands."""

import io
import sys
from typing import Annotated

import typer

import widemargin
from widemargin.cli import LIBSVM_TOOLS, main
from widemargin.cli.explain import explain
from widemargin.cli.predict import predict
from widemargin.cli.train import train

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (train, predict, explain):
    app.command(no_args_is_help=True)(command)


def _run_libsvm_tool(context: typer.Context) -> None:
    raise typer.Exit(main([str(context.info_name), *context.args]))


for name, summary in LIBSVM_TOOLS.items():
    app.command(name, help=summary, context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(
        _run_libsvm_tool
    )


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"widemargin {widemargin.__version__}")
        raise typer.Exit


@app.callback()
def _describe(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Support vector machines, from a data file to a tuned model and its predictions."""


def run_app(argv: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label need not fit the terminal's encoding
    try:
        app(argv, prog_name="widemargin")
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0
