"""An accumulator taken apart for the page: its metrics over all rows, and its splits."""

from dataclasses import dataclass, field
from typing import Any

from streameval.report.duel import Duel
from streameval.report.naming import for_people, without_model
from streameval.report.plots.clusters import sweep_of
from streameval.results.breakdown import Breakdown
from streameval.results.names import path_of
from streameval.results.reading import Reading
from streameval.results.text import label_text


@dataclass
class Split:
    """Groups or windows, with their name in the suite and the names of the key's columns."""

    path: str
    breakdown: Breakdown
    key_columns: tuple[str, ...]

    @property
    def key_name(self) -> str:
        """What the groups are told apart by, if that is known."""
        return label_text(self.key_columns) if self.key_columns else ""

    @property
    def has_models(self) -> bool:
        """Whether it holds a `Compare`, or lies inside one."""
        split = self.breakdown.split
        return bool(split.model or split.source._layout.models)

    def titled(self, heading: str) -> str:
        """Tell a section from that of another split."""
        return f"{heading}: {label_text(self.path)}" if self.path else heading


@dataclass
class Contents:
    """The metrics under their names for people, and the splits at any depth.

    The metrics of a `Compare` are not among the others, but in the duel.
    """

    accumulator: Any
    metrics: list[Reading] = field(default_factory=list)
    splits: list[Split] = field(default_factory=list)
    duel: Duel | None = None

    def __post_init__(self) -> None:
        reading = Reading.of(self.accumulator, is_forgiving=True)
        self._take_apart(list(reading.members()))
        if self.accumulator._layout.models:
            self.duel = Duel(reading)
            self.metrics = [metric for metric in self.metrics if metric.model is None]

    @property
    def described(self) -> list[Reading]:
        """Each metric once, however many models have it."""
        return [
            *self.metrics,
            *(self.duel.metrics[self.duel.baseline].values() if self.duel else ()),
        ]

    def _take_apart(self, members: list[Reading]) -> None:
        self.metrics += [for_people(member) for member in members if not member.is_split]
        for member in filter(lambda member: member.is_split, members):
            breakdown = Breakdown(member, with_stand_ins=False, named=without_model)
            names = None if breakdown.is_timed else self.accumulator._view(member.source).names
            self.splits.append(Split(member.path, breakdown, names or ()))
            # A suite often has a metric both on its own and within a split.
            there = set(map(_as_shown, self.metrics))
            parts = _best_k(breakdown) or breakdown.split.children[""].members()
            new = [part for part in parts if part.is_split or _as_shown(part) not in there]
            # The split's name, such as by_country, does not say what a lone metric measures.
            inner = [(part, part.path if part.is_split else part.name) for part in new]
            self._take_apart([part.named(path_of(member.path, name)) for part, name in inner])


def _as_shown(metric: Reading) -> tuple[Any, ...]:
    """Tell metrics apart by their numbers too, as two windows may hold equally many rows."""
    numbers = [] if metric.is_tabular else metric.numbers()
    return metric.source._signature(), metric.count, *(number.text() for number in numbers)


def _best_k(groups: Breakdown) -> list[Reading]:
    """Return the metrics of the best of several clusterings, which together mean nothing."""
    name = sweep_of(groups)
    if name is None or (best := groups.best(name)) is None:
        return []
    return [m.named(f"{for_people(m).title()} at k = {best.key}") for m in best.metrics.values()]
