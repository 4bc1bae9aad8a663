"""A store in a SQLite file: its connections, its transactions and its errors."""

import contextlib
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from streameval.errors import FormatError, StoreError, StreamEvalError
from streameval.monitor.store.backend import SCHEMA_VERSION, Backend
from streameval.monitor.store.migration import migrate
from streameval.monitor.store.sqlite_tables import APPLICATION_ID, SQLiteTables
from streameval.monitor.store.tables import Tables

_OLDEST = (3, 33)  # for UPDATE ... FROM
_PRAGMAS = (
    # In WAL mode, a commit then outlives the process, and a power cut corrupts nothing.
    "PRAGMA synchronous = NORMAL",
    "PRAGMA trusted_schema = OFF",
    "PRAGMA secure_delete = FAST",
    "PRAGMA temp_store = MEMORY",
    "PRAGMA cache_size = -65536",
    "PRAGMA wal_autocheckpoint = 8192",
    f"PRAGMA journal_size_limit = {2**26}",
)
_Stamp = list[tuple[int, int, int] | None]


class SQLite(Backend):
    """One connection for writing and one for reading, each used by one thread at a time."""

    def __init__(self, path: str | os.PathLike[str], timeout: float, read_only: bool) -> None:
        super().__init__(timeout, read_only)
        _check_library()
        self._path = Path(path).absolute()
        self.address = self.name = str(self._path)
        self.title = self._path.name
        self._mode = "ro" if read_only else "rw"
        self._locks = {"write": threading.Lock(), "read": threading.Lock()}
        self._connections: dict[str, sqlite3.Connection] = {}
        # A reader may not migrate a store, so it migrates a copy, which lasts until that changes.
        self._copy: tuple[_Stamp, sqlite3.Connection] | None = None
        _process.enrol(self)

    def exists(self) -> bool:
        if not self._path.exists():
            return False
        with self._transaction("read", "BEGIN") as connection:
            version = self._version(connection)
        if version == 1 and not self.read_only:
            with self._transaction("write", "BEGIN IMMEDIATE") as connection:
                if self._version(connection) == 1:
                    migrate(connection)
        return bool(version)

    def create(self, fill: Callable[[Tables], object]) -> bool:
        deadline, self._mode = time.monotonic() + self.timeout, "rwc"
        try:
            with self._connection("write") as connection:
                while True:  # SQLite does not wait for the lock that this pragma needs
                    try:
                        connection.execute("PRAGMA journal_mode = WAL")
                        break
                    except sqlite3.OperationalError as error:
                        if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                            raise
                        time.sleep(0.01)
        finally:
            self._mode = "rw"
        with self._transaction("write", "BEGIN IMMEDIATE") as connection:
            if self._version(connection):
                return False
            fill(SQLiteTables.create(connection))
            return True

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        stamp = self._stamp() if self.read_only else []
        with self._transaction("read", "BEGIN") as connection:
            if self.read_only and self._version(connection) == 1:
                yield SQLiteTables(self._migrated_copy(connection, stamp))
            else:
                self._copy = None
                yield SQLiteTables(connection)

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        self.check_writable()
        with self._transaction("write", "BEGIN IMMEDIATE") as connection:
            yield SQLiteTables(connection)

    def close(self) -> None:
        _process.notice_fork()
        with self._locks["read"], self._locks["write"]:
            self._disconnect()

    def _version(self, connection: sqlite3.Connection) -> int:
        """Return the schema's version, or 0 for an empty file. Refuse anything else."""
        application, version, tables = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not (application or tables):
            return 0
        if application != APPLICATION_ID:
            raise FormatError(f"{self.name} is a SQLite database, but not a monitor's store")
        if not 1 <= version <= SCHEMA_VERSION:
            raise FormatError(
                f"{self.name} has schema version {version}, and this release reads up to "
                f"{SCHEMA_VERSION}; upgrade streameval"
            )
        return int(version)

    def _migrated_copy(self, connection: sqlite3.Connection, stamp: _Stamp) -> sqlite3.Connection:
        if self._copy is None or self._copy[0] != stamp:
            copy = sqlite3.connect("", check_same_thread=False)  # in a temporary file
            connection.backup(copy)
            with copy:
                migrate(copy)
            self._copy = stamp, copy
        return self._copy[1]

    def _disconnect(self) -> None:
        self._copy = None
        while self._connections:
            self._connections.popitem()[1].close()

    @contextmanager
    def _transaction(self, role: str, begin: str) -> Iterator[sqlite3.Connection]:
        with self._connection(role) as connection:
            try:
                connection.execute(begin)
                yield connection
                connection.commit()
            finally:
                connection.rollback()

    @contextmanager
    def _connection(self, role: str) -> Iterator[sqlite3.Connection]:
        _process.notice_fork()
        with self._locks[role]:
            try:
                if role in self._connections:
                    yield self._connections[role]
                elif self.stays_open and not self.read_only:
                    yield self._connections.setdefault(role, self._connect())
                elif self.read_only and self._is_another_users():
                    with self._visit() as connection:
                        yield connection
                else:
                    with contextlib.closing(self._connect()) as connection:
                        yield connection
            except sqlite3.DatabaseError as error:
                raise self._explained(error) from error

    def _connect(self, options: str = "") -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode={self._mode}{options}",
            timeout=self.timeout,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        for pragma in _PRAGMAS:
            connection.execute(pragma)
        return connection

    def _beside(self, ending: str) -> Path:
        return Path(f"{self._path.resolve()}{ending}")

    def _stamp(self) -> _Stamp:
        """Tell the versions of the file and of its log apart."""
        found = [_status(self._beside(ending)) for ending in ("", "-wal")]
        return [(s.st_ino, s.st_size, s.st_mtime_ns) if s and s.st_size else None for s in found]

    def _is_another_users(self) -> bool:
        status = _status(self._path) if hasattr(os, "geteuid") else None
        return status is not None and os.geteuid() not in (0, status.st_uid)  # root gives them away

    @contextmanager
    def _visit(self) -> Iterator[sqlite3.Connection]:
        """Read without making the -wal and -shm files, which their owner could not write to.

        If they are not there, nobody has the store open, and the file alone is all of it.
        """
        before, is_alone = self._stamp()[0], not self._beside("-wal").exists()
        try:
            with contextlib.closing(self._connect("&immutable=1" * is_alone)) as connection:
                yield connection
        finally:
            for file in map(self._beside, ("-wal", "-shm")):  # the owner may just have left
                status = _status(file)
                if status and status.st_uid == os.geteuid() and not status.st_mode & 0o022:
                    file.unlink(missing_ok=True)
            if is_alone and self._stamp()[0] != before:
                raise StoreError(f"{self.name} changed while another user read it; try again")

    def _explained(self, error: sqlite3.DatabaseError) -> StreamEvalError:
        code = _code(error)
        # The statements are fixed, so one that makes no sense has met a damaged schema or row.
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR, 0):
            return FormatError(f"{self.name} is damaged, or is not a monitor's store: {error}")
        cause = {
            sqlite3.SQLITE_BUSY: f"another writer kept it locked for {self.timeout:g} s",
            sqlite3.SQLITE_FULL: "the disk is full",
            sqlite3.SQLITE_IOERR: "reading or writing failed, as when a disk or a quota is full",
            sqlite3.SQLITE_CANTOPEN: "it cannot be opened; check its folder and the permissions",
        }.get(code, str(error))
        return StoreError(f"{self.name}: {cause}. This call changed nothing.")


