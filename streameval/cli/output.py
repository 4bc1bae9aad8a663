"""Printing results as a table, JSON or CSV."""

import csv
import datetime as dt
import io
import json
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from streameval.cli.flags import Format
from streameval.cli.tree import as_tree
from streameval.inputs.groups import Key
from streameval.results.reading import Number, Reading
from streameval.results.text import counted, interval_text, printable

ALL = "(all)"
MISSING = "(missing)"
_MAX_COLUMNS = 12  # more numbers than this go one to a line
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def print_results(
    reading: Reading, skipped: int, style: Format, intervals: bool, title: str | None = None
) -> None:
    """Print every result, or nothing if one cannot be computed."""
    if style is Format.JSON:
        head = {"title": title} if title else {}
        print_json(
            head | {"count": reading.count, "skipped": skipped} | as_tree(reading, intervals)
        )
    elif style is Format.CSV:
        print_csv(list(_csv_rows(reading, intervals)))
    else:
        _print_tables(reading, skipped, intervals, title)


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


def _key_text(key: Key | tuple[Key, ...]) -> str:
    if isinstance(key, tuple):
        return ", ".join(map(_key_text, key))
    return MISSING if key is None else str(key)


def _csv_rows(reading: Reading, intervals: bool) -> Iterator[list[Any]]:
    yield ["group", "window", "metric", "value", "count", *["low", "high"] * intervals]
    for metric in reading.sections():
        keys, start = metric.groups, metric.window[0].isoformat() if metric.window else ""
        group = keys[0] if len(keys) == 1 and isinstance(keys[0], int | float) else _key_text(keys)
        for number in metric.numbers():
            ends = metric.intervals().get(number.part, ("", "")) if intervals else ()
            yield [group, start, number.name, number.value, metric.count, *ends]


def _interval_text(number: Number) -> str:
    return interval_text(*ends) if (ends := number.interval()) else ""


def _start_text(start: Any) -> str:
    if start is None:
        return ALL
    return str(start).removesuffix("+00:00") if start.tzinfo is dt.UTC else str(start)


def _print_tables(reading: Reading, skipped: int, intervals: bool, title: str | None) -> None:
    drawn: dict[str, str] = {}
    overall: list[list[str]] = []
    parts: dict[tuple[Any, tuple[Key, ...], int], dict[str, str]] = {}
    for metric in reading.sections():
        is_part = bool(metric.groups or metric.window)
        if metric.is_tabular and not is_part:
            drawn[metric.name] = str(metric.result())
            continue
        for number in metric.numbers():
            value, interval = number.text(aligned=True), _interval_text(number) if intervals else ""
            if not is_part:
                overall.append([number.name, value, *[interval] * intervals])
                continue
            place = metric.window and metric.window[0], metric.groups, metric.count
            parts.setdefault(place, {})[number.name] = (
                f"{value} ({interval})" if interval else value
            )
    if title:
        print(printable(title))
    print(counted(reading.count, "row") + (f", {skipped:,} skipped" if skipped else ""))
    if overall:
        print()
        print_table(["metric", "value", *["95% interval"] * intervals], overall, 1)
    for name, text in drawn.items():
        print(f"\n{printable(name)}\n{text}")
    if parts:
        print()
        _print_parts(parts)


def _print_parts(parts: dict[tuple[Any, tuple[Key, ...], int], dict[str, str]]) -> None:
    zones = sorted({start.tzname() for start, _, _ in parts if start is not None})
    has_windows, has_groups = bool(zones), any(keys for _, keys, _ in parts)
    heads = [f"window ({', '.join(zones)})"] * has_windows + ["group"] * has_groups
    names = list(dict.fromkeys(name for values in parts.values() for name in values))
    is_wide = len(names) <= _MAX_COLUMNS
    rows = []
    for (start, keys, count), values in parts.items():
        lead = [_start_text(start)] * has_windows + [_key_text(keys) if keys else ALL] * has_groups
        if is_wide:
            rows.append([*lead, f"{count:,}", *(values.get(name, "") for name in names)])
        else:
            rows += [[*lead, name, value, f"{count:,}"] for name, value in values.items()]
    if is_wide:
        print_table([*heads, "rows", *names], rows, len(heads))
    else:
        print_table([*heads, "metric", "value", "rows"], rows, len(heads) + 1)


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
