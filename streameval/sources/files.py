"""Evaluating files: their batches as typed chunks.

Text files do not say whether a column of labels or keys holds numbers or words. It
holds words if any cell of it, in any file, is not a number. Reading assumes numbers
and starts again at the first word, so the outcome does not depend on where that is.
"""

import codecs
import contextlib
import functools
import os
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from streameval.accumulator import A
from streameval.errors import InputError, located
from streameval.extras import needs_extra
from streameval.inputs.arguments import CHUNK_ROWS
from streameval.inputs.needs import Role
from streameval.messages import Message, keyword, message_of, remedy, subject
from streameval.sources import paths
from streameval.sources.columns import (
    ColumnChoice,
    Field,
    plain_name,
    positions,
    quoted,
    source_row,
)
from streameval.sources.options import TextOptions
from streameval.sources.pool import Advance, Chunk, Part, fold

with needs_extra("files"):
    import pyarrow as pa

    from streameval.sources import cells, readers

Paths = Iterable[str | os.PathLike[str]]


class _HoldsWords(Exception):
    """A column turned out to hold text, so reading must start again."""


def _is_text(kind: Any) -> bool:
    kind = getattr(kind, "value_type", kind)
    return kind in (pa.string(), pa.large_string(), pa.string_view())


class Files:
    """Some columns of some files, each with its argument, which can be read more than once."""

    def __init__(
        self,
        files: list[paths.File],
        fields: Mapping[Field, str],
        options: TextOptions,
        scratch: Path,
        database: Any,
    ) -> None:
        self._files, self._fields, self._options = files, fields, options
        self._scratch, self._database = scratch, database
        self._names = list(dict.fromkeys(field.name for field in fields))
        # The columns of words, each with the cell that showed it.
        self.words = {f: "" for f in fields if f.role is Role.LABEL and options.text_labels}

    def parts(self, batch_rows: int) -> Iterator[Part]:
        """Yield the files in order, in parts that threads can read side by side."""
        sizes = [file.path.stat().st_size for file in self._files]
        total = sum(sizes) or 1
        for file, size in zip(self._files, sizes, strict=True):
            find = functools.partial(self._find, file)
            with readers.blaming(file):
                form = file.format()
                if form != "parquet":
                    text = self._text_rows(file, form, find, batch_rows)
                    yield self._chunks(file, form, text, size / total)
                    continue
                plain = file.unpacked(self._scratch) if file.is_gzipped else file
                for rows in readers.parquet_parts(plain, find, batch_rows):
                    yield self._chunks(file, form, rows, size / total)

    def find_words(self, fields: Iterable[Field]) -> bool:
        """Look through these columns for text, and tell whether any newly showed some."""
        known = len(self.words)
        open_fields = {field for field in fields if field.role in (Role.LABEL, Role.KEY)}
        for part in self.parts(CHUNK_ROWS):
            with contextlib.closing(part):
                for chunk in part:
                    for field in open_fields - self.words.keys():
                        try:
                            chunk.column(field)
                        except _HoldsWords as found:
                            self.words.setdefault(*found.args)
                    if open_fields <= self.words.keys():
                        return len(self.words) > known
        return len(self.words) > known

    def _find(self, file: paths.File, own: Sequence[str]) -> dict[Hashable, int]:
        taken = set(map(plain_name, own))
        supplied = [key for key in file.partitions() if plain_name(key) not in taken]
        places = positions(self._names, [*own, *supplied])
        return {name: place for name, place in places.items() if place < len(own)}

    def _text_rows(
        self, file: paths.File, form: str, find: readers.Find, batch_rows: int
    ) -> Iterator[readers.FileBatch]:
        with contextlib.ExitStack() as stack:
            database = stack.enter_context(self._database.cursor())
            reader = readers.json_rows if form == "json" else readers.csv_rows
            done = 0
            if codecs.lookup(self._options.encoding).name in ("utf-8", "utf-8-sig"):
                with contextlib.suppress(readers.Untidy):
                    for rows in reader(file, find, batch_rows, self._options, database):
                        yield rows
                        done += rows.size
                    file.verify()
                    return
            # What DuckDB cannot read as it is, it reads from a tidy copy.
            copy = file.unpacked(self._scratch, self._options.encoding)
            stack.callback(copy.path.unlink)
            for rows in reader(copy, find, batch_rows, self._options, database):
                if rows.start + rows.size > done:
                    yield rows.without(max(0, done - rows.start))

    def _chunks(
        self, file: paths.File, form: str, batches: Iterator[readers.FileBatch], share: float
    ) -> Part:
        with readers.blaming(file):
            for rows in batches:
                column = functools.partial(self._column, file, form, rows)
                yield Chunk(column, rows.start, file.name, rows.share * share)

    def _column(self, file: paths.File, form: str, rows: readers.FileBatch, field: Field) -> Any:
        values = rows.columns.get(field.name)
        if values is None:
            folders = file.partitions()
            value = list(folders.values())[positions([field.name], folders)[field.name]]
            values, form = pa.repeat(pa.scalar(value, pa.string()), rows.size), "folder"
        elif form == "parquet":
            if field.role is Role.KEY and field not in self.words and _is_text(values.type):
                raise _HoldsWords(field, "")  # so the text files beside it hold words too
            if field.role is not Role.TIME or not pa.types.is_dictionary(values.type):
                return values
            values = values.cast(pa.string())
        decimal = self._options.decimal if form == "csv" else "."
        try:
            if field.role is Role.NUMBER:
                return cells.numbers(values, decimal)
            if field.role is Role.TIME:
                return cells.times(values, decimal)
            return cells.categories(
                values, field.role, decimal, as_text=field in self.words, is_json=form == "json"
            )
        except cells.BadCell as bad:
            value = bad.value.strip('"') if form == "json" else bad.value
            name = subject(self._fields[field], f"column {field.name!r}")
            cell = name + f" is {quoted(value)}" + Message([source_row(rows.start + bad.row, 1)])
            if not isinstance(bad, cells.NotNumbers):
                raise located(file.name, cell + ": " + bad.problem) from None
            raise _HoldsWords(field, f"{cell} of {file.name}") from None


