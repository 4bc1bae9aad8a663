"""Feeding a monitor from files, or from JSON Lines as they arrive on a pipe.

Either becomes pieces of raw cells, which one reader turns into values.
"""

import contextlib
import dataclasses
import itertools
import json
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from streameval.arrays import Ints
from streameval.cli import flags
from streameval.cli.failures import say, with_flags
from streameval.cli.job import models_in
from streameval.errors import InputError
from streameval.inputs.arguments import CHUNK_ROWS
from streameval.inputs.models import column_of, gathered
from streameval.inputs.needs import ARGUMENTS, PREDICTION, Need, Role
from streameval.messages import Message, message_of
from streameval.monitor.monitor import Monitor
from streameval.monitor.settings import Settings
from streameval.monitor.store.shape import refused_rows
from streameval.results.text import counted
from streameval.sources import paths
from streameval.sources.columns import Field, NoSuchColumn, SeveralModels, side_by_side, takes_lists
from streameval.sources.epochs import check_unit, in_seconds, with_unit_advice
from streameval.sources.files import Reader
from streameval.sources.options import TextOptions
from streameval.sources.readers import Wanted
from streameval.sources.tables import Cells, Piece, Table, check_sheet, in_order, workspace
from streameval.sources.text_files import MAX_TITLE_LINES, json_cells

BATCH_ROWS = 10_000  # other writers wait for one batch at most
MAX_LINE_BYTES = 2**20
MAX_REFUSALS = 100  # in one file; past this, the file is taken to be the wrong one
_READ_BYTES = 2**18


def columns_for(settings: Settings, named: dict[str, list[str] | None]) -> dict[str, list[str]]:
    """Return the columns of each argument, from the flags. Each model has arguments of its own."""
    models, found = settings.metric._layout.models, dict[str, Any]()
    if "y_true" not in named and not (named["y_pred"] or named["y_score"]):
        if models:
            raise InputError(f"name each model's column, as in --score {models[0]}=NAME")
        named = named | {"y_pred": ["y_pred"] if settings.taken_needs & PREDICTION else None}
        named |= {"y_score": ["y_score"] if Need.SCORES in settings.taken_needs else None}
    for argument, given in named.items():
        if not (given and models and ARGUMENTS[argument].has_classes):
            found[argument] = flags.column_names(given)
            continue
        own = models_in(flag := ARGUMENTS[argument].flag, given)
        if own.keys() != set(models):
            raise InputError(f"give {flag} MODEL=NAME for each of the models {list(models)}")
        found |= {column_of(argument, model): own[model] for model in models}
    return {name: [n] if isinstance(n, str) else n for name, n in found.items() if n}


