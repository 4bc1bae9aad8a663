"""The store as if it held one group's rows alone, to follow that group through time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from streameval.arrays import Floats
from streameval.monitor.layouts import Layouts
from streameval.monitor.store import records
from streameval.monitor.store.folds import Folds, Held
from streameval.monitor.store.tables import Pane
from streameval.monitor.store.view import ByModel, MonitorStore
from streameval.states.bundle import Bundle


@dataclass
class OneGroup(MonitorStore):
    """Its windows, their counts and their predictions are those of the groups with `codes`.

    Its panes are the whole store's, so a window in which the group is absent has no rows.
    Segments are not to be read from it.
    """

    codes: Sequence[int]

    @staticmethod
    def of(store: MonitorStore, codes: Sequence[int]) -> "OneGroup":
        """Narrow a store, within the same transaction."""
        return OneGroup(**{f.name: getattr(store, f.name) for f in fields(store)}, codes=codes)

    @cached_property
    def folds(self) -> Folds:
        """The states of the panes, in which other groups are passed over."""
        return Folds(self.tables, self.settings, self.form, self.codes)

    @cached_property
    def _cells(self) -> dict[int, tuple[int, int, int]]:
        cells = self.tables.segments_by_pane(self.codes)
        for pane in cells.keys() & self._overdue.keys():
            count = sum(map(len, self._own([self._overdue[pane]])))
            predicted, matched, defaulted = cells[pane]
            cells[pane] = predicted, matched + count, defaulted + count
        return cells

    def _cell(self, pane: Pane) -> tuple[int, int, int]:
        return self._cells.get(pane.number, (0, 0, 0))

    def _own(self, runs: Iterable[Floats]) -> Iterator[Floats]:
        return filter(len, (run[np.isin(run[:, records.GROUP], self.codes)] for run in runs))

    def add_records(self, states: Bundle, runs: Iterable[Floats], by_group: bool) -> None:
        super().add_records(states, self._own(runs), by_group)

    def add_predicted(self, states: ByModel, runs: Iterable[Floats], by_group: bool) -> None:
        super().add_predicted(states, self._own(runs), by_group)

    def _total(self, layouts: Layouts, coded: Bundle) -> Bundle:
        own = [states for code, states in coded[layouts.groups].in_order() if code in self.codes]
        total = own[0] if len(own) == 1 else layouts.groups.inner.merged(own)
        return layouts.adopted(total, layouts, False)

    def held(self, panes: Sequence[Pane], by_group: bool) -> Held:
        assert not by_group
        states, lacking = super().held(panes, True)
        return Held(self._total(self.settings.layouts, states), lacking)

    def predictions(self, first: int, last: int) -> ByModel:
        layouts, found = self.settings.prediction_layouts, self._predictions(first, last, True)
        return {model: self._total(layouts, states) for model, states in found.items()}
