"""Reading and atomically replacing files."""

import io
import os
import secrets
import shutil
from pathlib import Path
from typing import IO, TypeAlias

from streameval.errors import InputError
from streameval.storage.container import HEADER_BYTES, check_header

Place: TypeAlias = str | os.PathLike[str] | IO[bytes]


def replace_file(path: str | os.PathLike[str], data: bytes) -> None:
    """Write the data so that, whenever the process dies, the path is the old file or the new."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        target.write_bytes(data)  # a pipe or a device must not be replaced by a file
        return
    draft = target.with_name(f".streameval-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_state(target: Place, data: bytes) -> None:
    """Replace a file, or write to an open one and leave it open."""
    if isinstance(target, str | os.PathLike):
        replace_file(target, data)
        return
    _check_binary(target, "write")
    while data:  # a raw stream may take only a part; some wrappers of others return no count
        written = target.write(data)
        data = b"" if written is None else data[written:]


def read_state(source: Place) -> bytes:
    """Read a saved state. A foreign file is refused by its header, before the rest is read."""
    if not isinstance(source, str | os.PathLike):
        _check_binary(source, "read")
        return _read_checked(source, None)
    with Path(source).open("rb") as file:
        return _read_checked(file, os.fstat(file.fileno()).st_size if file.seekable() else None)


def _read_checked(file: IO[bytes], size: int | None) -> bytes:
    start = b""
    while len(start) < HEADER_BYTES and (more := file.read(HEADER_BYTES - len(start))):
        start += more
    check_header(start, size)
    return start + file.read()


def _check_binary(file: object, method: str) -> None:
    if isinstance(file, io.TextIOBase):
        raise InputError(f'a saved state is binary; open the file with "{method[0]}b"')
    if not hasattr(file, method):
        hint = "; for bytes, use from_bytes()" * (isinstance(file, bytes) and method == "read")
        raise InputError(f"expected a path or a binary file, not {type(file).__name__}{hint}")