class Feed:
    """Logs rows under the given column names. A bad row is reported, and the rest go on."""

    def __init__(
        self,
        monitor: Monitor,
        columns: Mapping[str, list[str]],
        options: TextOptions,
        time_unit: str,
        manner: Mapping[str, bool],
    ) -> None:
        self._monitor, self._options, self._manner = monitor, options, manner
        self._time_unit = check_unit(time_unit, "time" in columns)
        self._log: Callable[..., dict[str, int]] = (
            monitor.log_labels if "y_true" in columns else monitor.log_predictions
        )
        self._fields: dict[str, list[Field]] = {}
        for name, titles in columns.items():
            needs, known = monitor._settings.taken_needs, ARGUMENTS.get(name.partition(":")[0])
            role = known.role_for(needs, len(titles)) if known else Role.KEY
            self._fields[name] = [Field(title, role) for title in titles]
        self._arguments = {f: name for name, fields in self._fields.items() for f in fields}
        self._names = list(dict.fromkeys(field.name for field in self._arguments))
        self._models = SeveralModels(monitor._settings.metric, self._fields)
        self.taken = self.refused = 0
        self._outcomes, self._outrun = Counter[str](), self._count_outrun()

    def _count_outrun(self) -> int:
        with self._monitor._reading() as store:
            return store.ledger.outrun

    def tell(self) -> None:
        """Print what became of the rows that were taken."""
        if outcomes := [f"{name} {count:,}" for name, count in self._outcomes.items() if count]:
            print(", ".join(outcomes))
        if self.taken and (outrun := self._count_outrun() - self._outrun) > 0:
            ended = counted(outrun, "prediction")
            say(
                f"warning: the times of these rows ended the wait of {ended}, as in a replay. "
                "If labels are to follow, ingest a history with --backfill"
            )

    def read(self, name: str) -> None:
        """Log the rows of a file, or those of a pipe until it closes."""
        with contextlib.ExitStack() as stack:
            is_input = name == paths.STANDARD_INPUT
            if not is_input and Path(name).is_file():
                self._read_file(name, Path(name).resolve())
                return
            pipe = sys.stdin.buffer if is_input else stack.enter_context(Path(name).open("rb"))
            name = "standard input" if is_input else name
            start, is_json = _start_of(pipe)
            if is_json:
                self._read_lines(name, itertools.chain([start], _arrivals(pipe)))
                return
            # Other formats cannot be read before they end.
            copy = stack.enter_context(workspace()).scratch / "pipe"
            with copy.open("wb") as file:
                file.write(start)
                shutil.copyfileobj(pipe, file)
            self._read_file(name, copy)

    def _reader(self) -> Reader:
        """Keys and labels that all look like numbers still mean the store's strings."""
        with self._monitor._reading() as store:
            form = store.form
        as_text = self._options.text_labels or form.get("labels") == "strings"
        options = dataclasses.replace(self._options, text_labels=as_text)
        reader = Reader(self._arguments, options, takes_lists(self._monitor._settings.metric))
        for argument, fields in self._fields.items():
            for place, field in enumerate(fields):
                if form.get(argument if len(fields) == 1 else f"{argument}:{place}") == "strings":
                    reader.words[field] = ""
        return reader

    def _log_piece(self, piece: Piece, reader: Reader) -> Iterator[tuple[int, str]]:
        """Log a piece's rows, and yield the place and the problem of each that is refused."""

        def log(rows: Ints) -> None:
            # A word in rows that are refused must not make words of the rest.
            columns = reader.copy().settled_columns(piece.take(rows))
            given = {}
            for argument, fields in self._fields.items():
                named = [(field.name, columns[field]) for field in fields]
                is_tuple = len(fields) > 1 and fields[0].role is Role.KEY
                given[argument] = dict(named) if is_tuple else side_by_side(named)
            if "time" in given:
                given["time"] = in_seconds(given["time"], self._time_unit)
            models = self._monitor._settings.metric._layout.models
            ids = given.pop("ids", None)
            self._outcomes.update(self._log(ids, **gathered(given, models), **self._manner))
            self.taken += len(rows)
            self._models.point_out(given)

        for start in range(0, piece.size, BATCH_ROWS):
            rows = np.arange(start, min(piece.size, start + BATCH_ROWS))
            for row, error in refused_rows(rows, log):
                placeless = Message(p for p in message_of(error).parts if p.section != "aside")
                yield piece.place(None, row)[1] + 1, with_unit_advice(placeless)

    def _refuse(self, place: str, problem: object) -> None:
        self.refused += 1
        say(f"{place}: {with_flags(problem)}")

    def _read_file(self, name: str, path: Path) -> None:
        reader, allowed = self._reader(), self.refused + MAX_REFUSALS
        with workspace() as space, contextlib.ExitStack() as stack:
            table = Table([paths.File(name, path)], self._options, space)
            check_sheet(self._options, [table])
            first, second = (
                stack.enter_context(
                    contextlib.closing(in_order(table.parts(self._names, CHUNK_ROWS)))
                )
                for _ in range(2)
            )
            reader.find_words(self._arguments, first)  # rows that are logged cannot be read again
            first.close()
            for piece in second:
                for row, problem in self._log_piece(piece, reader):
                    self._refuse(f"{name}, row {row:,}", problem)
                    if self.refused >= allowed:
                        raise InputError(f"{name}: stopped after {MAX_REFUSALS} refused rows")

    def _read_lines(self, name: str, arrivals: Iterable[bytes]) -> None:
        count = 0
        # Writers leave out nulls, so a key that has come once, or a group's, may be absent.
        optional = {f.name for f, to in self._arguments.items() if to == "group"}
        for lines in _whole_lines(arrivals):
            parsed = {}
            for line in lines:
                count += 1
                try:
                    if line.strip():
                        parsed[count] = _parse(line, self._options.encoding)
                except (ValueError, RecursionError) as problem:
                    self._refuse(f"{name}, line {count:,}", problem)
            if not parsed:
                continue
            try:
                piece = _piece(name, parsed, self._names, optional)
            except (InputError, RecursionError) as problem:
                for number in parsed:
                    self._refuse(f"{name}, line {number:,}", problem)
                continue
            optional.update(self._names)
            for number, refusal in self._log_piece(piece, self._reader()):
                self._refuse(f"{name}, line {number:,}", refusal)


def _parse(line: bytes, encoding: str) -> dict[str, Any]:
    if len(line) > MAX_LINE_BYTES:
        raise InputError(f"the line is longer than {MAX_LINE_BYTES:,} bytes")
    try:
        record = json.loads(line.decode(encoding).removeprefix("\ufeff"))
    except ValueError as error:
        raise InputError(f"this is not JSON ({error})") from None
    if not isinstance(record, dict):
        raise InputError("each line must be a JSON object")
    return record


def _piece(
    source: str, lines: Mapping[int, dict[str, Any]], names: list[Hashable], optional: set[Hashable]
) -> Piece:
    numbers, records, columns = list(lines), list(lines.values()), {}
    for name in names:
        try:
            values = json_cells(records, Wanted([name]))[name]
        except NoSuchColumn:
            if name not in optional:
                raise
            values = pa.nulls(len(records), pa.string())
        columns[name] = Cells(values, "json")
    return Piece(columns, len(records), lambda _name, row: (source, numbers[row] - 1))


def _arrivals(pipe: IO[bytes]) -> Iterator[bytes]:
    """Yield whatever has arrived, so that no row waits for a batch to fill."""
    return iter(lambda: pipe.read1(_READ_BYTES), b"")  # type: ignore[attr-defined]


def _start_of(pipe: IO[bytes]) -> tuple[bytes, bool]:
    """Read until it is clear whether a pipe holds JSON Lines, which a stray line may precede."""
    start = b""
    for data in _arrivals(pipe):
        start += data
        lines = start.split(b"\n", MAX_TITLE_LINES)
        if b"\0" in start[:4096]:
            break
        if any(paths.format_of(line) == "json" for line in lines):
            return start, True
        if len(lines) > MAX_TITLE_LINES or len(start) > MAX_LINE_BYTES:
            break
    return start, False


def _whole_lines(arrivals: Iterable[bytes]) -> Iterator[list[bytes]]:
    rest = b""
    for data in arrivals:
        *lines, rest = (rest + data).split(b"\n")
        rest = rest[: MAX_LINE_BYTES + 1]
        yield lines
    yield [rest]
