"""The public face of a monitor."""

import datetime as dt
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from streameval.accumulator import Accumulator
from streameval.arrays import Floats
from streameval.compose.windowed import Window, Windowed
from streameval.errors import InputError, StoreError
from streameval.extras import needs_extra
from streameval.inputs import parameters, times
from streameval.monitor import arguments
from streameval.monitor.alerts import checker, drift, events
from streameval.monitor.alerts.events import Alert
from streameval.monitor.alerts.limits import DEFAULT_MARGIN, DEFAULT_MIN_ROWS, Limit
from streameval.monitor.doubts import voice_doubts
from streameval.monitor.join import pairing
from streameval.monitor.log import logger
from streameval.monitor.settings import Settings
from streameval.monitor.store import snapshots
from streameval.monitor.store.database import Database, decoding, get_document
from streameval.monitor.store.view import ALL_PANES, MonitorStore, WindowRows
from streameval.states.tally import ROWS


@dataclass(frozen=True)
class CoveredWindow(Window):
    """A window of a monitor. `coverage` is the share of its `predictions` that have labels."""

    predictions: int
    coverage: float


class Monitor:
    """A live model's metrics over windows of time, from labels that come late.

    Everything is in one SQLite file, which any number of threads and processes on one host
    may share. Opening an existing store needs only its path; any setting given must agree.

    Parameters
    ----------
    path : str or path
        The store, on a local disk.
    metric : Accumulator
        A metric, a suite, or a `GroupBy` of either. Only its configuration is taken.
    window, every : str or timedelta
        As for `Windowed`. A new store has tumbling windows of "1h" unless they are given.
    timezone, origin
        As for `Windowed`.
    label_wait : str or timedelta
        How long a prediction and its label wait for each other, "72h" unless given.
    retain : int
        How many panes with labels to keep: 1,000 unless given, or as many as `label_wait` spans.
    on_alert : callable, optional
        Called with each `Alert`. It belongs to this object, and is not stored.
    read_only : bool
        Refuse every change.
    timeout : float
        The seconds to wait for another writer before raising `StoreError`.

    Examples
    --------
    >>> with Monitor("model.db", Accuracy(), window="1h") as monitor:
    ...     monitor.log_predictions(["a", "b", "c", "d"], [1, 1, 0, 0], time=60)
    ...     monitor.log_labels(["b", "a"], [0, 1])
    ...     monitor.result(), monitor.coverage(), monitor.health()["pending"]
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
        }
        given = {name: value for name, value in given.items() if value is not None}
        may_create = metric is not None and not parameters.flag("read_only", read_only)
        if not Path(path).exists():
            if not may_create:
                raise StoreError(
                    f"there is no store at {os.fspath(path)}; a new one needs a metric"
                )
            Settings(**given)  # so that a bad setting leaves no file behind
        timeout = parameters.number("timeout", timeout, 0, 86_400)
        self._database = database = Database(path, timeout, read_only, may_create)
        with database.reading() as connection:
            is_blank = database.is_blank(connection)
        if is_blank and not may_create:
            raise StoreError(f"{database.path} is empty; a new store needs a metric")
        if is_blank:
            settings = Settings(**given)
            database.create(settings.dump(), settings.schema)
        with database.reading() as connection:
            stored = get_document(connection, "settings")
        with decoding("settings"):
            self._settings = Settings.load(stored)
        if found := self._settings.disagreement(given):
            raise InputError(f"{database.path} has another configuration: {found}")
        self._checker = checker.Checker(database, self._settings, on_alert)

    def log_predictions(
        self,
        ids: Any,
        y_pred: Any = None,
        *,
        y_score: Any = None,
        sample_weight: Any = None,
        time: Any = None,
        group: Any = None,
    ) -> None:
        """Store one prediction or a batch. On return they are in the file.

        `ids` are strings, integers or UUIDs. `time` is now unless given. The other arguments
        are those of `update`.

        Raises
        ------
        InputError, StoreError
            If any row is bad, or the store is locked or full. No row is then taken.
        """
        given = {"y_pred": y_pred, "y_score": y_score, "sample_weight": sample_weight}
        if rows := arguments.read_predictions(self._settings, ids, given, time, group):
            self._log(lambda store: pairing.add_predictions(store, rows))

    def log_labels(self, ids: Any, y_true: Any) -> None:
        """Store one label or a batch, before or after the predictions. See `log_predictions`."""
        texts, is_single = arguments.read_ids(ids)
        meanings = self._settings.metric._layout.meanings
        truth = arguments.read_column("y_true", y_true, len(texts), is_single, meanings)
        if texts:
            self._log(lambda store: pairing.add_labels(store, texts, truth))

    def result(self, at: Any = None) -> Any:
        """Return the result of the window whose last pane holds `at`, or the newest with labels."""
        with self._reading() as store:
            last = _last_pane(store, at)
            if self._settings.is_grouped:
                voice_doubts(store, last, segments := store.segments(last))
                return self._by_group(segments)
            voice_doubts(store, last)
            return self._settings.metric._compute(store.window(last).states)

    def coverage(self, at: Any = None) -> float:
        """Return the share of that window's predictions that have labels."""
        with self._reading() as store:
            predicted, matched = store.totals(_last_pane(store, at))
        return matched / predicted if predicted else float("nan")

    def segments(self, at: Any = None) -> dict[Any, CoveredWindow]:
        """Return that window for each group, sorted. Rows with no group are under None."""
        with self._reading() as store:
            found = store.segments(last := _last_pane(store, at))
            voice_doubts(store, last, found)
        return {key: self._window(rows) for key, rows in found.items()}

    def history(self) -> list[CoveredWindow]:
        """List, oldest first, the windows that end with an occupied pane and have lost no row."""
        with self._reading() as store:
            voice_doubts(store, store.current())
            if not self._settings.is_grouped:
                return [self._window(rows) for _, rows in store.windows(*ALL_PANES)]
            windows = []
            for pane, parts in store.windows_by_group(*ALL_PANES):
                count = sum(rows.states[ROWS].count for rows in parts.values())
                (start, end), (predicted, matched) = store.bounds(pane), store.totals(pane)
                result, coverage = self._by_group(parts), matched / predicted
                windows.append(CoveredWindow(start, end, count, result, predicted, coverage))
            return windows

    def health(self) -> dict[str, int]:
        """Count the rows that wait now, and what has become of the others."""
        with self._reading() as store:
            return store.health()

    def snapshot(self, by_group: bool | None = None) -> Windowed[Any]:
        """Return the matched rows as a `Windowed` of the metric, or of a `GroupBy` of it.

        Unless `by_group` is given, it is a `Windowed` of what the monitor was given.
        """
        by_group = self._settings.is_grouped if by_group is None else by_group
        with self._reading() as store:
            return snapshots.snapshot(store, parameters.flag("by_group", by_group))

    def add_alert(
        self,
        metric: str,
        *,
        below: float | None = None,
        above: float | None = None,
        min_rows: int = DEFAULT_MIN_ROWS,
        min_coverage: float = 0.0,
        per_group: bool = False,
        margin: float = DEFAULT_MARGIN,
        name: str | None = None,
    ) -> str:
        """Store a rule that fires when a metric passes a limit, and return the rule's name.

        A window is judged once it has `min_rows` labelled rows and `min_coverage`. It fires the
        rule if the metric is past the limit by more than `margin` standard errors.
        """
        sizes = {"min_rows": min_rows, "min_coverage": min_coverage, "margin": margin}
        rule = Limit.checked(
            self._settings, metric, below=below, above=above, per_group=per_group, **sizes
        )
        return self._add_rule(rule.default_name if name is None else name, rule)

    def add_drift_alert(self, detector: Any = None, *, name: str = "drift") -> str:
        """Store a rule that fires when a river detector, by default ADWIN, sees the loss rise."""
        return self._add_rule(name, drift.Drift.checked(self._settings, detector))

    def remove_alert(self, name: str) -> None:
        """Forget a rule, and resolve whatever it has firing."""
        with self._writing() as store:
            resolved = checker.remove_rule(store, name)
        self._checker.announce(resolved)

    def check_alerts(self) -> list[Alert]:
        """Judge every row not yet judged, retry the callback, and return the new alerts."""
        return self._checker.check()

    def alerts(self, firing: bool = False) -> list[Alert]:
        """List the stored alerts, oldest first, or only those that are still firing."""
        with self._reading() as store:
            return events.stored(store, firing)

    def collector(self, max_series: int = 10_000) -> Any:
        """Return a collector for `prometheus_client`, which reads the store at each scrape."""
        with needs_extra("monitor"):
            from streameval.monitor.serve.prometheus import Collector
        return Collector(self._reading, parameters.integer("max_series", max_series, 200))

    def close(self) -> None:
        """Let go of the file. Nothing is lost without this, and a later call opens it again."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        database = self._database
        return partial(Monitor, read_only=database.read_only, timeout=database.timeout), (
            database.path,
        )

    def __repr__(self) -> str:
        return f"<Monitor({str(self._database.path)!r}, {self._settings.given._signature()})>"

    @contextmanager
    def _reading(self) -> Iterator[MonitorStore]:
        with self._database.reading() as connection:
            yield MonitorStore(connection, self._settings)

    @contextmanager
    def _writing(self) -> Iterator[MonitorStore]:
        with self._database.writing() as connection:
            store = MonitorStore(connection, self._settings)
            yield store
            store.ledger.write(connection)

    def _log(self, add: Callable[[MonitorStore], Floats | None]) -> None:
        with self._writing() as store:
            if (matched := add(store)) is not None:
                drift.keep_losses(store, matched)
            condition = checker.due(store, has_matched=matched is not None)
        try:
            if condition:
                self._checker.check(condition)
        except Exception:  # the rows are stored, so this call must not seem to have failed
            logger.exception("the alerts were not checked; a later call tries again")

    def _add_rule(self, name: str, rule: Limit | drift.Drift) -> str:
        with self._writing() as store:
            checker.add_rule(store, name, rule)
        self._checker.check()
        return name

    def _by_group(self, parts: dict[Any, WindowRows]) -> dict[Any, Any]:
        compute = self._settings.metric._compute
        return {key: compute(rows.states) for key, rows in parts.items() if rows.states[ROWS].count}

    def _window(self, rows: WindowRows) -> CoveredWindow:
        result, count = self._settings.metric._compute(rows.states), rows.states[ROWS].count
        return CoveredWindow(rows.start, rows.end, count, result, rows.predicted, rows.coverage)


def _last_pane(store: MonitorStore, at: Any) -> int:
    if at is None:
        return store.current()
    last = store.settings.grid.pane_at(times.as_moment("at", at))
    if not store.is_whole(last):
        raise InputError(
            f"the window at {at!r} reaches past the {store.settings.retain:,} panes kept"
        )
    return last
