"""Checks for constructor parameters. Each returns the value in its one canonical form."""

import math
import sys
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from streameval.errors import InputError
from streameval.inputs.column import Label, as_label
from streameval.messages import keyword

T = TypeVar("T")


def _refused(name: str, problem: str) -> InputError:
    return InputError(keyword(name) + " " + problem)


def choice(name: str, value: T, *choices: str | None) -> T:
    """Accept one of the choices."""
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise _refused(name, f"must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def flag(name: str, value: Any) -> bool:
    """Accept True or False."""
    if not isinstance(value, bool | np.bool_):
        raise _refused(name, f"must be True or False, not {value!r}")
    return bool(value)


def integer(name: str, value: Any, low: int, high: int = 2**53) -> int:
    """Accept a whole number from low to high."""
    if (
        isinstance(value, bool)
        or not isinstance(value, int | np.integer)
        or not low <= value <= high
    ):
        limits = f"of at least {low:,}" if high == 2**53 else f"from {low:,} to {high:,}"
        raise _refused(name, f"must be an integer {limits}, not {value!r}")
    return int(value)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Accept a finite number from low to high."""
    value = value.item() if isinstance(value, np.generic) else value
    is_finite = isinstance(value, int | float) and abs(value) <= sys.float_info.max
    if not is_finite or not low <= value <= high:
        limits = "" if (low, high) == (-math.inf, math.inf) else f" from {low:g} to {high:g}"
        raise _refused(name, f"must be a finite number{limits}, not {value!r}")
    return float(value) + 0.0


def level(value: Any) -> float:
    """Accept the level of a confidence interval."""
    if not 0 < number("level", value) < 1:
        raise _refused("level", f"must be between 0 and 1, such as 0.95, not {value!r}")
    return float(value)


def sequence(name: str, values: Any) -> tuple[Any, ...]:
    """Accept an ordered collection with at least one item."""
    if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
        raise _refused(name, f"must be a list, not {values!r}")
    if not (items := tuple(values)):
        raise _refused(name, "cannot be empty")
    return items


def optional_label(name: str, value: Any) -> Label | None:
    """Accept a label or None."""
    return None if value is None else as_label(name, value)


def optional_labels(name: str, values: Any) -> tuple[Label, ...] | None:
    """Accept distinct labels of one kind, or None."""
    if values is None:
        return None
    labels = tuple(as_label(f"each of {name}", value) for value in sequence(name, values))
    if len(set(map(type, labels))) > 1:
        raise _refused(name, "mixes numbers and strings")
    if len(set(labels)) < len(labels):
        raise _refused(name, "names a label twice")
    return labels
