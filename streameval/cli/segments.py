"""`streameval segments`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

from streameval.accumulator import Accumulator
from streameval.cli import flags
from streameval.cli.finish import Output
from streameval.cli.flags import SEGMENTS, Text, Texts, flag
from streameval.cli.job import ModelsJob
from streameval.cli.labels import check_labels, suite_for_labels
from streameval.cli.metric_options import parse_suite
from streameval.cli.output import print_csv, print_json, print_table
from streameval.cli.tree import strict
from streameval.compose.by_unit import ByUnit
from streameval.compose.suite import Suite
from streameval.errors import InputError
from streameval.inputs.needs import Need
from streameval.metrics.worst_rows import MAX_ROWS, WorstRows
from streameval.report.companions import illustrated
from streameval.report.public import write_report
from streameval.results.conditions import plain
from streameval.results.markup import Table
from streameval.results.reading import Reading
from streameval.results.segments import RankedRows, Rare, WeakSegments
from streameval.results.text import counted, printable
from streameval.sources.columns import listing
from streameval.sources.evaluate import evaluate
from streameval.sources.paths import refuse_single_use
from streameval.sources.segments.search import weak_segments
from streameval.storage.about import About

_WORST = "worst rows"
# Accuracy hides a rare positive class, and a macro average needs every class in a segment.
_FOR_TWO_CLASSES = ("mae", "f1", "rocauc")
_FOR_MORE_CLASSES = ("accuracy",)


@dataclass(frozen=True, kw_only=True)
class Search:
    """What to look for."""

    by: Annotated[list[str], flag("--by", SEGMENTS, "NAME,...", "The columns to search.")]
    unit: flags.Unit = None
    rank_by: Annotated[
        Text, flag("--rank-by", SEGMENTS, "METRIC", "Which of the metrics decides what is weak.")
    ] = None
    level: Annotated[
        float, flag("--level", SEGMENTS, "P", "The confidence that no finding is chance.")
    ] = 0.95
    limit: Annotated[int, flag("--limit", SEGMENTS, "N", "The most segments.", min=1)] = 10
    id: Annotated[
        Texts, flag("--id", SEGMENTS, "NAME,...", "Also list the worst rows, by this column.")
    ] = None
    worst: Annotated[
        int | None,
        flag("--worst", SEGMENTS, "N", "How many rows; 10 unless given.", min=1, max=MAX_ROWS),
    ] = None

    def __post_init__(self) -> None:
        if self.worst and not self.id:
            raise InputError("--worst lists rows by their ids, so it needs --id")

    def with_worst_rows(self, suite: Suite) -> Suite:
        """Add the worst rows if they were asked for, reading scores as the other members do."""
        if not self.id:
            return suite
        layout, options = suite._layout, vars(suite._options)
        if Need.SCORES in layout.needs:
            # A ranking metric takes logits without being told.
            meaning = max(reversed(layout.meanings), key=lambda each: each.from_logits)
            options = options | {"pos_label": meaning.pos_label, "classes": meaning.classes}
            options |= {"from_logits": meaning.from_logits, "loss": "log"}
        elif Need.PREDICTED_VALUES not in layout.needs:
            raise InputError("--id ranks rows by their loss, which needs --score or a regression")
        worst = WorstRows(self.worst or 10, **options)
        return Suite({**{name: suite[name] for name in suite}, _WORST: worst})

    def member(self, job: ModelsJob, suite: Suite, has_more_classes: bool) -> str:
        """Name the metric to search by: --rank-by, the first --metric, or one for the task."""
        names = {plain(name): name for name in suite}
        if self.rank_by is not None:
            if plain(self.rank_by) not in names:
                raise InputError(f"--rank-by takes one of {listing(list(suite))}")
            return names[plain(self.rank_by)]
        chosen = list(parse_suite(job.metrics)) if job.metrics else []
        usual = _FOR_MORE_CLASSES if has_more_classes else _FOR_TWO_CLASSES
        return next(name for name in (*chosen, *usual, *suite) if name in names.values())


@flags.spread
def segments(job: ModelsJob, search: Search, output: Output) -> None:
    """Find the segments on which a model is weak, or a new model is worse than the old."""
    suite = job.suite()
    columns: dict[str, Any] = job.columns() | {"unit": flags.column_names(search.unit)}
    search.member(job, suite, False)
    if search.id and output.style is flags.Format.CSV and not output.html:
        raise InputError("--format csv holds the segments alone; for --id use json, or --html")
    output.check(job.inputs)
    refuse_single_use(job.inputs, "a search")

    def wrapped(suite: Suite) -> Accumulator[Any]:
        return job.paired(ByUnit(suite) if search.unit else suite)

    def overview(suite: Suite) -> Accumulator[Any]:
        suite = search.with_worst_rows(suite)
        return illustrated(suite, wrapped) if output.html else wrapped(suite)

    macro, worst = None, {}
    if output.html or search.id or Need.PREDICTED_LABELS in suite._layout.needs:
        ids = flags.column_names(search.id)
        whole = evaluate(job.paths, overview(suite), **columns, **job.options(), id=ids)
        if (macro := suite_for_labels(job, Reading.of(whole))) is not None:
            suite, whole = macro, overview(macro)._holding(whole._snapshot())
        check_labels(job, reading := Reading.of(whole))
        worst = {m.name: m.result() for m in reading.metrics() if isinstance(m.source, WorstRows)}

    name = search.member(job, suite, macro is not None)
    metric = job.paired(Suite({name: suite[name]}))
    found = weak_segments(
        job.paths,
        metric,
        by=flags.column_names(search.by),
        level=search.level,
        limit=search.limit,
        **_read_by(metric, columns),
        **job.options(),
    )
    if output.html:
        if found.rows > whole.count:
            more = counted(found.rows - whole.count, "row")
            note = f"The search also takes {more} with a gap that only other metrics mind."
            found = replace(found, notes=(*found.notes, note))
        facts = {"title": [output.title] if output.title else []} | job.facts(**columns)
        page = whole._described(About.of(whole._rows_given(), facts, None, None))
        write_report(page, output.html, segments=found)
    _print(found, worst, output)


def _read_by(metric: Accumulator[Any], columns: dict[str, Any]) -> dict[str, Any]:
    """Leave out the columns that only the task's other metrics read."""
    needs, unread = metric._layout.needs, set[str]()
    if Need.FEATURES not in needs:
        unread.add("X")
    if Need.SCORES not in needs and "y_pred" in columns:
        unread.add("y_score")
    return {argument: names for argument, names in columns.items() if argument not in unread}


