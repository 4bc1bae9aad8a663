"""An accumulator's results, and the verdicts on its models, as a table, JSON or CSV."""

import datetime as dt
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from streameval.cli.flags import Format
from streameval.cli.output import json_head, print_csv, print_head, print_json, print_table
from streameval.cli.tree import as_tree, strict
from streameval.inputs.groups import Key
from streameval.results.changes import Change
from streameval.results.names import number_name
from streameval.results.places import is_segment, place_key
from streameval.results.reading import LEVEL, Number, Reading
from streameval.results.text import MARK, doubt_notes, interval_text, number_text, printable
from streameval.results.verdicts import Verdict, verdicts

ALL = "(all)"
MISSING = "(missing)"
_MAX_COLUMNS = 12  # more numbers than this go one to a line
_INTERVAL = "95% interval"
_OF_A_DIFFERENCE = {
    "value": "difference",
    "low": "difference_low",
    "high": "difference_high",
    "p_value": "p_value",
    "verdict": "verdict",
    "doubt": "difference_doubt",
}


class Printout:
    """One printing of some results.

    Parameters
    ----------
    intervals : bool
        Whether each value has its own interval. A difference always has.
    moves : mapping, optional
        By name, each figure's value in an earlier state, and its change since.
    """

    def __init__(
        self,
        reading: Reading,
        intervals: bool,
        title: str | None,
        moves: Mapping[str, tuple[float, float]] | None,
    ) -> None:
        self._reading, self._intervals, self._title, self._moves = reading, intervals, title, moves
        self._has_models = bool(reading.wrappers("models"))
        self._verdicts: dict[tuple[Hashable, str], dict[Any, Verdict]] = {}
        for verdict in verdicts(reading):
            metric, part, _ = verdict.change.new
            self._verdicts.setdefault((place_key(metric), metric.name), {})[part] = verdict
        self._doubts: list[str | None] = []

    def print(self, style: Format) -> None:
        """Print every result, or nothing if one cannot be computed."""
        if style is Format.JSON:
            print_json(self._tree())
        elif style is Format.CSV:
            print_csv(list(self._csv_rows()))
        else:
            self._print_tables()

    def _verdicts_on(self, metric: Reading) -> dict[Any, Verdict]:
        return self._verdicts.get((place_key(metric), metric.name), {})

    def _move(self, number: Number) -> tuple[float, float] | None:
        return None if is_segment(number.metric) else (self._moves or {}).get(number.name)

    def _tree(self) -> dict[str, Any]:
        tree = json_head(self._reading, self._title)
        if self._has_models:
            tree["models"] = list(self._reading.wrappers("models")[0].models)
        tree |= as_tree(self._reading, self._intervals, self._differences)
        if self._moves is not None:
            moves = {name: {"value": a, "change": b} for name, (a, b) in self._moves.items()}
            tree["baseline"] = strict(moves)
        return tree

    def _differences(self, reading: Reading) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for metric in reading.metrics() if self._has_models else ():
            for verdict in self._verdicts_on(metric).values():
                found.setdefault(verdict.change.model, {})[verdict.change.name] = _facts(verdict)
        return {"differences": strict(found)} if found else {}

    def _csv_rows(self) -> Iterator[list[Any]]:
        head = ["group", "window", *["model"] * self._has_models, "metric", "value", "count"]
        head += ["low", "high", "doubt"] * self._intervals
        head += [*_OF_A_DIFFERENCE.values()] * self._has_models
        yield head + ["baseline", "change"] * (self._moves is not None)
        for metric in self._reading.sections():
            place = _csv_place(metric) + [metric.model] * self._has_models
            for number in metric.numbers():
                row = [*place, _own_name(number), number.value, metric.count]
                if self._intervals:
                    row += [*metric.intervals().get(number.part, ("", "")), number.doubt]
                if self._has_models:
                    verdict = self._verdicts_on(metric).get(number.part)
                    row += map((_facts(verdict) if verdict else {}).get, _OF_A_DIFFERENCE)
                if self._moves is not None:
                    row += self._move(number) or ("", "")
                yield row

    def _print_tables(self) -> None:
        drawn: dict[str, str] = {}
        overall: list[list[str]] = []
        parts: dict[Hashable, tuple[Reading, dict[str, str]]] = {}
        for metric in self._reading.sections():
            if metric.is_tabular and not is_segment(metric):
                drawn[metric.name] = str(metric.result())
            elif metric.model is not None and not metric.is_tabular:
                continue  # its numbers stand beside their differences
            elif not is_segment(metric):
                overall += map(self._overall_row, metric.numbers())
            elif cells := {number.name: self._value_text(number) for number in metric.numbers()}:
                parts.setdefault((place_key(metric), metric.count), (metric, {}))[1].update(cells)
        tables = list(self._verdict_tables())
        print_head(self._reading, self._title)
        if overall:
            more = [_INTERVAL] * self._intervals
            more += ["baseline", "change"] * (self._moves is not None)
            tables.insert(0, (["metric", "value", *more], overall, 1))
        for table in tables:
            print()
            print_table(*table)
        for name, text in drawn.items():
            print(f"\n{printable(name)}\n{text}")
        if parts:
            print()
            _print_parts(list(parts.values()))
        if notes := [*self._correction_note(), *doubt_notes(self._doubts)]:
            print("", *map(printable, notes), sep="\n")

    def _overall_row(self, number: Number) -> list[str]:
        interval = [self._interval_text(number)] if self._intervals else []
        return [number.name, number.text(aligned=True), *interval, *self._move_cells(number)]

    def _verdict_tables(self) -> Iterator[tuple[list[str], list[list[str]], int]]:
        """Yield a table for each challenger over all rows, then one for each by segment."""
        blocks: dict[tuple[bool, str, str], list[Verdict]] = {}
        for found in self._verdicts.values():
            for verdict in found.values():
                old, new = verdict.change.old.metric, verdict.change.new.metric
                blocks.setdefault((is_segment(new), old.model, new.model), []).append(verdict)
        for (by_segment, *models), block in blocks.items():
            heads, leads = _places([verdict.change.new.metric for verdict in block])
            head = [*heads, "metric", *["rows"] * by_segment, *models]
            head += ["difference", _INTERVAL, "verdict"]
            head += ["earlier", "change"] * (self._moves is not None and not by_segment)
            rows = [lead + self._verdict_row(v) for lead, v in zip(leads, block, strict=True)]
            yield head, rows, len(heads) + 1

    def _verdict_row(self, verdict: Verdict) -> list[str]:
        change, metric = verdict.change, verdict.change.new.metric
        row = [change.name, *[f"{metric.count:,}"] * is_segment(metric)]
        row += [self._value_text(change.old), self._value_text(change.new)]
        row += [_signed_text(change.value), self._interval_text(change), verdict.word]
        return row if is_segment(metric) else row + self._move_cells(change.new, signed=True)

    def _correction_note(self) -> list[str]:
        tests = (verdict.tests for found in self._verdicts.values() for verdict in found.values())
        if (most := max(tests, default=1)) == 1:
            return []
        return [f"Segments' verdicts are corrected for their number ({most:,}); intervals are not."]

    def _interval_text(self, estimate: Number | Change) -> str:
        ends = estimate.interval()
        if not ends and isinstance(estimate, Number):
            return ""
        self._doubts.append(estimate.doubt)  # it tells why a difference has no interval too
        return (interval_text(*ends) if ends else "") + MARK * bool(estimate.doubt)

    def _value_text(self, number: Number) -> str:
        value = number.text(aligned=True)
        interval = self._interval_text(number) if self._intervals else ""
        return f"{value} ({interval})" if interval else value

    def _move_cells(self, number: Number, signed: bool = False) -> list[str]:
        if not (move := self._move(number)):
            return ["", ""] * (self._moves is not None)
        then = _signed_text(move[0]) if signed else number_text(move[0], aligned=True)
        return [then, _signed_text(move[1])]


