"""A store in a PostgreSQL schema: its connections, its transactions and its errors.

No setting or lock outlasts a transaction, and statements are prepared only where the session is
our own. A pooler may therefore give each transaction another session.
"""

import contextlib
import math
import os
import threading
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import psycopg
from psycopg import errors, sql
from psycopg.conninfo import conninfo_to_dict

from streameval.errors import FormatError, InputError, StoreError, StreamEvalError
from streameval.monitor.store.backend import SCHEMA_VERSION, Backend
from streameval.monitor.store.postgres_tables import MARKER, SCHEMA, Connection, PostgresTables
from streameval.monitor.store.tables import Tables
from streameval.monitor.store.urls import Url, unreadable

_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# A host that vanishes with the lock must not keep it until TCP notices.
_WRITE = """BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '2min'"""
# Statistics lag far behind a queue, and every statement here is best served by an index.
_PLANS = ("enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin", "jit")
_CLOCK = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint"
_TABLES = """
    SELECT relname::text FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid
    WHERE nspname = %s"""
_UNSURE = "This call may have been stored. It is safe to repeat, unless it merges without a key."
# Without these, a call to a server that has gone silent would hang for many minutes.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
    "fallback_application_name": "streameval",
}


class Postgres(Backend):
    """One thread writes and one reads at a time, so there are two connections at most."""

    def __init__(self, address: str, timeout: float, read_only: bool) -> None:
        super().__init__(timeout, read_only)
        url = Url.parse(address)
        try:
            given: dict[str, Any] | None = conninfo_to_dict(url.for_libpq)
        except (psycopg.Error, UnicodeError):
            given = None  # libpq's message quotes the URL, so it must not even be the context
        if given is None or not set(given.get("port", "")) <= set("0123456789,"):
            raise unreadable()
        if "://" in given.get("dbname", os.environ.get("PGDATABASE", "")):  # the server repeats it
            raise InputError("the database, as in PGDATABASE, is a name and not a URL")
        self.address, self.title, self.name = address, url.monitor, _shown(given, url.monitor)
        self._options: dict[str, Any] = _DEFAULTS | given | {"client_encoding": "UTF8"}
        if "connect_timeout" not in given and "PGCONNECT_TIMEOUT" in os.environ:
            del self._options["connect_timeout"]
        self._schema, self._quoted = url.schema, sql.Identifier(url.schema).as_string()
        self._marker = f"{self._quoted}.{MARKER}"
        self._setup = "; ".join(
            [
                f"SET LOCAL search_path = {self._quoted}, pg_temp",
                f"SET LOCAL lock_timeout = {max(1, math.ceil(timeout * 1000))}",
                "SET LOCAL plan_cache_mode = force_generic_plan",
                *(f"SET LOCAL {plan} = off" for plan in _PLANS),
            ]
        )
        self._pools: dict[int, _Pool] = {}

    def exists(self) -> bool:
        with self._transaction(_READ, _CLOCK) as (connection, _):
            return self._is_store(self._tables(connection))

    def create(self, fill: Callable[[Tables], object]) -> bool:
        lock = f"SELECT pg_advisory_xact_lock({zlib.crc32(self._schema.encode())})"
        with self._transaction(_WRITE, f"{lock}; {_CLOCK}") as (connection, (now,)):
            if self._is_store(tables := self._tables(connection)):
                return False
            encoding = connection.info.parameter_status("server_encoding")
            if encoding not in ("UTF8", "SQL_ASCII", None):
                raise StoreError(f"{self.name}: the database's encoding is {encoding}, not UTF8")
            if not tables:  # a role that may make no schema can be given an empty one
                connection.execute(f"CREATE SCHEMA {self._quoted}")
            connection.execute(SCHEMA)
            fill(PostgresTables(connection, now))
            return True

    def reading(self) -> contextlib.AbstractContextManager[Tables]:
        return self._opened(_READ, "")

    def writing(self) -> contextlib.AbstractContextManager[Tables]:
        self.check_writable()
        return self._opened(_WRITE, f"LOCK TABLE {self._marker} IN EXCLUSIVE MODE; ")

    def close(self) -> None:
        pool = self._pool()
        with pool.locks[_READ], pool.locks[_WRITE]:
            _close_all(pool.idle, os.getpid())

    def _tables(self, connection: Connection) -> list[str | None]:
        """List what the schema holds: [None] if it is empty, and [] if there is none."""
        return [name for (name,) in connection.execute(_TABLES, [self._schema])]

    def _is_store(self, tables: list[str | None]) -> bool:
        if any(tables) and MARKER not in tables:
            raise FormatError(f"{self.name}: the schema {self._quoted} is not a monitor's store")
        return any(tables)

    @contextmanager
    def _opened(self, begin: str, lock: str) -> Iterator[Tables]:
        first = f"{lock}{_CLOCK}, (SELECT max(version) FROM {self._marker})"
        with self._transaction(begin, first) as (connection, (now, version)):
            if version != SCHEMA_VERSION:
                raise FormatError(
                    f"{self.name} has schema version {version}, and this release reads "
                    f"{SCHEMA_VERSION}; upgrade streameval"
                )
            yield PostgresTables(connection, now)

    @contextmanager
    def _transaction(self, begin: str, first: str) -> Iterator[tuple[Connection, Any]]:
        """Yield a connection, and the last row of the statements that `first` has."""
        pool, outcome = self._pool(), "This call changed nothing."
        with pool.locks[begin]:
            try:
                connection, row = self._begin(pool, f"{begin}; {self._setup}; {first}")
                try:
                    yield connection, row
                    if begin is _WRITE:
                        outcome = _UNSURE
                    connection.commit()
                finally:
                    pool.give_back(connection)
            except psycopg.Error as error:
                raise self._explained(error, outcome) from None

    def _begin(self, pool: "_Pool", statements: str) -> tuple[Connection, Any]:
        while True:
            connection = (idle := pool.take()) or self._connect()
            try:
                cursor = connection.execute(statements, prepare=False)
                while cursor.nextset():
                    pass
                return connection, cursor.fetchone()
            except BaseException as error:
                was_stale = idle and connection.broken and isinstance(error, psycopg.Error)
                pool.give_back(connection)
                if not was_stale:  # one that died while it was idle fails no call
                    raise

    def _connect(self) -> Connection:
        connection = psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)
        _connections.add(connection)
        # A pooler announces a process id of its own making.
        session = connection.execute("SELECT pg_backend_pid()").fetchone()
        if session == (connection.info.backend_pid,):
            connection.prepare_threshold = 2
        return connection

    def _pool(self) -> "_Pool":
        """Each process has its own, even after a fork that called no hooks."""
        own = os.getpid()
        return self._pools.get(own) or self._pools.setdefault(own, _Pool())

    def _explained(self, error: psycopg.Error, outcome: str) -> StreamEvalError:
        cause = " ".join((error.diag.message_primary or str(error)).split()).rstrip(".?")
        if isinstance(error, errors.InvalidSchemaName) or (
            isinstance(error, errors.UndefinedTable) and f".{MARKER}" in cause
        ):
            return StoreError(f"there is no store at {self.name} any more")
        damaged = errors.UndefinedTable, errors.UndefinedColumn, errors.DataCorrupted
        if isinstance(error, (*damaged, errors.IndexCorrupted, psycopg.IntegrityError)):
            return FormatError(f"{self.name} is damaged: {cause}")
        if isinstance(error, errors.LockNotAvailable):
            cause = f"another writer kept it locked for {self.timeout:g} s"
        return StoreError(f"{self.name}: {cause}. {outcome}")


