"""The SQLite file: its tables, its transactions and its errors."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streameval.errors import FormatError, StoreError, StreamEvalError

SCHEMA_VERSION = 2  # the newest. A store has the oldest that reads it rightly
APPLICATION_ID = int.from_bytes(b"SEvM")

# Times are microseconds since the epoch, and panes are numbered by the settings' grid.
_SCHEMA = (
    # JSON documents: settings, shape and ledger.
    "CREATE TABLE documents (name TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID",
    # The ids met within label_wait, in order of arrival, with the records of their two halves.
    """CREATE TABLE joins (
        position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, touched INTEGER NOT NULL,
        prediction BLOB, label BLOB)""",
    # Codes for group keys and string labels. A group is forgotten with the last pane that has it.
    """CREATE TABLE names (
        code INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,
        pane INTEGER NOT NULL)""",
    """CREATE TABLE panes (
        pane INTEGER PRIMARY KEY, predicted INTEGER NOT NULL DEFAULT 0,
        matched INTEGER NOT NULL DEFAULT 0, loose INTEGER NOT NULL DEFAULT 0,
        judged INTEGER NOT NULL DEFAULT 0)""",
    """CREATE TABLE segments (
        pane INTEGER, code INTEGER, predicted INTEGER NOT NULL,
        matched INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (pane, code)) WITHOUT ROWID""",
    # A pane's matched rows are the loose records and those already folded into its states.
    "CREATE TABLE loose (pane INTEGER NOT NULL, records BLOB NOT NULL)",
    "CREATE INDEX loose_by_pane ON loose (pane)",
    """CREATE TABLE states (
        pane INTEGER NOT NULL, by_group INTEGER NOT NULL, state BLOB NOT NULL,
        UNIQUE (pane, by_group))""",
    """CREATE TABLE rules (
        name TEXT PRIMARY KEY, kind TEXT NOT NULL, rule TEXT NOT NULL, progress TEXT NOT NULL)""",
    """CREATE TABLE events (
        id INTEGER PRIMARY KEY AUTOINCREMENT, rule TEXT NOT NULL, key TEXT, event TEXT NOT NULL,
        is_firing INTEGER NOT NULL, is_delivered INTEGER NOT NULL DEFAULT 0,
        claimed_until INTEGER NOT NULL DEFAULT 0)""",
    "CREATE INDEX firing_events ON events (rule, key) WHERE is_firing",
    "CREATE INDEX undelivered_events ON events (id) WHERE NOT is_delivered",
    "CREATE TABLE losses (stop INTEGER PRIMARY KEY, losses BLOB NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
)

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


class Database:
    """One connection for writing and one for reading, each used by one thread at a time."""

    def __init__(
        self, path: str | os.PathLike[str], timeout: float, read_only: bool, create: bool
    ) -> None:
        self.path = Path(path).absolute()
        self.timeout = timeout
        self.read_only = read_only
        self._mode = "ro" if read_only else "rwc" if create else "rw"
        self._locks = {"write": threading.Lock(), "read": threading.Lock()}
        self._connections: dict[str, sqlite3.Connection] = {}
        with _registry_lock:
            _open_databases.add(self)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """See the store as of one moment. Writers carry on meanwhile."""
        with self._transaction("read", "BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Change the store, wholly or not at all."""
        if self.read_only:
            raise StoreError(f"{self.path} was opened with read_only=True")
        with self._transaction("write", "BEGIN IMMEDIATE") as connection:
            yield connection

    def is_blank(self, connection: sqlite3.Connection) -> bool:
        """Tell an empty file from a store, and refuse anything else."""
        application, version, tables = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not (application or tables):
            return True
        if application != APPLICATION_ID:
            raise FormatError(f"{self.path} is a SQLite database, but not a monitor's store")
        if not 1 <= version <= SCHEMA_VERSION:
            raise FormatError(
                f"{self.path} has schema version {version}, and this release reads up to "
                f"{SCHEMA_VERSION}; upgrade streameval"
            )
        return False

    def create(self, settings: str, version: int) -> None:
        """Make the tables in a blank file, unless another process gets there first."""
        deadline = time.monotonic() + self.timeout
        with self._connection("write") as connection:
            while True:  # SQLite does not wait for the lock that this pragma needs
                try:
                    connection.execute("PRAGMA journal_mode = WAL")
                    break
                except sqlite3.OperationalError as error:
                    if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)
        with self.writing() as connection:
            if self.is_blank(connection):
                for statement in (*_SCHEMA, f"PRAGMA user_version = {version}"):
                    connection.execute(statement)
                put_document(connection, "settings", settings)

    def close(self) -> None:
        """Let go of the file. The next transaction opens it again."""
        with self._locks["read"], self._locks["write"]:
            self._disconnect()

    def _disconnect(self) -> None:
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
        with self._locks[role]:
            try:
                if role not in self._connections:
                    connection = sqlite3.connect(
                        f"{self.path.as_uri()}?mode={self._mode}",
                        timeout=self.timeout,
                        isolation_level=None,
                        check_same_thread=False,
                        uri=True,
                    )
                    for pragma in _PRAGMAS:
                        connection.execute(pragma)
                    self._connections[role] = connection
                yield self._connections[role]
            except sqlite3.DatabaseError as error:
                raise self._explained(error) from error

    def _explained(self, error: sqlite3.DatabaseError) -> StreamEvalError:
        code = _code(error)
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            return FormatError(f"{self.path} is damaged, or is not a monitor's store: {error}")
        cause = {
            sqlite3.SQLITE_BUSY: f"another writer kept it locked for {self.timeout:g} s",
            sqlite3.SQLITE_FULL: "the disk is full",
            sqlite3.SQLITE_IOERR: "reading or writing failed, as when a disk or a quota is full",
            sqlite3.SQLITE_CANTOPEN: "it cannot be opened; check its folder and the permissions",
        }.get(code, str(error))
        return StoreError(f"{self.path}: {cause}. This call changed nothing.")


def _code(error: sqlite3.DatabaseError) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def decoding(part: str) -> Iterator[None]:
    """Turn a failure to rebuild something stored into a FormatError."""
    try:
        yield
    except FormatError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise FormatError(f"the store is damaged in its {part}: {error}") from None


def get_document(connection: sqlite3.Connection, name: str) -> str | None:
    """Return a document's JSON text, if there is one."""
    row = connection.execute("SELECT body FROM documents WHERE name = ?", (name,)).fetchone()
    return row[0] if row else None


def put_document(connection: sqlite3.Connection, name: str, body: str) -> None:
    """Write a document's JSON text."""
    connection.execute("REPLACE INTO documents VALUES (?, ?)", (name, body))


# A connection that crosses a fork believes it holds its parent's file locks, and loses rows
# once the parent has gone. Servers that load the application and then fork do just that.
_open_databases: "weakref.WeakSet[Database]" = weakref.WeakSet()
_registry_lock = threading.Lock()
_held_over_fork: "list[threading.Lock]" = []


def _before_fork() -> None:
    _registry_lock.acquire()
    for database in _open_databases:
        for role in ("read", "write"):
            database._locks[role].acquire()
            _held_over_fork.append(database._locks[role])
        database._disconnect()


def _after_fork() -> None:
    while _held_over_fork:
        _held_over_fork.pop().release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
