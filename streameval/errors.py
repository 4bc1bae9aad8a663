"""The exceptions and the warning that streameval raises."""

import sys
import warnings
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from types import FrameType
from typing import Any, TypeVar

from streameval.messages import Message, aside, message_of, subject

T = TypeVar("T")


class StreamEvalError(ValueError):
    """Base class of every error that streameval raises on purpose."""


class InputError(StreamEvalError):
    """Data or a parameter was refused. The accumulator is unchanged.

    Attributes
    ----------
    argument : str or None
        The argument or parameter at fault, such as "y_true".
    row : int or None
        The first bad row, counted from 0.
    cause, remedy : str or None
        What is wrong, and what to do about it.
    """

    argument: str | None = None
    row: int | None = None
    cause: str | None = None
    remedy: str | None = None

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        self.cause = str(self) or None
        if len(args) == 1 and isinstance(message := args[0], Message):
            self.args, self._message_parts = (str(message),), tuple(map(tuple, message.parts))
            cause = message.section("cause")
            names = cause.references("subject") or cause.references("keyword")
            self.argument = names[0].partition(":")[0].rstrip("=") if names else None
            self.row = next(iter(message.references("row")), None)
            self.cause, self.remedy = str(cause), str(message.section("remedy")) or None

    def __reduce__(self) -> tuple[Any, ...]:
        is_ours = type(self).__module__.startswith("streameval.")
        return InputError if is_ours else type(self), self.args, vars(self)


class RaggedRows(InputError):
    """An argument's rows are lists of different lengths."""


class UnknownParameter(InputError, TypeError):
    """A constructor was given a parameter that another library has."""


class NoInterval(InputError):
    """A metric has no confidence interval, or none for these rows."""


class MergeError(StreamEvalError):
    """Two accumulators cannot be combined. Both are unchanged."""


class FormatError(StreamEvalError):
    """Saved state is damaged, inconsistent, foreign or too new."""


class StoreError(StreamEvalError):
    """A monitor's store is locked, full or out of reach. The call changed nothing."""


class MetricWarning(UserWarning):
    """A result was returned, but it is undefined, rough or in doubt, or its rows look wrong."""


def refusal(name: str, problem: str) -> InputError:
    """Return the error that says what is wrong with an argument's values."""
    return InputError(subject(name) + " " + problem)


def located(origin: str, problem: object) -> InputError:
    """Return an error that says where it arose, and keeps the facts."""
    return InputError(aside(f"{origin}: " if origin else "") + message_of(problem))


_said: ContextVar[set[str] | None] = ContextVar("said", default=None)
_is_muted = ContextVar("is_muted", default=False)


def warning_once(work: Callable[[], T]) -> T:
    """Do work in which each warning is issued once, however many groups give it."""
    return work() if _said.get() is not None else copy_context().run(_remembering, work)


def _remembering(work: Callable[[], T]) -> T:
    _said.set(set())
    return work()


def silently(work: Callable[[], T]) -> T:
    """Do work on rows that are not the user's, about which no warning is due."""

    def muted() -> T:
        _is_muted.set(True)
        return work()

    return copy_context().run(muted)


def warn(message: str) -> None:
    """Issue a MetricWarning that points at the user's line, however deep the call."""
    if _is_muted.get():
        return
    if (said := _said.get()) is not None:
        if message in said:
            return
        said.add(message)
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("streameval."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, MetricWarning, stacklevel=level)
