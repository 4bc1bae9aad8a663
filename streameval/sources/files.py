"""Evaluating files: their cells as typed chunks.

Text files do not say whether a column of labels or keys holds numbers or words. It
holds words if any cell of it, in any file, is not a number. Reading assumes numbers
and starts again at the first word, so the outcome does not depend on where that is.
"""

import contextlib
import copy
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from streameval.accumulator import A
from streameval.errors import InputError, located
from streameval.extras import needs_extra
from streameval.inputs.needs import ARGUMENTS, Role
from streameval.messages import Message, keyword, message_of, remedy, subject
from streameval.sources import paths
from streameval.sources.columns import ColumnChoice, Field, quoted, source_row
from streameval.sources.epochs import warn_of_1970
from streameval.sources.options import Query, TextOptions
from streameval.sources.pool import Advance, Chunk, Part
from streameval.sources.queries import fold_log

with needs_extra("files"):
    import pyarrow as pa
    import pyarrow.compute as pc

    from streameval.sources import cells
    from streameval.sources.join import Join
    from streameval.sources.tables import (
        Piece,
        Pieces,
        Table,
        Workspace,
        check_sheet,
        in_order,
        workspace,
    )
    from streameval.sources.where import Condition

Paths = Iterable[str | os.PathLike[str]]


class _HoldsWords(Exception):
    """A column turned out to hold text, so reading must start again."""


class Reader:
    """Reads the cells of some columns, each in the role of its argument."""

    def __init__(
        self, fields: Mapping[Field, str], options: TextOptions, takes_lists: bool = False
    ) -> None:
        self._fields, self._decimal, self._takes_lists = fields, options.decimal, takes_lists
        # The columns of words, each with the cell that showed it.
        self.words = {f: "" for f in fields if f.role is Role.LABEL and options.text_labels}

    def copy(self) -> "Reader":
        """Return a reader that knows the same words, and keeps new ones to itself."""
        twin = copy.copy(self)
        twin.words = dict(self.words)
        return twin

    def chunks(self, part: Pieces) -> Part:
        """Leave each piece's conversion to the thread that takes it."""
        for piece in in_order([part]):
            yield Chunk(functools.partial(self.column, piece), None, piece.share, piece.place)

    def find_words(self, fields: Iterable[Field], pieces: Iterable[Piece]) -> bool:
        """Look through these columns for text, and tell whether any newly showed some."""
        known = len(self.words)
        open_fields = {field for field in fields if field.role in (Role.LABEL, Role.KEY)}
        for piece in pieces:
            for field in open_fields - self.words.keys():
                try:
                    self.column(piece, field)
                except _HoldsWords as found:
                    self.words.setdefault(*found.args)
                except InputError:
                    continue  # it is refused when its rows are taken
            if open_fields <= self.words.keys():
                break
        return len(self.words) > known

    def settled_columns(self, piece: Piece) -> dict[Field, Any]:
        """Read every field, for a caller that cannot start again. Words are noted as they come."""
        self.find_words(self._fields, [piece])
        return {field: self.column(piece, field) for field in self._fields}

    def column(self, piece: Piece, field: Field) -> Any:
        """Return a field's values, as `update` takes them."""
        values, form = piece.columns[field.name]
        if form == "parquet":
            if field.role is Role.KEY and field not in self.words and cells.is_text(values.type):
                raise _HoldsWords(field, "")  # so the text files beside it hold words too
            if field.role is not Role.TIME or not cells.is_text(values.type):
                return values
            values = values.cast(pa.string())
        decimal = self._decimal if form == "csv" else "."
        style = cells.Style(decimal, form == "json", field in self.words, self._takes_lists)
        try:
            return self._converted(values, field, style)
        except cells.BadCell as bad:
            file, row = piece.place(field.name, bad.row)
            value = bad.value.strip('"') if form == "json" else bad.value
            name = subject(self._fields[field], f"column {field.name!r}")
            cell = name + f" is {quoted(value)}" + Message([source_row(row, 1)])
            if not isinstance(bad, cells.NotNumbers):
                raise located(file, cell + ": " + bad.problem) from None
            raise _HoldsWords(field, f"{cell} of {file}") from None

    def _converted(self, values: Any, field: Field, style: cells.Style) -> Any:
        argument = ARGUMENTS.get(self._fields[field])
        if argument and argument.has_classes and cells.holds_mappings(values):
            return cells.mappings(values)
        if field.role is Role.NUMBER:
            return cells.numbers(values, style.decimal)
        if field.role is Role.TRAIT:
            return cells.traits(values, style)
        if field.role is not Role.TIME:
            return cells.categories(values, field.role, style)
        times = cells.times(values, style.decimal)
        if pa.types.is_floating(times.type):
            warn_of_1970(pc.min(times).as_py() or 0, "s")
        return times


def _rows(
    sources: Paths,
    selection: ColumnChoice,
    options: TextOptions,
    query: Query,
    is_ordered: bool,
    space: Workspace,
) -> Callable[[], Iterator[Pieces]]:
    """Return a function that reads the rows that count, as often as it is called."""
    condition = Condition(query.where, options.decimal, space.database) if query.where else None
    listed = [paths.expand(each) for each in (sources, query.join) if each]
    if sum(paths.STANDARD_INPUT in names for names in listed) > 1:
        raise InputError("standard input can be only one of the two tables")
    table, *joined = tables = [Table.of(names, options, space) for names in listed]
    check_sheet(options, tables)
    if query.on:
        join = Join((table, joined[0]), query.on, selection.names, condition, space)
        return lambda: join.parts(selection.batch_rows, is_ordered)
    if condition is None:
        return lambda: table.parts(selection.names, selection.batch_rows)
    names = list(dict.fromkeys([*selection.names, *condition.names]))
    table.first_piece(names, may_come_late=True)  # to name an absent column before a long pass
    if condition.names:
        condition.settle(table.parts(condition.names, selection.batch_rows))
    return lambda: map(condition.filtered, table.parts(names, selection.batch_rows))


def evaluate_files(
    sources: Paths,
    metric: A,
    selection: ColumnChoice,
    options: TextOptions,
    query: Query,
    workers: int,
    start: Callable[[], Advance | None],
) -> A:
    """Fold the rows of the files. `start` is called before each pass over them."""
    labels = [field for field in selection.fields if field.role is Role.LABEL]
    reader = Reader(selection.fields, options, selection.takes_lists)
    with workspace(workers) as space:
        parts = _rows(sources, selection, options, query, metric._layout.is_ordered, space)
        while True:
            try:
                return fold_log(map(reader.chunks, parts()), metric, selection, workers, start())
            except _HoldsWords as found:
                reader.words.setdefault(*found.args)
            except InputError as error:
                causes = [reader.words[field] for field in labels if reader.words.get(field)]
                told = message_of(error).references("fact", "keyword")
                if not causes or not {"strings", "pos_label="} & {*told}:
                    raise
                if len(causes) == len(labels):
                    why = f" (the labels are text, as {causes[0]})"
                    raise InputError(message_of(error) + why) from None
                # The other column's first word may lie further on.
                with contextlib.closing(in_order(parts())) as pieces:
                    has_more_words = reader.find_words(labels, pieces)
                if not has_more_words:
                    advice = remedy("if that is a label, pass " + keyword("text_labels=", True))
                    raise InputError(message_of(error) + f", as {causes[0]}" + advice) from None