@contextlib.contextmanager
def _opened(
    sources: Paths, fields: Mapping[Field, str], options: TextOptions, threads: int
) -> Iterator[Files]:
    names = paths.expand(sources)
    with (
        tempfile.TemporaryDirectory(prefix="streameval-") as folder,
        cells.connect(threads) as database,
    ):
        files = [paths.locate(name, Path(folder)) for name in names]
        yield Files(files, fields, options, Path(folder), database)


def evaluate_files(
    sources: Paths,
    metric: A,
    selection: ColumnChoice,
    options: TextOptions,
    workers: int,
    start: Callable[[], Advance | None],
) -> A:
    """Fold every row of the files. `start` is called before each pass over them."""
    labels = [field for field in selection.fields if field.role is Role.LABEL]
    with _opened(sources, selection.fields, options, workers) as files:
        while True:
            try:
                return fold(files.parts(selection.batch_rows), metric, selection, workers, start())
            except _HoldsWords as found:
                files.words.setdefault(*found.args)
            except InputError as error:
                causes = [files.words[field] for field in labels if files.words.get(field)]
                told = message_of(error).references("fact", "keyword")
                if not causes or not {"strings", "pos_label="} & {*told}:
                    raise
                if len(causes) == len(labels):
                    why = f" (the labels are text, as {causes[0]})"
                    raise InputError(message_of(error) + why) from None
                # The other column's first word may lie further on.
                if not files.find_words(labels):
                    advice = remedy("if that is a label, pass " + keyword("text_labels=", True))
                    raise InputError(message_of(error) + f", as {causes[0]}" + advice) from None


def read_files(
    sources: Paths, fields: Mapping[Field, str], options: TextOptions
) -> Iterator[dict[Field, Any]]:
    """Yield the files' rows in order, as an Arrow array for each field.

    It is for a reader that cannot start again, so labels and keys cost a pass of their own.
    """
    with _opened(sources, fields, options, threads=1) as files:
        files.find_words(fields)
        for part in files.parts(CHUNK_ROWS):
            with contextlib.closing(part):
                for chunk in part:
                    yield {field: chunk.column(field) for field in fields}
