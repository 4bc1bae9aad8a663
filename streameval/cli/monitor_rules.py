"""The commands of `streameval monitor` for its rules and their alerts."""

import html
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum, auto
from typing import Annotated, Any

import typer

from streameval.cli.failures import say
from streameval.cli.output import print_json, print_table
from streameval.cli.tree import strict
from streameval.errors import InputError, StoreError
from streameval.inputs import times
from streameval.monitor.alerts import checker, events
from streameval.monitor.alerts.events import Alert
from streameval.monitor.alerts.statuses import RuleStatus
from streameval.monitor.alerts.webhook import Undelivered, Webhook
from streameval.monitor.log import logger
from streameval.monitor.monitor import Monitor
from streameval.results.text import counted

MAX_BACKOFF = 300.0  # seconds
MAX_TIMEOUT = 50.0  # below the time for which a process holds an alert
_TRIES_OF_ONCE = 3


class Style(StrEnum):
    """How the commands of a monitor print."""

    TABLE = auto()
    JSON = auto()


Store = Annotated[str, typer.Argument(help="The monitor's SQLite file or PostgreSQL URL.")]
Styled = Annotated[Style, typer.Option("--format", help="How to print it.")]


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage() + (f": {record.exc_info[1]}" if record.exc_info else ""))


@contextmanager
def saying_alerts() -> Iterator[None]:
    """Print alerts on standard error as they fire and resolve."""
    handler, level = _Say(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def print_rules(found: Mapping[str, RuleStatus]) -> None:
    """Print a line for each rule."""
    rows = [[name, each.status, each.reason] for name, each in found.items()]
    print_table(["rule", "status", "reason"], rows, 3)


def rules(store: Store, style: Styled = Style.TABLE) -> None:
    """List the rules, each with whether it is firing, passing or unjudged, and why."""
    with Monitor(store, read_only=True) as monitor:
        found = monitor.rules()
    if style is Style.JSON:
        print_json(strict({name: each._as_tree() for name, each in found.items()}))
    elif found:
        print_rules(found)
    else:
        print("there are no rules; add one with `streameval monitor init STORE --alert RULE`")


def remove_rule(
    store: Store,
    names: Annotated[list[str], typer.Argument(help="The rules, as `monitor rules` lists them.")],
) -> None:
    """Remove rules, and resolve what they have firing."""
    with saying_alerts(), Monitor(store) as monitor:
        with monitor._writing() as view:  # all of them or none
            resolved = [a for name in dict.fromkeys(names) for a in checker.remove_rule(view, name)]
        monitor._checker.announce(resolved)
    print(f"removed {counted(len({*names}), 'rule')}")


def watch(
    store: Store,
    webhook: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="STREAMEVAL_WEBHOOK", help="Where to post each alert."),
    ] = None,
    every: Annotated[str, typer.Option(metavar="LENGTH", help="The time between checks.")] = "10s",
    timeout: Annotated[
        float, typer.Option(min=0.01, max=MAX_TIMEOUT, help="Seconds to wait for the webhook.")
    ] = 10.0,
    name: Annotated[
        str, typer.Option(help="Watchers with one name share the alerts; others each get all.")
    ] = "webhook",
    once: Annotated[bool, typer.Option("--once", help="Check and post once, and stop.")] = False,
) -> None:
    """Check the rules on a timer, and post each alert as JSON, at least once."""
    period = times.as_duration("every", every) / times.SECOND
    if not (name.isprintable() and 0 < len(name) <= 200):
        raise InputError("--name takes 1 to 200 printable characters")
    # An unset shell variable gives an empty address, which must not pass for no webhook.
    hook = None if webhook is None else Webhook(webhook, timeout)
    with saying_alerts(), Monitor(store) as monitor:
        outbox = hook and _Outbox(monitor, hook, f"watch:{name}")
        next_check = time.monotonic()
        while True:
            try:
                if time.monotonic() >= next_check:
                    next_check = float("inf") if once else time.monotonic() + period
                    monitor.check_alerts()
                if outbox:
                    outbox.send()
            except StoreError as error:
                if once:
                    raise
                say(f"{error}; the next check tries again")
            retry = outbox.retry_at if outbox else None
            if once and outbox and outbox.failures >= _TRIES_OF_ONCE:
                raise Undelivered("alerts are undelivered, and are kept for the next run")
            if once and retry is None:
                return
            time.sleep(max(0.0, min(next_check, retry or next_check) - time.monotonic()))


class _Outbox:
    """Posts alerts in order, and after each failure waits twice as long."""

    def __init__(self, monitor: Monitor, hook: Webhook, sink: str) -> None:
        self._access, self._hook, self._sink = monitor._access, hook, sink
        self.failures = 0
        self.retry_at: float | None = None
        with self._access.writing() as store:
            events.open_sink(store, sink)

    def send(self) -> None:
        if self.retry_at and time.monotonic() < self.retry_at:
            return
        self.retry_at = None
        try:
            events.deliver(self._access, self._post, self._sink)
        except Undelivered as error:
            wait = min(MAX_BACKOFF, 2.0 ** min(self.failures, 10))
            self.failures, self.retry_at = self.failures + 1, time.monotonic() + wait
            say(f"{error}; the next try is in {wait:g} s")

    def _post(self, alert: Alert) -> None:
        monitor = self._access.backend.title
        text = f"{monitor}: {'firing' if alert.firing else 'resolved'}: {alert.message}"
        tree: dict[str, Any] = {"monitor": monitor, **vars(alert), "text": _inert(text)}
        self._hook.post(strict(tree))
        self.failures = 0


def _inert(text: str) -> str:
    """Chat services read `text`, and take angle brackets in it for links and mentions."""
    return html.escape(text, quote=False)
