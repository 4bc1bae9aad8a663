"""The store's running counts, and the clock by which rows wait."""

import json
import sqlite3
from dataclasses import dataclass

from streameval.arrays import Ints
from streameval.inputs.times import DAY
from streameval.monitor.store.database import decoding, get_document, put_document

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

    pending: int = 0
    matched: int = 0
    unmatched_labels: int = 0
    expired: int = 0
    expired_labels: int = 0
    duplicates: int = 0
    conflicts: int = 0
    rejected: int = 0

    clock: int = 0
    skipped: int = 0
    lag: int | None = None  # the least that predictions have been behind the wall clock
    has_leapt: bool = False
    next_position: int = 0
    first_waiting: int = 0  # rows before this position have matched, or are counted as expired
    oldest: int = 0  # nothing needs expiring until a row touched at this time would
    horizon: int | None = None  # the newest pane that was let go
    evicted: int = 0  # matched rows in the panes that were let go
    revision: int = 0  # rises whenever the rules or their progress change
    judge_after: int = 0  # when writers next judge every pane that has changed
    has_rules: bool = False
    losses: int | None = None  # how many have been kept, or None if no rule reads them
    losses_seen: int = 0

    @staticmethod
    def read(connection: sqlite3.Connection) -> "Ledger":
        """Load the ledger."""
        with decoding("counts"):
            return Ledger(**json.loads(get_document(connection, "ledger") or "{}"))

    def write(self, connection: sqlite3.Connection) -> None:
        """Store the ledger."""
        put_document(connection, "ledger", json.dumps(vars(self)))

    def tick(self, wall: int, moments: Ints | None = None) -> None:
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

    def count_expired(self, connection: sqlite3.Connection, label_wait: int) -> None:
        """Count the halves whose wait is over. They came in order, so each is passed once."""
        waiting = connection.execute(
            "SELECT position FROM joins WHERE position >= ? AND touched >= ? "
            "AND (prediction IS NULL OR label IS NULL) ORDER BY position LIMIT 1",
            (self.first_waiting, self.clock - label_wait),
        ).fetchone()
        stop = waiting[0] if waiting else self.next_position
        if stop > self.first_waiting:
            rows, predictions, labels = connection.execute(
                "SELECT count(*), count(prediction), count(label) FROM joins "
                "WHERE position >= ? AND position < ?",
                (self.first_waiting, stop),
            ).fetchone()
            self.first_waiting = stop
            self.pending -= rows - labels
            self.expired += rows - labels
            self.unmatched_labels -= rows - predictions
            self.expired_labels += rows - predictions

    def health(self) -> dict[str, int]:
        """Return the counts that users see."""
        return {name: getattr(self, name) for name in HEALTH}
