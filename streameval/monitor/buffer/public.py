"""What `Monitor.buffered` returns."""

import contextlib
import os
import time as clock
from collections.abc import Callable, Sequence
from typing import Any, Self

from streameval.errors import InputError, StreamEvalError
from streameval.inputs.times import SECOND
from streameval.messages import keyword, remedy
from streameval.monitor.buffer.calls import Call, as_one, owned
from streameval.monitor.buffer.checker import Checker
from streameval.monitor.buffer.queue import Options, Queue
from streameval.monitor.store.access import Access


class Buffer:
    """A monitor's two log calls, which check their rows, queue them and return.

    Threads may share it. A forked process starts with an empty queue, and its own counts.
    """

    def __init__(
        self,
        access: Access,
        log_predictions: Callable[..., object],
        log_labels: Callable[..., object],
        options: Options,
    ) -> None:
        access.backend.check_writable()
        self._access, self._options = access, options
        self._log_predictions, self._log_labels = log_predictions, log_labels
        self._has_models = access.settings.models[0] is not None
        self._checker, self._queues = Checker(access.settings, None), dict[int, Queue]()
        self._look()

    def log_predictions(
        self,
        ids: Any,
        y_pred: Any = None,
        *,
        y_score: Any = None,
        sample_weight: Any = None,
        time: Any = None,
        group: Any = None,
        unit: Any = None,
    ) -> bool:
        """Queue one prediction or a batch, and return False if it was dropped.

        The arguments are the monitor's. `time` is that of this call unless given.

        Raises
        ------
        InputError
            If any row is bad. No row is then taken.
        StoreError
            If the queue is full, and `when_full` is not "drop".
        """
        moment = clock.time() + self._ahead if time is None else owned(time)
        given = {"ids": owned(ids), "time": moment}
        for name, value in (
            ("y_pred", y_pred),
            ("y_score", y_score),
            ("sample_weight", sample_weight),
            ("group", group),
            ("unit", unit),
        ):
            if value is not None:
                given[name] = owned(value)
        return self._put(self._checker.predictions(given))

    def log_labels(self, ids: Any, y_true: Any, *, replace: bool = False) -> bool:
        """Queue one label or a batch. See `log_predictions`."""
        given = {"ids": owned(ids), "y_true": owned(y_true), "replace": replace}
        return self._put(self._checker.labels(given))

    def counts(self) -> dict[str, int]:
        """Count this process's rows by what became of them, and the writes that were retried."""
        return self._queue().counts()

    def flush(self) -> None:
        """Wait until the store has the rows queued so far, or raise StoreError after `timeout`."""
        self._queue().flush()

    def close(self) -> None:
        """Flush. The monitor stays open, and a later call is queued like any other."""
        self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Buffer of {self._access.backend.name!r}: {self.counts()['queued']:,} queued>"

    def _put(self, call: Call) -> bool:
        if call.size > self._options.max_rows:
            limit = keyword("max_rows=", str(self._options.max_rows))
            advice = remedy("log them in batches, or to the monitor itself")
            raise InputError(f"{call.size:,} rows never fit in a buffer with " + limit + advice)
        return not call.size or self._queue().put(call)

    def _queue(self) -> Queue:
        """Go by the process, so that even a fork that calls no hooks leaves rows to the parent."""
        own = os.getpid()
        return self._queues.get(own) or self._queues.setdefault(
            own, Queue(self._options, self._has_models, self._write, self._look_if_there)
        )

    def _write(self, calls: Sequence[Call]) -> None:
        log = self._log_labels if calls[0].is_labels else self._log_predictions
        log(**as_one(calls, self._has_models))

    def _look(self) -> None:
        """Learn the store's clock, and what it now takes."""
        with self._access.reading() as store:
            self._ahead, checker = store.now / SECOND - clock.time(), self._checker
            if store.settings is not checker.settings or store.shape not in (None, checker.shape):
                self._checker = Checker(store.settings, store.shape)

    def _look_if_there(self) -> None:
        with contextlib.suppress(StreamEvalError):
            self._look()
