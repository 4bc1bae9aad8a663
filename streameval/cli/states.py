"""`streameval merge` and `streameval show`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from streameval.accumulator import Accumulator
from streameval.cli import flags
from streameval.cli.failures import UNMET, say
from streameval.cli.gate import Condition, parse_conditions, unmet
from streameval.cli.output import print_results
from streameval.cli.tree import name_of_rolling_suite
from streameval.errors import MergeError, NoInterval
from streameval.extras import needs_extra
from streameval.functions import load
from streameval.metrics.with_interval import keeping_interval
from streameval.report.public import write_report
from streameval.results.reading import Reading
from streameval.sources.paths import refuse_repeats


def merge(
    states: Annotated[list[Path], typer.Argument(help="Files from --save or from merge.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PATH", help="The state to write.")
    ],
) -> None:
    """Combine saved states, as if all their rows had been evaluated at once."""
    refuse_repeats(states)
    flags.check_output(output, [])  # it may be an input: a running total
    total = load(states[0])
    for path in states[1:]:
        try:
            total.merge(load(path))
        except MergeError as error:
            raise MergeError(f"{path} does not merge with {states[0]}: {error}") from None
    total.save(output)
    say(f"wrote {output}, with {total.count:,} rows")


def show(
    state: Annotated[Path, typer.Argument(help="A file from --save or from merge.")],
    style: flags.OutputFormat = flags.Format.TABLE,
    intervals: flags.Intervals = False,
    html: flags.Html = None,
    require: flags.Require = None,
) -> None:
    """Print the results of a saved state."""
    check_html(html, [str(state)])
    total = load(state)
    reading = Reading.of(total)
    reading = reading.named(name_of_rolling_suite(reading))
    finish(reading, style, intervals, html, parse_conditions(require, reading))


def check_html(path: Path | None, inputs: list[str]) -> None:
    """Refuse now, rather than after a long evaluation, a report that cannot be written."""
    flags.check_output(path, inputs)
    if path:
        with needs_extra("plot"):
            import jinja2  # noqa: F401
            import matplotlib  # noqa: F401


def finish(
    reading: Reading,
    style: flags.Format,
    intervals: bool,
    html: Path | None,
    conditions: list[Condition],
    page: Accumulator[Any] | None = None,
) -> None:
    """Print the results, and exit with 1 if a condition is not met."""
    failures = unmet(conditions, reading)
    if html:
        write_report(reading.source if page is None else page.copy(), html)
    print_results(reading, reading.source.skipped, style, intervals)
    for metric in reading.metrics() if intervals else ():
        _say_why_no_interval(metric)
    for failure in failures:
        say(failure)
    if failures:
        raise typer.Exit(UNMET)


def _say_why_no_interval(metric: Reading) -> None:
    if metric.is_tabular or metric.intervals():
        return
    try:
        metric.filled().interval()
    except NoInterval as reason:
        is_unkept = keeping_interval(metric.source) is not metric.source
        unkept = "a saved state lacks the sums for it; pass --intervals to evaluate"
        say(f"warning: no interval for {metric.name}: {unkept if is_unkept else reason}")
