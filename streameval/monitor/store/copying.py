"""Copying a store, whole, to another place in either kind of database."""

from collections.abc import Generator
from contextlib import closing
from typing import Any

from streameval.errors import StoreError, warn
from streameval.monitor.store.access import backend_for
from streameval.monitor.store.backend import Backend
from streameval.monitor.store.tables import COLUMNS, Tables

_TIMEOUT = 60.0


def copy_store(source: str, target: str) -> tuple[str, str]:
    """Copy the source as of one moment, and return what to call the two.

    The target appears whole or not at all.
    """
    with (
        closing(backend_for(source, _TIMEOUT, read_only=True)) as old,
        closing(backend_for(target, _TIMEOUT, read_only=False)) as new,
        closing(backend_for(target, _TIMEOUT, read_only=True)) as untouched,  # never migrated
        closing(_contents(old)) as contents,
    ):
        if not old.exists():
            raise StoreError(f"there is no store at {old.name}")
        ledger = next(contents)

        def fill(tables: Tables) -> None:
            for table in COLUMNS:
                tables.load(table, iter(contents.__next__, None))

        if untouched.exists() or not new.create(fill):
            raise StoreError(f"there is a store at {new.name} already")
        contents.close()
        with old.reading() as tables:
            if tables.text("ledger") != ledger:
                warn(f"{old.name} was written to meanwhile, and the copy lacks those changes")
    return old.name, new.name


def _contents(source: Backend) -> Generator[Any, None, None]:
    """Yield the ledger, and then each table's rows with None after the last.

    The transaction is in here so that the source's errors name it, and not the target.
    """
    with source.reading() as tables:
        yield tables.text("ledger")
        for table in COLUMNS:
            yield from tables.export(table)
            yield None