def _facts(verdict: Verdict) -> dict[str, Any]:
    change = verdict.change
    return change.difference(LEVEL)._asdict() | {"verdict": verdict.word, "doubt": change.doubt}


def _own_name(number: Number) -> str:
    return number_name(number.metric.own_name, number.part)


def _signed_text(value: float) -> str:
    return "+" * (value > 0) + number_text(value, aligned=True)


def _key_text(key: Key | tuple[Key, ...]) -> str:
    if isinstance(key, tuple):
        return ", ".join(map(_key_text, key))
    return MISSING if key is None else str(key)


def _csv_place(metric: Reading) -> list[Any]:
    keys, start = metric.groups, metric.window[0].isoformat() if metric.window else ""
    is_number = len(keys) == 1 and isinstance(keys[0], int | float)
    return [keys[0] if is_number else _key_text(keys), start]


def _start_text(metric: Reading) -> str:
    if metric.window is None:
        return ALL
    start = metric.window[0]
    return str(start).removesuffix("+00:00") if start.tzinfo is dt.UTC else str(start)


def _places(metrics: Sequence[Reading]) -> tuple[list[str], Iterable[list[str]]]:
    """Return the heads of the columns that name a window and a group, and each reading's cells."""
    zones = sorted({str(metric.window[0].tzname()) for metric in metrics if metric.window})
    has_windows, has_groups = bool(zones), any(metric.groups for metric in metrics)
    return [f"window ({', '.join(zones)})"] * has_windows + ["group"] * has_groups, (
        [_start_text(m)] * has_windows + [_key_text(m.groups) if m.groups else ALL] * has_groups
        for m in metrics
    )


def _print_parts(parts: list[tuple[Reading, dict[str, str]]]) -> None:
    heads, leads = _places([metric for metric, _ in parts])
    names = list(dict.fromkeys(name for _, values in parts for name in values))
    is_wide = len(names) <= _MAX_COLUMNS
    rows = []
    for lead, (metric, values) in zip(leads, parts, strict=True):
        count = f"{metric.count:,}"
        if is_wide:
            rows.append([*lead, count, *(values.get(name, "") for name in names)])
        else:
            rows += [[*lead, name, value, count] for name, value in values.items()]
    if is_wide:
        print_table([*heads, "rows", *names], rows, len(heads))
    else:
        print_table([*heads, "metric", "value", "rows"], rows, len(heads) + 1)
