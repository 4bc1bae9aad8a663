"""Copying a store, whole, to another place in either kind of database."""

from streameval.errors import StoreError, warn
from streameval.monitor.store.backend import Backend
from streameval.monitor.store.tables import COLUMNS, Tables


def copy_store(source: Backend, target: Backend) -> None:
    """Copy the source as of one moment. The target appears whole or not at all."""
    if not source.exists():
        raise StoreError(f"there is no store at {source.name}")
    with source.reading() as old:
        ledger = old.text("ledger")

        def fill(new: Tables) -> None:
            for table in COLUMNS:
                new.load(table, old.export(table))

        if target.exists() or not target.create(fill):
            raise StoreError(f"there is a store at {target.name} already")
    with source.reading() as old:
        if old.text("ledger") != ledger:
            warn(f"{source.name} was written to meanwhile, and the copy lacks those changes")
