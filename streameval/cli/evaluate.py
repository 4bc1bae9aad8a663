"""`streameval evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from streameval.accumulator import Accumulator
from streameval.cli import flags
from streameval.cli.about import column_facts
from streameval.cli.failures import say
from streameval.cli.flags import COLUMNS, METRICS, OUTPUT, flag
from streameval.cli.gate import parse_conditions
from streameval.cli.metric_options import parse_label, parse_suite, parse_value, shared_parameters
from streameval.cli.states import check_html, finish
from streameval.cli.tasks import AVERAGED, Task, illustrated, suite_options
from streameval.compose.group_by import GroupBy
from streameval.compose.suite import Suite
from streameval.compose.time_range import TimeRange
from streameval.compose.windowed import Windowed
from streameval.errors import InputError
from streameval.inputs.needs import PREDICTION
from streameval.inputs.twins import near_twins
from streameval.messages import message_of
from streameval.metrics.classification.confusion import LabelMetric
from streameval.metrics.with_interval import keeping_interval
from streameval.results.reading import Reading
from streameval.sources import paths
from streameval.sources.columns import listing
from streameval.sources.evaluate import evaluate as evaluate_source
from streameval.storage.about import About, check_key

SEGMENTS, ROWS = "Groups and windows", "Rows"
_Text = str | None
_Texts = list[str] | None


def evaluate(
    files: Annotated[
        list[str], typer.Argument(help="Files, folders or patterns; - for standard input.")
    ],
    task: Annotated[Task | None, flag("--task", METRICS, None, "Take its usual metrics.")] = None,
    metrics: flags.Metrics = None,
    true: Annotated[_Texts, flag("--true", COLUMNS, "NAME", "The truth.")] = None,
    pred: Annotated[_Texts, flag("--pred", COLUMNS, "NAME", "The prediction or cluster.")] = None,
    score: Annotated[
        _Texts, flag("--score", COLUMNS, "NAME,...", "The score, or one for each class.")
    ] = None,
    features: Annotated[
        _Texts, flag("--features", COLUMNS, "NAME,...", "For metrics on features.")
    ] = None,
    weight: Annotated[_Text, flag("--weight", COLUMNS, "NAME", "Each row's weight.")] = None,
    join: Annotated[
        _Texts,
        flag("--join", ROWS, "FILES", "A second table, such as the labels. Repeat for more."),
    ] = None,
    on: Annotated[_Texts, flag("--on", ROWS, "NAME,...", "The id that both tables have.")] = None,
    where: Annotated[
        _Text, flag("--where", ROWS, "SQL", 'Take the rows that meet it, such as "age > 30".')
    ] = None,
    pos_label: flags.PosLabel = None,
    threshold: flags.Threshold = None,
    classes: flags.Classes = None,
    average: Annotated[
        _Text, flag("--average", METRICS, "HOW", "Over classes: macro, weighted, none...")
    ] = None,
    skip_missing: Annotated[
        bool, flag("--skip-missing", METRICS, None, "Count and leave out incomplete rows.")
    ] = False,
    by: Annotated[_Texts, flag("--by", SEGMENTS, "NAME,...", "Results for each group.")] = None,
    max_groups: Annotated[
        int, flag("--max-groups", SEGMENTS, "N", "Refuse more groups than this.", min=1)
    ] = 100_000,
    time: Annotated[_Text, flag("--time", SEGMENTS, "NAME", "The column of times.")] = None,
    window: Annotated[
        _Text, flag("--window", SEGMENTS, "LENGTH", "Results for each window, such as 7d or 1mo.")
    ] = None,
    every: Annotated[
        _Text, flag("--every", SEGMENTS, "LENGTH", "Slide the window by this much.")
    ] = None,
    timezone: flags.Timezone = None,
    origin: flags.Origin = None,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = ".",
    skip_rows: flags.SkipRows = 0,
    encoding: flags.Encoding = "utf-8",
    text_labels: flags.TextLabels = False,
    escape: flags.Escape = '"',
    row_names: flags.RowNames = False,
    sheet: flags.Sheet = None,
    time_unit: flags.TimeUnit = "s",
    style: flags.OutputFormat = flags.Format.TABLE,
    intervals: flags.Intervals = False,
    save: Annotated[
        Path | None, flag("--save", OUTPUT, "PATH", "Save the state, for merge and show.")
    ] = None,
    key: Annotated[
        _Text, flag("--key", OUTPUT, "KEY", "Name the saved rows, so that merge takes them once.")
    ] = None,
    title: flags.Title = None,
    html: flags.Html = None,
    require: flags.Require = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Threads; one a core unless given.")
    ] = None,
) -> None:
    """Evaluate predictions in Parquet, CSV, TSV, JSON Lines or Excel files."""
    if task is None and not metrics:
        raise InputError("choose the metrics with --task or --metric")
    if (time is None) != (window is None) or (not window and (every or timezone or origin)):
        raise InputError("windows need both --time and --window, such as --time at --window 1d")
    if key is not None:
        check_key(key)
        if not save:
            raise InputError("--key names the rows of a saved state, so it needs --save")
    shared = shared_parameters(pos_label, threshold, classes, skip_missing, text_labels)
    if average is not None:
        shared["average"] = parse_value(average)
    scores, groups = flags.column_names(score), flags.column_names(by)
    group_names = None if isinstance(groups, list) and len({*groups}) < len(groups) else groups
    per_class = isinstance(scores, list) or classes is not None

    def suite_of(task_average: str | None) -> Suite:
        options = suite_options(
            task,
            metrics or [],
            labels=bool(pred) or threshold is not None or per_class or not score,
            scores=bool(score) or threshold is not None,
            truth=bool(true),
            features=bool(features),
            average=task_average,
        )
        return parse_suite(options, shared)

    def wrapped(suite: Suite) -> Accumulator[Any]:
        grouped = GroupBy(suite, max_groups, names=group_names) if groups else suite
        calendar = {"timezone": timezone, "origin": origin}
        return Windowed(grouped, window, every, None, **calendar) if window else grouped

    def with_extras(suite: Suite) -> Suite:
        """The page and the intervals have states of their own, which --save leaves out."""
        parts = {"total": suite}
        if intervals:
            parts["printed"] = Suite({name: keeping_interval(suite[name]) for name in suite})
        if html and task:
            is_plain = not (groups or window or weight) and len(true or ()) == 1
            parts["page"] = illustrated(suite, is_plain)
        times = {"times": TimeRange(suite)} if save and window else {}
        return Suite({name: wrapped(part) for name, part in parts.items()}, **times)

    suite = suite_of(average)
    conditions = parse_conditions(require, Reading.of(suite))
    names, joined = paths.expand(files), paths.expand(join or [])
    flags.check_output(save, names + joined)
    check_html(html, names + joined)
    if save and html and save.resolve() == html.resolve():
        raise InputError("--save and --html name the same file")
    columns: dict[str, Any] = {"y_true": true, "y_pred": pred, "y_score": scores}
    columns |= {"X": flags.column_names(features), "sample_weight": weight}
    columns |= {"group": groups, "time": time}
    filled = evaluate_source(
        names,
        with_extras(suite),
        **columns,
        time_unit=time_unit,
        join=joined or None,
        on=flags.column_names(on),
        where=where,
        workers=workers,
        progress=True,
        **vars(
            flags.text_options(
                delimiter, decimal, skip_rows, encoding, text_labels, escape, row_names, sheet
            )
        ),
    )
    if pred and score and threshold is not None and not suite._layout.needs & PREDICTION:
        say("warning: with --threshold the predictions come from --score, and --pred is not read")
    printed = "printed" if intervals else "total"
    reading = Reading.of(filled[printed])
    is_open = task is Task.CLASSIFICATION and not shared.keys() & {"average", "pos_label"}
    labels = _labels(reading)
    _point_out_near_twins(labels)
    doubt = "" if text_labels else _numbers_as_text(labels)
    is_binary = {*labels} <= {0, 1} or {*labels} <= {-1, 1}
    if is_open and not is_binary and (macro := suite_of("macro")) != suite:
        # An average belongs to the formula, so the same states serve.
        filled = with_extras(macro)._holding(filled._snapshot())
        reading = Reading.of(filled[printed])
        say(
            f"the labels are not 0 and 1, so {', '.join(AVERAGED)} are macro averages; "
            "see --average and --pos-label"
        )
    if save:
        facts = {"title": [title] if title else [], "sources": files} | column_facts(columns)
        facts |= {"join": join or [], "on": on or [], "where": [where] if where else []}
        time_range = filled["times"].result() if window else None
        about = About.of(filled._rows_given(), facts, time_range, key)
        filled["total"].copy()._described(about).save(save)
    try:
        for metric in reading.metrics():
            metric.numbers()
    except InputError as error:  # such as a binary average of three labels
        is_listed = not labels or "labels" in message_of(error).references("fact")
        note = doubt or ("" if is_listed else f"the labels are {listing(labels)}")
        raise InputError(message_of(error) + (f"; {note}" if note else "")) from None
    if doubt:
        say(f"warning: {doubt}")
    if not reading.count:
        say("warning: there are no rows to evaluate")
    page = filled["page" if html and task else printed]
    finish(reading, style, intervals, html, conditions, page, title)


def _point_out_near_twins(labels: list[Any]) -> None:
    """Spam and spam are two labels, which is seldom what whoever typed them meant."""
    for twins in near_twins(labels)[:1]:
        say(f"warning: {listing(list(twins))} count as different labels")


def _numbers_as_text(labels: list[Any]) -> str:
    """Point out labels such as "1", from a column of strings or a stray word such as "Total"."""
    words = [label for label in labels if isinstance(label, str)]
    numbers = [word for word in words if isinstance(parse_label(word), int)]
    if not numbers:
        return ""
    others = sorted({*words} - {*numbers})
    beside = f", beside {listing(others[:3])}" if others else ""
    return f"labels such as {numbers[0]!r} are text here{beside}; if so meant, pass --text-labels"


def _labels(reading: Reading) -> list[Any]:
    """Return every label that the metrics on labels have met."""
    for metric in reading.metrics():
        if isinstance(metric.source, LabelMetric) and not getattr(metric.source, "multilabel", 0):
            return list(metric.source._table(metric.states).labels)
    return []
