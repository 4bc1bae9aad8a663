"""What a saved file says of its rows, beside their statistics."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from streameval.errors import InputError, MergeError, warn
from streameval.inputs import times
from streameval.messages import keyword
from streameval.storage import fields
from streameval.storage.fields import Tree

MAX_KEYS = 100_000
MAX_KEY_LENGTH = 200
MAX_TEXTS = 1_000  # of one fact; the last to be merged stay


@dataclass(frozen=True)
class About:
    """Where some of an accumulator's rows came from. No result depends on it.

    Attributes
    ----------
    rows : int
        How many rows it describes, those left out included. Others may have been added since.
    facts : mapping
        Distinct texts under names: "title", "sources", and the columns of each argument, such
        as "y_true". Facts under any other name are kept and merged alike.
    time_range : tuple or None
        The first and the last row's time, in microseconds.
    keys : mapping
        The number of rows that came under each key.
    """

    rows: int = 0
    facts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    time_range: tuple[int, int] | None = None
    keys: Mapping[str, int] = field(default_factory=dict)

    @staticmethod
    def of(
        rows: int,
        facts: Mapping[str, Iterable[str]],
        time_range: tuple[int, int] | None = None,
        key: str | None = None,
    ) -> "About":
        """Describe one evaluation."""
        kept = {name: _distinct(texts) for name, texts in facts.items()}
        keys = {} if key is None else {key: rows}
        return About(rows, {name: texts for name, texts in kept.items() if texts}, time_range, keys)

    def titled(self, title: str) -> "About":
        """Return the same under one title."""
        return dataclasses.replace(self, facts={**self.facts, "title": (title,)})

    def holds(self, other: "About", rows: int) -> bool:
        """Tell whether the other's rows, which are so many, all came under keys that this has."""
        return other.keys.keys() <= self.keys.keys() and sum(other.keys.values()) == rows

    def joined(self, other: "About") -> "About":
        """Describe the rows of both, which must have no key in common."""
        if other is NOTHING or self is NOTHING:
            return self if other is NOTHING else other
        if shared := [key for key in other.keys if key in self.keys]:
            raise MergeError(
                f"both hold {_keys_text(shared)}, and each holds other rows too, so the shared "
                "rows would count twice; merge the states that one of them was made from"
            )
        if len(self.keys) + len(other.keys) > MAX_KEYS:
            raise MergeError(f"a total remembers at most {MAX_KEYS:,} keys; start a new total")
        facts = {
            name: _distinct([*self.facts.get(name, ()), *other.facts.get(name, ())])
            for name in {**self.facts, **other.facts}
        }
        ends = [*(self.time_range or ()), *(other.time_range or ())]
        time_range = (min(ends), max(ends)) if ends else None
        return About(self.rows + other.rows, facts, time_range, {**self.keys, **other.keys})

    def dump(self) -> Tree:
        """Return the tree to save. Users' words are values, never the names of fields."""
        return {
            "rows": self.rows,
            "facts": dict(self.facts),
            "time_range": self.time_range and dict(zip(_ENDS, self.time_range, strict=True)),
            "keys": [{"key": key, "rows": rows} for key, rows in self.keys.items()],
        }

    @staticmethod
    def load(tree: Any) -> "About":
        """Invert `dump`."""
        saved = fields.field(tree, "facts", dict)
        facts = {name: tuple(fields.field(saved, name, list)) for name in saved}
        is_text = all(type(text) is str for texts in facts.values() for text in texts)
        fields.require(is_text, "a fact is not text")
        listed = fields.field(tree, "keys", list)
        keys = {fields.field(each, "key", str): fields.integer(each, "rows") for each in listed}
        fields.require(len(keys) == len(listed) <= MAX_KEYS, "keys are repeated or too many")
        time_range = None
        if (ends := tree.get("time_range")) is not None:
            first = fields.integer(ends, "first", times.EARLIEST, times.LATEST)
            time_range = first, fields.integer(ends, "last", first, times.LATEST)
        return About(fields.integer(tree, "rows", sum(keys.values())), facts, time_range, keys)


NOTHING = About()
_ENDS = ("first", "last")


class _Described(Protocol):
    @property
    def _about(self) -> About: ...
    def _rows_given(self) -> int: ...


D = TypeVar("D", bound=_Described)


def each_key_once(given: Sequence[D]) -> tuple[About, list[D]]:
    """Return what describes a merge, and its parts without those that others hold already."""
    about, parts = given[0]._about, [given[0]]
    for other in given[1:]:
        theirs = other._about
        is_shared = not about.keys.keys().isdisjoint(theirs.keys)
        if is_shared and about.holds(theirs, other._rows_given()):
            warn(_passing_over(about, theirs))
        elif is_shared and theirs.holds(about, sum(part._rows_given() for part in parts)):
            warn(_passing_over(theirs, about))
            about, parts = theirs, [other]
        else:
            about = about.joined(theirs)
            parts.append(other)
    return about, parts


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))[-MAX_TEXTS:]


def check_key(key: str) -> None:
    """Refuse a key that cannot tell runs apart, as when a shell's variable was not set."""
    if not key.strip() or len(key) > MAX_KEY_LENGTH:
        raise InputError(keyword("key=") + f" must have 1 to {MAX_KEY_LENGTH} characters")


def _keys_text(keys: Iterable[str]) -> str:
    """Name a key, or the first of several."""
    first, *others = keys
    return f"the key {first!r}" + (f" and {len(others):,} more" if others else "")


def _passing_over(held: About, again: About) -> str:
    """Say that rows are not merged a second time, and whether they seem to have changed."""
    before, now = sum(held.keys[key] for key in again.keys), sum(again.keys.values())
    change = f"; it came with {before:,} rows then, and has {now:,} now" * (before != now)
    return f"passed over {_keys_text(again.keys)}, which the total holds already{change}"
