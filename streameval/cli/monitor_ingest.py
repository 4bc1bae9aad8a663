"""Feeding a monitor from files, or from JSON Lines as they arrive on a pipe."""

import datetime as dt
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from streameval.arrays import Ints
from streameval.cli.failures import say, with_flags
from streameval.errors import InputError
from streameval.inputs.needs import ARGUMENTS, Role
from streameval.messages import Message, message_of
from streameval.monitor.join.checks import refused_rows
from streameval.monitor.monitor import Monitor
from streameval.sources import paths
from streameval.sources.columns import Field, side_by_side
from streameval.sources.files import read_files
from streameval.sources.options import TextOptions

BATCH_ROWS = 10_000  # other writers wait for one batch at most
MAX_LINE_BYTES = 2**20
MAX_REFUSALS = 100  # in one file; past this, the file is taken to be the wrong one
_READ_BYTES = 2**18


class Feed:
    """Logs rows under the given column names. A bad row is reported, and the rest go on."""

    def __init__(self, monitor: Monitor, columns: Mapping[str, list[str]]) -> None:
        self._monitor, self._columns = monitor, columns
        self._log: Callable[..., None] = (
            monitor.log_labels if "y_true" in columns else monitor.log_predictions
        )
        self._roles = {
            name: ARGUMENTS[name].role_for(monitor._settings.needs, len(names))
            for name, names in columns.items()
            if name != "ids"
        }
        self.taken = self.refused = 0

    def read(self, name: str, options: TextOptions) -> None:
        """Log the rows of a file, or those of a pipe until it closes."""
        if name != paths.STANDARD_INPUT and Path(name).is_file():
            self._read_file(name, options)
            return
        with ExitStack() as stack:
            is_input = name == paths.STANDARD_INPUT
            pipe = sys.stdin.buffer if is_input else stack.enter_context(Path(name).open("rb"))
            self._read_lines("standard input" if is_input else name, pipe)

    def _refuse(self, place: str, problem: object) -> None:
        self.refused += 1
        rowless = Message(part for part in message_of(problem).parts if part.kind != "row")
        say(f"{place}: {with_flags(rowless)}")

    def _log_all(
        self, size: int, column: Callable[[str, str, Ints], Any]
    ) -> Iterator[tuple[int, InputError]]:
        """Log rows whose values `column` gives, and yield those that are refused."""

        def log(rows: Ints) -> None:
            given = {}
            for argument, names in self._columns.items():
                parts = {name: column(argument, name, rows) for name in names}
                if len(names) == 1:
                    given[argument] = parts[names[0]]
                elif self._roles.get(argument) is Role.KEY:
                    given[argument] = parts
                elif isinstance(parts[names[0]], list):
                    given[argument] = list(zip(*parts.values(), strict=True))
                else:
                    given[argument] = side_by_side(list(parts.values()))
            self._log(**given)
            self.taken += len(rows)

        for start in range(0, size, BATCH_ROWS):
            yield from refused_rows(np.arange(start, min(size, start + BATCH_ROWS)), log)

    def _read_file(self, name: str, options: TextOptions) -> None:
        with self._monitor._reading() as store:
            form = store.form
        # A file whose keys all look like numbers still means the store's strings.
        if form.get("labels") == "strings":
            options = TextOptions(**{**vars(options), "text_labels": True})
        fields, texts = {}, set()
        for argument, names in self._columns.items():
            for place, column in enumerate(names):
                fields[argument, column] = Field(column, self._roles.get(argument, Role.KEY))
                aspect = argument if len(names) == 1 else f"{argument}:{place}"
                if form.get(aspect) == "strings":
                    texts.add((argument, column))
        first, allowed = 1, self.refused + MAX_REFUSALS
        for chunk in read_files([name], {field: key[0] for key, field in fields.items()}, options):
            table = {key: chunk[field] for key, field in fields.items()}
            table |= {key: table[key].cast(pa.string()) for key in texts}
            size = len(next(iter(table.values())))
            for row, error in self._log_all(size, _taker(table)):
                self._refuse(f"{name}, row {first + row:,}", error)
                if self.refused >= allowed:
                    raise InputError(f"{name}: stopped after {MAX_REFUSALS} refused rows")
            first += size

    def _read_lines(self, source: str, pipe: Any) -> None:
        count = 0
        for lines in _arrived_lines(pipe):
            parsed = {}
            for line in lines:
                count += 1
                try:
                    if line.strip():
                        parsed[count] = self._parse(line)
                except (ValueError, RecursionError) as problem:
                    self._refuse(f"{source}, line {count:,}", problem)
            numbers = list(parsed)
            for row, error in self._log_all(len(numbers), _picker(list(parsed.values()))):
                self._refuse(f"{source}, line {numbers[row]:,}", error)

    def _parse(self, line: bytes) -> dict[tuple[str, str], Any]:
        if len(line) > MAX_LINE_BYTES:
            raise InputError(f"the line is longer than {MAX_LINE_BYTES:,} bytes")
        try:
            record = json.loads(line)
        except ValueError as error:
            raise InputError(f"a pipe takes JSON Lines, and this is not JSON ({error})") from None
        if not isinstance(record, dict):
            raise InputError("each line must be a JSON object")
        values = {}
        for argument, names in self._columns.items():
            for name in names:
                if name not in record and self._roles.get(argument) is not Role.KEY:
                    raise InputError(f"there is no key {name!r}")
                value = record.get(name)
                if self._roles.get(argument) is Role.TIME and isinstance(value, str):
                    value = dt.datetime.fromisoformat(value)
                values[argument, name] = value
        return values


def _taker(table: Mapping[tuple[str, str], Any]) -> Callable[[str, str, Ints], Any]:
    return lambda argument, name, rows: table[argument, name][rows[0] : rows[-1] + 1]


def _picker(records: list[dict[tuple[str, str], Any]]) -> Callable[[str, str, Ints], Any]:
    return lambda argument, name, rows: [records[row][argument, name] for row in rows.tolist()]


def _arrived_lines(pipe: IO[bytes]) -> Iterator[list[bytes]]:
    """Yield whatever whole lines have arrived, so no row waits for a batch to fill."""
    rest = b""
    while data := pipe.read1(_READ_BYTES):  # type: ignore[attr-defined]
        *lines, rest = (rest + data).split(b"\n")
        rest = rest[: MAX_LINE_BYTES + 1]
        yield lines
    yield [rest]
