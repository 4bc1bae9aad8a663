"""`streameval monitor`."""

import re
from enum import StrEnum, auto
from typing import Annotated, Any

import typer

from streameval.cli import flags, monitor_rules, monitor_signals, monitor_store
from streameval.cli.failures import BAD_INPUT
from streameval.cli.flags import COLUMNS, METRICS, Text, Texts, flag
from streameval.cli.gate import NUMBER
from streameval.cli.metric_options import parse_suite, shared_parameters
from streameval.cli.monitor_rules import Store, Style, Styled, saying_alerts
from streameval.cli.monitor_store import WINDOWS, MinCoverage, MinRows
from streameval.cli.output import print_json, print_table
from streameval.cli.tree import strict
from streameval.errors import InputError
from streameval.extras import needs_extra
from streameval.inputs.needs import Need
from streameval.monitor.alerts.drift import Drift
from streameval.monitor.alerts.limits import DEFAULT_MARGIN, DEFAULT_MIN_ROWS, Limit
from streameval.monitor.doubts import voice_doubts
from streameval.monitor.looks import Least, Looks
from streameval.monitor.monitor import Monitor
from streameval.monitor.questions import last_pane
from streameval.monitor.serve.outlook import Outlook
from streameval.monitor.serve.overview import Figures, Overview
from streameval.monitor.settings import Settings
from streameval.monitor.store.access import backend_for
from streameval.results.text import clock_text, counted, printable
from streameval.sources import paths

app = typer.Typer(help="Watch a live model whose labels come late.")

ALERTS = "Alerts"
_ALERT = re.compile(rf"\s*(.+?)\s*([<>])\s*({NUMBER})\s*")


class Half(StrEnum):
    """What a source holds."""

    PREDICTIONS = auto()
    LABELS = auto()


@app.command()
def init(
    store: Store,
    metrics: flags.Metrics = None,
    pos_label: flags.PosLabel = None,
    threshold: flags.Threshold = None,
    classes: flags.Classes = None,
    skip_missing: Annotated[
        bool, flag("--skip-missing", METRICS, None, "Take incomplete rows, but do not score them.")
    ] = False,
    window: Annotated[Text, flag("--window", WINDOWS, "LENGTH", "1h unless given.")] = None,
    every: Annotated[Text, flag("--every", WINDOWS, "LENGTH", "Slide by this much.")] = None,
    timezone: flags.Timezone = None,
    origin: flags.Origin = None,
    label_wait: Annotated[
        Text, flag("--label-wait", WINDOWS, "LENGTH", "How late a label may be; 72h unless given.")
    ] = None,
    retain: Annotated[int | None, flag("--retain", WINDOWS, "N", "Panes to keep.", min=1)] = None,
    default_label: monitor_store.DefaultLabel = None,
    corrections: monitor_store.Corrections = False,
    models: monitor_store.Models = None,
    by_unit: monitor_store.Units = False,
    alert: Annotated[
        Texts,
        flag("--alert", ALERTS, "RULE", 'When to fire, such as "auc<0.78". Repeat for more.'),
    ] = None,
    min_rows: Annotated[
        int, flag("--min-rows", ALERTS, "N", "Labelled rows to judge by.")
    ] = DEFAULT_MIN_ROWS,
    min_coverage: Annotated[
        float, flag("--min-coverage", ALERTS, "SHARE", "Coverage to judge by.")
    ] = 0.0,
    per_group: Annotated[bool, flag("--per-group", ALERTS, None, "Judge each group.")] = False,
    alert_by: Annotated[
        Texts, flag("--alert-by", ALERTS, "NAME,...", "Judge by these columns of the key.")
    ] = None,
    after: Annotated[
        Text, flag("--after", ALERTS, "LENGTH", "When a window's counts are final.")
    ] = None,
    margin: Annotated[
        float, flag("--margin", ALERTS, "X", "Standard errors to allow for noise.")
    ] = DEFAULT_MARGIN,
    drift: Annotated[bool, flag("--drift", ALERTS, None, "Fire when the loss rises.")] = False,
) -> None:
    """Create a store, or add alert rules to one that exists."""
    if not metrics and not backend_for(store, 60, read_only=True).exists():
        raise InputError("choose the metrics with --metric, such as -m f1 -m auc=rocauc")
    shared = shared_parameters(pos_label, threshold, classes, skip_missing)
    if shared and not metrics:
        raise InputError("the options for metrics need the --metric flags that they apply to")
    suite = monitor_store.around(parse_suite(metrics, shared) if metrics else None, models, by_unit)
    sizes = {"min_rows": min_rows, "min_coverage": min_coverage, "margin": margin}
    by = flags.key_columns(alert_by) or None
    rules: list[dict[str, Any]] = [
        _parse_alert(text) | sizes | {"per_group": per_group, "by": by, "after": after}
        for text in alert or ()
    ]
    more: dict[str, Any] = {"label_wait": label_wait, "retain": retain}
    more["default_label"] = monitor_store.default_label(default_label)
    more["corrections"] = corrections or None
    more |= {"timezone": timezone, "origin": origin}
    # A bad rule leaves no store behind, and none of the other rules.
    if suite is None:
        settings = Monitor(store)._settings
    else:
        settings = Settings(suite, default_label=more["default_label"])
    for rule in rules:
        Limit.checked(settings, **rule)
    if drift:
        Drift.checked(settings, None)
    with saying_alerts(), Monitor(store, suite, window, every, **more) as monitor:
        for rule in rules:
            monitor.add_alert(**rule)
        if drift:
            monitor.add_drift_alert()
        with monitor._reading() as view:
            _print_settings(Overview.of(view))
        for name in monitor.rules():
            print(f"rule: {printable(name)}")


