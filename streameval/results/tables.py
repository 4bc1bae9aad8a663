"""Readings as tables, for notebooks and for the report."""

from collections.abc import Iterator, Sequence
from typing import Any

from streameval.results.breakdown import Breakdown, Slice
from streameval.results.markup import Cell, Table, in_notebook
from streameval.results.notes import gathered_notes, refusal_as_warning
from streameval.results.reading import Number, Reading
from streameval.results.text import (
    MARK,
    bounds_text,
    cut_note,
    doubt_notes,
    interval_text,
    label_text,
    time_format,
)

NOTEBOOK_ROWS = 60
MAX_COLUMNS = 24


def notebook_html(reading: Reading, summary: str) -> str:
    """Return an accumulator's tables, with its summary and its warnings beneath."""
    with gathered_notes() as notes:
        tables = list(_notebook_tables(list(reading.members())))
    return in_notebook(*tables, notes=[label_text(summary, 400), *notes])


def _notebook_tables(members: list[Reading]) -> Iterator[Table]:
    metrics = [member for member in members if not member.is_split]
    if (numbers := numbers_table(metrics, NOTEBOOK_ROWS)).rows:
        yield numbers
    yield from result_tables(metrics, NOTEBOOK_ROWS)
    for member in members:
        if member.division == "groups":
            groups = Breakdown(member, NOTEBOOK_ROWS)
            note = cut_note("first", len(groups.slices), len(member.filled()), "groups")
            yield slices_table(groups, groups.slices, member.path, note)
        elif member.division == "windows":
            windows = Breakdown(member)
            shown = windows.slices[-NOTEBOOK_ROWS:]
            note = cut_note("newest", len(shown), len(windows.slices), "windows")
            yield slices_table(windows, shown, member.path, note)


def _marked_interval(number: Number, doubts: list[str | None]) -> str:
    """Write a number's interval, if it has one, and add its doubt to those of the table."""
    if not (ends := number.interval()):
        return ""
    doubts.append(number.doubt)
    return interval_text(*ends) + MARK * bool(number.doubt)


def numbers_table(metrics: Sequence[Reading], limit: int) -> Table:
    """Give a row to each number, with the columns that any of them fills."""
    rows: list[tuple[str, list[str]]] = []
    doubts: list[str | None] = []
    note, counts_differ = "", len({metric.count for metric in metrics}) > 1
    for metric in metrics:
        numbers = [] if metric.is_tabular else metric.numbers()
        note += cut_note("first", limit, len(numbers), f"numbers of {metric.title()}")
        for number in numbers[:limit]:
            interval = _marked_interval(number, doubts)
            bounds = bounds_text(*number.bounds) if number.bounds else ""
            texts = [number.text(), interval, bounds, f"{metric.count:,}" * counts_differ]
            rows.append((metric.title(number.part), texts))
    head = ["value", "95% interval", "bounds", "rows"]
    filled = [place for place in range(len(head)) if any(texts[place] for _, texts in rows)]
    return Table(
        ["metric", *(head[place] for place in filled)],
        [(title, [Cell(texts[place]) for place in filled]) for title, texts in rows],
        note=note + " ".join(doubt_notes(doubts)),
    )


def result_tables(metrics: Sequence[Reading], limit: int) -> Iterator[Table]:
    """Yield the table of each metric whose result is one."""
    for metric in metrics:
        if metric.is_tabular:
            with refusal_as_warning(metric.source):
                yield metric.result()._as_table(metric.title() if metric.path else "", limit)


def slices_table(
    breakdown: Breakdown,
    shown: Sequence[Slice],
    title: str = "",
    note: str = "",
) -> Table:
    """Give a row to each group or window."""
    columns = [(name, part) for name in breakdown.ranked for part in breakdown.parts[name]]
    note += cut_note("first", MAX_COLUMNS, len(columns), "columns")
    columns = columns[:MAX_COLUMNS]

    def cell(row: Slice, name: str, part: Any) -> Cell:
        if part not in row.metrics[name].values:
            return Cell("")
        return Cell(row.metrics[name].number(part).text())

    if breakdown.is_timed:
        layout = time_format([row.key for row in shown])
        corner = f"window from ({breakdown.split.source.timezone})"
        keys = [row.key.strftime(layout) for row in shown]
    else:
        corner, keys = "group", [label_text(row.key) for row in shown]
    rows = [[Cell(f"{row.rows:,}"), *(cell(row, *column) for column in columns)] for row in shown]
    titles = [breakdown.metrics[name].title(part) for name, part in columns]
    return Table(
        [corner, "rows", *titles],
        list(zip(keys, rows, strict=True)),
        label_text(title) if title else "",
        note,
    )
