"""Printing results as a table, JSON or CSV."""

import csv
import datetime as dt
import io
import json
import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from streameval.cli.flags import Format
from streameval.cli.tree import as_tree, strict
from streameval.inputs.groups import Key
from streameval.results.places import place_text
from streameval.results.reading import Number, Reading
from streameval.results.text import counted, interval_text, number_text, printable

ALL = "(all)"
MARK = "*"
MISSING = "(missing)"
_MAX_COLUMNS = 12  # more numbers than this go one to a line
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


# By name, each number's value in the baseline, and its change since.
Moves: TypeAlias = Mapping[str, tuple[float, float]]


class Marks:
    """Marks the intervals that cannot be trusted, and keeps the reasons for beneath the tables."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, bool, str], list[tuple[str, str]]] = {}

    def of(self, name: str, metric: Reading, doubt: str | None) -> str:
        """Return what follows a number's interval."""
        if not doubt:
            return ""
        # One line stands for all the groups and classes whose reasons differ only in figures.
        place, wording = place_text(metric), re.sub(r"\d[\d.,e-]*", "", doubt)
        subject = f"{name} in {place}" if place else name
        self._found.setdefault((metric.name, bool(place), wording), []).append((subject, doubt))
        return MARK

    def print(self) -> None:
        """Print the reasons, if anything was marked."""
        if self._found:
            print(f"\n{MARK} This interval cannot be trusted.")
        for (subject, doubt), *others in self._found.values():
            more = f" (and {len(others):,} more like it)" * bool(others)
            print(printable(f"  {subject}{more}: {doubt}"))


def print_results(
    reading: Reading, style: Format, intervals: bool, title: str | None, moves: Moves | None
) -> None:
    """Print every result, or nothing if one cannot be computed."""
    if style is Format.JSON:
        print_json(json_head(reading, title) | as_tree(reading, intervals) | json_moves(moves))
    elif style is Format.CSV:
        print_csv(list(_csv_rows(reading, intervals, moves)))
    else:
        _print_tables(reading, intervals, title, moves)


def json_head(reading: Reading, title: str | None) -> dict[str, Any]:
    """Return the first entries of any results in JSON."""
    head = {"title": title} if title else {}
    return head | {"count": reading.count, "skipped": reading.source.skipped}


def json_moves(moves: Moves | None) -> dict[str, Any]:
    """Return the entry for the baseline, if there is one."""
    if moves is None:
        return {}
    pairs = {name: {"value": then, "change": change} for name, (then, change) in moves.items()}
    return {"baseline": strict(pairs)}


def print_head(reading: Reading, title: str | None) -> None:
    """Print the lines above any tables of results."""
    if title:
        print(printable(title))
    skipped = reading.source.skipped
    print(counted(reading.count, "row") + (f", {skipped:,} skipped" if skipped else ""))


def signed_text(value: float) -> str:
    """Write a difference, with its sign."""
    return "+" * (value > 0) + number_text(value, aligned=True)


def move_cells(number: Number, moves: Moves | None) -> list[str]:
    """Return a table's cells for the baseline and the change, if there is a baseline."""
    if moves is None or number.name not in moves:
        return [] if moves is None else ["", ""]
    then, change = moves[number.name]
    return [number_text(then, aligned=True), signed_text(change)]


def csv_moves(number: Number, moves: Moves | None) -> Sequence[Any]:
    """Return the same for CSV, where only the lines on all rows have them."""
    if moves is None:
        return ()
    is_part = number.metric.groups or number.metric.window
    return ("", "") if is_part else moves.get(number.name, ("", ""))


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


def csv_place(metric: Reading) -> list[Any]:
    """Return the cells for the group and the window."""
    keys, start = metric.groups, metric.window[0].isoformat() if metric.window else ""
    is_number = len(keys) == 1 and isinstance(keys[0], int | float)
    return [keys[0] if is_number else _key_text(keys), start]


def _csv_rows(reading: Reading, intervals: bool, moves: Moves | None) -> Iterator[list[Any]]:
    more = ["low", "high", "doubt"] * intervals + ["baseline", "change"] * (moves is not None)
    yield ["group", "window", "metric", "value", "count", *more]
    for metric in reading.sections():
        for number in metric.numbers():
            row = [*csv_place(metric), number.name, number.value, metric.count]
            if intervals:
                row += [*metric.intervals().get(number.part, ("", "")), number.doubt or ""]
            yield [*row, *csv_moves(number, moves)]


def _interval_text(number: Number, marks: Marks) -> str:
    if not (ends := number.interval()):
        return ""
    return interval_text(*ends) + marks.of(number.name, number.metric, number.doubt)


def _start_text(start: Any) -> str:
    if start is None:
        return ALL
    return str(start).removesuffix("+00:00") if start.tzinfo is dt.UTC else str(start)


def _print_tables(
    reading: Reading, intervals: bool, title: str | None, moves: Moves | None
) -> None:
    marks = Marks()
    drawn: dict[str, str] = {}
    overall: list[list[str]] = []
    parts: dict[tuple[Any, tuple[Key, ...], int], dict[str, str]] = {}
    for metric in reading.sections():
        is_part = bool(metric.groups or metric.window)
        if metric.is_tabular and not is_part:
            drawn[metric.name] = str(metric.result())
            continue
        for number in metric.numbers():
            value = number.text(aligned=True)
            interval = _interval_text(number, marks) if intervals else ""
            if not is_part:
                overall.append(
                    [number.name, value, *[interval] * intervals, *move_cells(number, moves)]
                )
                continue
            place = metric.window and metric.window[0], metric.groups, metric.count
            parts.setdefault(place, {})[number.name] = (
                f"{value} ({interval})" if interval else value
            )
    print_head(reading, title)
    if overall:
        print()
        more = ["95% interval"] * intervals + ["baseline", "change"] * (moves is not None)
        print_table(["metric", "value", *more], overall, 1)
    for name, text in drawn.items():
        print(f"\n{printable(name)}\n{text}")
    if parts:
        print()
        _print_parts(parts)
    marks.print()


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
