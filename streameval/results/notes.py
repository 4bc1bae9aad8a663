"""Warnings as notes, to show beside the numbers that they are about."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from streameval.errors import MetricWarning, StreamEvalError, warn
from streameval.locks import new_lock
from streameval.results.text import label_text

_MAX_NOTES = 20
# Warning filters and Matplotlib's settings belong to the process. Two threads that each changed
# and restored them would leave them changed for good.
_GLOBAL_SETTINGS = new_lock()


@contextmanager
def refusal_as_warning(metric: object) -> Iterator[None]:
    """Let the other metrics show when one refuses its rows, as binary F1 does three labels."""
    try:
        yield
    except StreamEvalError as error:
        warn(f"{type(metric).__name__}: {error}")


@contextmanager
def gathered_notes(*, by_wording: bool = False) -> Iterator[list[str]]:
    """Keep the block's metric warnings, once each, to show them beside the numbers.

    With `by_wording`, one stands for all that differ only in their figures.
    """
    notes: list[str] = []
    with _GLOBAL_SETTINGS, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MetricWarning)
        yield notes
    ours = (str(warning.message) for warning in caught if warning.category is MetricWarning)
    once = {re.sub(r"\d[\d.,e-]*", "", note) if by_wording else note: note for note in ours}
    notes += [label_text(note, 400) for note in list(once.values())[:_MAX_NOTES]]
    for other in caught:
        if other.category is not MetricWarning:
            warnings.warn_explicit(other.message, other.category, other.filename, other.lineno)
