"""Folding a log, whose rows are either its lines or the queries that those belong to."""

from collections.abc import Iterator

from streameval.accumulator import A
from streameval.extras import needs_extra
from streameval.sources.columns import ColumnChoice
from streameval.sources.line_columns import LineChoice
from streameval.sources.pool import Advance, Part, fold


def fold_log(
    parts: Iterator[Part],
    metric: A,
    selection: ColumnChoice,
    workers: int = 1,
    advance: Advance | None = None,
    is_sorted: bool = False,
) -> A:
    """Fold a log's rows. If those are queries, first sort the lines, unless an engine has."""
    if not isinstance(selection, LineChoice):
        return fold(parts, metric, selection, workers, advance)
    with needs_extra("files"):
        from streameval.sources.lines import Lines

    lines = Lines(selection, metric._options.missing == "skip")
    tables = lines.tables(parts, advance)
    queries = lines.queries(tables if is_sorted else lines.sorted(tables, workers))
    return fold(iter([queries]), metric, selection)
