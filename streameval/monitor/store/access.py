"""Opening a store, and seeing it with the settings that it has now."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from streameval.extras import needs_extra
from streameval.monitor.settings import Settings
from streameval.monitor.store.backend import Backend
from streameval.monitor.store.ledger import Ledger
from streameval.monitor.store.seals import damage, decoding
from streameval.monitor.store.shape import Shape
from streameval.monitor.store.sqlite import SQLite
from streameval.monitor.store.tables import Tables
from streameval.monitor.store.urls import is_url
from streameval.monitor.store.view import MonitorStore


def backend_for(address: str | os.PathLike[str], timeout: float, read_only: bool) -> Backend:
    """Return the backend that an address names. It touches nothing yet."""
    if is_url(text := os.fsdecode(address)):
        with needs_extra("postgres"):
            from streameval.monitor.store.postgres import Postgres
        return Postgres(text, timeout, read_only)
    return SQLite(address, timeout, read_only)


def put_settings(tables: Tables, ledger: Ledger, settings: Settings) -> None:
    """Store settings, which every other process then reads at its next transaction."""
    tables.put_document("settings", settings.dump())
    ledger.renew_edition()
    ledger.write(tables)


class Access:
    """One object's way into a store. `settings` are those that its last transaction saw."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._seen: tuple[str, Settings, Shape | None] | None = None

    @property
    def settings(self) -> Settings:
        """The settings, which another process may since have changed."""
        if self._seen:
            return self._seen[1]
        with self.reading() as store:
            return store.settings

    @contextmanager
    def reading(self) -> Iterator[MonitorStore]:
        """See the store as of one moment."""
        with self.backend.reading() as tables:
            yield self._view(tables)

    @contextmanager
    def writing(self) -> Iterator[MonitorStore]:
        """Change the store and its ledger, wholly or not at all."""
        with self.backend.writing() as tables:
            store = self._view(tables)
            yield store
            store.ledger.write(tables)

    def _view(self, tables: Tables) -> MonitorStore:
        ledger, seen = Ledger.read(tables), self._seen
        if seen is None or seen[0] != ledger.edition:
            with decoding("settings"):
                settings, shape = Settings.load(tables.document("settings")), Shape.read(tables)
            if shape is None and (ledger.pending or ledger.expired):
                raise damage("example row", "it is missing")
            seen = self._seen = ledger.edition, settings, shape
        wall = tables.now()
        ledger.tick(wall, seen[1].label_wait)
        return MonitorStore(tables, seen[1], ledger, wall, seen[2])
