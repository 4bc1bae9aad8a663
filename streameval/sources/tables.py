"""Files of any formats as one table, in pieces whose cells are as the files hold them."""

import codecs
import contextlib
import dataclasses
import tempfile
from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import duckdb
import pyarrow as pa

from streameval.errors import InputError
from streameval.messages import keyword, message_of, remedy
from streameval.sources import paths, text_files
from streameval.sources.columns import NoSuchColumn, positions
from streameval.sources.damage import Untidy, blaming, sql_problem
from streameval.sources.options import TextOptions
from streameval.sources.pool import Place
from streameval.sources.readers import FileBatches, Wanted, parquet_parts
from streameval.sources.workbooks import sheet_as_csv


class Cells(NamedTuple):
    """An Arrow array, which is text unless it comes from Parquet."""

    values: Any
    form: str  # "parquet", "csv", "json" or "folder"


class Piece(NamedTuple):
    """Some rows of a table."""

    columns: dict[Hashable, Cells]
    size: int
    place: Place
    share: float = 0.0  # of the table, where that is known

    def take(self, rows: Any) -> "Piece":
        """Keep the rows at these positions. They still know where they came from."""
        columns = {n: Cells(values.take(rows), form) for n, (values, form) in self.columns.items()}
        return Piece(
            columns, len(rows), lambda name, row: self.place(name, int(rows[row])), self.share
        )


# Pieces that can only be read one after another, such as those of one CSV file.
Pieces: TypeAlias = Generator[Piece, None, None]


def in_order(parts: Iterable[Pieces]) -> Pieces:
    """Yield the pieces of each part in turn."""
    for part in parts:
        with contextlib.closing(part):
            yield from part


class Workspace(NamedTuple):
    """A temporary folder, and a DuckDB of our own that downloads nothing and spills there."""

    scratch: Path
    database: Any


def times_in_utc(database: Any) -> None:
    """Make SQL read and write times alike on every machine."""
    database.execute("SET GLOBAL TimeZone = 'UTC'")


@contextlib.contextmanager
def workspace(threads: int = 1) -> Iterator[Workspace]:
    """Open a workspace, and leave nothing behind."""
    with tempfile.TemporaryDirectory(prefix="streameval-") as folder:
        spill = str(Path(folder, "spill"))
        config = {
            "threads": threads,
            "autoinstall_known_extensions": False,
            "temp_directory": spill,
        }
        with duckdb.connect(config=config) as database:  # type: ignore[arg-type]
            database.execute("SET enable_progress_bar = false")
            yield Workspace(Path(folder), database)


@contextlib.contextmanager
def spilling(work: str) -> Iterator[None]:
    """DuckDB works on copies that we wrote, so it fails only for want of disk or memory."""
    try:
        yield
    except (duckdb.Error, OSError) as error:
        advice = remedy("it spills to the folder that TMPDIR names")
        raise InputError(f"the {work} failed: {sql_problem(error)}" + advice) from None


class Table:
    """Files that can be read more than once."""

    def __init__(self, files: list[paths.File], options: TextOptions, space: Workspace) -> None:
        self._files, self._options, self._space = files, options, space
        self._sheets: dict[paths.File, paths.File] = {}
        more = f" and {len(files) - 1:,} more" * (len(files) > 1)
        self.name = files[0].name + more

    @classmethod
    def of(cls, names: Iterable[str], options: TextOptions, space: Workspace) -> "Table":
        """Open the files that `paths.expand` lists."""
        return cls([paths.locate(name, space.scratch) for name in names], options, space)

    def has_workbook(self) -> bool:
        """Tell whether `sheet=` applies to any of the files."""
        for file in self._files:
            with blaming(file):
                if file.format() == "workbook":
                    return True
        return False

    def parts(
        self, names: Sequence[Hashable], batch_rows: int, may_come_late: bool = True
    ) -> Iterator[Pieces]:
        """Yield some columns of the files in order, in parts that threads can read side by side."""
        sizes = [file.path.stat().st_size for file in self._files]
        total = sum(sizes) or 1
        for file, size in zip(self._files, sizes, strict=True):
            wanted = Wanted(names, list(file.partitions()), may_come_late)
            with self._blaming(file):
                form = file.format()
                if form != "parquet":
                    text = self._text_rows(file, form, wanted, batch_rows)
                    yield self._pieces(file, "json" if form == "json" else "csv", names, text, 0.0)
                    continue
                plain = file.unpacked(self._space.scratch) if file.is_gzipped else file
                for rows in parquet_parts(plain, wanted, batch_rows):
                    yield self._pieces(file, form, names, rows, size / total)

    def first_piece(self, names: Sequence[Hashable], may_come_late: bool) -> Piece | None:
        """Read the start of some columns, which raises `NoSuchColumn` if one is absent."""
        with contextlib.closing(in_order(self.parts(names, 1, may_come_late))) as pieces:
            return next(pieces, None)

    @contextlib.contextmanager
    def _blaming(self, file: paths.File) -> Iterator[None]:
        try:
            with blaming(file):
                yield
        except NoSuchColumn as error:
            if pattern := paths.pattern_without(file.name, [each.name for each in self._files]):
                advice = remedy(f"if it is no shard, the pattern {pattern!r} leaves it out")
                raise NoSuchColumn(message_of(error) + advice) from None
            raise

    def _text_rows(
        self, file: paths.File, form: str, wanted: Wanted, batch_rows: int
    ) -> FileBatches:
        options, scratch = self._options, self._space.scratch
        if form == "workbook":
            if file not in self._sheets:
                self._sheets[file] = sheet_as_csv(file, wanted, options, scratch)
            file = self._sheets[file]
            options = dataclasses.replace(TextOptions(","), skip_rows=options.skip_rows)
        with contextlib.ExitStack() as stack:
            database = stack.enter_context(self._space.database.cursor())
            reader = text_files.json_rows if form == "json" else text_files.csv_rows
            done = 0
            if codecs.lookup(options.encoding).name in ("utf-8", "utf-8-sig"):
                with contextlib.suppress(Untidy):
                    for rows in reader(file, wanted, batch_rows, options, database):
                        yield rows
                        done += rows.size
                    file.verify()
                    return
            # What DuckDB cannot read as it is, it reads from a tidy copy.
            copy = file.unpacked(scratch, options.encoding)
            stack.callback(copy.path.unlink)
            for rows in reader(copy, wanted, batch_rows, options, database):
                if rows.start + rows.size > done:
                    yield rows.without(max(0, done - rows.start))

    def _pieces(
        self,
        file: paths.File,
        form: str,
        names: Sequence[Hashable],
        batches: FileBatches,
        share: float,
    ) -> Pieces:
        folders = file.partitions()
        with self._blaming(file), contextlib.closing(batches):
            for rows in batches:
                columns = {name: Cells(values, form) for name, values in rows.columns.items()}
                supplied = positions([name for name in names if name not in columns], folders)
                for name, place in supplied.items():
                    value = pa.scalar(list(folders.values())[place], pa.string())
                    columns[name] = Cells(pa.repeat(value, rows.size), "folder")
                if rows.size:
                    yield Piece(
                        columns, rows.size, _from(file.name, rows.start), rows.share * share
                    )


def _from(file: str, start: int) -> Place:
    return lambda _name, row: (file, start + row)


def check_sheet(options: TextOptions, tables: Iterable[Table]) -> None:
    """Refuse a sheet's name where nothing has sheets."""
    if options.sheet is not None and not any(table.has_workbook() for table in tables):
        raise InputError(keyword("sheet=") + " is for workbooks, and none of these files is one")
