"""A process that logs batches and prints the number of each call that has returned."""

import sys

import streameval as se
from tests.monitor.rows import batch, suite


def call(monitor, step):
    """Two steps make a batch, and every other batch has its labels first."""
    number = step // 2
    ids, truth, predictions = batch(number)
    if (step + number) % 2:
        monitor.log_labels(ids, truth)
    else:
        monitor.log_predictions(ids, **predictions)


def write(path, steps):
    monitor = se.Monitor(path, suite(), "1h", "30m")
    for step in steps:
        call(monitor, step)
        print(step, flush=True)


if __name__ == "__main__":
    write(sys.argv[1], range(*map(int, sys.argv[2:])))
