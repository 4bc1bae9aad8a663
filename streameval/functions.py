"""The functions that return a new accumulator: from shards, from bytes, from a file."""

import os
from collections.abc import Iterable
from typing import Any

from streameval.accumulator import A, Accumulator, restored
from streameval.errors import FormatError, MergeError
from streameval.storage import files


def merge(accumulators: Iterable[A]) -> A:
    """Return a new accumulator with the rows of all these, which stay as they are.

    Raises
    ------
    MergeError
        If there are none, or they cannot merge.

    Examples
    --------
    >>> merge(MAE().update(y, 0.0) for y in (1.0, 3.0)).result()
    2.0
    """
    if isinstance(accumulators, Accumulator) or not isinstance(accumulators, Iterable):
        raise MergeError("merge() takes a list or other iterable of accumulators")
    shards = iter(accumulators)
    first = next(shards, None)
    if not isinstance(first, Accumulator):
        raise MergeError("merge() needs at least one accumulator, and nothing else")
    first._check_mergeable(first)
    total = first.copy()
    for shard in shards:
        total.merge(shard)
    return total


def from_bytes(data: bytes | bytearray | memoryview) -> Accumulator[Any]:
    """Rebuild an accumulator from `to_bytes()`. No code in the data is run.

    Raises
    ------
    FormatError
        If the data is damaged, inconsistent, foreign or from a newer format.
    """
    if not isinstance(data, bytes | bytearray | memoryview):
        raise FormatError(
            f"a saved state is bytes, not {type(data).__name__}; for a file, use load()"
        )
    return restored(bytes(data), {})


def load(path: files.Place) -> Accumulator[Any]:
    """Rebuild an accumulator from a file that `save` wrote. See `from_bytes`.

    `path` may also be a binary file object, which is read to its end and left open.
    """
    try:
        return from_bytes(files.read_state(path))
    except FormatError as error:
        name = os.fspath(path) if isinstance(path, str | os.PathLike) else getattr(path, "name", "")
        raise FormatError(f"{name}: {error}" if name else str(error)) from None
