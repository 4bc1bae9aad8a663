"""Accumulators and their results as tables, for notebooks and for the page."""

import heapq
from collections.abc import Iterator, Sequence
from typing import Any

from streameval.accumulator import Accumulator
from streameval.compose.group_by import GroupBy
from streameval.compose.windowed import Windowed
from streameval.metrics.classification.matrix import Matrix
from streameval.metrics.classification.report import HEADINGS, Report
from streameval.report.breakdown import Breakdown, Slice
from streameval.report.markup import WRAPPER, Cell, Table, small_print
from streameval.report.outline import Named, members
from streameval.report.readings import (
    TABULAR,
    bounds_of,
    gathered_notes,
    intervals_of,
    refusal_as_warning,
    title_of,
    values_of,
)
from streameval.report.text import (
    bounds_text,
    interval_text,
    label_text,
    number_text,
    time_format,
)

NOTEBOOK_ROWS = 60
MAX_MATRIX_LABELS = 30
MAX_COLUMNS = 24


def html_table(value: Accumulator[Any] | Matrix | Report) -> str:
    """Return an accumulator, a confusion matrix or a classification report as HTML."""
    if not isinstance(value, Accumulator):
        return f"{WRAPPER}{result_table(value, '', NOTEBOOK_ROWS).__html__()}</div>"
    with gathered_notes() as notes, value._store.lock:
        tables = [table.__html__() for table in _notebook_tables(members(value))]
        summary = label_text(repr(value)[1:-1], 400)
    return "\n".join([WRAPPER, *tables, *map(small_print, [summary, *notes]), "</div>"])


def _notebook_tables(named: Named) -> Iterator[Table]:
    if (numbers := numbers_table(named, NOTEBOOK_ROWS)).rows:
        yield numbers
    yield from result_tables(named, NOTEBOOK_ROWS)
    for name, member in named.items():
        if isinstance(member, GroupBy):
            groups = Breakdown(member, NOTEBOOK_ROWS)
            note = cut_note("first", len(groups.slices), len(member), "groups")
            yield slices_table(groups, groups.slices, title=name, note=note)
        elif isinstance(member, Windowed):
            windows = Breakdown(member)
            shown = windows.slices[-NOTEBOOK_ROWS:]
            note = cut_note("newest", len(shown), len(windows.slices), "windows")
            yield slices_table(windows, shown, title=name, note=note)


def cut_note(which: str, shown: int, total: int, noun: str) -> str:
    """Say that a table is cut short, if it is."""
    return f"The {which} {shown:,} of {total:,} {noun}. " if shown < total else ""


def numbers_table(named: Named, limit: int) -> Table:
    """Give a row to each number, with the columns that any of them fills."""
    rows: list[tuple[str, list[str]]] = []
    note, counts_differ = "", len({metric.count for metric in named.values()}) > 1
    for name, metric in named.items():
        values = values_of(metric)
        intervals, bounds = (intervals_of(metric), bounds_of(metric)) if values else ({}, {})
        note += cut_note("first", limit, len(values), f"numbers of {title_of(name, metric)}")
        for part, value in list(values.items())[:limit]:
            interval = interval_text(*intervals[part]) if part in intervals else ""
            bound = bounds_text(*bounds[part]) if part in bounds else ""
            texts = [number_text(value), interval, bound, f"{metric.count:,}" * counts_differ]
            rows.append((title_of(name, metric, part), texts))
    head = ["value", "95% interval", "bounds", "rows"]
    filled = [place for place in range(len(head)) if any(texts[place] for _, texts in rows)]
    return Table(
        ["metric", *(head[place] for place in filled)],
        [(title, [Cell(texts[place]) for place in filled]) for title, texts in rows],
        note=note,
    )


def result_tables(named: Named, limit: int) -> Iterator[Table]:
    """Yield the table of each metric whose result is one."""
    for name, metric in named.items():
        if isinstance(metric, TABULAR):
            with refusal_as_warning(metric):
                yield result_table(metric.result(), label_text(name) if name else "", limit)


def result_table(result: Matrix | Report, title: str, limit: int) -> Table:
    """Lay out a confusion matrix or a classification report."""
    if isinstance(result, Report):
        lines = [*result._classes[:limit], *result._summary]
        return Table(
            ["label", *HEADINGS],
            [(label_text(ln.name), [Cell(str(c)) for c in result._cells(ln)]) for ln in lines],
            title,
            cut_note("first", limit, len(result._classes), "labels"),
        )
    if len(result.labels) > MAX_MATRIX_LABELS:
        return _confusions_table(result, title)
    names, counts = [label_text(label) for label in result.labels], result.counts
    most = counts.max(initial=0) or 1
    rows = [[Cell(count_text(n), shade=n / most) for n in row] for row in counts.tolist()]
    return Table(
        ["true \\ predicted", *names],
        list(zip(names, rows, strict=True)),
        title,
    )


def _confusions_table(matrix: Matrix, title: str) -> Table:
    """List the largest cells off the diagonal, for a matrix that is too wide to read."""
    wrong = [(cell, count) for cell, count in matrix.to_dict().items() if cell[0] != cell[1]]
    largest = heapq.nlargest(MAX_MATRIX_LABELS, wrong, key=lambda confusion: confusion[1])
    rows = [
        (label_text(true), [Cell(label_text(predicted)), Cell(count_text(count))])
        for (true, predicted), count in largest
    ]
    note = (
        f"The largest {len(rows)} of {len(wrong):,} confusions among {len(matrix.labels):,} labels."
    )
    return Table(["true", "predicted", "value"], rows, title, note)


def count_text(count: float) -> str:
    """Write a cell of a matrix: a whole count, or a share or a sum of weights."""
    return f"{count:,}" if isinstance(count, int) else number_text(count)


def slices_table(
    breakdown: Breakdown,
    shown: Sequence[Slice],
    title: str = "",
    note: str = "",
    with_intervals: int = 0,
) -> Table:
    """Give a row to each group or window. The first rows get the leading metric's intervals."""
    columns = [(name, part) for name in breakdown.ranked for part in breakdown.parts[name]]
    note += cut_note("first", MAX_COLUMNS, len(columns), "columns")
    columns = columns[:MAX_COLUMNS]

    def cell(place: int, row: Slice, name: str, part: Any) -> Cell:
        if part not in row.values[name]:
            return Cell("")
        is_led = place < with_intervals and name == columns[0][0]
        interval = breakdown.intervals(row.key, name).get(part) if is_led else None
        return Cell(
            number_text(row.values[name][part]), interval_text(*interval) if interval else ""
        )

    if breakdown.is_timed:
        layout = time_format(row.key for row in shown)
        corner, keys = "window from (UTC)", [row.key.strftime(layout) for row in shown]
    else:
        corner, keys = "group", [label_text(row.key) for row in shown]
    rows = [
        [Cell(f"{row.rows:,}"), *(cell(place, row, *column) for column in columns)]
        for place, row in enumerate(shown)
    ]
    titles = [title_of(name, breakdown.metrics[name], part) for name, part in columns]
    return Table(
        [corner, "rows", *titles],
        list(zip(keys, rows, strict=True)),
        label_text(title) if title else "",
        note,
    )