def _print(found: WeakSegments, worst: dict[str, RankedRows], output: Output) -> None:
    if output.style is flags.Format.JSON:
        print_json(strict(({"title": output.title} if output.title else {}) | _tree(found, worst)))
    elif output.style is flags.Format.CSV:
        print_csv(list(_csv_rows(found)))
    else:
        print(*map(printable, filter(None, [output.title, found.summary()])), sep="\n")
        tables = [found._as_table()] if found else []
        for table in tables + [rows._as_table(name, len(rows)) for name, rows in worst.items()]:
            _print_table(table)


def _csv_rows(found: WeakSegments) -> Iterator[list[Any]]:
    fields = ["count", "value", "rest", "harm", "p_value"]
    yield ["segment", "metric", *fields, *(found[0].models or () if found else ())]
    for segment in found:
        numbers = [getattr(segment, name) for name in fields]
        yield [str(segment), found.metric, *numbers, *(segment.models or {}).values()]


def _print_table(table: Table) -> None:
    print(f"\n{printable(table.title)}" if table.title else "")
    print_table(list(table.head), [[name, *(c.text for c in row)] for name, row in table.rows], 1)


def _tree(found: WeakSegments, worst: dict[str, RankedRows]) -> dict[str, Any]:
    tree: dict[str, Any] = {"count": found.rows, "metric": found.metric, "value": found.overall}
    tree |= {"columns": found.columns, "tested": found.tested, "level": found.level}
    tree["notes"] = found.notes
    tree["segments"] = [
        {"segment": str(segment), **{k: v for k, v in vars(segment).items() if v is not None}}
        | {"conditions": {name: _as_json(each) for name, each in segment.conditions.items()}}
        for segment in found
    ]
    for name, rows in worst.items():
        tree[name.replace(_WORST, "worst_rows")] = [row._asdict() for row in rows]
    return tree


def _as_json(condition: Any) -> Any:
    if isinstance(condition, Rare):
        return {"none_of": list(condition.common)}
    return condition