def _parse_alert(text: str) -> dict[str, Any]:
    if not (match := _ALERT.fullmatch(text)):
        raise InputError(f'--alert takes a rule in quotes, such as "auc<0.78", not {text!r}')
    side = "below" if match[2] == "<" else "above"
    return {"metric": match[1], "below": None, "above": None, side: float(match[3])}


@app.command()
def ingest(
    store: Store,
    half: Annotated[Half, typer.Argument(help="What the rows are.")],
    files: Annotated[
        Texts,
        typer.Argument(help="Files, folders or patterns; else standard input."),
    ] = None,
    ids: Annotated[str, flag("--id", COLUMNS, "NAME", "What joins the two halves.")] = "id",
    true: Annotated[
        Texts, flag("--true", COLUMNS, "NAME", "The label; y_true if not given.")
    ] = None,
    pred: Annotated[
        Texts, flag("--pred", COLUMNS, "NAME", "The prediction; y_pred if not given.")
    ] = None,
    score: Annotated[
        Texts, flag("--score", COLUMNS, "NAME,...", "The score or scores; y_score if not given.")
    ] = None,
    weight: Annotated[Text, flag("--weight", COLUMNS, "NAME", "Each row's weight.")] = None,
    time: Annotated[
        Text, flag("--time", COLUMNS, "NAME", "When it was predicted; now if not given.")
    ] = None,
    by: Annotated[Texts, flag("--by", COLUMNS, "NAME,...", "The group.")] = None,
    unit: Annotated[
        Texts, flag("--unit", COLUMNS, "NAME,...", "For a store made with --by-unit.")
    ] = None,
    backfill: Annotated[
        bool, typer.Option("--backfill", help="Old predictions wait for labels that follow.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Labels correct those that their ids have.")
    ] = False,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = ".",
    skip_rows: flags.SkipRows = 0,
    encoding: flags.Encoding = "utf-8",
    text_labels: flags.TextLabels = False,
    escape: flags.Escape = '"',
    row_names: flags.RowNames = False,
    sheet: flags.Sheet = None,
    time_unit: flags.TimeUnit = "s",
) -> None:
    """Log predictions or labels. Bad rows are reported and left out, and the status is then 2."""
    with needs_extra("monitor"):
        from streameval.cli.monitor_ingest import Feed, columns_for  # Arrow is slow to load

    options = flags.text_options(
        delimiter, decimal, skip_rows, encoding, text_labels, escape, row_names, sheet
    )
    with saying_alerts(), Monitor(store) as monitor:
        named = {"y_pred": pred, "y_score": score, "group": by, "unit": unit}
        named |= {"sample_weight": [weight] if weight else None, "time": [time] if time else None}
        if (true or replace) if half is Half.PREDICTIONS else any(named.values()):
            raise InputError(
                "labels take --id, --true and --replace; the other columns are for predictions"
            )
        if half is Half.LABELS:
            named = {"y_true": true or ["y_true"]}
        if replace and not monitor._settings.corrections:
            raise InputError("--replace needs a store made with --corrections")
        if half is Half.PREDICTIONS and Need.UNIT in monitor._settings.needs and not unit:
            raise InputError("this store's rows come in units; name their column with --unit")
        manner = {"replace": replace} if half is Half.LABELS else {"backfill": backfill}
        columns = {"ids": [ids], **columns_for(monitor._settings, named)}
        feed = Feed(monitor, columns, options, time_unit, manner)
        try:
            for name in paths.expand(files or [paths.STANDARD_INPUT]):
                feed.read(name)
        finally:
            refused = f", refused {feed.refused:,}" if feed.refused else ""
            print(f"logged {counted(feed.taken, half.removesuffix('s'))}{refused}")
            feed.tell()
        monitor.check_alerts()
    if feed.refused:
        raise typer.Exit(BAD_INPUT)


