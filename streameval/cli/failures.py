"""Errors and warnings as single lines on standard error, in the words of the command line.

A command only has to raise `StreamEvalError` or `OSError`: `main` runs it in `in_one_line`.
"""

import re
import sys
import warnings
from collections.abc import Callable
from typing import Any

from streameval.errors import StreamEvalError
from streameval.inputs.needs import ARGUMENTS
from streameval.metrics.text import printable

UNMET = 1
BAD_INPUT = 2
INTERRUPTED = 130
_MAX_WARNINGS = 10

_FLAGS = {
    'missing="skip"': "--skip-missing",
    "text_labels=True": "--text-labels",
    **{f"{name}=": argument.flag for name, argument in ARGUMENTS.items()},
    "y_true": "--true",
    "y_pred": "--pred",
    "y_score": "--score",
} | {
    f"{name}=": "--" + name.replace("_", "-")
    for name in (
        *("average", "classes", "pos_label", "threshold", "max_groups", "window", "every"),
        *("decimal", "delimiter", "encoding", "skip_rows"),
    )
}
_QUOTED = r"""(?<![\w])(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_KEYWORD = "|".join(map(re.escape, _FLAGS))
_REWORDED = re.compile(rf"""{_QUOTED}|(?<!\S)({_KEYWORD})(?=$|[\s,;)'"]|(?<==)-?\d+(?:$|\s))""")


def with_flags(message: str) -> str:
    """Replace the library's keywords by the flags that set them. Quoted data stays as it is."""

    def flag(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        has_value = re.match(r"""['"\d-]""", message[match.end() :])
        return _FLAGS[match[1]] + (" " if has_value else "")

    return _REWORDED.sub(flag, message)


def say(message: object) -> None:
    """Write one line to standard error, whatever the message holds."""
    print(f"streameval: {printable(message)}", file=sys.stderr)


def in_one_line(command: Callable[[], int]) -> int:
    """Run a command. Bad usage or input gives one line and the status 2."""
    seen: set[str] = set()

    def show(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in seen and len(seen) < _MAX_WARNINGS:
            seen.add(str(message))
            say(f"warning: {with_flags(str(message))}")

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = show
            return command()
    except StreamEvalError as error:
        say(with_flags(str(error)))
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else error)
    except ModuleNotFoundError as error:
        say(error)
    except KeyboardInterrupt:
        return INTERRUPTED
    return BAD_INPUT
