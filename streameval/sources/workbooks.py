"""A workbook's sheet, as the CSV file that Excel would save but with every digit."""

import csv
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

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
        rows = sheet.iter_rows() if sheet.height else ()
        csv.writer(copy).writerows(map(text, row) for row in rows)
    return File(file.name, Path(copy.name))


def _chosen(book: Any, wanted: Wanted, options: TextOptions) -> Any:
    names, load = book.sheet_names, partial(book.get_sheet_by_name, load_merged_cells=False)
    if options.sheet is not None and options.sheet not in names:
        raise InputError(f"there is no sheet {options.sheet!r}; the sheets are {listing(names)}")
    if options.sheet is not None or len(names) == 1:
        return load(options.sheet or names[0])
    found = {}
    for name in names:
        sheet = load(name)
        head = sheet.to_python(nrows=options.skip_rows + MAX_TITLE_LINES + 1)
        if any(_is_header(row, wanted) for row in head):
            found[name] = sheet
    if len(found) == 1:
        return found.popitem()[1]
    columns, advice = listing(list(wanted.names)), remedy("choose one with " + keyword("sheet="))
    if found:
        raise InputError(f"the sheets {listing(list(found))} all have {columns}" + advice)
    raise NoSuchColumn(f"none of the sheets {listing(names)} has the columns {columns}" + advice)


def _is_header(row: list[Any], wanted: Wanted) -> bool:
    try:
        wanted.among([str(cell).removesuffix(".0") for cell in row])
    except NoSuchColumn:
        return False
    return True