def _shown(options: dict[str, Any], monitor: str) -> str:
    """Make a URL of only those parts that are no secret."""
    user, host, port, database = (
        quote(options.get(part, ""), safe=",:") for part in ("user", "host", "port", "dbname")
    )
    place = f"{user}{'@' * bool(user)}{host}{':' * bool(port)}{port}"
    return f"postgresql://{place}/{database}?monitor={quote(monitor, safe='')}"


class _Pool:
    """One process's idle connections to one store."""

    def __init__(self) -> None:
        self.locks = {_READ: threading.Lock(), _WRITE: threading.Lock()}
        self.idle: list[Connection] = []
        # Not at exit, when a buffer may still be writing.
        weakref.finalize(self, _close_all, self.idle, os.getpid()).atexit = False

    def take(self) -> Connection | None:
        try:
            return self.idle.pop()
        except IndexError:
            return None

    def give_back(self, connection: Connection) -> None:
        """End whatever is under way, and keep the connection only if that works."""
        with contextlib.suppress(psycopg.Error):
            connection.rollback()
        if connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE:
            self.idle.append(connection)
        else:
            connection.close()


def _close_all(connections: list[Connection], owner: int) -> None:
    while connections and owner == os.getpid():  # a child would end its parent's session
        connections.pop().close()


_connections: weakref.WeakSet[Connection] = weakref.WeakSet()


def _drop_inherited_sockets() -> None:
    """While a child holds its socket, the server cannot tell that a writer has died."""
    for connection in list(_connections):
        with contextlib.suppress(psycopg.Error, OSError):
            os.close(connection.fileno())
    _connections.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_inherited_sockets)
