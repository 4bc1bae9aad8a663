"""How soon each view of a large store is served, and what open tabs cost its writers."""

import contextlib
import itertools
import logging
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from scipy.special import expit

import streameval as se
from benchmarks.harness import duration, report
from tests.monitor.serving import fetch, served

PANES, GROUPS, ROWS, TABS = 1000, 100, 1000, 8
PAUSE = 5  # seconds between a tab's requests
RANDOM = np.random.default_rng(0)
NAMES = np.array([f"shop-{number}" for number in range(GROUPS)])
_ids = itertools.count()


def log(monitor, moment, rows=ROWS):
    ids, scores = list(itertools.islice(_ids, rows)), expit(RANDOM.normal(0, 2, rows))
    groups = NAMES[np.arange(rows) % GROUPS]
    monitor.log_predictions(ids, y_score=scores, time=moment, group=groups)
    monitor.log_labels(ids, RANDOM.random(rows) < scores)


def filled(path, window):
    """Three metrics, a reference and two rules, with 1,000 rows in each 5-minute pane."""
    suite = se.Suite(auc=se.ROCAUC(), f1=se.F1(threshold=0.5), log_loss=se.LogLoss())
    monitor, now = se.Monitor(path, suite, window, "5m", label_wait="2h"), time.time()
    for pane in range(1 - PANES, 1):
        log(monitor, now + 300 * pane)
    monitor.set_reference(start=now - 300 * 100, end=now - 300 * 50)
    monitor.add_alert("auc", below=0.7, per_group=True, min_rows=10)
    monitor.add_alert("signal:psi", above=0.2)
    return monitor


def timed(url):
    start = time.perf_counter()
    return fetch(url), time.perf_counter() - start


def views(path, kind):
    """The server reads all rows' history as it starts. Each group is new to it."""
    past = time.time() - 300 * PANES // 2
    with served(path) as url:
        start = time.perf_counter()
        while "data-unfinished" in fetch(url + "?last=all"):
            pass
        work = f"Dashboard, {kind}: reading all history at the start"
        report(work, time.perf_counter() - start, "<=", None, " s")
        for name, query in [
            ("the usual view", ""),
            ("a past window", f"?at={past:.0f}&start={past - 14400:.0f}&end={past + 14400:.0f}"),
            ("all windows", "?last=all"),
            ("one group", "?group=shop-7"),
            ("all windows of a group", "?last=all&group=shop-8"),
        ]:
            page, first = timed(url + query)
            whole = first
            while "data-unfinished" in page:
                page, more = timed(url + query)
                whole += more
            again = min(timed(url + query)[1] for _ in range(3))
            detail = f"every window after {duration(whole)}; again in {duration(again)}"
            report(f"Dashboard, {kind}: {name}", first, "<=", 1, " s", detail)


@contextlib.contextmanager
def tabs(url):
    """They ask as browsers do, for different views, and out of step."""
    closed = threading.Event()

    def tab(number):
        closed.wait(PAUSE * number / TABS)
        while not closed.is_set():
            fetch(url + f"?group=shop-{number}" * (number % 2))
            closed.wait(PAUSE)

    threads = [threading.Thread(target=tab, args=(number,)) for number in range(TABS)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        closed.set()
        for thread in threads:
            thread.join()


def clocks():
    """Return the time, and that less what Linux says this thread has waited for a core."""
    counts, now = Path("/proc/thread-self/schedstat"), time.perf_counter()
    return np.array(
        [now, now - int(counts.read_text().split()[1]) / 1e9 if counts.exists() else now]
    )


def writers(monitor, path, turns=3):
    def calls():
        end, taken = time.monotonic() + PAUSE, []
        while time.monotonic() < end:
            start = clocks()
            log(monitor, time.time(), 100)
            taken.append(clocks() - start)
            time.sleep(0.02)
        return taken

    alone, watched = [], []
    with served(path) as url:
        for number in range(TABS):
            while "data-unfinished" in fetch(url + f"?group=shop-{number}" * (number % 2)):
                pass
        for _ in range(turns):
            alone += calls()
            with tabs(url):
                watched += calls()
    for place, clock in enumerate(["time", "time less the wait for a core"]):
        for name, measure in ("median", np.median), ("mean", np.mean):
            ours, theirs = (measure(each, axis=0)[place] for each in (watched, alone))
            work = f"Logging with {TABS} tabs open: {name} {clock}, over that with none"
            detail = f"{duration(ours)} against {duration(theirs)}"
            report(work, ours / theirs, "<=", 1.1, detail=detail)


def main():
    logging.getLogger("streameval.monitor").setLevel(logging.ERROR)
    for window, kind in ("5m", "windows of one pane"), ("1h", "windows of 12 panes"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "store.db")
            with filled(path, window) as monitor:
                views(path, kind)
                if window == "1h":
                    writers(monitor, path)


if __name__ == "__main__":
    main()
