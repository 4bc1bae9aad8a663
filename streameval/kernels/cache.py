"""Numba's disk cache, in folders that hold only sound files of the present sources.

By itself Numba notices a change only in a function's own file, and runs whatever bytes it finds.
So each version of this package's kernels has a folder, with one inside it for each build, sealed
by a checksum.
"""

import contextlib
import hashlib
import shutil
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from numba.core import caching

T = TypeVar("T")


def _checksum(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


# Taken on import, since the files may be upgraded under a process that has yet to compile.
_VERSION = "compiled-" + _checksum(Path(__file__).parent.rglob("[!.]*.py"))
_folder: ContextVar[Path | None] = ContextVar("folder", default=None)


class _Locator(caching._SourceFileBackedLocatorMixin, caching._CacheLocator):  # type: ignore[misc]
    """Answers only during one of our builds, so other code keeps its own cache."""

    def __init__(self, function: Any, source: str) -> None:
        self._py_file, self._lineno = source, function.__code__.co_firstlineno

    @classmethod
    def from_function(cls, function: Any, source: str) -> Any:
        return _folder.get() and super().from_function(function, source)

    def get_cache_path(self) -> str:
        return str(_folder.get())


caching.CacheImpl._locator_classes.insert(0, _Locator)


def _present_version() -> Path:
    """Return the folder of these sources. Making it removes what other versions left."""
    root = Path(caching.FunctionCache(_checksum).cache_path)
    present = root / _VERSION
    if not present.exists():
        for folder in set(root.glob("compiled-*")) - {present}:
            shutil.rmtree(folder, ignore_errors=True)
        for file in root.glob("*.nb[ic]"):
            file.unlink(missing_ok=True)
    return present


def _seal(folder: Path) -> Path:
    return folder / f"{_checksum(folder.glob('*.nb[ic]'))}.seal"


def build_cached(build: Callable[[bool], T]) -> T:
    """Build through the cache, or without it if there is no folder to write to."""
    try:
        folder = _present_version() / f"{build.__module__.rpartition('.')[2]}.{build.__name__}"
        if not _seal(folder).exists():
            shutil.rmtree(folder, ignore_errors=True)
        token = _folder.set(folder)
        try:
            built = build(True)
        finally:
            _folder.reset(token)
    except (RuntimeError, OSError):
        return build(False)
    with contextlib.suppress(OSError):
        _seal(folder).touch()
    return built
