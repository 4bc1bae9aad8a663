"""Printing a table, JSON or CSV."""

import csv
import io
import json
import math
import sys
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from streameval.results.reading import Reading
from streameval.results.text import counted, printable

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def json_head(reading: Reading, title: str | None) -> dict[str, Any]:
    """Return the first entries of any results in JSON."""
    head = {"title": title} if title else {}
    return head | {"count": reading.count, "skipped": reading.source.skipped}


def print_head(reading: Reading, title: str | None) -> None:
    """Print the lines above any tables of results."""
    if title:
        print(printable(title))
    skipped = reading.source.skipped
    print(counted(reading.count, "row") + (f", {skipped:,} skipped" if skipped else ""))


def print_json(tree: Any) -> None:
    """Print strict JSON, in ASCII so that no label can address the terminal."""
    print(json.dumps(tree, indent=2, allow_nan=False))


def print_csv(rows: Sequence[Sequence[Any]]) -> None:
    """Print rows, with an apostrophe before text that a spreadsheet would take for a formula."""

    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return "" if math.isnan(value) else value
        if not isinstance(value, str):
            return value
        value = printable(value) if sys.stdout.isatty() else value
        return "'" + value if value.lstrip(" ").startswith(_FORMULA_STARTS) else value

    text = io.StringIO()
    # Text is quoted, so a spreadsheet that splits at semicolons finds no new cell in it.
    for row in rows:
        is_plain = not any(isinstance(value, str) and {*value} & {*";\t\r"} for value in row)
        quoting = csv.QUOTE_MINIMAL if is_plain else csv.QUOTE_NONNUMERIC
        csv.writer(text, lineterminator="\n", quoting=quoting).writerow(map(cell, row))  # type: ignore[arg-type]
    sys.stdout.write(text.getvalue())


def print_table(header: list[str], rows: list[list[str]], text_columns: int) -> None:
    """Print aligned columns: text to the left, then numbers to the right.

    Rich's own tables cut digits off to fit the terminal, and take seconds for many groups.
    """
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def line(row: list[str]) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        return "  ".join(
            cell + gap if place < text_columns else gap + cell
            for place, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        ).rstrip()

    Console().print(Text(line(cells[0]), style="bold"), soft_wrap=True)
    print("\n".join(map(line, cells[1:])))
