"""From what the user named to the files to read, and the format of each."""

import glob
import gzip
import io
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from streameval.errors import InputError
from streameval.sources.columns import listing

STANDARD_INPUT = "-"
FORMATS = {
    ".parquet": "parquet",
    ".parq": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "json",
    ".ndjson": "json",
    ".json": "json",
}
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def is_path(value: Any) -> bool:
    """Tell whether a value names a file, a folder or a pattern."""
    return isinstance(value, str | os.PathLike)


@dataclass(frozen=True)
class File:
    """A file to read. `path` is a temporary copy if the original cannot be read as it is."""

    name: str
    path: Path

    @property
    def is_gzipped(self) -> bool:
        """Whether the content is compressed, whatever the name says."""
        with self.path.open("rb") as file:
            return file.read(2) == b"\x1f\x8b"

    def open(self) -> IO[bytes]:
        """Open the uncompressed content."""
        return gzip.open(self.path) if self.is_gzipped else self.path.open("rb")  # type: ignore[return-value]

    def verify(self) -> None:
        """Test a gzip file against its checksum, which DuckDB does not."""
        if self.is_gzipped:
            with self.open() as file:
                while file.read(2**20):
                    pass
        elif self.name.lower().endswith(".gz") and not self.path.stat().st_size:
            raise EOFError("it has no bytes")

    def format(self) -> str:
        """Name the format by the suffix, or without a known one, by the first bytes."""
        if known := _format_by_suffix(self.name):
            return known
        with self.open() as file:
            start = file.read(64).removeprefix(b"\xef\xbb\xbf").lstrip()
        return "parquet" if start.startswith(b"PAR1") else "json" if start[:1] == b"{" else "csv"

    def partitions(self) -> dict[str, str | None]:
        """Return the columns that folders named key=value stand for."""
        folders = (folder.partition("=") for folder in Path(self.name).absolute().parent.parts)
        return {
            unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, equals, value in folders
            if key and equals
        }

    def unpacked(self, scratch: Path, encoding: str | None = None) -> "File":
        """Return an uncompressed copy. Given its encoding, text is also tidied.

        It becomes UTF-8, with one kind of line end and no line of spaces alone.
        """
        with self.open() as source:
            return _copy(self.name, source, scratch, encoding)


def _copy(name: str, source: IO[bytes], scratch: Path, encoding: str | None = None) -> File:
    with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
        if encoding is None:
            shutil.copyfileobj(source, copy)
        else:
            lines = io.TextIOWrapper(source, encoding)
            copy.writelines(b"\n" if line.isspace() else line.encode() for line in lines)
    return File(name, Path(copy.name))


def _format_by_suffix(name: str) -> str | None:
    return FORMATS.get(Path(name.lower().removesuffix(".gz")).suffix)


def _is_bookkeeping(name: str) -> bool:
    """Spark and Hive mark their own files so, such as _SUCCESS and .part-0.crc."""
    return name.startswith(("_", ".")) and "=" not in name


def _raise(error: OSError) -> None:
    raise error


def _refuse_table(folder: Path) -> None:
    for log, kind in _TABLE_LOGS.items():
        if os.path.isdir(folder / log):  # noqa: PTH112 (Path raises where it may not look)
            raise InputError(
                f"{folder} is a {kind} table, whose files include deleted rows; "
                "open it with its own library and evaluate the frame"
            )


def _in_folder(folder: str) -> list[str]:
    found = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = sorted(name for name in folders if not _is_bookkeeping(name))
        found += [str(Path(parent, name)) for name in sorted(names) if not _is_bookkeeping(name)]
    known = [name for name in found if _format_by_suffix(name)]
    if not known:
        raise InputError(f"{folder} holds no Parquet, CSV, TSV or JSON Lines file")
    if others := [os.path.relpath(name, folder) for name in found if not _format_by_suffix(name)]:
        message = f"not read in {folder}, for want of a known suffix: {listing(others)}"
        warnings.warn(message, stacklevel=2)
    return known


def _matches(pattern: str) -> list[str]:
    """Match a pattern, passing over bookkeeping names unless it spells them out."""
    spelled = {*Path(pattern).parts}
    return sorted(
        match
        for match in glob.glob(pattern, recursive=True)  # noqa: PTH207
        if not any(map(_is_bookkeeping, {*Path(match).parts} - spelled))
    )


def _expand(name: str) -> list[str]:
    if "://" in name:
        raise InputError(f"{name}: only local files are read; open it with DuckDB, Polars or Dask")
    name = os.path.expanduser(name)  # noqa: PTH111 (Path would read "" as this folder)
    if name == STANDARD_INPUT or (os.path.lexists(name) and not Path(name).is_dir()):
        return [os.path.normpath(name)]  # even a table's file, which its library may have listed
    matches = [name] if os.path.lexists(name) else _matches(name)
    if not matches:
        raise InputError(f"{name}: no such file or folder")
    # A pattern with ** matches a folder as well as the files in it.
    files = dict.fromkeys(
        os.path.normpath(file)
        for match in matches
        for file in (_in_folder(match) if Path(match).is_dir() else [match])
    )
    for folder in {folder for file in files for folder in Path(file).resolve().parents}:
        _refuse_table(folder)
    return list(files)


def refuse_repeats(names: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse two names for one file, whose rows would count twice."""
    seen: dict[object, str] = {}
    for given in names:
        name = os.fspath(given)
        status = None if name == STANDARD_INPUT else Path(name).stat()
        identity = (status.st_dev, status.st_ino) if status and status.st_ino else name
        if identity in seen:
            alias = f" (it is also {seen[identity]})" * (seen[identity] != name)
            raise InputError(f"{name} is given twice{alias}, so its rows would count twice")
        seen[identity] = name


def expand(sources: Iterable[str | os.PathLike[str]]) -> list[str]:
    """List the files in the order given, with those of a folder or a pattern sorted by name."""
    names = [name for source in sources for name in _expand(os.fspath(source))]
    refuse_repeats(names)
    return names


def locate(name: str, scratch: Path) -> File:
    """Return a file that can be read more than once. A pipe is copied to `scratch`."""
    if name == STANDARD_INPUT:
        return _copy("standard input", sys.stdin.buffer, scratch)
    if Path(name).is_file():
        return File(name, Path(name).resolve())
    with Path(name).open("rb") as pipe:
        return _copy(name, pipe, scratch)
