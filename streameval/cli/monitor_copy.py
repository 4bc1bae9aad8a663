"""`streameval monitor copy`."""

from contextlib import closing
from typing import Annotated

import typer

from streameval.monitor.store.access import backend_for
from streameval.monitor.store.copying import copy_store
from streameval.results.text import printable

_TIMEOUT = 60.0


def copy(
    source: Annotated[str, typer.Argument(help="A store's file or PostgreSQL URL.")],
    target: Annotated[str, typer.Argument(help="A file or a URL that has no store yet.")],
) -> None:
    """Copy a store whole, with its waiting rows, rules and alerts. The source is only read."""
    with (
        closing(backend_for(source, _TIMEOUT, read_only=True)) as old,
        closing(backend_for(target, _TIMEOUT, read_only=False)) as new,
    ):
        copy_store(old, new)
    print(printable(f"copied {old.name} to {new.name}"))
