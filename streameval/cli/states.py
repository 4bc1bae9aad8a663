"""`streameval merge` and `streameval show`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from streameval.cli import flags
from streameval.cli.about import about_lines, about_tree, title_of
from streameval.cli.failures import say
from streameval.cli.finish import Results, finish
from streameval.cli.gate import GateFlags
from streameval.cli.output import print_json
from streameval.cli.tree import named_reading
from streameval.compose.rollups import rolled_up
from streameval.errors import InputError, MergeError
from streameval.functions import load
from streameval.results.notes import gathered_notes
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


@flags.spread
def show(
    state: Annotated[Path, typer.Argument(help="A file from --save or from merge.")],
    output: Results,
    gates: GateFlags,
    by: Annotated[
        list[str] | None,
        flags.flag("--by", flags.OUTPUT, "NAME,...", "Join the groups that share these columns."),
    ] = None,
    about: Annotated[
        bool, flags.flag("--about", flags.OUTPUT, None, "Print only what the state is about.")
    ] = False,
    intervals: flags.Intervals = False,
) -> None:
    """Print the results of a saved state, and on standard error what it is about."""
    is_csv = output.style is flags.Format.CSV
    shows_results = by or intervals or gates != GateFlags() or output != Results(style=output.style)
    if about and (shows_results or is_csv):
        raise InputError("--about prints no results, and takes only --format table or json")
    output.check([str(state), *gates.inputs])
    total = load(state)
    if about and output.style is flags.Format.JSON:
        print_json(about_tree(total))
        return
    if about:
        print("\n".join(about_lines(total)) or "the state says nothing of where its rows came from")
        return
    columns = flags.key_columns(by, total._key_columns() or ())
    shown = rolled_up(total, columns)._described(total._about) if by else total
    output = dataclasses.replace(output, title=output.title or title_of(total))
    remarks = about_lines(total, with_title=is_csv)
    finish(named_reading(shown), output, intervals, gates.gate(shown), shown, remarks)
