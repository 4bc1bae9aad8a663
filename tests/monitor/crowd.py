"""Eight forked writers that outlast outages. One that is killed is started again where it was.

Each prints its lane, its process id, and the step that has returned or "failed".
"""

import multiprocessing
import os
import sys
import tempfile
import time

import streameval as se
from tests.monitor import writer
from tests.monitor.rows import suite

LANES = 8


def write(monitor, lane, steps, progress):
    parent = os.getppid()
    while os.getppid() == parent:
        if (step := lane % 4 + 4 * progress[lane]) >= steps:
            time.sleep(0.1)  # so that its id stays its own until the test ends
            continue
        try:
            writer.call(monitor, step)
        except se.StoreError:
            step = "failed"
            time.sleep(0.05)
        os.write(1, f"{lane} {os.getpid()} {step}\n".encode())
        progress[lane] += step != "failed"


def main(url, steps):
    context, monitor = multiprocessing.get_context("fork"), se.Monitor(url, suite())
    with tempfile.TemporaryDirectory() as folder, se.Monitor(f"{folder}/db", suite()) as scratch:
        scratch.add_alert("f1", below=0.99, min_rows=10)
        for step in range(4):  # so that the kernels are loaded once, and not in each writer
            writer.call(scratch, step)
    progress, writers = context.RawArray("i", LANES), {}
    while True:
        for lane in range(LANES):
            if lane not in writers or not writers[lane].is_alive():
                writers[lane] = context.Process(target=write, args=(monitor, lane, steps, progress))
                writers[lane].start()
        time.sleep(0.05)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
