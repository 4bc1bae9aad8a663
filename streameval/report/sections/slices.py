"""The table of groups or of windows."""

from collections.abc import Sequence
from typing import Any

from streameval.report.evidence import Evidence
from streameval.report.known import Known
from streameval.report.naming import told_apart
from streameval.report.plots.segments import MAX_SEGMENTS
from streameval.report.plots.style import interval_of
from streameval.report.sections.base import MAX_TABLE_ROWS, amount, marked
from streameval.results.breakdown import Breakdown, Slice
from streameval.results.markup import Cell, Table
from streameval.results.tables import MAX_COLUMNS
from streameval.results.text import cut_note, doubt_notes, time_format


def key_texts(breakdown: Breakdown, keys: Sequence[Any]) -> list[str]:
    """Write groups' keys or windows' starts."""
    if not breakdown.is_timed:
        return told_apart(keys)
    layout = time_format(keys)
    return [start.strftime(layout) for start in keys]


def corner_of(breakdown: Breakdown, key_name: str) -> str:
    """Head the column of keys."""
    if breakdown.is_timed:
        return f"window from ({breakdown.split.source.timezone})"
    return key_name or "group"


def slices_table(lead: Evidence, pieces: Sequence[Slice], key_name: str, which: str) -> Table:
    """Give each a row: its size, the leading metric with its verdict, and then the rest."""
    breakdown, shown = lead.breakdown, pieces[:MAX_TABLE_ROWS]
    every = [(name, part) for name in breakdown.ranked for part in breakdown.parts[name]]
    every.sort(key=lambda column: (column[0] != lead.name, column[1] != lead.part))
    columns, whole = every[:MAX_COLUMNS], Known(breakdown.overall.metrics.values())
    counts = ["positives"] * bool(whole.sides) + ["missed"] * bool(whole.decisions)
    worse, doubts = {piece.key for piece in lead.clearly_worse or ()}, list[str | None]()

    def cell(piece: Slice, name: str, part: Any) -> Cell:
        has_it = part in piece.metrics[name].defined
        return Cell(piece.number(name, part).text() if has_it else "")

    def row(place: int, piece: Slice) -> list[Cell]:
        first, *rest = (cell(piece, *column) for column in columns)
        is_worse, number = piece.key in worse, piece.number(*columns[0])
        if (place < MAX_SEGMENTS or is_worse) and (ends := interval_of(number)):
            doubts.append(number.doubt)
            first = first._replace(detail=marked(ends, number.doubt))
        first = first._replace(verdict="clearly worse" * is_worse)
        known = Known(piece.metrics.values(), whole)
        positives = known.sides[0] if known.sides else 0
        sizes = [positives, positives - (known.decisions.found if known.decisions else 0)]
        counted = [Cell(amount(size)) for size in sizes[: len(counts)]]
        return [Cell(f"{piece.rows:,}"), first, *counted, *rest]

    keys = key_texts(breakdown, [piece.key for piece in shown])
    rows = list(zip(keys, map(row, range(len(shown)), shown), strict=True))
    first, *rest = (breakdown.metrics[name].title(part) for name, part in columns)
    notes = [
        cut_note(which, len(shown), len(pieces), f"{breakdown.noun}s"),
        cut_note("first", len(columns), len(every), "columns"),
    ]
    if doubts:
        where = f" of the first {MAX_SEGMENTS} rows" * (len(shown) > MAX_SEGMENTS)
        notes += [f"The small print{where} is the 95% interval. ", " ".join(doubt_notes(doubts))]
    head = [corner_of(breakdown, key_name), "rows", first, *counts, *rest]
    return Table(head, rows, note="".join(notes))


def sizes_table(breakdown: Breakdown, key_name: str) -> Table:
    """Count the rows of slices that have no number to show."""
    shown = breakdown.slices[:MAX_TABLE_ROWS]
    keys = key_texts(breakdown, [piece.key for piece in shown])
    rows = [(key, [Cell(f"{piece.rows:,}")]) for key, piece in zip(keys, shown, strict=True)]
    note = cut_note("first", len(shown), len(breakdown.slices), f"{breakdown.noun}s")
    return Table([corner_of(breakdown, key_name), "rows"], rows, note=note)
