"""Watch a model whose labels come six hours late, and hear of a fault before they do.

The data is the UCI Statlog (Shuttle) set that river ships: sensor readings, of which 7% are
anomalies. The times and the three stations are made up. Partway through, some sensors stick.

    python examples/monitor.py shuttle.db
    streameval monitor serve shuttle.db
"""

import itertools
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

from river import datasets, linear_model, preprocessing

import streameval as se

STEP = 600  # seconds of the replay between batches
BATCH = 300
LABEL_DELAY = 36  # batches
REFERENCE = 72  # the batch by which the first six hours have their labels
FAULT = 96  # the batch in which the sensors stick
STATIONS = ["north", "east", "south"]


def replay(path):
    rows = iter(datasets.Shuttle())
    model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    for features, label in itertools.islice(rows, 4000):
        model.learn_one(features, label)

    suite = se.Suite(f1=se.F1(threshold=0.5), auc=se.ROCAUC())
    heard = []
    monitor = se.Monitor(path, suite, "1h", "10m", label_wait="12h", on_alert=heard.append)
    monitor.add_alert("signal:psi", above=0.25, min_rows=500, name="early")
    monitor.add_alert("f1", below=0.9, min_rows=500, min_coverage=0.8, name="late")

    start = time.time() // STEP * STEP - 150 * STEP
    in_transit, last_good = deque(), {}
    for number in itertools.count():
        batch = list(itertools.islice(rows, BATCH))
        if not batch:
            raise SystemExit("the data ran out, and no alert fired")
        if number < FAULT:
            last_good = dict(itertools.islice(batch[0][0].items(), 7))
        elif number == FAULT:
            print(f"{clock(start + number * STEP)}  seven of the nine sensors stick")
        stuck = last_good if number >= FAULT else {}

        ids = range(number * BATCH, number * BATCH + len(batch))
        monitor.log_predictions(
            ids,
            y_score=[model.predict_proba_one(features | stuck)[True] for features, _ in batch],
            time=start + number * STEP,
            group=[STATIONS[row % 3] for row in ids],
        )
        # In production another process logs these, having opened se.Monitor(path).
        in_transit.append((ids, [label for _, label in batch]))
        if len(in_transit) > LABEL_DELAY:
            monitor.log_labels(*in_transit.popleft())

        now = clock(start + number * STEP)
        if number == REFERENCE:
            monitor.set_reference(start=start, end=start + LABEL_DELAY * STEP)
            print(f"{now}  the first six hours have their labels, and become the reference")
        if number > REFERENCE and number % 9 == 0:
            signals = monitor.signals()
            print(
                f"{now}  now: PSI {signals['psi']:.3f}, estimated F1 {signals['estimated_f1']:.3f}",
                end="  ",
            )
            print(f"six hours ago: F1 {monitor.result(min_coverage=0.8)['f1']:.3f}")
        while heard:
            alert = heard.pop(0)
            kind = "EARLY WARNING" if alert.rule == "early" else "ALERT"
            print(f"{now}  {kind if alert.firing else 'resolved'}: {alert.message}")
            if alert.rule == "late":
                monitor.close()
                return


def clock(seconds):
    return time.strftime("%a %H:%M", time.gmtime(seconds))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        store = Path(sys.argv[1] if len(sys.argv) > 1 else f"{folder}/shuttle.db")
        if store.exists():
            raise SystemExit(f"{store} exists; name a new file")
        replay(store)
