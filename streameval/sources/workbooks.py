"""A workbook's sheet, as the CSV file that Excel would save but with every digit."""

import csv
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from streameval.errors import InputError
from streameval.extras import needs_extra
from streameval.messages import keyword, remedy
from streameval.sources.columns import NoSuchColumn, listing
from streameval.sources.damage import damaged
from streameval.sources.options import TextOptions
from streameval.sources.paths import File
from streameval.sources.readers import Wanted
from streameval.sources.text_files import MAX_TITLE_LINES

MAX_BYTES = 2**28  # a sheet is held in memory


class _Sheet(NamedTuple):
    cells: Any
    merged: list[tuple[tuple[int, int], tuple[int, int]]]  # two corners, as rows and columns

    def rows(self) -> Iterator[list[Any]]:
        """Start at the sheet's first row, and at the first column that has a value."""
        rows: Iterator[list[Any]] = self.cells.iter_rows() if self.cells.height else iter(())
        return rows


def sheet_as_csv(file: File, wanted: Wanted, options: TextOptions, scratch: Path) -> File:
    """Copy the sheet that is asked for, or else the only one with the wanted columns."""
    with needs_extra("files"):
        import python_calamine as calamine

    if file.path.stat().st_size > MAX_BYTES:
        raise InputError(f"a workbook may have {MAX_BYTES >> 20} MiB; save it as CSV or Parquet")
    try:
        with file.open() as content:
            book = calamine.CalamineWorkbook.from_filelike(content)
        sheet = _chosen(book, wanted, options)
    except calamine.CalamineError as error:
        raise InputError(damaged(str(error))) from None

    def text(value: Any) -> Any:
        is_float = isinstance(value, float)
        return repr(value).removesuffix(".0").replace(".", options.decimal) if is_float else value

    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", newline="", dir=scratch, delete=False
    ) as copy:
        rows = _filled(sheet, wanted, options)
        csv.writer(copy).writerows(map(text, row) for row in rows)
    return File(file.name, Path(copy.name))


def _filled(sheet: _Sheet, wanted: Wanted, options: TextOptions) -> Iterator[list[Any]]:
    """Yield the rows, giving the value of cells that are merged downwards to each row they cover.

    A row with no wanted value of its own is only the lower part of the one above, and stays empty.
    """
    if not (sheet.merged and (header := _header(sheet, wanted, options))):
        yield from sheet.rows()
        return
    (header_row, places), margin = header, sheet.cells.start[1]
    ends = {(top, left - margin): end for (top, left), (end, _) in sheet.merged if top > header_row}
    running: dict[int, tuple[int, Any]] = {}  # by place: a range's last row, and its value
    for number, row in enumerate(sheet.rows()):
        is_own = any(row[place] != "" for place in places)
        for place in places:
            if (number, place) in ends:
                running[place] = ends[number, place], row[place]
            elif is_own and place in running and number <= running[place][0]:
                row[place] = running[place][1]
        yield row


def _load(book: Any, name: str) -> _Sheet:
    from python_calamine import MergedCellsNotSupported

    try:
        cells = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # ODS
        return _Sheet(book.get_sheet_by_name(name, load_merged_cells=False), [])
    return _Sheet(cells, cells.merged_cell_ranges)


def _chosen(book: Any, wanted: Wanted, options: TextOptions) -> _Sheet:
    names = book.sheet_names
    if options.sheet is not None and options.sheet not in names:
        raise InputError(f"there is no sheet {options.sheet!r}; the sheets are {listing(names)}")
    if options.sheet is not None or len(names) == 1:
        return _load(book, options.sheet or names[0])
    found = {name: sheet for name in names if _header(sheet := _load(book, name), wanted, options)}
    if len(found) == 1:
        return found.popitem()[1]
    columns, advice = listing(list(wanted.names)), remedy("choose one with " + keyword("sheet="))
    if found:
        raise InputError(f"the sheets {listing(list(found))} all have {columns}" + advice)
    raise NoSuchColumn(f"none of the sheets {listing(names)} has the columns {columns}" + advice)


def _header(sheet: _Sheet, wanted: Wanted, options: TextOptions) -> tuple[int, list[int]] | None:
    """Find the row that names the wanted columns, and their places in it."""
    line = 0  # skip_rows counts the lines of the copy, where a cell may have several
    for number, row in enumerate(islice(sheet.rows(), options.skip_rows + MAX_TITLE_LINES + 1)):
        names = [str(cell).removesuffix(".0") for cell in row]
        if line >= options.skip_rows:
            with suppress(NoSuchColumn):
                return number, list(wanted.among(names).values())
        line += 1 + sum(name.count("\n") for name in names)
    return None
