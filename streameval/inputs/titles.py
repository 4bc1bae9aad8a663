"""Checking the names of a frame's columns against the classes that they stand for."""

import functools
import re
from collections.abc import Sequence

from streameval.errors import InputError
from streameval.inputs.column import Label
from streameval.inputs.twins import plain_name
from streameval.messages import keyword, remedy

# What pandas, Polars, DuckDB and Arrow call unnamed columns, which says nothing of their classes.
_UNNAMED = ("", "column_", "column", "field_", "f")


def _plain(name: Label) -> str:
    return plain_name(name).replace("_", " ")


def _named_order(titles: list[str], names: list[str]) -> list[int] | None:
    """Find the name in each title, if the titles are the names with one prefix and one suffix."""
    places = {name: place for place, name in enumerate(names)}
    for name in [name for name in names if name in titles[0]]:
        for match in re.finditer(f"(?={re.escape(name)})", titles[0]):
            prefix, suffix = titles[0][: match.start()], titles[0][match.start() + len(name) :]
            order = [places.get(t.removeprefix(prefix).removesuffix(suffix), -1) for t in titles]
            if sorted(order) == list(range(len(names))):
                return order
    return None


@functools.lru_cache(maxsize=64)
def _is_reordered(titles: tuple[str, ...], classes: Sequence[Label]) -> bool:
    if any(all(t == f"{stem}{n}" for n, t in enumerate(titles)) for stem in _UNNAMED):
        return False
    spellings = [(list(titles), list(map(str, classes)))]
    spellings.append((list(map(_plain, titles)), list(map(_plain, classes))))
    if set(classes) == {0, 1}:
        spellings.append((spellings[1][0], [str(bool(label)).lower() for label in classes]))
    order = next(filter(None, (_named_order(*spelling) for spelling in spellings)), [])
    return order != sorted(order)


def check_titles(name: str, titles: Sequence[str], classes: Sequence[Label]) -> None:
    """Refuse columns that are named after the classes, as prob_tea is, but in another order."""
    if len(titles) == len(classes) and _is_reordered(tuple(titles), classes):
        problem = f" are named {list(titles)}, but count by position as the classes {list(classes)}"
        advice = remedy("reorder them or " + keyword("classes="))
        raise InputError("the columns of " + keyword(name) + problem + advice)
