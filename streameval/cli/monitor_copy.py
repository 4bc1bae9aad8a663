"""`streameval monitor copy`."""

from typing import Annotated

import typer

from streameval.monitor.store.copying import copy_store
from streameval.results.text import printable


def copy(
    source: Annotated[str, typer.Argument(help="A store's file or PostgreSQL URL.")],
    target: Annotated[str, typer.Argument(help="A file or a URL that has no store yet.")],
) -> None:
    """Copy a store whole, with its waiting rows, rules and alerts. The source is only read."""
    old, new = copy_store(source, target)
    print(printable(f"copied {old} to {new}"))
