"""Bytes for a tree: a header line, a line of JSON, and the arrays' raw values."""

import hashlib
import json
import math
import re
from typing import Any

import numpy as np

from streameval.arrays import Array
from streameval.errors import FormatError, StreamEvalError

VERSION = 2
MAX_BYTES = 2**33
HEADER_BYTES = 128

_HEADER = re.compile(rb"streameval ([1-9][0-9]{0,8})\b")
_WHOLE_HEADER = re.compile(rb"streameval [12] ([0-9]{1,20}) ([0-9a-f]{64})\n")
_INTEGER_TYPES = ("|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<i8")
_TYPES = (*_INTEGER_TYPES, "<f8")


def _narrowest(array: Array) -> Array:
    """Choose the type from the values alone, so that equal arrays give equal bytes."""
    if array.size == 0:
        return array.astype("|u1")
    if array.dtype.kind == "f":
        array = np.asarray(array.astype("<f8") + 0.0)
        if not (np.floor(array) == array).all() or np.abs(array).max() > 2**53:
            return array
    low, high = int(array.min()), int(array.max())
    fitting = (
        name for name in _INTEGER_TYPES if np.iinfo(name).min <= low <= high <= np.iinfo(name).max
    )
    return array.astype(next(fitting, "<f8"))


def encode(tree: Any, version: int = VERSION) -> bytes:
    """Return the canonical bytes of a tree."""
    payload: list[bytes] = []

    def describe(array: Array) -> dict[str, Any]:
        stored = _narrowest(array)
        payload.append(stored.tobytes())
        return {"$array": stored.dtype.str, "shape": stored.shape}

    text = json.dumps(
        tree, default=describe, sort_keys=True, separators=(",", ":"), allow_nan=False
    )
    body = b"".join([text.encode(), b"\n", *payload])
    if len(body) > MAX_BYTES:
        raise StreamEvalError(f"this state takes {len(body):,} bytes; the limit is {MAX_BYTES:,}")
    return f"streameval {version} {len(body)} {hashlib.sha256(body).hexdigest()}\n".encode() + body


def check_header(start: bytes, size: int | None = None) -> re.Match[bytes]:
    """Check the first HEADER_BYTES of a state against its total size, if that is known."""
    known = _HEADER.match(start)
    if not known:
        raise FormatError("this is not a saved streameval state" if start else "the state is empty")
    if int(known[1]) > VERSION:
        raise FormatError(
            f"the state has format version {int(known[1])}, and this release reads up to "
            f"{VERSION}; upgrade streameval"
        )
    header = _WHOLE_HEADER.match(start)
    if not header:
        raise FormatError("the state's header is truncated or damaged")
    declared = int(header[1])
    actual = declared if size is None else size - header.end()
    if declared > MAX_BYTES:
        raise FormatError(f"the state declares {declared:,} bytes; the limit is {MAX_BYTES:,}")
    if declared != actual:
        problem = "is truncated" if actual < declared else "has bytes after its end"
        raise FormatError(f"the state {problem}: it has {actual:,} bytes of {declared:,}")
    return header


def decode(data: bytes) -> Any:
    """Return the tree in these bytes. Its arrays are read-only views of them."""
    header = check_header(data[:HEADER_BYTES], len(data))
    if hashlib.sha256(memoryview(data)[header.end() :]).hexdigest() != header[2].decode():
        raise FormatError("the state is corrupted: its checksum does not match")
    offset = data.find(b"\n", header.end()) + 1
    text = data[header.end() : offset]

    def revive(node: dict[str, Any]) -> Any:
        nonlocal offset
        if "$array" not in node:
            return node
        name, shape = node["$array"], node.get("shape")
        if name not in _TYPES or not isinstance(shape, list) or len(shape) not in (1, 2):
            raise ValueError("an array has an unknown type or shape")
        if not all(type(length) is int and 0 <= length <= len(data) for length in shape):
            raise ValueError("an array is larger than the state")
        array = np.frombuffer(data, name, math.prod(shape), offset).reshape(shape)
        offset += array.nbytes
        return array

    try:
        tree = json.loads(text.decode(), object_hook=revive, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"the state is inconsistent: {error}") from None
    if offset != len(data):
        raise FormatError("the state is inconsistent: it has bytes that no array uses")
    return tree


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")
