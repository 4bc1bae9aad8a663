"""Folding chunks of rows on a pool of threads, with an accumulator for each thread."""

import threading
from collections.abc import Callable, Generator, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeAlias

from streameval.accumulator import A
from streameval.errors import InputError, located
from streameval.inputs.form import Form, check_agreement
from streameval.sources.columns import ColumnChoice, Field

# From a column's name and a row of a batch to the file, and the row in it from 0.
Place: TypeAlias = Callable[[Hashable, int], tuple[str, int]]


class Chunk(NamedTuple):
    """Rows that have been read. Their columns are converted by whichever thread takes them."""

    column: Callable[[Field], Any]
    first_row: int | None  # in its source, from 0; None to leave row numbers out
    share: float = 0.0  # of the whole source, where that is known
    place: Place | None = None  # instead of `first_row`, for rows from files
    name_row: Callable[[int], str] | None = None  # instead of both, for rows made of many lines


# Chunks that can only be read one after another, such as those of one CSV file.
Part: TypeAlias = Generator[Chunk, None, None]
# Told of each chunk's rows and share.
Advance: TypeAlias = Callable[[int, float], object]


class _Queue:
    """Gives each thread a part of its own, and when none is left, a share in another's."""

    def __init__(self, parts: Iterator[Part]) -> None:
        self._parts = parts
        self._lock = threading.Lock()
        self._open: dict[Part, threading.Lock] = {}
        self.stopped = False

    def chunks(self) -> Iterator[Chunk]:
        while claimed := self._claim():
            part, turn = claimed
            while not self.stopped:
                with turn:
                    chunk = next(part, None)
                if chunk is None:
                    with self._lock:
                        self._open.pop(part, None)
                    break
                yield chunk

    def _claim(self) -> tuple[Part, threading.Lock] | None:
        with self._lock:
            if self.stopped:
                return None
            part = next(self._parts, None) or next(iter(self._open), None)
            if part is None:
                return None
            # Moved to the back, so that idle threads spread over the open parts.
            self._open[part] = self._open.pop(part, threading.Lock())
            return part, self._open[part]

    def close(self) -> None:
        for part in self._open:
            part.close()


def fold(
    parts: Iterator[Part],
    metric: A,
    selection: ColumnChoice,
    workers: int = 1,
    advance: Advance | None = None,
) -> A:
    """Return a new accumulator with every row. One worker takes them in order, on this thread."""
    queue = _Queue(parts)
    lock = threading.Lock()
    form: Form = {}

    def take(own: A, chunk: Chunk) -> None:
        arguments = selection.arguments(chunk.column)
        try:
            own.update(**arguments)
            if workers > 1:
                # Checked here, and not in the last merge, to name the file that differs.
                with lock:
                    check_agreement(form, own._store.contents().form)
                    form.update(own._store.contents().form)
        except InputError as error:
            raise restated(error, chunk, selection) from None
        selection.point_out_models(arguments)
        if advance:
            with lock:
                advance(rows_in(next(iter(arguments.values()))), chunk.share)

    def work() -> A:
        own = metric.fresh()
        try:
            for chunk in queue.chunks():
                take(own, chunk)
        except BaseException:
            queue.stopped = True
            raise
        return own

    try:
        if workers == 1:
            return work()
        with ThreadPoolExecutor(workers, thread_name_prefix="streameval") as pool:
            try:
                jobs = [pool.submit(work) for _ in range(workers)]
                total, *others = [job.result() for job in jobs]
            finally:
                queue.stopped = True  # so that an interrupt does not wait for the whole source
    finally:
        queue.close()
    for other in others:
        total._store.contents().absorb(other._store.contents(), InputError)
    return total


def restated(error: InputError, chunk: Chunk, selection: ColumnChoice) -> InputError:
    """Return the refusal of a chunk's rows in the words of their source."""
    if chunk.place is None:
        origin = chunk.name_row(error.row) if chunk.name_row and error.row is not None else ""
        return located(origin, selection.in_columns(error, chunk.first_row, base=0))
    row = error.row or 0
    file, row_there = chunk.place(selection.name_of(error.argument), row)
    return located(file, selection.in_columns(error, row_there - row, base=1))


def rows_in(column: Any) -> int:
    """Return the length of a column, where a scalar is one row."""
    is_scalar = isinstance(column, str) or getattr(column, "ndim", 1) == 0
    return 1 if is_scalar or not hasattr(column, "__len__") else len(column)
