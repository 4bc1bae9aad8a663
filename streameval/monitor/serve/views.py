"""What an address asks to see. The page and the JSON routes read it alike."""

import datetime as dt
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any
from urllib.parse import urlencode

from streameval.compose.group_by import dump_key
from streameval.compose.zones import MICROSECOND, local_time
from streameval.errors import InputError
from streameval.inputs import times
from streameval.inputs.groups import Key
from streameval.monitor.serve.series import series_of
from streameval.monitor.signals.reference import Split
from streameval.monitor.store import records
from streameval.monitor.store.one_group import OneGroup
from streameval.monitor.store.tables import HIGHEST, LOWEST
from streameval.monitor.store.view import MonitorStore

EVERYTHING = "all"
_REPEATED = ("group", "by")
_MARGIN = 200 * 366 * times.DAY  # so that the panes and ticks around a time have dates too


class BadView(InputError):
    """An address asks for something that makes no sense, or that the store lacks."""


@dataclass(frozen=True)
class View:
    """The parameters of an address, as text. Those that it lacks are empty."""

    start: str = ""
    end: str = ""
    last: str = ""
    at: str = ""
    group: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    metric: str = ""
    skip: str = ""
    limit: str = ""

    @staticmethod
    def of(parameters: Sequence[tuple[str, str]]) -> "View":
        """Read a query. Other names are ignored, as proxies and chat services add their own."""
        found: dict[str, Any] = {}
        for name in (each.name for each in fields(View)):
            values = tuple(value for given, value in parameters if given == name and value)
            if len(values) > 1 and name not in _REPEATED:
                raise BadView(f"{name} is given twice")
            if values:
                found[name] = values if name in _REPEATED else values[0]
        return View(**found)

    def parameters(self) -> list[tuple[str, str]]:
        """Invert `of`."""
        return [
            (name, value)
            for name, given in vars(self).items()
            for value in (given if name in _REPEATED else [given])
            if value
        ]

    def link(self, **changes: Any) -> str:
        """Return the query of this view with some changes."""
        return "?" + urlencode(replace(self, **changes).parameters(), safe=":/")

    def number(self, name: str, default: int, least: int) -> int:
        """Read a parameter that counts something."""
        text = getattr(self, name) or str(default)
        if not (text.isdecimal() and len(text) < 10 and int(text) >= least):
            raise BadView(f"{name} must be a whole number of at least {least}")
        return int(text)


def group_words(key: Key) -> tuple[str, ...]:
    """Write each column of a key for an address: plain text as it is, and all else as JSON."""

    def word(part: Any) -> str:
        is_plain = isinstance(part, str) and part.isprintable() and part[:1] not in '"'
        return str(part) if is_plain and part != "null" else json.dumps(part)

    saved = dump_key(key)
    return tuple(map(word, saved if isinstance(saved, list) else [saved]))


def time_word(store: MonitorStore, moment: int) -> str:
    """Write a time for an address."""
    return local_time(store.settings.grid.zone, moment).isoformat().replace("+00:00", "Z")


def moment_of(time: dt.datetime) -> int:
    """Return a time in microseconds."""
    return (time - times.EPOCH) // MICROSECOND


class Scope:
    """A view within one transaction.

    Attributes
    ----------
    whole, store : MonitorStore
        All rows, and those of the group if the view has one.
    first, last : int
        The range of the windows' last panes. An open end is `LOWEST` or `HIGHEST`.
    at : int or None
        The last pane of the window that was asked for.
    split, key
        The columns that segments go by, and the view's group.
    """

    def __init__(self, whole: MonitorStore, view: View) -> None:
        self.whole = self.store = whole
        self.view = view
        self.key: Key = None
        try:
            self.first, self.last = self._range()
            self.at = self._pane("at") if view.at else None
            self.split = self._split()
        except InputError as error:
            raise BadView(str(error)) from None
        if self.at is not None and not whole.is_whole(self.at):
            raise BadView(f"the window at {view.at} is older than those that the store keeps")
        if view.metric and not series_of(whole.settings, view.metric):
            raise BadView(f"the monitor has no number called {view.metric!r}")
        if view.group:
            self._narrow()

    @property
    def place(self) -> tuple[Split, tuple[str, ...]]:
        """What tells the view's rows from any others."""
        return (self.split if self.view.group else None), self.view.group

    def _moment(self, name: str) -> int:
        text = getattr(self.view, name)
        if re.fullmatch(r"-?[0-9]{1,12}(\.[0-9]+)?", text):
            moment = round(float(text) * times.SECOND)
        else:
            try:
                time = dt.datetime.fromisoformat(text)
            except ValueError:
                problem = f'a time such as "2026-01-05T06:00", or epoch seconds, not {text!r}'
                raise InputError(f"{name} must be {problem}") from None
            moment = moment_of(time.replace(tzinfo=time.tzinfo or self.whole.settings.grid.zone))
        if abs(moment) > _MARGIN:
            raise InputError(f"{name} must be within 200 years of 1970, not {text!r}")
        return moment

    def _pane(self, name: str, shift: int = 0) -> int:
        return self.whole.settings.grid.pane_at(self._moment(name) + shift)

    def _range(self) -> tuple[int, int]:
        view, grid = self.view, self.whole.settings.grid
        if view.start and view.last:
            raise InputError("give start or last, not both")
        if view.start and view.end and self._moment("start") >= self._moment("end"):
            raise InputError("start must be before end")
        last = self._pane("end", -1) if view.end else HIGHEST
        if view.last and view.last != EVERYTHING:
            end = grid.start((last if view.end else self.whole.newest()) + 1)
            return grid.pane_at(end - times.as_duration("last", view.last)), last
        return self._pane("start") if view.start else LOWEST, last

    def _split(self) -> tuple[int, ...]:
        if not self.view.by:
            return ()
        columns = [int(by) if by.isdecimal() and len(by) < 6 else by for by in self.view.by]
        positions = self.whole.key_positions(columns)
        return tuple(positions) if isinstance(self.whole.form.get("group_width"), int) else ()

    def _narrow(self) -> None:
        whole = self.whole
        codes = whole.tables.group_codes() if whole.has_groups else []
        keys = records.group_keys(whole.names, codes, whole.form, self.split or None)
        own = [code for code, key in keys.items() if group_words(key) == self.view.group]
        if not own:
            raise BadView(f"the store has no group {', '.join(self.view.group)!r}")
        self.key = keys[own[0]]
        self.store = OneGroup.of(whole, own)

    def pane_ending(self, end: dt.datetime) -> int:
        """Return the last pane of the window with this end."""
        return self.whole.settings.grid.pane_at(moment_of(end) - 1)

    def holds(self, end: dt.datetime) -> bool:
        """Tell whether the window with this end is in the range."""
        return self.first <= self.pane_ending(end) <= self.last

    def within(self, panes: Iterable[int]) -> list[int]:
        """Keep the windows that are in the range."""
        return [pane for pane in panes if self.first <= pane <= self.last]
