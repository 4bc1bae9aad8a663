"""Write the store that later releases must still read: python -m tests.monitor.make_fixture

Run it for a new schema version only. The files of released versions never change.
"""

from pathlib import Path
from unittest import mock

import streameval as se
from streameval.monitor.store import backend, panes
from tests.monitor.rows import HOUR, START, batch, suite

FOLDER = Path(__file__).parent / "fixtures"
CLOCK = START + 2 * HOUR


def make(path):
    """Fill every table: folded and loose rows, both kinds of waiting half, rules and an alert."""
    with (
        mock.patch("time.time", return_value=CLOCK),
        se.Monitor(path, suite(), "1h", "30m") as monitor,
    ):
        monitor.add_alert("f1", below=0.99, min_rows=10, per_group=True, margin=0, name="low")
        monitor.add_drift_alert()
        for number, loose_bytes in enumerate([0, panes.MAX_LOOSE_BYTES]):
            ids, truth, predictions = batch(number)
            with mock.patch.object(panes, "MAX_LOOSE_BYTES", loose_bytes):
                monitor.log_predictions(ids, **predictions)
                monitor.log_labels(ids, truth)
        monitor.log_predictions(batch(2)[0], **batch(2)[2])
        monitor.log_labels(*batch(3)[:2])


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    target = FOLDER / f"store-{backend.SCHEMA_VERSION}.db"
    target.unlink(missing_ok=True)
    make(target)
