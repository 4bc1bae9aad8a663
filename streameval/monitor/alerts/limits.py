"""Rules that hold a number to a limit, allowing for sampling noise."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from streameval.compose import key_names
from streameval.compose.group_by import dump_key, load_key
from streameval.errors import InputError
from streameval.inputs import parameters, times
from streameval.inputs.groups import Key
from streameval.monitor.alerts.events import Change
from streameval.monitor.alerts.subjects import SIGNAL, Subject, subject_of
from streameval.monitor.alerts.verdicts import Threshold, Verdict, value_text
from streameval.monitor.looks import Look
from streameval.monitor.settings import Settings
from streameval.monitor.signals.names import COVERAGE, PREDICTIONS
from streameval.monitor.signals.reference import Split
from streameval.monitor.store.tables import LOWEST
from streameval.monitor.store.view import MonitorStore
from streameval.monitor.store.windows import Counts
from streameval.results.text import counted, label_text

DEFAULT_MIN_ROWS = 100
DEFAULT_MARGIN = 4.25


class Standing(NamedTuple):
    """The window that last decided a rule for a group: the last to breach, or that resolved."""

    firing: bool = False
    pane: int = LOWEST
    rows: int = 0
    coverage: float = 0.0
    corrected: int = 0

    def overrules(self, pane: int, counts: Counts) -> bool:
        """A window that resolved the rule fires it again only if its labels are corrected."""
        is_spent = pane == self.pane and not self.firing and counts.corrected <= self.corrected
        return pane < self.pane or is_spent


@dataclass(frozen=True)
class Limit:
    """A rule as stored. Its progress has "since", a pane, and "standings", {group: Standing}."""

    metric: str
    below: float | None
    above: float | None
    min_rows: int
    min_coverage: float
    per_group: bool
    margin: float
    by: list[str | int] | None = None
    after: str | None = None

    @staticmethod
    def checked(
        settings: Settings, metric: Any, by: Any = None, after: Any = None, **given: Any
    ) -> "Limit":
        """Make a rule from a user's arguments."""
        below, above = (
            None if given[side] is None else parameters.number(side, given[side])
            for side in ("below", "above")
        )
        if (below is None) == (above is None):
            raise InputError("an alert takes either below= or above=; for both, add two")
        moves_with = subject_of(settings, metric).moves_with
        if after is not None and moves_with != "clock":
            raise InputError(f"after= is for {SIGNAL}{PREDICTIONS} and {SIGNAL}{COVERAGE}")
        if metric == SIGNAL + COVERAGE:  # a share, which is easily taken for a percentage
            parameters.number("the limit on coverage", above if below is None else below, 0, 1)
        if given["min_coverage"] and moves_with != "labels":
            raise InputError("a signal needs no labels, so its rule takes no min_coverage=")
        return Limit(
            metric,
            below,
            above,
            parameters.integer("min_rows", given["min_rows"], 1),
            parameters.number("min_coverage", given["min_coverage"], 0, 1),
            parameters.flag("per_group", given["per_group"]) or by is not None,
            parameters.number("margin", given["margin"], 0, 100),
            None if by is None else _columns(by),
            None if after is None else times.duration_text(times.as_duration("after", after)),
        )

    @property
    def limit(self) -> float:
        """The limit, on whichever side."""
        return self.below if self.below is not None else self.above or 0.0

    @cached_property
    def threshold(self) -> Threshold:
        """The limit with its side and its margin."""
        return Threshold(self.limit, "above" if self.below is None else "below", self.margin)

    @property
    def default_name(self) -> str:
        """The rule in a few words."""
        by = ", ".join(map(str, self.by or ["group"]))
        return f"{self.metric} {self.threshold}" + f" by {by}" * self.per_group

    def subject(self, store: MonitorStore) -> Subject:
        """Return what it watches."""
        return subject_of(store.settings, self.metric)

    def split(self, store: MonitorStore) -> Split:
        """Return how it divides the rows, or raise if their key lacks its columns."""
        if not self.per_group:
            return None
        positions = store.key_positions(self.by) if self.by else ()
        return tuple(positions) if isinstance(store.form.get("group_width"), int) else ()

    def shortfall(self, store: MonitorStore, counts: Counts) -> Verdict | None:
        """Say what a window or a group lacks to be judged, if anything."""
        subject = self.subject(store)
        if subject.moves_with != "labels":
            if counts.predicted >= self.min_rows or subject.name == PREDICTIONS:
                return None
            rows = counted(counts.predicted, "prediction")
            return Verdict("too_few_rows", f"has {rows}, and needs {self.min_rows:,}")
        if not store.is_shown(counts.settled):
            return Verdict("too_early", "waits for its window to settle")
        if counts.matched < self.min_rows:
            rows = counted(counts.matched, "labelled row")
            return Verdict("too_few_rows", f"has {rows}, and needs {self.min_rows:,}")
        if counts.coverage < self.min_coverage:
            shares = f"{counts.coverage:.1%} coverage, and needs {self.min_coverage:.1%}"
            return Verdict("low_coverage", f"has {shares}")
        return None

    def verdict(self, look: Look, key: Key, is_due: bool = True) -> Verdict:
        """Judge one group of a window. Until that is due, its counts may yet rise."""
        store, subject = look.store, self.subject(look.store)
        counts = look.counts.get(key, Counts())
        if lack := self.shortfall(store, counts):
            return lack
        if subject.moves_with == "labels" and look.rows[key].count < self.min_rows:
            rows = counted(look.rows[key].count, "row")
            return Verdict("too_few_rows", f"has {rows} that count, and needs {self.min_rows:,}")
        if (measure := subject.measure(look, key)) is None:
            return Verdict("no_reference", "has nothing in the reference to go by")
        verdict = self.threshold.verdict(measure)
        if is_due or self.threshold.is_passed_by(verdict.value) == (self.below is None):
            return verdict
        words = f"is {value_text(verdict.value)} so far, and may yet rise"
        return Verdict("too_early", words, verdict.value)

    def judge(self, progress: dict[str, Any], look: Look, is_due: bool = True) -> Iterator[Change]:
        """Update the progress with a window, and yield what changed."""
        store, pane, standings = look.store, look.last, progress["standings"]
        moves_with = self.subject(store).moves_with
        for key in self.keys(progress, look) if pane >= progress["since"] else ():
            group = self.group_name(key)
            before = Standing(*standings.get(group, ()))
            if before.overrules(pane, counts := look.counts.get(key, Counts())):
                continue
            verdict = self.verdict(look, key, is_due)
            is_past = verdict.cause == "past_limit"
            now = Standing(is_past, pane, counts.predicted, 1.0, counts.corrected)
            if moves_with == "labels":
                now = now._replace(rows=counts.matched, coverage=counts.coverage)
            is_back = before.firing and self._is_back(verdict)
            if not (
                now.firing
                or (is_back and (moves_with == "clock" or _outweighs(store, now, before)))
            ):
                continue
            standings[group] = now
            if now.firing != before.firing:
                if not now.firing:
                    words = f"is {value_text(verdict.value)}, no longer {self.threshold}"
                    verdict = verdict._replace(words=words)
                end, message = (
                    store.settings.grid.start(pane + 1),
                    self.sentence(look, key, verdict),
                )
                yield Change(
                    now.firing, group or None, float(verdict.value), end, message, look.split
                )
        if is_due and self.per_group and self.subject(store).name == PREDICTIONS:
            progress["groups"] = list(map(self.group_name, look.counts))

    def _is_back(self, verdict: Verdict) -> bool:
        is_known = verdict.cause in ("within_limit", "untrusted_interval")
        return is_known and not self.threshold.is_passed_by(verdict.value)

    def group_name(self, key: Key) -> str:
        """Return what a group goes by in the progress."""
        return json.dumps(dump_key(key)) if self.per_group else ""

    def keys(self, progress: dict[str, Any], look: Look) -> Sequence[Key]:
        """List a window's groups, with those that are firing or have just fallen silent."""
        if not self.per_group:
            return [None]
        firing = [group for group, standing in progress["standings"].items() if standing[0]]
        form = key_names.narrowed(look.store.form, look.split) if look.split else look.store.form
        saved = map(json.loads, [*firing, *progress.get("groups", ())])
        absent = (None if each is None else load_key(each, form) for each in saved)
        return list(dict.fromkeys([*look.counts, *absent]))

    def sentence(self, look: Look, key: Key, verdict: Verdict) -> str:
        """Put a verdict in words, with the rows that it rests on."""
        subject, counts = self.subject(look.store), look.counts.get(key, Counts())
        where = f" for {label_text(key)}" if self.per_group else ""
        name = self.metric if subject.moves_with == "labels" else subject.name
        said = f"{label_text(name)}{where} {verdict.words}"
        if verdict.cause in ("too_few_rows", "low_coverage", "too_early") or name == PREDICTIONS:
            return said
        if subject.moves_with != "labels":
            return f"{said} ({counted(counts.predicted, 'prediction')})"
        return f"{said} ({counted(look.rows[key].count, 'row')}, {counts.coverage:.0%} coverage)"


def _outweighs(store: MonitorStore, now: Standing, before: Standing) -> bool:
    """A window's first few rows are too noisy to overrule a full one."""
    if 2 * now.rows >= before.rows:
        return True
    return now.pane < store.newest() and 2 * now.coverage >= before.coverage


def _columns(by: Any) -> list[str | int]:
    columns = list(by) if isinstance(by, list | tuple) else [by]
    names = tuple(column for column in columns if isinstance(column, str))
    for column in columns or [None]:  # the key is not known until rows have come
        if isinstance(column, bool | None):
            raise InputError(f"by= takes names or positions of the key's columns, not {by!r}")
        key_names.positions_of([column], names, None)
    return [column if isinstance(column, str) else int(column) for column in columns]
