"""The commands, gathered."""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import streameval
from streameval.cli import monitor
from streameval.cli.evaluate import compare, evaluate
from streameval.cli.failures import BAD_INPUT, say
from streameval.cli.listing import metrics
from streameval.cli.segments import segments
from streameval.cli.states import merge, show

# Typer has its own copy of Click in some releases, and depends on Click in others.
_BAD_USAGE: type[Exception] = next(
    cls for cls in typer.BadParameter.__mro__ if cls.__name__ == "ClickException"
)

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
for command in (evaluate, compare, segments, merge, show, metrics):
    app.command()(command)
app.add_typer(monitor.app, name="monitor")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"streameval {streameval.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Streaming, mergeable evaluation metrics: one answer, however the data is split."""


def run(arguments: Sequence[str] | None) -> int:
    """Run the command that the arguments name, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may be in any script
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        status = typer.main.get_command(app).main(arguments, "streameval", standalone_mode=False)
    except _BAD_USAGE as error:
        say(" ".join(getattr(error, "format_message", error.__str__)().split()))
        return BAD_INPUT
    return status if isinstance(status, int) else 0
