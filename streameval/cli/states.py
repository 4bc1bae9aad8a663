"""`streameval merge` and `streameval show`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from streameval.accumulator import Accumulator
from streameval.cli import flags
from streameval.cli.failures import UNMET, say
from streameval.cli.gate import Condition, parse_conditions, unmet
from streameval.cli.output import print_results
from streameval.cli.summary import Summary, summarise
from streameval.errors import MergeError
from streameval.extras import needs_extra
from streameval.functions import load
from streameval.report.public import write_report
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
    html: flags.Html = None,
    require: flags.Require = None,
) -> None:
    """Print the results of a saved state."""
    check_html(html, [str(state)])
    total = load(state)
    summary = summarise(total)
    finish(total, summary, style, html, parse_conditions(require, summary.members))


def check_html(path: Path | None, inputs: list[str]) -> None:
    """Refuse now, rather than after a long evaluation, a report that cannot be written."""
    flags.check_output(path, inputs)
    if path:
        with needs_extra("plot"):
            import jinja2  # noqa: F401
            import matplotlib  # noqa: F401


def finish(
    total: Accumulator[Any],
    summary: Summary,
    style: flags.Format,
    html: Path | None,
    conditions: list[Condition],
    page: Accumulator[Any] | None = None,
) -> None:
    """Print the results, and exit with 1 if a condition is not met."""
    failures = unmet(conditions, summary)
    if html:
        write_report(total if page is None else page.copy(), html)
    print_results(total, summary, style)
    for failure in failures:
        say(failure)
    if failures:
        raise typer.Exit(UNMET)
