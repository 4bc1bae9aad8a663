"""The reference and the signals on the command line."""

import math
from typing import Annotated, Any

import typer

from streameval.cli import flags
from streameval.cli.flags import COLUMNS, Text, Texts, flag
from streameval.cli.monitor_rules import Store, saying_alerts
from streameval.cli.output import print_table
from streameval.errors import InputError
from streameval.extras import needs_extra
from streameval.monitor.alerts.verdicts import value_text
from streameval.monitor.monitor import Monitor
from streameval.monitor.serve.outlook import Figure, Outlook
from streameval.monitor.serve.overview import Figures
from streameval.monitor.signals import fitting
from streameval.results.text import MARK, clock_text, doubt_notes, interval_text, label_text
from streameval.sources import paths

_SPAN = "A span of the store"


def reference(
    store: Store,
    files: Annotated[Texts, typer.Argument(help="Rows to take, such as a test set.")] = None,
    start: Annotated[Text, flag("--start", _SPAN, "TIME", "ISO 8601; UTC with no offset.")] = None,
    end: Annotated[Text, flag("--end", _SPAN, "TIME", "The first moment that is left out.")] = None,
    true: Annotated[Texts, flag("--true", COLUMNS, "NAME", "The label, for estimates.")] = None,
    pred: Annotated[Texts, flag("--pred", COLUMNS, "NAME", "The prediction.")] = None,
    score: Annotated[Texts, flag("--score", COLUMNS, "NAME,...", "The score or scores.")] = None,
    weight: Annotated[Text, flag("--weight", COLUMNS, "NAME", "Each row's weight.")] = None,
    by: Annotated[Texts, flag("--by", COLUMNS, "NAME,...", "The group.")] = None,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = ".",
    skip_rows: flags.SkipRows = 0,
    encoding: flags.Encoding = "utf-8",
    text_labels: flags.TextLabels = False,
    escape: flags.Escape = '"',
    row_names: flags.RowNames = False,
    sheet: flags.Sheet = None,
) -> None:
    """Set what psi and the estimates compare with: files of rows, or a span of the store."""
    named = {"y_true": true, "y_pred": pred, "y_score": score, "group": by}
    named["sample_weight"] = [weight] if weight else None
    if bool(files) == bool(start or end) or bool(files) != bool(pred or score):
        raise InputError("give either files with --score or --pred, or --start and --end")
    if not files and any(named.values()):
        raise InputError("a span of the store has its own columns")
    with saying_alerts(), Monitor(store) as monitor:
        if files:
            options = flags.text_options(
                delimiter, decimal, skip_rows, encoding, text_labels, escape, row_names, sheet
            )
            calls = _read(monitor, files, named, options)
            monitor._set_reference(lambda view: fitting.from_rows(view.settings, view.form, calls))
        else:
            monitor.set_reference(start=_moment(start), end=_moment(end))
    print("the reference is set")


def _moment(text: str | None) -> Any:
    return float(text) if text and text.replace(".", "", 1).isdecimal() else text


def _read(monitor: Monitor, files: list[str], named: dict[str, Texts], options: Any) -> Any:
    with needs_extra("monitor"):
        from streameval.cli.monitor_ingest import Feed, columns_for  # Arrow is slow to load

    feed = Feed(monitor, columns_for(monitor._settings, named), options, "s", {})
    calls: list[dict[str, Any]] = []

    def keep(_: None, **given: Any) -> dict[str, int]:
        calls.append(given)
        return {}

    feed._log = keep
    for name in paths.expand(files):
        feed.read(name)
    if feed.refused:
        raise InputError("the reference is as it was, since rows were refused")
    return calls


def _cells(figure: Figure | None) -> list[str]:
    value, interval, doubt = figure or (math.nan, None, None)
    return [value_text(value) + MARK * bool(doubt), interval_text(*interval) if interval else ""]


def print_estimates(outlook: Outlook, window: Figures) -> None:
    """Print a labelled window's estimates beside its real values."""
    rows = [
        [name, value_text(window.metrics[name]), *_cells(estimate)]
        for name, estimate in outlook.estimates.items()
        if name in window.metrics
    ]
    if rows:
        print()
        print_table(["metric", "real", "estimate", "95% interval"], rows, 1)


def print_signals(outlook: Outlook) -> None:
    """Print the newest window's signals."""
    if not outlook.span:
        return
    start, end = (clock_text(each, "%Y-%m-%d %H:%M:%S") for each in outlook.span)
    print(f"\nsignals of {start} to {end} {outlook.span[0].tzname()}")
    parts = [("(all)", outlook.signals), *((label_text(k), v) for k, v in outlook.groups.items())]
    names = list(dict.fromkeys(name for _, part in parts for name in part))
    rows = [[group, *(_cells(part.get(name))[0] for name in names)] for group, part in parts]
    if any(intervals := [_cells(outlook.signals.get(name))[1] for name in names]):
        rows.insert(1, ["  95% interval", *intervals])
    print_table(["group", *names], rows, 1)
    figures = [*outlook.estimates.values(), *(f for _, part in parts for f in part.values())]
    for note in doubt_notes(figure.doubt for figure in figures):
        print(note)
