"""Names that differ only in ways that people do not mean: case, spacing and Unicode form."""

import unicodedata
from collections.abc import Hashable, Iterable
from typing import Any


def plain_name(name: Hashable) -> str:
    """Return a name without the differences that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def near_twins(values: Iterable[Any]) -> list[tuple[str, str]]:
    """Pair each string with the first that it differs from only in case, spacing or form.

    The parts of tuple keys are compared with those in the same place.
    """
    first: dict[tuple[int, str], str] = {}
    parts = dict.fromkeys(
        part for value in values for part in enumerate(value if type(value) is tuple else [value])
    )
    return [
        (twin, text)
        for place, text in parts
        if isinstance(text, str)
        and (twin := first.setdefault((place, plain_name(text)), text)) != text
    ]


def twins_text(pair: tuple[str, str]) -> str:
    """Write two near twins so that the difference shows, with escapes if they look the same."""
    first, second = (unicodedata.normalize("NFKC", text) for text in pair)
    return " and ".join(map(ascii if first == second else repr, pair))


def doubt_of_groups(twins: list[tuple[str, str]]) -> str | None:
    """Word the warning for near twins among group keys, if there are any."""
    more = f", and so do {len(twins) - 1:,} more such pairs" if twins[1:] else ""
    return f"{twins_text(twins[0])} count as different groups{more}" if twins else None
