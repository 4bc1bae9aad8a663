"""Taking typed values out of a loaded tree, which is never trusted."""

from typing import Any, TypeAlias, TypeVar

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.errors import FormatError

Tree: TypeAlias = dict[str, Any]
T = TypeVar("T")

MAX_COUNT = 2**62


def require(condition: Any, problem: str) -> None:
    """Refuse the state unless the condition holds."""
    if not condition:
        raise FormatError(f"the state is inconsistent: {problem}")


def field(tree: Any, name: str, kind: type[T]) -> T:
    """Return a field of exactly this type."""
    value = tree.get(name) if type(tree) is dict else None
    require(type(value) is kind, f"{name!r} is absent or has the wrong type")
    return value  # type: ignore[return-value]


def integer(tree: Any, name: str, low: int = 0, high: int = MAX_COUNT) -> int:
    """Return an integer field from low to high."""
    value = field(tree, name, int)
    require(low <= value <= high, f"{name!r} is not from {low:,} to {high:,}")
    return value


def strings(tree: Any, name: str) -> list[str]:
    """Return a list of distinct strings in sorted order."""
    values = field(tree, name, list)
    require(all(type(value) is str for value in values), f"{name!r} must hold strings")
    require(values == sorted(set(values)), f"{name!r} is not sorted and distinct")
    return values


def integers(tree: Any, name: str, length: int | None = None) -> Ints:
    """Return a copy of a 1-D array of integers."""
    values = field(tree, name, np.ndarray)
    require(values.dtype.kind != "f", f"{name!r} must hold integers")
    require(
        values.shape == (len(values) if length is None else length,),
        f"{name!r} has the wrong shape",
    )
    return values.astype(np.int64)


def floats(tree: Any, name: str, length: int | None = None) -> Floats:
    """Return a copy of a 1-D array of numbers, none of them NaN."""
    values = field(tree, name, np.ndarray)
    require(
        values.shape == (len(values) if length is None else length,),
        f"{name!r} has the wrong shape",
    )
    require(not np.isnan(values).any(), f"{name!r} holds NaN")
    return values.astype(np.float64)


def dump_weights(name: str, weights: Floats, rests: Floats | None) -> Tree:
    """Return the fields of compensated sums. The rests are left out when all are zero."""
    if rests is None or not rests.any():
        return {name: weights}
    return {name: weights, f"{name}_rest": rests}


def load_weights(tree: Any, name: str, length: int) -> tuple[Floats, Floats]:
    """Return compensated sums of weights, and what rounding took from each."""
    weights = floats(tree, name, length)
    require(((weights >= 0) & (weights <= 1e120)).all(), f"{name!r} is negative or too large")
    rests = floats(tree, f"{name}_rest", length) if f"{name}_rest" in tree else np.zeros(length)
    require((weights + rests == weights).all(), f"the rests of {name!r} are too large")
    return weights, rests
