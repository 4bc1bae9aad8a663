"""The commands of `streameval monitor` that read, change, check and copy a store as a whole."""

import datetime as dt
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from streameval.accumulator import Accumulator
from streameval.cli import flags
from streameval.cli.failures import UNMET
from streameval.cli.flags import METRICS, Text, Texts, flag
from streameval.cli.metric_options import parse_label, parse_suite, parse_value, shared_parameters
from streameval.cli.monitor_rules import Store, Style, Styled
from streameval.cli.output import print_json, print_table
from streameval.cli.tree import strict
from streameval.compose.by_unit import ByUnit
from streameval.compose.compare import Compare
from streameval.compose.suite import Suite
from streameval.compose.wrapper import Wrapper
from streameval.configuration import default_name
from streameval.errors import FormatError, InputError
from streameval.functions import load
from streameval.monitor.doubts import voice_doubts
from streameval.monitor.monitor import Monitor
from streameval.monitor.questions import Question
from streameval.monitor.store.copying import copy_store
from streameval.monitor.store.windows import WindowRows
from streameval.results.text import clock_text, counted, label_text, number_text, printable

WINDOWS, LABELS = "Windows", "Labels"
DefaultLabel = Annotated[
    Text, flag("--default-label", LABELS, "LABEL", "For a prediction whose wait ends.")
]
Corrections = Annotated[
    bool, flag("--corrections", LABELS, None, "Let `ingest --replace` correct labels.")
]
Models = Annotated[
    Text, flag("--models", METRICS, "MODEL,...", "Compare these models, the baseline first.")
]
Units = Annotated[bool, flag("--by-unit", METRICS, None, "Rows come with `ingest --unit`.")]
MinRows = Annotated[int, typer.Option(min=0, help="Show no metric of fewer labelled rows.")]
MinCoverage = Annotated[float, typer.Option(min=0, max=1, help="Nor of less coverage.")]


def around(suite: Suite | None, models: str | None, by_unit: bool) -> Accumulator[Any] | None:
    """Put a new store's metrics in the wrappers that the flags ask for."""
    if suite is None:
        if models or by_unit:
            raise InputError("--models and --by-unit need the --metric flags that they apply to")
        return None
    metric = ByUnit(suite) if by_unit else suite
    return Compare(metric, flags.split_names(models)) if models else metric


def default_label(text: str | None) -> Any:
    """Read a label, or a number for a regression."""
    if text is None:
        return None
    return value if isinstance(value := parse_value(text), float) else parse_label(text)


def reconfigure(
    store: Store,
    add: Annotated[Texts, flag("--add", METRICS, "METRIC", "As for --metric.")] = None,
    drop: Annotated[Texts, flag("--drop", METRICS, "NAME", "A metric to drop.")] = None,
    pos_label: flags.PosLabel = None,
    threshold: flags.Threshold = None,
    classes: flags.Classes = None,
    window: Annotated[Text, flag("--window", WINDOWS, "LENGTH", "Of whole panes.")] = None,
    label_wait: Annotated[
        Text, flag("--label-wait", WINDOWS, "LENGTH", "How late a label may be.")
    ] = None,
    retain: Annotated[int | None, flag("--retain", WINDOWS, "N", "Panes to keep.", min=1)] = None,
) -> None:
    """Add or drop metrics, or change the window, the wait or the retention, while others write."""
    if not (add or drop or window or label_wait or retain):
        raise InputError("give --add, --drop, --window, --label-wait or --retain")
    shared = shared_parameters(pos_label, threshold, classes, False)
    if shared and not add:
        raise InputError("the options for metrics need the --add flags that they apply to")
    with Monitor(store) as monitor:
        given, metric = monitor._settings.given, None
        if add or drop:
            shared |= {"missing": given._options.missing}
            if given._options.ignore_label is not None:
                shared["ignore_label"] = given._options.ignore_label
            metric = _changed(given, parse_suite(add, shared)._members if add else {}, drop or [])
        monitor.reconfigure(metric, window=window, label_wait=label_wait, retain=retain)
        for name, value in monitor._settings.arguments().items():
            print(f"{name}: {printable(value._signature() if name == 'metric' else value)}")


def _changed(metric: Accumulator[Any], added: dict[str, Any], dropped: list[str]) -> Any:
    if isinstance(metric, Wrapper):
        inner = _changed(metric._inner, added, dropped)
        return metric._from_config(metric._config() | {"metric": inner})
    members = metric._members if isinstance(metric, Suite) else {default_name(metric): metric}
    if unknown := [name for name in dropped if name not in members]:
        raise InputError(f"there is no metric {unknown[0]!r}; the metrics are {list(members)}")
    kept = {name: member for name, member in members.items() if name not in dropped}
    if taken := [name for name in added if kept.get(name, added[name]) != added[name]]:
        raise InputError(f"another metric is called {taken[0]!r}; --drop it too, or use a new name")
    return Suite(kept | added)


