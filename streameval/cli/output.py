"""Printing results as a table, JSON or CSV."""

import csv
import io
import json
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from streameval.accumulator import Accumulator
from streameval.cli.flags import Format
from streameval.cli.summary import Summary, as_tree
from streameval.inputs.groups import Key
from streameval.metrics.classification.matrix import ConfusionMatrix
from streameval.metrics.classification.report import ClassificationReport
from streameval.metrics.text import printable
from streameval.records import Record
from streameval.report.text import UNDEFINED, counted

ALL = "(all)"
MISSING = "(missing)"
_MAX_COLUMNS = 12  # more numbers than this go one to a line
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def print_results(accumulator: Accumulator[Any], summary: Summary, style: Format) -> None:
    """Print every result, or nothing if one cannot be computed."""
    if style is Format.JSON:
        tree = {"count": summary.count, "skipped": accumulator.skipped} | as_tree(summary)
        print_json(tree)
    elif style is Format.CSV:
        print_csv(list(_csv_rows(summary)))
    else:
        _print_tables(summary, accumulator.skipped)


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


def _numbers(summary: Summary) -> Iterator[tuple[Any, tuple[Key, ...], Record]]:
    """Yield every number with its window's start and its keys, those of nested wrappers too."""
    for window, group, part in summary.sections():
        for record in part.records():
            keys = group if record.group is None else (*group, record.group)
            yield window[0] if window else record.window, keys, record


def _csv_rows(summary: Summary) -> Iterator[list[Any]]:
    yield ["group", "window", "metric", "value", "count"]
    for start, keys, record in _numbers(summary):
        is_number = len(keys) == 1 and isinstance(keys[0], int | float)
        group = keys[0] if is_number else _key_text(keys)
        yield [group, start.isoformat() if start else "", record.metric, record.value, record.size]


def number_text(value: float) -> str:
    """Write a result for a person to read."""
    if math.isnan(value):
        return UNDEFINED
    if value.is_integer() and 1 < abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4f}" if value == 0 or 0.01 <= abs(value) < 1e6 else f"{value:.4g}"


def _start_text(start: Any) -> str:
    if start is None:
        return ALL
    return str(start.replace(tzinfo=None))


def _print_tables(summary: Summary, skipped: int) -> None:
    drawn = {
        name: str(member._compute(summary.states))
        for name, member in summary.members.items()
        if isinstance(member, ConfusionMatrix | ClassificationReport) and summary.states is not None
    }
    overall: list[list[str]] = []
    parts: dict[tuple[Any, tuple[Key, ...], int], dict[str, str]] = {}
    for start, keys, record in _numbers(summary):
        if start is not None or keys:
            parts.setdefault((start, keys, record.size), {})[record.metric] = number_text(
                record.value
            )
        elif record.metric.partition("[")[0] not in drawn:
            overall.append([record.metric, number_text(record.value)])
    print(counted(summary.count, "row") + (f", {skipped:,} skipped" if skipped else ""))
    if overall:
        print()
        print_table(["metric", "value"], overall, 1)
    for name, text in drawn.items():
        print(f"\n{printable(name)}\n{text}")
    if parts:
        print()
        _print_parts(parts)


def _print_parts(parts: dict[tuple[Any, tuple[Key, ...], int], dict[str, str]]) -> None:
    has_windows = any(start is not None for start, _, _ in parts)
    has_groups = any(keys for _, keys, _ in parts)
    heads = ["window (UTC)"] * has_windows + ["group"] * has_groups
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
