"""`streameval merge` and `streameval show`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from streameval.accumulator import Accumulator
from streameval.cli import flags
from streameval.cli.about import about_lines, about_tree, title_of
from streameval.cli.failures import UNMET, say
from streameval.cli.gate import Condition, parse_conditions, unmet
from streameval.cli.output import print_json, print_results
from streameval.cli.tree import name_of_rolling_suite
from streameval.compose.rollups import rolled_up
from streameval.errors import InputError, MergeError, NoInterval
from streameval.extras import needs_extra
from streameval.functions import load
from streameval.metrics.with_interval import keeping_interval
from streameval.report.public import write_report
from streameval.results.notes import gathered_notes
from streameval.results.reading import Reading
from streameval.sources.paths import refuse_repeats


def merge(
    states: Annotated[list[Path], typer.Argument(help="Files from --save or from merge.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PATH", help="The state to write.")
    ],
    title: flags.Title = None,
) -> None:
    """Combine saved states, as if all their rows had been evaluated at once. Keys count once."""
    refuse_repeats(states)
    flags.check_output(output, [])  # it may be an input: a running total
    total = load(states[0])
    for path in states[1:]:
        try:
            with gathered_notes() as notes:
                total.merge(load(path))
        except MergeError as error:
            raise MergeError(f"{path} does not merge with {states[0]}: {error}") from None
        for note in notes:
            say(f"warning: merging {path}: {note}")
    if title:
        total._described(total._about.titled(title))
    total.save(output)
    say(f"wrote {output}, with {total.count:,} rows")


def show(
    state: Annotated[Path, typer.Argument(help="A file from --save or from merge.")],
    by: Annotated[
        list[str] | None,
        flags.flag("--by", flags.OUTPUT, "NAME,...", "Join the groups that share these columns."),
    ] = None,
    about: Annotated[
        bool, flags.flag("--about", flags.OUTPUT, None, "Print only what the state is about.")
    ] = False,
    style: flags.OutputFormat = flags.Format.TABLE,
    intervals: flags.Intervals = False,
    html: flags.Html = None,
    require: flags.Require = None,
) -> None:
    """Print the results of a saved state, and on standard error what it is about."""
    if about and (by or intervals or html or require or style is flags.Format.CSV):
        raise InputError("--about prints no results, and takes only --format table or json")
    check_html(html, [str(state)])
    total = load(state)
    if about and style is flags.Format.JSON:
        print_json(about_tree(total))
        return
    if about:
        print("\n".join(about_lines(total)) or "the state says nothing of where its rows came from")
        return
    shown = rolled_up(total, _key_columns(by, total)) if by else total
    reading = Reading.of(shown)
    reading = reading.named(name_of_rolling_suite(reading))
    conditions = parse_conditions(require, reading)
    remarks = about_lines(total, with_title=style is flags.Format.CSV)
    finish(reading, style, intervals, html, conditions, None, title_of(total), remarks)


def _key_columns(by: list[str], total: Accumulator[Any]) -> list[str | int]:
    """Read names, and positions, which are all that a state without names has."""
    given, known = flags.column_names(by) or [], total._key_columns() or ()
    texts = [given] if isinstance(given, str) else given
    return [int(text) if text.isdecimal() and text not in known else text for text in texts]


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
    title: str | None = None,
    remarks: Iterable[str] = (),
) -> None:
    """Print the results, and exit with 1 if a condition is not met."""
    failures = unmet(conditions, reading)
    if html:
        titled = {"title": title} if title else {}
        write_report(reading.source if page is None else page.copy(), html, **titled)
    print_results(reading, reading.source.skipped, style, intervals, title)
    for metric in reading.metrics() if intervals else ():
        _say_why_no_interval(metric)
    for line in (*failures, *remarks):
        say(line)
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