def result(
    store: Store,
    at: Annotated[
        Text, flag("--at", WINDOWS, "TIME", "In its last pane; else the newest with labels.")
    ] = None,
    window: Annotated[Text, flag("--window", WINDOWS, "LENGTH", "Of whole panes.")] = None,
    by: Annotated[
        Texts, flag("--by", WINDOWS, "NAME,...", "Segments by only these columns of the key.")
    ] = None,
    min_rows: MinRows = 0,
    min_coverage: MinCoverage = 0.0,
    style: Styled = Style.TABLE,
) -> None:
    """Show the metrics and the segments of any one window."""
    with Monitor(store, read_only=True) as monitor, monitor._reading() as view:
        asked = Question.of(view, at and parse_value(at), window, min_rows, min_coverage)
        keys = view.key_positions(flags.key_columns(by)) if by else None
        voice_doubts(view, asked.last, span=asked.span)
        rows = view.window(asked.last, asked.span)
        parts = asked.segments(keys) if view.has_groups else {}
        whole = _figures(asked, rows)
        segments = [{"group": key, **_figures(asked, part)} for key, part in parts.items()]
    if style is Style.JSON:
        span = {"start": rows.start, "end": rows.end, "settled": rows.settled}
        print_json(strict(span | whole | {"segments": segments}))
    else:
        print_window(rows.start, rows.end, rows.settled, whole, segments)


def print_window(
    start: dt.datetime,
    end: dt.datetime,
    settled: bool,
    whole: dict[str, Any],
    segments: list[dict[str, Any]],
) -> None:
    """Print a line of counts and metrics for all rows, and one for each group."""
    span = " to ".join(clock_text(moment, "%Y-%m-%d %H:%M:%S") for moment in (start, end))
    print(f"window {span} {start.tzname()}" + ", not settled" * (not settled))
    lines = [("(all)", whole), *((label_text(each["group"]), each) for each in segments)]
    names = list(dict.fromkeys(name for _, each in lines for name in each["metrics"]))
    cells = [
        [group, f"{each['predictions']:,}", f"{each['count']:,}"]
        + [f"{each['coverage']:.1%}" if each["predictions"] else ""]
        + [number_text(each["metrics"].get(name, math.nan), aligned=True) for name in names]
        for group, each in lines
    ]
    print_table(["group", "predictions", "rows", "coverage", *names], cells, 1)


def _figures(asked: Question, rows: WindowRows) -> dict[str, Any]:
    is_enough = rows.count and rows.has(asked.min_rows, asked.min_coverage)
    metrics = asked.store.metrics(rows).values() if is_enough else ()
    numbers = {n.name: n.value for m in metrics if not m.is_tabular for n in m.numbers(True)}
    counts = {"predictions": rows.predicted, "count": rows.count, "coverage": rows.coverage}
    return counts | {"metrics": numbers}


def merge(
    store: Store,
    state: Annotated[Path, typer.Argument(help="A saved state with the monitor's panes.")],
    key: Annotated[Text, typer.Option(help="A key that has been merged adds nothing.")] = None,
) -> None:
    """Add rows that were joined elsewhere, such as by `evaluate --window ... --save`."""
    with Monitor(store) as monitor:
        windowed: Any = load(state)
        print(f"merged {counted(monitor.merge(windowed, key), 'row')}")


def settle(store: Store) -> None:
    """End a backfill: predictions older than the wait take any default label, or expire."""
    with Monitor(store) as monitor:
        print(f"ended the wait of {counted(monitor.settle(), 'prediction')}")


def check(store: Store) -> None:
    """Read the whole store, and list any damage. The status is then 1."""
    try:
        with Monitor(store, read_only=True) as monitor:
            faults = monitor.check()
    except FormatError as error:
        faults = [str(error)]
    for line in faults or ["no damage found"]:
        print(printable(line))
    if faults:
        raise typer.Exit(UNMET)


def copy(
    source: Annotated[str, typer.Argument(help="A store's file or PostgreSQL URL.")],
    target: Annotated[str, typer.Argument(help="A file or a URL that has no store yet.")],
) -> None:
    """Copy a store whole, with its waiting rows, rules and alerts. The source is only read."""
    old, new = copy_store(source, target)
    print(printable(f"copied {old} to {new}"))


COMMANDS: tuple[Callable[..., None], ...] = (result, reconfigure, merge, settle, check, copy)
