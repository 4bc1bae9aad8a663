"""Reading and atomically replacing files."""

import os
import secrets
import shutil
from pathlib import Path

from streameval.storage.container import HEADER_BYTES, check_header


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


def read_state(path: str | os.PathLike[str]) -> bytes:
    """Read a saved state. A foreign file is refused by its header, before the rest is read."""
    with Path(path).open("rb") as file:
        if file.seekable():
            check_header(file.read(HEADER_BYTES), os.fstat(file.fileno()).st_size)
            file.seek(0)
        return file.read()
