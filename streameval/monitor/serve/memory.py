"""What the pages of one server have in common, and so work out once."""

from collections.abc import Iterator

from streameval.inputs.groups import Key
from streameval.monitor.alerts.events import Alert
from streameval.monitor.alerts.statuses import RuleStatus
from streameval.monitor.looks import Least
from streameval.monitor.serve import segments, series
from streameval.monitor.serve.histories import Histories, Latest
from streameval.monitor.serve.series import Numbers
from streameval.monitor.serve.views import Scope
from streameval.monitor.signals.distributions import Band, Distribution
from streameval.monitor.signals.measures import Comparison
from streameval.monitor.signals.names import catalogue_of
from streameval.monitor.signals.reference import Reference, slice_name
from streameval.monitor.signals.storing import stored_reference
from streameval.monitor.store.view import ByModel, MonitorStore

Bands = dict[str | None, list[Band]]  # by model


def comparisons_of(
    scope: Scope, reference: Reference, predictions: ByModel
) -> dict[str | None, Comparison]:
    """Set each model's predictions in a window beside the reference."""
    output = catalogue_of(scope.store.settings).output
    rows = slice_name(scope.place[0], scope.key)
    return {
        model: Comparison(reference, (model or "", rows), output, Distribution.of(states, output))
        for model, states in predictions.items()
    }


class Memory:
    """Each part is looked up by all that it follows from, so none needs telling of a change."""

    def __init__(self, least: Least) -> None:
        self.least = least
        self.metrics, self.signals = Histories(self._metrics), Histories(self._signals)
        self.statuses, self.alerts = Latest[dict[str, RuleStatus]](), Latest[list[Alert]]()
        self.segments = Latest[dict[Key, segments.Segment]](8)
        self.outlooks = Latest[tuple[Numbers, Bands]](32)
        self.reference: Reference | None = None
        self.references = 0  # rises whenever the reference is another

    def note_reference(self, store: MonitorStore) -> None:
        """Read the store's reference. The same bytes give the same object."""
        if (reference := stored_reference(store)) is not self.reference:
            self.reference, self.references = reference, self.references + 1

    def _metrics(self, scope: Scope, first: int, last: int) -> Iterator[tuple[int, Numbers]]:
        store = scope.store
        for pane, rows in (
            store.windows(first, last) if first < last else [(last, store.window(last))]
        ):
            yield pane, series.numbers_in(store, rows, self.least, intervals=True)

    def _signals(self, scope: Scope, first: int, last: int) -> Iterator[tuple[int, Numbers]]:
        assert self.reference
        for pane, predictions in series.sliding_predictions(scope.store, first, last):
            comparisons = comparisons_of(scope, self.reference, predictions)
            yield pane, series.signals_in(scope.store.settings, comparisons, intervals=False)
