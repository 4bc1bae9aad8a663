"""The end of a command that has results: the page, the printout and the gate."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import typer

from streameval.accumulator import Accumulator
from streameval.cli import flags
from streameval.cli.failures import UNMET, say, with_flags
from streameval.cli.output import print_results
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


def finish(
    reading: Reading,
    output: Output,
    intervals: bool,
    gate: Gate,
    page: Accumulator[Any] | None,
    remarks: Iterable[str] = (),
) -> None:
    """Print the results, and exit with 1 if a condition is not met."""
    outcome = gate.judge(reading)
    if output.html and page is not None:
        titled: dict[str, Any] = {"title": output.title} if output.title else {}
        write_report(page, output.html, **titled)
    moves = gate.baseline.moves(reading) if gate.baseline else None
    print_results(reading, output.style, intervals, output.title, moves)
    for metric in reading.metrics():
        if intervals or metric.name in gate.with_intervals:
            _say_why_no_interval(metric)
    for warning in outcome.warnings:
        say(f"warning: {with_flags(warning)}")
    for line in (*outcome.failures, *remarks):
        say(line)
    if outcome.failures:
        raise typer.Exit(UNMET)


def _say_why_no_interval(metric: Reading) -> None:
    if metric.is_tabular or metric.intervals() or not any(n.is_defined for n in metric.numbers()):
        return
    reason = with_flags(why_no_interval(metric))
    if keeping_interval(metric.source) is not metric.source:
        reason = "the state lacks the sums for it; pass --save-intervals to evaluate"
    say(f"warning: no interval for {metric.name}: {reason}")
