"""What can be said before the labels come, and how the rules stand."""

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from streameval.inputs.groups import Key
from streameval.monitor.alerts.statuses import RuleStatus, statuses
from streameval.monitor.looks import Least, Look, Looks
from streameval.monitor.measures import Measure
from streameval.monitor.signals.names import COUNTS, catalogue_of


class Figure(NamedTuple):
    """A signal with its 95% interval, and why that cannot be trusted."""

    value: float
    interval: tuple[float, float] | None
    doubt: str | None

    @staticmethod
    def of(signal: Measure, with_interval: bool = True) -> "Figure":
        """Compute a signal's numbers."""
        return Figure(signal.value, signal.interval if with_interval else None, signal.doubt())


def estimates_of(look: Look, key: Key = None) -> dict[str, Measure]:
    """Return the estimates that are defined, by the names of the metrics that they are of."""
    signals = catalogue_of(look.store.settings).signals.items()
    found = {own.real_name: look.signal(key, name) for name, own in signals if own.real_name}
    return {name: each for name, each in found.items() if each and not math.isnan(each.value)}


def _figures(look: Look, key: Key, least: Least) -> dict[str, Figure]:
    is_enough = look.counts[key].predicted >= least.rows
    return {
        name: Figure.of(signal, look.split is None)
        for name, signal in look.signals(key).items()
        if is_enough or name in COUNTS
    }


@dataclass(frozen=True)
class Outlook:
    """The signals of the newest window, the estimates for the newest with labels, and the rules."""

    span: tuple[dt.datetime, dt.datetime] | None
    signals: dict[str, Figure]
    groups: dict[Key, dict[str, Figure]]
    estimates: dict[str, Figure]
    rules: dict[str, RuleStatus]

    @staticmethod
    def of(
        looks: Looks,
        least: Least,
        at: int | None = None,
        split: tuple[int, ...] = (),
        only: Sequence[Key] = (),
    ) -> "Outlook":
        """Read the store as of now. `at` names a window, and `only` may hold one group to keep."""
        store, last = looks.store, looks.newest(least.rows) if at is None else at
        [key], rows = only or [None], split if only else None

        def size(look: Look) -> int:
            return look.counts[key].predicted if key in look.counts else 0

        if not size(look := looks.at(last, rows)):
            return Outlook(None, {}, {}, {}, statuses(looks))
        labelled = looks.at(store.current(*least) if at is None else at, rows)
        estimates = estimates_of(labelled, key) if size(labelled) >= max(1, least.rows) else {}
        parts = looks.at(last, split)
        return Outlook(
            store.bounds(last),
            _figures(look, key, least),
            {
                own: _figures(parts, own, least)
                for own in (only or parts.counts if store.has_groups else ())
            },
            {name: Figure.of(each) for name, each in estimates.items()},
            statuses(looks),
        )

    def as_tree(self) -> dict[str, Any]:
        """Return the keys that it adds to the JSON of an overview."""
        groups = [{"group": key, **_tree(figures)} for key, figures in self.groups.items()]
        window = self.span and {"start": self.span[0], "end": self.span[1]}
        return {
            "signals": window and window | _tree(self.signals) | {"segments": groups},
            "estimates": _tree(self.estimates),
            "rule_statuses": {name: each._as_tree() for name, each in self.rules.items()},
        }


def _tree(figures: dict[str, Figure]) -> dict[str, Any]:
    return {
        "values": {name: each.value for name, each in figures.items()},
        "intervals": {name: each.interval for name, each in figures.items() if each.interval},
        "doubts": {name: each.doubt for name, each in figures.items() if each.doubt},
    }
