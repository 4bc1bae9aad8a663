"""The command's exit statuses, which hold from its first moment.

Python loads the whole package before `main` runs, so the package loads this module first.
It must import nothing that is slow.
"""

import os
import signal
import sys
import traceback
from pathlib import PurePath
from typing import Any

UNMET = 1
BAD_INPUT = 2
CRASHED = 70  # EX_SOFTWARE. Python's own 1 would read as a condition that is not met
INTERRUPTED = 128 + 2  # as a shell reports SIGINT
PIPE_CLOSED = 128 + 13  # and SIGPIPE


def _is_the_command() -> bool:
    """While `python -m` loads a package, argv[0] is "-m", in the place of the module's name."""
    program = next(iter(sys.argv), "")
    if program == "-m" and len(sys.argv) <= len(sys.orig_argv):
        return sys.orig_argv[-len(sys.argv)].removeprefix("-m") == "streameval"
    return PurePath(program).name in ("streameval", "streameval.exe")


def _stop(*_: Any) -> None:
    os._exit(INTERRUPTED)  # there is nothing to tidy yet, and a library's import may swallow errors


def _crash(*error: Any) -> None:
    traceback.print_exception(*error)
    os._exit(CRASHED)


def guard_start() -> None:
    """In the command's own process, give Ctrl-C and crashes their statuses while it loads."""
    if _is_the_command():
        sys.excepthook = _crash
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, _stop)


def end_start() -> None:
    """From here on Ctrl-C raises, so that temporary files are removed."""
    if signal.getsignal(signal.SIGINT) is _stop:
        signal.signal(signal.SIGINT, signal.default_int_handler)
