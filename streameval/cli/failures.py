"""Errors and warnings as single lines on standard error, in the words of the command line.

A command only has to raise `StreamEvalError` or `OSError`: `main` runs it in `in_one_line`.
"""

import contextlib
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from streameval.cli.exits import BAD_INPUT as BAD_INPUT
from streameval.cli.exits import CRASHED, INTERRUPTED, PIPE_CLOSED
from streameval.cli.exits import UNMET as UNMET
from streameval.errors import StreamEvalError
from streameval.inputs.needs import ARGUMENTS
from streameval.messages import Part, message_of
from streameval.monitor.store.urls import without_passwords
from streameval.results.text import printable

_MAX_WARNINGS = 10

_PARAMETERS = (
    *("default_label", "replace"),
    *("average", "classes", "pos_label", "threshold", "max_groups", "window", "every"),
    *("timezone", "origin", "key"),
    *("decimal", "delimiter", "encoding", "skip_rows", "escape", "sheet", "time_unit"),
    *("query", "join", "on", "where", "require", "require_each", "min_rows", "baseline"),
    "rank_by",
)
_FLAGS = (
    {'missing="skip"': "--skip-missing", "text_labels=True": "--text-labels"}
    | {"row_names=True": "--row-names", "refine=True": "--refine", "Compare": "streameval compare"}
    | dict.fromkeys(["ByUnit", "ByUnit inside the Compare"], "--unit")
    | {"backfill=True": "--backfill", "corrections=True": "--corrections"}
    | {name + sign: argument.flag for name, argument in ARGUMENTS.items() for sign in ("", "=")}
    | {f"{name}=": "--" + name.replace("_", "-") for name in _PARAMETERS}
)


def with_flags(problem: object) -> str:
    """Return the message of an error or a warning, with flags for the keywords it refers to."""

    def word(part: Part) -> Part:
        if part.kind in ("subject", "keyword") and part.text in _FLAGS:
            return Part(_FLAGS[part.text])
        if part.kind == "keyword" and part.refers_to in _FLAGS:
            return Part(f"{_FLAGS[part.refers_to]} {part.text.removeprefix(part.refers_to)}")
        return part

    return message_of(problem).reworded(word)


def say(message: object) -> None:
    """Write one line to standard error, whatever the message holds."""
    print(f"streameval: {without_passwords(printable(message))}", file=sys.stderr)


def in_one_line(command: Callable[[], int]) -> int:
    """Run a command. Bad usage or input gives one line, and only a crash a traceback."""
    seen: set[str] = set()

    def show(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in seen and len(seen) < _MAX_WARNINGS:
            seen.add(str(message))
            say(f"warning: {with_flags(message)}")

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = show
            status = command()
        print(end="", flush=True)
    except (Exception, KeyboardInterrupt, SystemExit) as error:
        status = _status_of(error)
    _drop_unwritten_output()
    return status


def _status_of(error: BaseException) -> int:
    # Typer, Rich and DuckDB each raise something of their own for a closed pipe or Ctrl-C.
    for cause in _causes(error):
        if isinstance(cause, KeyboardInterrupt):
            return INTERRUPTED
        if isinstance(cause, BrokenPipeError):
            return PIPE_CLOSED
    if isinstance(error, StreamEvalError):
        problem = with_flags(error)
    elif isinstance(error, OSError) and error.filename:
        problem = f"{error.filename}: {error.strerror}"
    elif isinstance(error, OSError | ModuleNotFoundError):
        problem = str(error)
    elif isinstance(error, SystemExit) and error.code in (0, None):
        return 0
    else:
        traceback.print_exception(error)
        return CRASHED
    with contextlib.suppress(OSError):
        say(problem)
    return BAD_INPUT


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__context__


def _drop_unwritten_output() -> None:
    """Python would fail again, and say so, when it flushes a closed pipe on its way out."""
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        try:
            stream.flush()
        except OSError:
            with open(os.devnull, "w") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), stream.fileno())
