"""`streameval metrics`."""

import dataclasses
import inspect
from typing import Annotated, Any

import typer

from streameval.cli import flags
from streameval.cli.metric_options import catalogue, metric_class, parameters_of
from streameval.cli.output import print_csv, print_json, print_table
from streameval.cli.tree import strict

_DIRECTIONS = {True: "higher", False: "lower", None: ""}


def _defaults(cls: Any) -> dict[str, Any]:
    return {
        name: "(required)" if field.default is dataclasses.MISSING else field.default
        for name, field in parameters_of(cls).items()
    }


def metrics(
    name: Annotated[str | None, typer.Argument(help="A metric to describe in full.")] = None,
    style: flags.OutputFormat = flags.Format.TABLE,
) -> None:
    """List the metrics, or describe one with its parameters."""
    found = catalogue()
    if name is not None:
        found = {key: cls for key, cls in found.items() if cls is metric_class(name)}
    rows = [
        [key, _DIRECTIONS[c.higher_is_better], c._meaning, c._title] for key, c in found.items()
    ]
    if style is flags.Format.JSON:
        print_json(
            {
                key: {
                    "description": cls._meaning,
                    "higher_is_better": cls.higher_is_better,
                    "parameters": strict(_defaults(cls)),
                    "name": cls._title,
                }
                for key, cls in found.items()
            }
        )
    elif style is flags.Format.CSV:
        print_csv([["metric", "better", "description", "name"], *rows])
    elif name is None:
        lines = [[key, better, f"{title}. {meaning}"] for key, better, meaning, title in rows]
        print_table(["metric", "better", "description"], lines, 3)
    else:
        cls = metric_class(name)
        print(inspect.cleandoc(cls.__doc__ or "").partition("\nExamples\n")[0].rstrip(), end="\n\n")
        defaults = [[key, str(value)] for key, value in _defaults(cls).items()]
        print_table(["parameter", "default"], defaults, 2)
