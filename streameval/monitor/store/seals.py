"""Checksums for all that the monitor packs itself, and the error for what fails them."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np

from streameval.arrays import Array, Floats
from streameval.errors import FormatError


def damage(part: str, problem: object = "a checksum does not match") -> FormatError:
    """Return the error for a part of the store that is not as it was written."""
    return FormatError(f"the store is damaged in its {part}: {problem}")


@contextmanager
def decoding(part: str) -> Iterator[None]:
    """Turn a failure to rebuild something stored into a FormatError."""
    try:
        yield
    except FormatError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise damage(part, error) from None


def _checksum(key: str, body: bytes) -> bytes:
    return zlib.crc32(body, zlib.crc32(key.encode())).to_bytes(4)


def sealed(key: str, body: bytes) -> bytes:
    """Append a checksum, which also covers the key that the bytes are stored under."""
    return body + _checksum(key, body)


def unsealed(part: str, key: str, data: bytes) -> bytes:
    """Invert `sealed`, or raise FormatError."""
    if type(data) is not bytes or _checksum(key, body := data[:-4]) != data[-4:]:
        raise damage(part)
    return body


@lru_cache(maxsize=64)
def _factors(width: int) -> Array:
    return (2 * np.arange(width, dtype=np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)


def row_sums(records: Floats) -> Array:
    """Return a checksum of each row. Its factors are odd, so a change to any one value shows."""
    return np.asarray(~(records.view("<u8") @ _factors(records.shape[1])))


def sealed_rows(records: Floats) -> bytes:
    """Return the rows end to end, each with its checksum as one more value."""
    table = np.empty((len(records), records.shape[1] + 1), "<f8")
    table[:, :-1] = records
    table.view("<u8")[:, -1] = row_sums(table[:, :-1])
    return table.tobytes()


def unsealed_rows(data: bytes | Floats, width: int) -> Floats:
    """Invert `sealed_rows` for rows of this width, or raise FormatError."""
    try:
        table = np.frombuffer(data, "<f8").reshape(-1, width + 1)
    except ValueError:
        raise damage("waiting rows", "one has another length") from None
    if (row_sums(table[:, :-1]) != table.view("<u8")[:, -1]).any():
        raise damage("waiting rows")
    return table[:, :-1]
