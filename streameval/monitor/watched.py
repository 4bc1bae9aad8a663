"""The part of a monitor's public face that warns: rules, alerts and signals."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from streameval.errors import InputError, warn, warning_once
from streameval.extras import needs_extra
from streameval.inputs import parameters
from streameval.inputs.groups import Key
from streameval.monitor.alerts import checker, drift, events
from streameval.monitor.alerts.events import Alert
from streameval.monitor.alerts.limits import DEFAULT_MARGIN, DEFAULT_MIN_ROWS, Limit
from streameval.monitor.alerts.statuses import RuleStatus, statuses
from streameval.monitor.looks import Least, Look, Looks
from streameval.monitor.questions import last_pane
from streameval.monitor.readable import Readable
from streameval.monitor.signals import fitting
from streameval.monitor.signals.measures import EstimateMeasure
from streameval.monitor.signals.reference import Reference
from streameval.monitor.signals.storing import put_reference
from streameval.monitor.store.view import MonitorStore


class Watched(Readable):
    """A base of `Monitor`, which gives it the store."""

    _checker: checker.Checker

    @abstractmethod
    def _writing(self) -> AbstractContextManager[MonitorStore]: ...

    def add_alert(
        self,
        metric: str,
        *,
        below: float | None = None,
        above: float | None = None,
        min_rows: int = DEFAULT_MIN_ROWS,
        min_coverage: float = 0.0,
        per_group: bool = False,
        by: str | int | Sequence[str | int] | None = None,
        margin: float = DEFAULT_MARGIN,
        after: Any = None,
        name: str | None = None,
    ) -> str:
        """Store a rule that fires when a number passes a limit, and return the rule's name.

        Parameters
        ----------
        metric : str
            Such as "auc", "recall[cat]" or "signal:psi". With a `Compare`, "new/auc" is a
            model's, and "difference:new/auc" that less the baseline's.
        below, above : float
            The limit. Give one of them.
        min_rows, min_coverage
            What a window needs to be judged. For a signal, the rows are predictions.
        per_group : bool
            Judge each group by itself.
        by : str, int or sequence of them
            Judge each value of these columns of the group key.
        margin : float
            By how many standard errors the number must be past the limit.
        after : str or timedelta
            How long after a window's end "signal:predictions" and "signal:coverage" take its
            counts for final: at once, and after `label_wait`, unless given.
        """
        given = {"below": below, "above": above, "per_group": per_group, "by": by, "after": after}
        sizes = {"min_rows": min_rows, "min_coverage": min_coverage, "margin": margin}
        with self._writing() as store:
            rule = Limit.checked(store.settings, metric, **given, **sizes)
            checker.add_rule(store, name := rule.default_name if name is None else name, rule)
        self._checker.check()
        return name

    def add_drift_alert(self, detector: Any = None, *, name: str = "drift") -> str:
        """Store a rule that fires when a river detector, by default ADWIN, sees the loss rise."""
        with self._reading() as store:  # river is slow to load, so no lock is held
            rule = drift.Drift.checked(store.settings, detector)
        with self._writing() as store:
            checker.add_rule(store, name, rule)
        self._checker.check()
        return name

    def remove_alert(self, name: str) -> None:
        """Forget a rule, and resolve whatever it has firing."""
        with self._writing() as store:
            resolved = checker.remove_rule(store, name)
        self._checker.announce(resolved)

    def check_alerts(self) -> list[Alert]:
        """Judge all rows and any silence up to now, retry the callback, and return new alerts."""
        return self._checker.check(checker.EVERYTHING)

    def alerts(self, firing: bool = False) -> list[Alert]:
        """List the stored alerts, oldest first, or only those that are still firing."""
        with self._reading() as store:
            return events.stored(store, firing)

    def rules(self) -> dict[str, RuleStatus]:
        """Say of each rule, by name, whether it is firing, passing or unjudged, and why."""
        with self._reading() as store:
            return statuses(Looks(store))

    def set_reference(
        self,
        y_true: Any = None,
        y_pred: Any = None,
        *,
        y_score: Any = None,
        sample_weight: Any = None,
        group: Any = None,
        start: Any = None,
        end: Any = None,
    ) -> None:
        """Store what `signals` compares with, in place of any earlier reference.

        It is either the panes from `start` up to `end`, or rows as `update` takes them, such as
        a test set. Without labels it gives "psi" and no estimates.

        Raises
        ------
        InputError
            If there are fewer than 50 predictions, or the metrics refuse the rows.
        """
        given = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score}
        given |= {"sample_weight": sample_weight, "group": group}
        has_rows = any(value is not None for value in given.values())
        if has_rows == (start is not None or end is not None):
            raise InputError("a reference is either start= and end=, or rows such as y_score=")
        if has_rows:
            self._set_reference(
                lambda store: fitting.from_rows(store.settings, store.form, [given])
            )
        else:
            self._set_reference(lambda store: fitting.from_span(store, start, end))

    def _set_reference(self, fit: Callable[[MonitorStore], Reference]) -> None:
        with self._reading() as store:
            reference = fit(store)
        with self._writing() as store:
            put_reference(store, reference)
            checker.restart_signals(store)
        self._checker.check()

    def signals(self, at: Any = None, *, by_group: bool = False) -> dict[Any, Any]:
        """Return what the window whose last pane holds `at`, or the newest, says without labels.

        Returns
        -------
        dict
            "predictions" and "coverage"; with a reference, "psi"; and for each metric of a binary
            classifier, "estimated_<name>", with the ends of its 95% interval under the same
            name and "_low" or "_high". With `by_group`, such a dict for each group.
        """
        with self._reading() as store:
            last = store.newest() if at is None else last_pane(store, at, None)
            look = Looks(store).at(last, () if parameters.flag("by_group", by_group) else None)
            found = warning_once(lambda: {key: _signals(look, key) for key in look.counts})
        return found if by_group else found[None]

    def collector(
        self, max_series: int = 10_000, *, min_rows: int = 0, min_coverage: float = 0.0
    ) -> Any:
        """Return a collector for `prometheus_client`, which reads the store at each scrape.

        It reports the newest window with `min_rows` labelled rows and `min_coverage`, and leaves
        out the metrics of any window or group that has less.
        """
        with needs_extra("monitor"):
            from streameval.monitor.serve.prometheus import Collector
        room = parameters.integer("max_series", max_series, 200)
        return Collector(self._reading, room, Least.checked(min_rows, min_coverage))


def _signals(look: Look, key: Key) -> dict[str, float]:
    found = {}
    for name, signal in look.signals(key).items():
        found[name] = signal.value
        if isinstance(signal, EstimateMeasure):
            found[f"{name}_low"], found[f"{name}_high"] = signal.interval or (math.nan, math.nan)
        if doubt := signal.doubt():
            warn(f"the estimates cannot be trusted: {doubt}")
    return found
