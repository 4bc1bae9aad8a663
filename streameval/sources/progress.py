"""Telling the user how far an evaluation is."""

import contextlib
from collections.abc import Callable, Iterator

from streameval.errors import InputError
from streameval.extras import needs_extra
from streameval.sources.pool import Advance


class Meter:
    """Adds up rows and shares for a listener. The count starts again when reading does."""

    def __init__(self, listener: Advance | None) -> None:
        self._listener = listener
        self._rows, self._share = 0, 0.0

    def start(self) -> Advance | None:
        """Begin a pass over the source, and return what to tell of each chunk."""
        self._rows, self._share = 0, 0.0
        return self._advance if self._listener else None

    def _advance(self, rows: int, share: float) -> None:
        self._rows += rows
        self._share += share
        if self._listener:
            self._listener(self._rows, self._share)


@contextlib.contextmanager
def metered(progress: bool | Callable[[int], object] | None) -> Iterator[Meter]:
    """Report to a function, to a bar on standard error, or to nobody."""
    if callable(progress):
        yield Meter(lambda rows, _share: progress(rows))
    elif progress is True:
        with _bar() as show:
            yield Meter(show)
    elif not progress:
        yield Meter(None)
    else:
        raise InputError(f"progress must be True, False or a function, not {progress!r}")


@contextlib.contextmanager
def _bar() -> Iterator[Advance | None]:
    with needs_extra("cli"):
        from rich import progress
        from rich.console import Console

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield None  # in older releases of Rich, even a disabled bar prints a blank line
        return
    with progress.Progress(
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        "{task.fields[rows]:,} rows",
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=None, rows=0)
        # With no total, as in a text file of unknown length, the bar pulses.
        yield lambda rows, share: bar.update(
            task, rows=rows, completed=share, total=1.0 if share else None
        )
