"""Errors and warnings as single lines on standard error, in the words of the command line.

A command only has to raise `StreamEvalError` or `OSError`: `main` runs it in `in_one_line`.
"""

import sys
import warnings
from collections.abc import Callable
from typing import Any

from streameval.errors import StreamEvalError
from streameval.inputs.needs import ARGUMENTS
from streameval.messages import Part, message_of
from streameval.results.text import printable

UNMET = 1
BAD_INPUT = 2
INTERRUPTED = 130
_MAX_WARNINGS = 10

_PARAMETERS = (
    *("average", "classes", "pos_label", "threshold", "max_groups", "window", "every"),
    *("timezone", "origin", "key"),
    *("decimal", "delimiter", "encoding", "skip_rows"),
)
_FLAGS = (
    {'missing="skip"': "--skip-missing", "text_labels=True": "--text-labels"}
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
    print(f"streameval: {printable(message)}", file=sys.stderr)


def in_one_line(command: Callable[[], int]) -> int:
    """Run a command. Bad usage or input gives one line and the status 2."""
    seen: set[str] = set()

    def show(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in seen and len(seen) < _MAX_WARNINGS:
            seen.add(str(message))
            say(f"warning: {with_flags(message)}")

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = show
            return command()
    except StreamEvalError as error:
        say(with_flags(error))
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else error)
    except ModuleNotFoundError as error:
        say(error)
    except KeyboardInterrupt:
        return INTERRUPTED
    return BAD_INPUT
