"""The exceptions and the warning that streameval raises."""

import sys
import warnings
from types import FrameType


class StreamEvalError(ValueError):
    """Base class of every error that streameval raises on purpose."""


class InputError(StreamEvalError):
    """Data or a parameter was refused. The accumulator is unchanged."""


class MergeError(StreamEvalError):
    """Two accumulators cannot be combined. Both are unchanged."""


class FormatError(StreamEvalError):
    """Saved state is damaged, inconsistent, foreign or too new."""


class StoreError(StreamEvalError):
    """A monitor's store is locked, full or out of reach. The call changed nothing."""


class MetricWarning(UserWarning):
    """A result was returned, but part of it is undefined or poorly resolved."""


def warn(message: str) -> None:
    """Issue a MetricWarning that points at the user's line, however deep the call."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("streameval."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, MetricWarning, stacklevel=level)
