"""The end of a command that has results: the page, the printout and the gate."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from streameval.accumulator import Accumulator
from streameval.cli import flags
from streameval.cli.failures import UNMET, say, with_flags
from streameval.cli.printout import Printout
from streameval.errors import InputError
from streameval.extras import needs_extra
from streameval.metrics.with_interval import keeping_interval
from streameval.report.public import write_report
from streameval.results.gates import Gate
from streameval.results.places import why_no_interval
from streameval.results.reading import Reading


@dataclass(frozen=True, kw_only=True)
class Output:
    """How the results are shown."""

    style: flags.OutputFormat = flags.Format.TABLE
    title: flags.Title = None
    html: flags.Html = None

    def check(self, inputs: list[str]) -> None:
        """Refuse now, rather than after a long evaluation, a report that cannot be written."""
        flags.check_output(self.html, inputs)
        if self.html:
            with needs_extra("plot"):
                import jinja2  # noqa: F401
                import matplotlib  # noqa: F401


@dataclass(frozen=True, kw_only=True)
class Results(Output):
    """The same, for results that may have groups and windows."""

    rank_by: Annotated[
        flags.Text,
        flags.flag("--rank-by", flags.OUTPUT, "METRIC", "Order the page's segments by it."),
    ] = None

    def __post_init__(self) -> None:
        if self.rank_by is not None and not self.html:
            raise InputError("--rank-by orders the segments of a page, so it needs --html")


def finish(
    reading: Reading,
    output: Results,
    intervals: bool,
    gate: Gate,
    page: Accumulator[Any] | None,
    remarks: Iterable[str] = (),
) -> None:
    """Print the results, and exit with 1 if a condition is not met."""
    outcome = gate.judge(reading)
    if output.html and page is not None:
        titled: dict[str, Any] = {"title": output.title} if output.title else {}
        write_report(page, output.html, rank_by=output.rank_by, **titled)
    moves = gate.baseline.moves(reading) if gate.baseline else None
    Printout(reading, intervals, output.title, moves).print(output.style)
    for metric in reading.metrics():
        if intervals or metric.name in gate.with_intervals:
            _say_why_no_interval(metric)
        if gate.baseline and not metric.is_tabular and (problem := gate.baseline.mismatch(metric)):
            say(f"warning: no baseline for {metric.name}: {with_flags(problem)}")
    _say_why_no_verdict(reading)
    for warning in outcome.warnings:
        say(f"warning: {with_flags(warning)}")
    for line in (*map(with_flags, outcome.failures), *remarks):
        say(line)
    if outcome.failures:
        raise typer.Exit(UNMET)


def _say_why_no_verdict(reading: Reading) -> None:
    names: dict[str, dict[str, None]] = {}
    for metric in reading.metrics():
        if metric.rival and not metric.is_tabular and isinstance(metric.spreads, Exception):
            names.setdefault(with_flags(metric.spreads), {})[metric.own_name] = None
    for reason, metrics in names.items():
        say(f"warning: no verdict on {', '.join(metrics)}: {reason}")


def _say_why_no_interval(metric: Reading) -> None:
    if metric.is_tabular or metric.intervals() or not any(n.is_defined for n in metric.numbers()):
        return
    reason = with_flags(why_no_interval(metric))
    if keeping_interval(metric.source) is not metric.source:
        reason = "the state lacks the sums for it; pass --save-intervals with --save"
    say(f"warning: no interval for {metric.name}: {reason}")
