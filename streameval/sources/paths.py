"""From what the user named to the files to read, and the format of each."""

import codecs
import fnmatch
import glob
import gzip
import io
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from streameval.errors import InputError
from streameval.messages import remedy
from streameval.sources import table_logs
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
    ".xlsx": "workbook",
    ".xlsm": "workbook",
    ".xlsb": "workbook",
    ".xls": "workbook",
    ".ods": "workbook",
}
FORMATS_READ = "the formats that are read are Parquet, CSV, TSV, JSON Lines and Excel"
# Other formats, which could pass for text with a strange header or encoding.
_NOT_READ = [
    ".arff",
    ".arrow",
    ".avro",
    ".bz2",
    ".dta",
    ".feather",
    ".h5",
    ".hdf5",
    ".html",
    ".joblib",
    ".libsvm",
    ".lz4",
    ".mat",
    ".npy",
    ".npz",
    ".orc",
    ".pdf",
    ".pickle",
    ".pkl",
    ".pt",
    ".pth",
    ".rda",
    ".rdata",
    ".rds",
    ".safetensors",
    ".sas7bdat",
    ".sav",
    ".sqlite",
    ".svm",
    ".tar",
    ".tfrecord",
    ".xml",
    ".xz",
    ".yaml",
    ".yml",
    ".zip",
    ".zst",
]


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
        """Test all that DuckDB passes over: a gzip checksum, and the text of unread columns."""
        if self.name.lower().endswith(".gz") and not self.path.stat().st_size:
            raise EOFError("it has no bytes")
        decoder = codecs.getincrementaldecoder("utf-8")()
        with self.open() as file:
            while block := file.read(2**16):
                decoder.decode(block)
        decoder.decode(b"", final=True)

    def format(self) -> str:
        """Name the format by the suffix, or without a known one, by the first bytes."""
        with self.open() as file:
            start = file.read(4096)
        known = FORMATS.get(suffix := _suffix(self.name))
        if known == "workbook" and not start.startswith((b"PK", b"\xd0\xcf")):
            known = None  # some programs call their text files .xls
        if found := known or format_of(start):
            return found
        if suffix in _NOT_READ:
            raise InputError(f"the format {suffix} is not read; {FORMATS_READ}")
        return "csv"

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
    """Copy a stream to a file in `scratch`."""
    with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
        if encoding is None:
            shutil.copyfileobj(source, copy)
        else:
            lines = io.TextIOWrapper(source, encoding)
            copy.writelines(b"\n" if line.isspace() else line.encode() for line in lines)
    return File(name, Path(copy.name))


def _suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def format_of(start: bytes) -> str | None:
    """Name the format that these first bytes show, if any."""
    if start.startswith(b"PK\x03\x04"):
        return "workbook" if b"[Content_Types]" in start or b"xl/" in start else None
    start = start.removeprefix(codecs.BOM_UTF8).lstrip()
    return "parquet" if start.startswith(b"PAR1") else "json" if start[:1] == b"{" else None


def _is_bookkeeping(name: str) -> bool:
    """Spark, Hive and Excel mark their own files so, such as _SUCCESS and .part-0.crc."""
    return name.startswith(("_", ".", "~$")) and "=" not in name


def _raise(error: OSError) -> None:
    raise error


def _in_folder(folder: str) -> list[str]:
    found = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = sorted(name for name in folders if not _is_bookkeeping(name))
        found += [str(Path(parent, name)) for name in sorted(names) if not _is_bookkeeping(name)]
    formats = {name: FORMATS.get(_suffix(name)) for name in found}
    # A workbook beside shards is more likely a report on them than one of them.
    known = [name for name in found if formats[name] not in (None, "workbook")]
    if not (known := known or [name for name in found if formats[name]]):
        raise InputError(f"{folder} holds no Parquet, CSV, TSV, JSON Lines or Excel file")
    if others := [os.path.relpath(name, folder) for name in sorted({*found} - {*known})]:
        message = f"not read in {folder}, for want of a shard's suffix: {listing(others)}"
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
    if not (committed := table_logs.current(list(files))):
        raise InputError(f"{name}: _spark_metadata lists none of these files")
    return committed


def pattern_without(name: str, names: list[str]) -> str | None:
    """Find a pattern that matches the other files and not this one, such as metadata.json."""
    others = [Path(other) for other in names if other != name]
    if len({other.is_absolute() for other in others}) != 1:
        return None
    root = os.path.commonpath([other.parent for other in others])
    below = "**" * any(other.parent != Path(root) for other in others)
    start = os.path.commonprefix([other.name for other in others])  # noqa: RUF071
    end = os.path.commonprefix([other.name[::-1] for other in others])[::-1]  # noqa: RUF071
    end = "".join(end.partition(".")[1:])
    start = start.partition(".")[0].rstrip("0123456789")
    for pattern in ("*" + glob.escape(end), f"{glob.escape(start)}*{glob.escape(end)}"):
        if not fnmatch.fnmatch(Path(name).name, pattern):
            return str(Path(glob.escape(root), below, pattern))
    return None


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


def refuse_single_use(sources: Iterable[Any], reader: str) -> None:
    """Refuse, before anything is taken from them, iterators and pipes."""

    def refusal(name: str, advice: str) -> InputError:
        problem = f" reads the source several times, and {name} can be read only once"
        return InputError(reader + problem + remedy(advice))

    for source in sources:
        for item in source if isinstance(source, list | tuple | set) else [source]:
            if isinstance(item, Iterator):
                advice = "pass a list, or an object whose __iter__ starts again"
                raise refusal(f"a {type(item).__name__}", advice)
            if is_path(item) and _is_pipe(Path(item).expanduser()):
                name = "standard input" if str(item) == STANDARD_INPUT else f"the pipe {item}"
                raise refusal(name, "save it to a file first")


def _is_pipe(path: Path) -> bool:
    return str(path) == STANDARD_INPUT or (path.exists() and not (path.is_file() or path.is_dir()))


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
