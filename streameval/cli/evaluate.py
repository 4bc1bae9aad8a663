"""`streameval evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from streameval.accumulator import Accumulator
from streameval.cli import flags
from streameval.cli.failures import say
from streameval.cli.flags import COLUMNS, METRICS, OUTPUT, flag
from streameval.cli.gate import parse_conditions
from streameval.cli.metric_options import parse_label, parse_suite, parse_value, shared_parameters
from streameval.cli.states import check_html, finish
from streameval.cli.tasks import AVERAGED, Task, illustrated, suite_options
from streameval.compose.group_by import GroupBy
from streameval.compose.suite import Suite
from streameval.compose.windowed import Windowed
from streameval.errors import InputError
from streameval.inputs.needs import PREDICTION
from streameval.messages import message_of
from streameval.metrics.classification.confusion import LabelMetric
from streameval.metrics.with_interval import keeping_interval
from streameval.results.reading import Reading
from streameval.sources import paths
from streameval.sources.columns import listing, plain_name
from streameval.sources.evaluate import evaluate as evaluate_source

SEGMENTS = "Groups and windows"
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
        _Text, flag("--window", SEGMENTS, "LENGTH", "Results for each window, such as 1h or 7d.")
    ] = None,
    every: Annotated[
        _Text, flag("--every", SEGMENTS, "LENGTH", "Slide the window by this much.")
    ] = None,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = ".",
    skip_rows: flags.SkipRows = 0,
    encoding: flags.Encoding = "utf-8",
    text_labels: flags.TextLabels = False,
    style: flags.OutputFormat = flags.Format.TABLE,
    intervals: flags.Intervals = False,
    save: Annotated[
        Path | None, flag("--save", OUTPUT, "PATH", "Save the state, for merge and show.")
    ] = None,
    html: flags.Html = None,
    require: flags.Require = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Threads; one a core unless given.")
    ] = None,
) -> None:
    """Evaluate predictions in Parquet, CSV, TSV or JSON Lines files of any size."""
    if task is None and not metrics:
        raise InputError("choose the metrics with --task or --metric")
    if (time is None) != (window is None) or (every and not window):
        raise InputError("windows need both --time and --window, such as --time at --window 1d")
    shared = shared_parameters(pos_label, threshold, classes, skip_missing, text_labels)
    if average is not None:
        shared["average"] = parse_value(average)
    scores, groups = flags.column_names(score), flags.column_names(by)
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
        grouped = GroupBy(suite, max_groups) if groups else suite
        return Windowed(grouped, window, every, retain=None) if window else grouped

    def with_extras(suite: Suite) -> Suite:
        """The page and the intervals have states of their own, which --save leaves out."""
        parts = {"total": suite}
        if intervals:
            parts["printed"] = Suite({name: keeping_interval(suite[name]) for name in suite})
        if html and task:
            is_plain = not (groups or window or weight) and len(true or ()) == 1
            parts["page"] = illustrated(suite, is_plain)
        return Suite({name: wrapped(part) for name, part in parts.items()})

    suite = suite_of(average)
    conditions = parse_conditions(require, Reading.of(suite))
    names = paths.expand(files)
    flags.check_output(save, names)
    check_html(html, names)
    if save and html and save.resolve() == html.resolve():
        raise InputError("--save and --html name the same file")
    filled = evaluate_source(
        names,
        with_extras(suite),
        y_true=true,
        y_pred=pred,
        y_score=scores,
        X=flags.column_names(features),
        sample_weight=weight,
        group=groups,
        time=time,
        workers=workers,
        progress=True,
        **vars(flags.text_options(delimiter, decimal, skip_rows, encoding, text_labels)),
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
        filled["total"].save(save)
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
    finish(
        reading, style, intervals, html, conditions, filled["page" if html and task else printed]
    )


def _point_out_near_twins(labels: list[Any]) -> None:
    """Spam and spam are two labels, which is seldom what whoever typed them meant."""
    seen: dict[str, Any] = {}
    for label in labels:
        if (twin := seen.setdefault(plain_name(label), label)) != label:
            say(f"warning: {listing([twin, label])} count as different labels")
            return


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