def _code(error: sqlite3.DatabaseError) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None


def _check_library() -> None:
    memory = sqlite3.connect(":memory:")
    with contextlib.closing(memory), contextlib.suppress(sqlite3.OperationalError):
        memory.execute("SELECT * FROM json_each('[]')")
        if sqlite3.sqlite_version_info >= _OLDEST:
            return
    raise StoreError(
        f"a monitor needs SQLite {_OLDEST[0]}.{_OLDEST[1]} or later with its JSON functions, and "
        f"this Python has {'.'.join(map(str, sqlite3.sqlite_version_info))}"
    )


class _Process:
    """The stores that this process has open.

    A connection that crosses a fork believes it holds its parent's file locks, as do all new ones
    to that file, and they lose rows once the parent has gone. So none outlives a fork.
    """

    def __init__(self) -> None:
        self._stores: weakref.WeakSet[SQLite] = weakref.WeakSet()
        self._held: list[threading.Lock] = []
        self._id = os.getpid()
        self._locks = {self._id: threading.Lock()}

    def enrol(self, store: SQLite) -> None:
        self.notice_fork()
        with self._locks[self._id]:
            self._stores.add(store)

    def notice_fork(self) -> None:
        """Catch up with a fork that called no hooks, as those of uWSGI do not."""
        if (own := os.getpid()) == self._id:
            return
        with self._locks.setdefault(own, threading.Lock()):
            if own != self._id:
                for store in self._stores:
                    store._locks = {role: threading.Lock() for role in store._locks}
                    store._disconnect()
                self._id = own

    def before_fork(self) -> None:
        self.notice_fork()
        self._hold(self._locks[self._id])
        for store in self._stores:
            self._hold(store._locks["read"])
            self._hold(store._locks["write"])
            store._disconnect()

    def _hold(self, lock: threading.Lock) -> None:
        lock.acquire()
        self._held.append(lock)

    def after_fork(self) -> None:
        for _ in range(len(self._held)):
            self._held.pop().release()


_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_process.before_fork,
        after_in_parent=_process.after_fork,
        after_in_child=_process.after_fork,
    )
