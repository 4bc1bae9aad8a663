"""One call that evaluates a prediction log, wherever it lies."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, TypeAlias

from streameval.accumulator import A
from streameval.compose.key_names import Found
from streameval.compose.wrapper import Composite, template_of
from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.messages import keyword
from streameval.sources import engines, frames
from streameval.sources.columns import ColumnChoice, names_in
from streameval.sources.line_columns import LineChoice
from streameval.sources.options import Query, TextOptions
from streameval.sources.paths import is_path, refuse_single_use
from streameval.sources.progress import metered
from streameval.sources.queries import fold_log
from streameval.sources.refine import REFINE, refined

Names: TypeAlias = str | int | Sequence[str | int] | None

MAX_WORKERS = 1024


def evaluate(
    source: Any,
    metric: A,
    *,
    y_true: Names = None,
    y_pred: Names | Mapping[str, Names] = None,
    y_score: Names | Mapping[str, Names] = None,
    X: Names = None,
    sample_weight: str | int | None = None,
    group: Names = None,
    time: str | int | None = None,
    unit: Names = None,
    id: Names = None,
    time_unit: str = "s",
    query: Names = None,
    join: Any = None,
    on: Names = None,
    where: str | None = None,
    refine: bool = False,
    workers: int | None = None,
    progress: bool | Callable[[int], object] = False,
    delimiter: str | None = None,
    decimal: str = ".",
    skip_rows: int = 0,
    encoding: str = "utf-8",
    text_labels: bool = False,
    escape: str = '"',
    row_names: bool = False,
    sheet: str | None = None,
) -> A:
    """Return a new accumulator with every row of a source of any size.

    Only the named columns are taken, a batch at a time. Every kind of source gives the
    same result for the same rows.

    Parameters
    ----------
    source
        A path, folder, pattern or list of Parquet, CSV, TSV, JSON Lines and Excel files; a
        pandas, Polars, Dask or Spark frame; an Arrow table, dataset or stream; a DuckDB relation;
        a dict of columns; or an iterable of frames, Arrow batches or dicts.
    metric : Accumulator
        Any metric, suite or wrapper. Only its configuration is taken.
    y_true, y_pred, y_score, X : name or list of names
        The columns for these arguments of `update`. Several numbers a row come from
        several columns, or from one column of lists. "output.score" names a nested key.
        For a `Compare`, the predictions and the scores are {model: its columns}.
    sample_weight, time : name
    group, unit, id : name or list of names
        A list gives tuple keys.
    time_unit : {"s", "ms", "us", "ns"}
        What times count since 1970, where they are numbers.
    query : name or list of names
        For retrieval metrics on a log with a candidate a line: the id that a query's lines
        share. They may lie anywhere in the source.
    join : path, folder, pattern or list of files, optional
        A second table, such as the labels. Rows without a partner are left out, with a warning.
    on : name or list of names
        The id that pairs the rows of the two tables. A repeated id is refused.
    where : str, optional
        For files, a condition in DuckDB's SQL that rows must meet, such as "country = 'FR'".
        It runs as code, so never build it from text that you do not trust.
    refine : bool
        While a ranking metric's `bounds()` are over 0.001 apart, read the source again, with as
        many bins placed where the scores lie. The result then has these edges as `thresholds=`,
        and merges only with one that has the same. Iterators and pipes are refused.
    workers : int, optional
        Threads for files and frames; one for each core unless given.
    progress : bool or callable
        True shows a bar on a terminal. A function is called with the rows read so far.
    delimiter : str, optional
        For CSV. Unless given, the comma, semicolon, tab or bar that the header uses.
    decimal : {".", ","}
        The decimal mark in CSV.
    skip_rows : int
        Lines of a CSV file to pass over before looking for the header.
    encoding : str
        Of text files.
    text_labels : bool
        Read the labels of text files as strings even if they look like numbers.
    escape : str
        What stands before a quote inside a quoted cell: another quote, or as Spark writes it,
        a backslash.
    row_names : bool
        Each row of a CSV file starts with a cell that the header lacks, as R writes them.
    sheet : str, optional
        Of a workbook. Unless given, the one that has the named columns.

    Raises
    ------
    InputError
        If a file or a row is bad. It names the file, the column and the value.

    Examples
    --------
    >>> log = {"price": [3.0, 5.0, 9.0], "guess": [2.0, 5.0, 6.0], "shop": ["a", "a", "b"]}
    >>> evaluate(log, GroupBy(MAE()), y_true="price", y_pred="guess", group="shop").result()
    {'a': 0.5, 'b': 3.0}
    """
    metric = template_of(metric, "evaluate")
    named = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score, "X": X}
    named |= {"sample_weight": sample_weight, "group": group, "time": time, "unit": unit}
    named["id"] = id
    if ids := names_in("query", query):
        selection: ColumnChoice = LineChoice(metric, named, time_unit, ids)
    else:
        selection = ColumnChoice(metric, named, time_unit)
    options = TextOptions(
        delimiter, decimal, skip_rows, encoding, text_labels, escape, row_names, sheet
    )
    rows = Query(_joined_paths(join), names_in("on", on), where)
    threads = (
        _cores() if workers is None else parameters.integer("workers", workers, 1, MAX_WORKERS)
    )

    def read(template: A) -> A:
        return _folded(source, template, selection, options, rows, threads, progress)

    if parameters.flag("refine", refine):
        refuse_single_use([source, rows.join], REFINE)
    total = refined(metric, read) if refine else read(metric)
    keys = tuple(map(str, names_in("group", group) or ()))
    if isinstance(total, Composite) and keys:
        names = Found(keys if len({*keys}) == len(keys) else ())
        return total._named(names)._holding(total._store.contents())
    return total


def _folded(
    source: Any,
    metric: A,
    selection: ColumnChoice,
    options: TextOptions,
    query: Query,
    threads: int,
    progress: bool | Callable[[int], object],
) -> A:
    if metric._layout.is_ordered:
        threads = 1
    if frames.comes_from(source, "dask", "pyspark"):
        _refuse_file_options(options, query)
        if frames.comes_from(source, "dask") and hasattr(type(source), "merge"):
            return engines.evaluate_dask(source, metric, selection)
        if hasattr(type(source), "mapInArrow"):
            return engines.evaluate_spark(source, metric, selection)
        raise InputError(f"from Dask and Spark, evaluate a DataFrame, not {type(source).__name__}")

    with metered(progress) as meter:
        part = None if is_path(source) else frames.open_frame(source, selection)
        if part is None:
            first, items = _peek([source] if is_path(source) else source)
            if any(map(is_path, first)):
                from streameval.sources.files import evaluate_files

                return evaluate_files(
                    _paths(items), metric, selection, options, query, threads, meter.start
                )
            # The caller's generator may refill one buffer, or belong to this thread.
            part, threads = frames.stream_chunks(items, selection), 1
        _refuse_file_options(options, query)
        return fold_log(iter([part]), metric, selection, threads, meter.start())


def _cores() -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1


def _peek(source: Any) -> tuple[list[Any], Iterator[Any]]:
    """Return the first item, if any, and all the items."""
    if not isinstance(source, Iterable) or hasattr(source, "dtype") or hasattr(source, "readline"):
        raise InputError(
            "the source must be a path, a data frame, or an iterable of paths or batches, "
            f"not a {type(source).__name__}"
        )
    items = iter(source)
    first = list(islice(items, 1))
    return first, chain(first, items)


def _paths(items: Iterable[Any]) -> list[Any]:
    found = list(items)
    if not all(map(is_path, found)):
        raise InputError("the source mixes paths with other things")
    return found


def _joined_paths(join: Any) -> list[Any] | None:
    if join is None or is_path(join):
        return None if join is None else [join]
    found = list(join) if isinstance(join, list | tuple | set | Iterator) else []
    if not found or not all(map(is_path, found)):
        raise InputError(keyword("join=") + " takes a path, a folder, a pattern or a list of them")
    return found


def _refuse_file_options(options: TextOptions, query: Query) -> None:
    for given, use in ((options, "text files"), (query, "files")):
        for name, value in vars(given).items():
            if value != getattr(type(given), name):
                raise InputError(keyword(f"{name}=") + f" is for {use}, and this source is none")
