"""Windows that are read only as far as rules, signals and pages ask, and then only once."""

from functools import cached_property
from typing import Any, NamedTuple

from streameval.inputs import parameters
from streameval.inputs.groups import Key
from streameval.monitor.measures import Measure
from streameval.monitor.signals.distributions import Distribution
from streameval.monitor.signals.measures import Comparison
from streameval.monitor.signals.names import COUNTS, PREDICTIONS, catalogue_of
from streameval.monitor.signals.reference import Reference, Split, slice_name
from streameval.monitor.signals.storing import stored_reference
from streameval.monitor.store.view import ALL_PANES, ByModel, MonitorStore
from streameval.monitor.store.windows import Counts, WindowRows
from streameval.results.reading import Reading


class Least(NamedTuple):
    """What a window or a group must have for its numbers to be shown."""

    rows: int = 0
    coverage: float = 0.0

    @staticmethod
    def checked(min_rows: Any, min_coverage: Any) -> "Least":
        """Read a user's arguments."""
        rows = parameters.integer("min_rows", min_rows, 0)
        return Least(rows, parameters.number("min_coverage", min_coverage, 0, 1))


ANY = Least()


class Looks:
    """The windows of one transaction."""

    def __init__(self, store: MonitorStore) -> None:
        self.store = store
        self._known: dict[tuple[int, Split], Look] = {}

    def at(self, last: int, split: Split = None) -> "Look":
        """Return the window that ends with this pane."""
        if (last, split) not in self._known:
            self._known[last, split] = Look(self, last, split)
        return self._known[last, split]

    @cached_property
    def reference(self) -> Reference | None:
        """The reference, if one has been set."""
        return stored_reference(self.store)

    @cached_property
    def counts(self) -> dict[int, Counts]:
        """The counts of every whole window that ends with an occupied pane, oldest first."""
        return self.store.window_counts(*ALL_PANES)

    def newest(self, min_rows: int = 0) -> int:
        """Return the newest window with so many predictions, or else the newest."""
        counts = reversed(self.counts.items()) if min_rows else ()
        enough = (last for last, each in counts if each.predicted >= min_rows)
        return next(enough, self.store.newest())


class Look:
    """One window, by group or with all its rows under the key None."""

    def __init__(
        self, looks: Looks, last: int, split: Split, rows: dict[Key, WindowRows] | None = None
    ) -> None:
        self._looks, self.store, self.last, self.split = looks, looks.store, last, split
        self._first, self._rows = self.store.first_of(last), rows
        self._metrics: dict[Key, dict[str, Reading]] = {}
        self._comparisons: dict[tuple[Key, str | None], Comparison] = {}

    @cached_property
    def counts(self) -> dict[Key, Counts]:
        """The counts, which need no states."""
        if self.split is None:
            return {None: self.store.totals(self.last)}
        return self.store.segment_counts(self._first, self.last, self.split or None)

    @property
    def rows(self) -> dict[Key, WindowRows]:
        """The labelled rows."""
        if self._rows is None and self.split is None:
            self._rows = {None: self.store.window(self.last)}
        elif self._rows is None:
            self._rows = self.store.segments(self.last, by=self.split or None)
        return self._rows

    def metrics(self, key: Key) -> dict[str, Reading]:
        """Return each metric over a group's labelled rows."""
        if key not in self._metrics:
            self._metrics[key] = self.store.metrics(self.rows[key])
        return self._metrics[key]

    @cached_property
    def _predictions(self) -> dict[Key, ByModel]:
        if self.split is None:
            return {None: self.store.predictions(self._first, self.last)}
        return self.store.predictions_by_group(self._first, self.last, self.split or None)

    def comparison(self, key: Key, model: str | None) -> Comparison | None:
        """Return a group's predictions beside the reference, if there is one."""
        if not (reference := self._looks.reference):
            return None
        if (key, model) not in self._comparisons:
            output = catalogue_of(self.store.settings).output
            window = Distribution.of(self._predictions[key][model], output)
            place = model or "", slice_name(self.split, key)
            self._comparisons[key, model] = Comparison(reference, place, output, window)
        return self._comparisons[key, model]

    def signal(self, key: Key, name: str) -> Measure | None:
        """Return one signal, unless it needs a reference that is not there."""
        if name in COUNTS:
            counts = self.counts.get(key, Counts())
            reported = counts._replace(matched=counts.matched - counts.defaulted)
            return Measure(counts.predicted if name == PREDICTIONS else reported.coverage)
        model, metric, _ = catalogue_of(self.store.settings).signals[name]
        comparison = self.comparison(key, model)
        return comparison.measure(metric) if comparison else None

    def signals(self, key: Key = None) -> dict[str, Measure]:
        """Return all the signals that there are."""
        names = [*COUNTS, *catalogue_of(self.store.settings).signals]
        return {name: found for name in names if (found := self.signal(key, name))}