for _command in monitor_store.COMMANDS:
    app.command()(_command)


@app.command()
def status(
    store: Store,
    style: Styled = Style.TABLE,
    min_rows: MinRows = 0,
    min_coverage: MinCoverage = 0.0,
) -> None:
    """Show the newest window that has labels, the signals, the join's counts and the rules."""
    least = Least.checked(min_rows, min_coverage)
    with Monitor(store, read_only=True) as monitor, monitor._reading() as view:
        overview, outlook = Overview.of(view, least), Outlook.of(Looks(view), least)
        last = last_pane(view, None, None, *least)
        voice_doubts(view, last, overview.segments)
        is_shown = view.is_shown(view.totals(last).settled)
    if style is Style.JSON:
        print_json(strict(overview.as_tree() | outlook.as_tree()))
        return
    _print_settings(overview)
    if window := overview.window:
        print()
        segments = [{"group": key, **_line(part)} for key, part in overview.segments.items()]
        monitor_store.print_window(window.start, window.end, is_shown, _line(window), segments)
        monitor_signals.print_estimates(outlook, window)
    monitor_signals.print_signals(outlook)
    print()
    print_table(["join", "rows"], [[name, f"{n:,}"] for name, n in overview.health.items()], 1)
    if outlook.rules:
        print()
        monitor_rules.print_rules(outlook.rules)
    print(f"\n{counted(len(overview.firing), 'alert')} firing")
    for firing in overview.firing:
        since = firing.raised_at or firing.time
        moment = f"{clock_text(since, '%Y-%m-%d %H:%M:%S')} {since.tzname()}"
        print(f"since {moment}: {printable(firing.message)}")


def _line(figures: Figures) -> dict[str, Any]:
    counts = {name: getattr(figures, name) for name in ("predictions", "count", "coverage")}
    return counts | {"metrics": figures.metrics}


def _print_settings(overview: Overview) -> None:
    print(printable(overview.settings["metric"]))
    print(
        "{window} windows every {every}; labels awaited for {label_wait}; "
        "{retain:,} panes kept".format(**overview.settings)
    )
    for name in ("timezone", "origin"):
        if name in overview.settings:
            print(f"{name}: {overview.settings[name]}")


@app.command()
def serve(
    store: Store,
    host: Annotated[str, typer.Option(help="The address to listen on. There is no login.")] = (
        "127.0.0.1"
    ),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    max_series: Annotated[int, typer.Option(min=200, help="The most series in /metrics.")] = 10_000,
    min_rows: MinRows = 0,
    min_coverage: MinCoverage = 0.0,
) -> None:
    """Serve the dashboard, /metrics and the JSON history. It never changes the store."""
    with needs_extra("monitor"):
        from streameval.cli import monitor_server

    least = Least.checked(min_rows, min_coverage)
    monitor_server.serve(store, host, port, max_series, least, lambda url: print(url, flush=True))


app.command()(monitor_rules.rules)
app.command()(monitor_rules.remove_rule)
app.command()(monitor_rules.watch)
app.command()(monitor_signals.reference)
