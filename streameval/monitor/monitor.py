"""The public face of a monitor."""

import datetime as dt
import inspect
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Literal, Self

from streameval.accumulator import Accumulator
from streameval.compose.windowed import Windowed
from streameval.errors import InputError, StoreError, warn
from streameval.inputs import parameters
from streameval.messages import remedy
from streameval.monitor import arguments
from streameval.monitor.alerts import checker, drift
from streameval.monitor.alerts.events import Alert
from streameval.monitor.buffer.public import Buffer
from streameval.monitor.buffer.queue import Options
from streameval.monitor.join import pairing, waiting
from streameval.monitor.join.checks import check_default
from streameval.monitor.join.pairing import Joined
from streameval.monitor.log import logger
from streameval.monitor.questions import CoveredWindow
from streameval.monitor.reconfiguring import reconfigure
from streameval.monitor.settings import Settings
from streameval.monitor.store import snapshots
from streameval.monitor.store.access import Access, backend_for, put_settings
from streameval.monitor.store.ledger import Ledger
from streameval.monitor.store.view import MonitorStore
from streameval.monitor.watched import Watched

__all__ = ["CoveredWindow", "Monitor"]

_OUTCOMES = ("matched", "duplicates", "conflicts", "corrected", "rejected")


class Monitor(Watched):
    """A live model's metrics over windows of time, from labels that come late.

    Everything is in one store: a SQLite file for the processes of one host, or PostgreSQL for
    many hosts. Opening an existing store needs only its path; any setting given must agree.

    Parameters
    ----------
    path : str or path
        A file on a local disk, or a URL such as "postgresql://host/database?monitor=fraud".
    metric : Accumulator
        A metric or a suite, which may be in a `ByUnit`, a `Compare` and a `GroupBy`.
        Only its configuration is taken.
    window, every : str or timedelta
        As for `Windowed`. A new store has tumbling windows of "1h" unless they are given.
    timezone, origin
        As for `Windowed`.
    label_wait : str or timedelta
        How long a prediction and its label wait for each other, "72h" unless given.
    retain : int
        How many panes with labels to keep: 1,000 unless given, or as many as `label_wait` spans.
    default_label : label, optional
        What a prediction takes when its wait ends, where only some outcomes are reported.
        A window then has no result until it has settled.
    corrections : bool
        Let `log_labels(replace=True)` correct labels. Panes then keep their rows for longer.
    on_alert : callable, optional
        Called with each `Alert`. It belongs to this object, and is not stored.
    read_only : bool
        Refuse every change.
    timeout : float
        The seconds to wait for another writer before raising `StoreError`.

    Examples
    --------
    >>> with Monitor("model.db", Accuracy(), window="1h") as monitor:
    ...     _ = monitor.log_predictions(["a", "b", "c", "d"], [1, 1, 0, 0], time=60)
    ...     monitor.log_labels(["b", "a"], [0, 1])["matched"]
    ...     monitor.result(), monitor.coverage(), monitor.health()["pending"]
    2
    (0.5, 0.5, 2)
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        metric: Accumulator[Any] | None = None,
        window: str | dt.timedelta | None = None,
        every: str | dt.timedelta | None = None,
        *,
        timezone: str | dt.tzinfo | None = None,
        origin: str | dt.date | None = None,
        label_wait: str | dt.timedelta | None = None,
        retain: int | None = None,
        default_label: Any = None,
        corrections: bool | None = None,
        on_alert: Callable[[Alert], object] | None = None,
        read_only: bool = False,
        timeout: float = 60.0,
    ) -> None:
        if not (on_alert is None or callable(on_alert)):
            raise InputError(f"on_alert must be a function, not {on_alert!r}")
        if inspect.iscoroutinefunction(on_alert):
            raise InputError("on_alert is never awaited, so it cannot be an async function")
        given: dict[str, Any] = {"metric": metric, "window": window, "every": every}
        given |= {
            "label_wait": label_wait,
            "retain": retain,
            "timezone": timezone,
            "origin": origin,
            "default_label": default_label,
            "corrections": corrections,
        }
        given = {name: value for name, value in given.items() if value is not None}
        timeout = parameters.number("timeout", timeout, 0, 86_400)
        backend = backend_for(path, timeout, parameters.flag("read_only", read_only))
        if not backend.exists():
            if metric is None or read_only:
                raise StoreError(f"there is no store at {backend.name}; a new one needs a metric")
            check_default(settings := Settings(**given))
            backend.create(lambda tables: put_settings(tables, Ledger(), settings))
        self._access = Access(backend)
        if found := self._settings.disagreement(given):
            if not self._settings.once_agreed(given):
                advice = remedy("reconfigure changes a store's settings")
                raise InputError(f"{backend.name} has another configuration: {found}" + advice)
            warn(f"{backend.name} has been reconfigured, and its new settings hold: {found}")
        self._checker = checker.Checker(self._access, on_alert)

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
        backfill: bool = False,
    ) -> dict[str, int]:
        """Store one prediction or a batch. On return they are in the store.

        `ids` are strings, integers or UUIDs. `time` is now unless given. With `backfill`, old
        times do not make a replay, so the rows wait in real time for labels that follow.
        The other arguments are those of `update`.

        Returns
        -------
        dict
            How many of the rows are "waiting", "matched", "duplicates" and "conflicts", and
            how many labels were "corrected" and "rejected".

        Raises
        ------
        InputError, StoreError
            If any row is bad, or the store is locked or full. No row is then taken.
        """
        given = {"y_pred": y_pred, "y_score": y_score, "sample_weight": sample_weight, "unit": unit}
        backfill = parameters.flag("backfill", backfill)

        def read(settings: Settings) -> Callable[[MonitorStore], Joined] | None:
            rows = arguments.read_predictions(settings, ids, given, time, group)
            if rows is None:
                return None
            return partial(pairing.add_predictions, predictions=rows, backfill=backfill)

        return self._log(read)

    def log_labels(self, ids: Any, y_true: Any, *, replace: bool = False) -> dict[str, int]:
        """Store one label or a batch, before or after the predictions. See `log_predictions`.

        With `replace`, a label corrects the one that its id got within `label_wait`.
        """
        texts, is_single = arguments.read_ids(ids)
        arguments.check_replacing(self._settings, replace)

        def read(settings: Settings) -> Callable[[MonitorStore], Joined] | None:
            truth = arguments.read_labels(settings, y_true, len(texts), is_single)
            add = partial(pairing.add_labels, ids=texts, truth=truth, replacing=replace)
            return add if texts else None

        return self._log(read)

    def buffered(
        self,
        *,
        max_rows: int = 100_000,
        when_full: Literal["drop", "block", "raise"] = "drop",
        interval: float = 1.0,
        timeout: float = 10.0,
    ) -> Buffer:
        """Return an object whose `log_predictions` and `log_labels` do not wait for the store.

        Each checks its rows and queues them. A thread writes them every `interval` seconds, on
        `flush()` and `close()`, and at exit. A crash loses what is queued.

        Parameters
        ----------
        max_rows : int
            The most rows to hold, as during an outage of the store.
        when_full : {"drop", "block", "raise"}
            What a call does that finds no room. `counts()` tells how often that happened.
        timeout : float
            The seconds that a flush, a blocked call and the exit wait for the store.
        """
        options = Options.checked(max_rows, when_full, interval, timeout)
        return Buffer(self._access, self.log_predictions, self.log_labels, options)

    def settle(self) -> int:
        """End a backfill, and return how many predictions stop waiting.

        They are those whose pane ended over `label_wait` ago. Each takes any default label.
        """
        with self._writing() as store:
            count = waiting.settle(store)
            condition = checker.due(store, has_matched=True)
        self._judge(condition)
        return count

    def merge(self, windowed: Windowed[Any], key: str | None = None) -> int:
        """Add rows that were joined elsewhere, and return how many the store took.

        `windowed` has this monitor's panes and metrics, alone or in a `GroupBy`. A `key` that
        has been merged before adds nothing, so a batch that is sent again counts once.

        Raises
        ------
        MergeError
            If the panes, the metrics or the form of the rows differ. Nothing is then merged.
        """
        if key is not None and not (isinstance(key, str) and 0 < len(key) <= 200):
            raise InputError(f"a key is text of 1 to 200 characters, not {key!r}")
        with self._writing() as store:
            count = snapshots.merge(store, windowed, key)
            condition = checker.due(store, has_matched=bool(count))
        self._judge(condition)
        return count

    def reconfigure(
        self,
        metric: Accumulator[Any] | None = None,
        *,
        window: str | dt.timedelta | None = None,
        label_wait: str | dt.timedelta | None = None,
        retain: int | None = None,
    ) -> None:
        """Change the store's settings, while other processes go on writing.

        A new metric is filled from the states and the rows that are kept, and is NaN before
        that. `window` stays a multiple of the pane.

        Raises
        ------
        InputError
            If a new metric does not take the stored rows, or a rule watches one that is dropped.
        """
        given = {"metric": metric, "window": window, "label_wait": label_wait, "retain": retain}
        with self._writing() as store:
            reconfigure(store, {name: value for name, value in given.items() if value is not None})
        with self._reading():  # which learns the new settings
            pass

    def close(self) -> None:
        """Let go of the store. Nothing is lost without this, and a later call opens it again."""
        self._access.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        backend = self._access.backend
        opener = partial(Monitor, read_only=backend.read_only, timeout=backend.timeout)
        return opener, (backend.address,)

    def __repr__(self) -> str:
        return f"<Monitor({self._access.backend.name!r}, {self._settings.given._signature()})>"

    @property
    def _settings(self) -> Settings:
        return self._access.settings

    def _reading(self) -> AbstractContextManager[MonitorStore]:
        return self._access.reading()

    def _writing(self) -> AbstractContextManager[MonitorStore]:
        return self._access.writing()

    def _log(
        self, read: Callable[[Settings], Callable[[MonitorStore], Joined] | None]
    ) -> dict[str, int]:
        """Read a call's arguments outside the lock, and again if the settings have changed."""
        settings = self._settings
        if not (add := read(settings)):
            return dict.fromkeys(("waiting", *_OUTCOMES), 0)
        self._access.backend.stays_open = True
        with self._writing() as store:
            before = dict(vars(store.ledger))
            joined = (add if store.settings is settings else read(store.settings) or add)(store)
            if joined.matched is not None:
                drift.keep_losses(store, joined.matched)
            rows = joined.waiting + (0 if joined.matched is None else len(joined.matched))
            has_corrected = store.ledger.corrected > before["corrected"]
            condition = checker.due(store, joined.matched is not None or has_corrected, rows)
        self._judge(condition)
        if joined.warning:
            warn(joined.warning)
        after = vars(store.ledger)
        return {"waiting": joined.waiting} | {
            name: after[name] - before[name] for name in _OUTCOMES
        }

    def _judge(self, condition: str | None) -> None:
        try:
            if condition:
                self._checker.check(condition)
        except Exception:  # the rows are stored, so this call must not seem to have failed
            logger.exception("the alerts were not checked; a later call tries again")
