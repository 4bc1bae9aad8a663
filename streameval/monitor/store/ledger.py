"""The store's running counts, and the clock by which rows wait."""

import secrets
from dataclasses import dataclass

from streameval.arrays import Ints
from streameval.inputs.times import DAY
from streameval.monitor.store.seals import damage
from streameval.monitor.store.tables import LOWEST, Tables

_LEAP = 365 * DAY

HEALTH = (
    "pending",
    "matched",
    "unmatched_labels",
    "expired",
    "expired_labels",
    "duplicates",
    "conflicts",
    "rejected",
)


@dataclass
class Ledger:
    """Read and written once in each transaction, so the counts always agree with the rows.

    The clock runs with the wall clock, and also skips ahead when predictions' times catch up
    with the present. A replay then waits in the time of its data, and a live model in real time.
    """

    edition: str = ""  # differs between any two versions of any store's settings and shape
    pending: int = 0
    matched: int = 0
    unmatched_labels: int = 0
    expired: int = 0
    expired_labels: int = 0
    duplicates: int = 0
    conflicts: int = 0
    rejected: int = 0
    defaulted: int = 0
    corrected: int = 0

    clock: int = 0
    since: int = LOWEST  # rows touched before this are forgotten, even if label_wait then grows
    skipped: int = 0
    lag: int | None = None  # the least that predictions have been behind the wall clock
    has_leapt: bool = False
    outrun: int = 0  # predictions whose wait a skip ended, and whose labels may be yet to come
    next_position: int = 0
    first_waiting: int = 0  # rows before this position have matched, or are counted as expired
    oldest: int = 0  # nothing needs expiring until a row touched at this time would
    horizon: int | None = None  # the newest pane that was let go
    evicted: int = 0  # matched rows in the panes that were let go
    names: int = 0  # the last code given

    revision: int = 0  # rises whenever the rules or their progress change
    judge_after: int = 0  # when writers next judge every pane that has changed
    has_rules: bool = False
    events: int = 0  # the last alert's id
    losses: int | None = None  # how many have been kept, or None if no rule reads them
    losses_seen: int = 0

    @staticmethod
    def read(tables: Tables) -> "Ledger":
        """Load the ledger."""
        try:
            return Ledger(**tables.document("ledger"))
        except TypeError:
            raise damage("counts", "they are missing") from None

    def write(self, tables: Tables) -> None:
        """Store the ledger."""
        changed = {name: value for name, value in vars(self).items() if value != _BLANK[name]}
        tables.put_document("ledger", changed)

    def renew_edition(self) -> None:
        """Have every process read the settings and the shape again."""
        self.edition = secrets.token_hex(8)

    def tick(self, wall: int, label_wait: int, moments: Ints | None = None) -> None:
        """Move the clock to this wall time, and to the newest of these predictions' times."""
        if moments is not None and self.lag is None:
            self.lag = max(0, wall - int(moments.max()))
        elif moments is not None and self.lag:
            # One stray timestamp must not end every wait: a leap counts when two calls make it.
            is_near = moments <= wall - self.lag + _LEAP
            believed = moments if self.has_leapt else moments[is_near]
            self.has_leapt = not (self.has_leapt or is_near.all())
            lag = max(0, wall - int(believed.max(initial=wall - self.lag)))
            self.skipped += self.lag - lag
            self.lag = lag
        self.clock = max(self.clock, wall + self.skipped)
        self.since = max(self.since, self.clock - label_wait)

    def overdue(self, tables: Tables) -> range:
        """Return the positions whose halves, if alone, have waited enough and are not counted.

        They came in order, so each is passed once.
        """
        stop = tables.first_waiting(self.first_waiting, self.since)
        return range(self.first_waiting, self.next_position if stop is None else stop)

    def count_ended(self, tables: Tables, positions: range, defaulted: int) -> int:
        """Count the halves whose wait is over, and return how many are predictions."""
        if not positions:
            return 0
        predictions, labels = tables.count_waiting(positions[0], positions[-1])
        self.first_waiting = positions.stop
        self.end_waits(predictions, defaulted)
        self.unmatched_labels -= labels
        self.expired_labels += labels
        return predictions

    def end_waits(self, predictions: int, defaulted: int) -> None:
        """Count predictions that got no label, of which some took the default."""
        self.pending -= predictions
        self.defaulted += defaulted
        self.expired += predictions - defaulted


_BLANK = vars(Ledger())
