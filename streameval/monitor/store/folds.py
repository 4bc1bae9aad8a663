"""The states into which panes' records have been folded.

A pane's states are a piece for each layout that has been folded into it, so a change of the
metrics rewrites nothing, and states made elsewhere are kept as they come. A reader takes from
each piece the specs that it has, and is told which were lacking.
"""

import json
from collections.abc import Callable, Collection
from functools import cached_property
from typing import NamedTuple

from streameval.configuration import rebuild
from streameval.inputs.form import Form
from streameval.inputs.groups import SINGLE_KEY
from streameval.monitor.layouts import Layouts, Specs
from streameval.monitor.settings import Settings
from streameval.monitor.store import packing
from streameval.monitor.store.seals import decoding
from streameval.monitor.store.tables import LOWEST, Tables
from streameval.states.bundle import Bundle
from streameval.storage import container

# The tracks. Drafts are of rows that may still be corrected, and so are kept too.
FINAL, DRAFT = "final", "draft"
# Rows that had no groups when they were folded, and the two forms of all others.
_PLAIN, _TOTAL, _GROUPS = "plain", "total", "groups"
_CODED: Form = {"group": "numbers", "group_width": SINGLE_KEY}


def predicted(model: int) -> str:
    """Name the track of a model's predictions."""
    return f"predicted {model}"


class Held(NamedTuple):
    """States, and the specs among them that miss some of the rows."""

    states: Bundle
    lacking: Specs = frozenset()


class Folds:
    """The folded states of one transaction. Groups go by their codes.

    With `only`, it is for reading, and may leave out the other groups.
    """

    def __init__(
        self, tables: Tables, settings: Settings, form: Form, only: Collection[int] | None = None
    ) -> None:
        self._only = only
        self._tables, self._settings, self._form = tables, settings, form | _CODED

    @cached_property
    def _texts(self) -> list[str]:
        return list(self._tables.document("layouts", []))

    def _layouts(self, number: int) -> Layouts:
        with decoding("layouts"):
            text, known = self._texts[number], self._settings.known_layouts
            if text not in known:
                known[text] = Layouts(rebuild(json.loads(text), {}))
        return known[text]

    def number(self, layouts: Layouts) -> int:
        """Return the number under which states of these layouts are stored."""
        if layouts.text not in self._texts:
            self._texts.append(layouts.text)
            self._tables.put_document("layouts", self._texts)
        return self._texts.index(layouts.text)

    def read(self, track: str, layouts: Layouts, first: int, last: int, by_group: bool) -> Held:
        """Return new states with all that a track has in a range of panes."""
        total, lacking = layouts.of(by_group).empty(), Specs()
        for part in (_PLAIN, _GROUPS if by_group else _TOTAL):
            alike: dict[int, list[bytes]] = {}
            for _, number, data in self._tables.pieces(f"{track} {part}", first, last):
                alike.setdefault(number, []).append(data)
            for number, pieces in alike.items():
                states = self._loaded(pieces, source := self._layouts(number), part)
                total.merge(layouts.adopted(states, source, by_group))
                lacking |= layouts.beyond(source)
        return Held(total, lacking)

    def _loaded(self, pieces: list[bytes], layouts: Layouts, part: str) -> Bundle:
        trees = map(container.decode, pieces)
        if part == _GROUPS:
            with decoding("states"):
                return packing.unpack(trees, layouts, self._form, self._only)
        return layouts.total.merged(layouts.total.load(tree, self._form) for tree in trees)

    def add(
        self,
        track: str,
        pane: int,
        layouts: Layouts,
        states: Callable[[bool], Bundle],
        has_groups: bool,
    ) -> None:
        """Add to a pane what `states(by_group)` gives, which is used up."""
        number = self.number(layouts)
        for part in (_TOTAL, _GROUPS) if has_groups else (_PLAIN,):
            series, total = f"{track} {part}", states(part == _GROUPS)
            for _, found, data in list(self._tables.pieces(series, pane, pane, start=number)):
                if found == number:
                    total.merge(self._loaded([data], layouts, part))
            tree = packing.pack(total, layouts) if part == _GROUPS else total.dump()
            self._tables.put_piece(series, pane, number, container.encode(tree))

    def delete(self, track: str, last: int, first: int = LOWEST) -> None:
        """Delete what a track has in a range of panes."""
        for part in (_PLAIN, _TOTAL, _GROUPS):
            self._tables.delete_pieces(f"{track} {part}", first, last)


def series_of_schema_1(has_groups: bool, by_group: bool) -> str:
    """Name the series of a pane's states, given whether it has any by group."""
    return f"{FINAL} {_GROUPS if by_group else _TOTAL if has_groups else _PLAIN}"
