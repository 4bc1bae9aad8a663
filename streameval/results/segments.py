"""Weak segments and worst rows as plain values, with their words and their tables."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, overload

from streameval.results.markup import Cell, Table, in_notebook
from streameval.results.text import counted, label_text, number_text, time_format

_SMALLEST_P = 1e-12  # below this, the tails' approximations say only "tiny"


@dataclass(frozen=True)
class Rare:
    """The condition that a column holds none of its common values, and is not missing."""

    common: tuple[Any, ...]

    def __repr__(self) -> str:
        return f"<none of the {counted(len(self.common), 'common value')}>"


@dataclass(frozen=True)
class Segment:
    """Rows on which a model is worse than on the others.

    Attributes
    ----------
    conditions : dict
        For one column or two: a value, None for a missing one, or a range `(low, high)` from
        low up to but not including high, with None at an open end. The pooled rare values of a
        column are an object whose `common` lists the values that they are not.
    count : int
        The rows that meet the conditions.
    value, rest : float
        The metric on those rows, and on all others. With a `Compare`, the new model's minus
        the old one's.
    p_value : float
        At most the chance that a search of rows with no weak segment finds one as striking.
    harm : float
        Its rows times its shortfall from the rest, less any bias of the metric on so few rows.
        For a ranking, the rows count by the pairs of a positive and a negative that they make.
    models : dict or None
        With a `Compare`, each model's metric on the segment.
    """

    conditions: Mapping[Any, Any]
    count: int
    value: float
    rest: float
    p_value: float
    harm: float
    models: Mapping[str, float] | None = None

    def __str__(self) -> str:
        return " and ".join(_condition_text(*each) for each in self.conditions.items())


def _condition_text(column: Any, condition: Any) -> str:
    name = label_text(column)
    if condition is None:
        return f"{name} is missing"
    if isinstance(condition, Rare):
        return f"{name} is a rare value"
    if isinstance(condition, dt.datetime):
        return f"{name} = {condition:{time_format([condition])}}"
    if not isinstance(condition, tuple):
        return f"{name} = {label_text(condition)}"
    moments = [edge for edge in condition if isinstance(edge, dt.datetime)]
    low, high = (
        f"{edge:{time_format(moments)}}" if edge in moments else str(edge) for edge in condition
    )
    if condition[1] is None:
        return f"{name} is not missing" if condition[0] is None else f"{name} >= {low}"
    return f"{name} < {high}" if condition[0] is None else f"{low} <= {name} < {high}"


@dataclass(frozen=True)
class WeakSegments(Sequence[Segment]):
    """The segments that `weak_segments` found, as a sequence with the most harmful first.

    Attributes
    ----------
    metric : str
        The name of what was measured.
    overall : float
        Its value on all rows.
    rows : int
        The rows that counted.
    columns : tuple
        The columns that were searched.
    tested : int
        How many segments were tried.
    level : float
        The confidence that no finding is due to chance.
    notes : tuple of str
        What was set aside or left out, and why.
    """

    segments: tuple[Segment, ...]
    metric: str
    overall: float
    rows: int
    columns: tuple[Any, ...]
    tested: int
    level: float
    notes: tuple[str, ...] = ()
    _title: str = field(default="", repr=False, compare=False)  # of the metric, for a page

    @overload
    def __getitem__(self, place: int) -> Segment: ...
    @overload
    def __getitem__(self, place: slice) -> Sequence[Segment]: ...
    def __getitem__(self, place: int | slice) -> Segment | Sequence[Segment]:
        return self.segments[place]

    def __len__(self) -> int:
        return len(self.segments)

    def __iter__(self) -> Iterator[Segment]:
        return iter(self.segments)

    def summary(self) -> str:
        """Say in a sentence what was searched and what was found."""
        if not self.columns:
            return f"Nothing could be searched in {counted(self.rows, 'row')}."
        found = counted(len(self), "weak segment") if self else "No weak segment"
        return (
            f"{found} among {self.tested:,} tried, in {counted(len(self.columns), 'column')} of "
            f"{counted(self.rows, 'row')}, at {self.level * 100:g}% confidence. "
            f"{label_text(self.metric)} is {number_text(self.overall)} on all rows."
        )

    def _as_table(self) -> Table:
        models = list(self[0].models or ()) if self else []
        head = ["segment", "rows", "share", *map(label_text, [*models, self.metric])]

        def texts(found: Segment) -> list[str]:
            values = [*(found.models or {}).values(), found.value, found.rest, found.harm]
            chance = f"{found.p_value:.2g}" if found.p_value >= _SMALLEST_P else f"<{_SMALLEST_P}"
            share = f"{100 * found.count / self.rows:.3g}%"
            return [f"{found.count:,}", share, *map(number_text, values), chance]

        rows = [(str(found), list(map(Cell, texts(found)))) for found in self]
        return Table([*head, "on the rest", "harm", "p-value"], rows)

    def __str__(self) -> str:
        lines = (
            f"{found}: {number_text(found.value)} on {counted(found.count, 'row')}, "
            f"and {number_text(found.rest)} on the rest"
            for found in self
        )
        return "\n".join([self.summary(), *lines, *self.notes])

    def _repr_html_(self) -> str:
        tables = [self._as_table()] if self else []
        return in_notebook(*tables, notes=[self.summary(), *self.notes])


class WorstRow(NamedTuple):
    """A row of `WorstRows` for a regression."""

    id: Any
    loss: float
    y_true: Any
    y_pred: Any


class WorstForecast(NamedTuple):
    """A row of `WorstRows` under the log loss, with the probability that its true class got."""

    id: Any
    loss: float
    y_true: Any
    p_true: float


class RankedRows(list[WorstRow | WorstForecast]):
    """The result of `WorstRows`: a list of rows, with the largest loss first."""

    def _as_table(self, title: str, limit: int) -> Table:
        def text(value: Any) -> str:
            if isinstance(value, tuple):
                return ", ".join(map(text, value))
            return number_text(value) if isinstance(value, float) else label_text(value)

        rows = [(label_text(row.id), [Cell(text(value)) for value in row[1:]]) for row in self]
        note = f"The worst {limit:,} of {len(self):,} rows." if len(self) > limit else ""
        is_forecast = self and isinstance(self[0], WorstForecast)
        last = "probability of the truth" if is_forecast else "prediction"
        return Table(["id", "loss", "truth", last], rows[:limit], title, note)

    def __str__(self) -> str:
        table = self._as_table("", len(self))
        lines = [table.head, *([name, *(cell.text for cell in row)] for name, row in table.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)
