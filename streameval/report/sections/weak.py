"""The segments that a search found, and the rows with the largest losses."""

from collections.abc import Sequence
from contextlib import suppress

from streameval.errors import StreamEvalError
from streameval.report.sections.base import MAX_TABLE_ROWS, Finding, Section
from streameval.results.reading import Reading
from streameval.results.segments import RankedRows, WeakSegments
from streameval.results.tables import result_tables
from streameval.results.text import counted, label_text, number_text


def weak_section(found: WeakSegments | None) -> Section:
    """List what `weak_segments` found, most harmful first."""
    if found is None:
        return Section("Weak segments")
    intro = " ".join(
        [found.summary(), *(f"{label_text(n, 400).rstrip('.')}." for n in found.notes)]
    )
    searched = f"A search of {counted(len(found.columns), 'column')} found"
    if not found:
        return Section("Weak segments", (), (), intro, [Finding(f"{searched} no weak segment.")])
    worst = found[0]
    finding = Finding(
        f"{searched} {counted(len(found), 'weak segment')}. The most harmful is {worst} "
        f"({counted(worst.count, 'row')}), where {label_text(found.metric)} is "
        f"{number_text(worst.value)} against {number_text(worst.rest)} on the rest.",
        True,
    )
    intro += " Harm is a segment's rows times its shortfall, beyond what those above it explain."
    return Section("Weak segments", (), [found._as_table()], intro, [finding])


def lists_rows(metric: Reading) -> bool:
    """Tell whether a metric's result is its worst rows."""
    with suppress(StreamEvalError):
        return metric.is_tabular and isinstance(metric.result(), RankedRows)
    return False


def worst_rows_section(metrics: Sequence[Reading]) -> Section:
    """List the rows of each `WorstRows`."""
    tables = list(result_tables(metrics, MAX_TABLE_ROWS))
    intro = (
        "The rows with the largest loss, whose labels are worth a second look. For a model that "
        "gives scores, the last column is the probability that it gave to the true class."
    )
    return Section("Worst rows", (), tables, intro * bool(tables))
