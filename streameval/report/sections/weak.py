"""The segments that a search found, and the rows with the largest losses."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from streameval.errors import StreamEvalError
from streameval.report.naming import formula_of
from streameval.report.sections.base import MAX_TABLE_ROWS, Finding, Section
from streameval.results.reading import Reading
from streameval.results.segments import RankedRows, WeakSegments
from streameval.results.tables import result_tables
from streameval.results.text import counted, label_text, number_text

_LOSSES = {"absolute": "absolute error", "squared": "squared error", "log": "log loss"}


def weak_section(found: WeakSegments | None) -> Section:
    """List what `weak_segments` found, most harmful first."""
    if found is None:
        return Section("Weak segments")
    found = replace(found, metric=found._title or found.metric)
    intro = " ".join(
        [found.summary(), *(f"{label_text(n, 400).rstrip('.')}." for n in found.notes)]
    )
    searched = f"A search of {counted(len(found.columns), 'column')} found"
    if not found:
        nothing = f"{searched} no weak segment." if found.columns else found.summary()
        return Section("Weak segments", (), (), intro, [Finding(nothing)])
    worst = found[0]
    finding = Finding(
        f"{searched} {counted(len(found), 'weak segment')}. The most harmful is {worst} "
        f"({counted(worst.count, 'row')}), where {label_text(found.metric)} is "
        f"{number_text(worst.value)} against {number_text(worst.rest)} on the rest.",
        True,
    )
    intro += " Harm is a segment's rows times its shortfall from the rest."
    return Section("Weak segments", (), [found._as_table()], intro, [finding])


def lists_rows(metric: Reading) -> bool:
    """Tell whether a metric's result is its worst rows."""
    with suppress(StreamEvalError):
        return metric.is_tabular and isinstance(metric.result(), RankedRows)
    return False


def worst_rows_section(metrics: Sequence[Reading]) -> Section:
    """List the rows of each `WorstRows`."""
    tables = list(result_tables(metrics, MAX_TABLE_ROWS))
    if len(tables) == 1:  # the heading names it
        tables = [replace(tables[0], title="")]
    losses = dict.fromkeys(_LOSSES[formula_of(metric).loss] for metric in metrics)
    intro = f"The rows with the largest {' or '.join(losses)}. Their truth is worth a second look."
    return Section("Worst rows", (), tables, intro * bool(tables))
