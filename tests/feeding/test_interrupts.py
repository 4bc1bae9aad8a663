"""After an exception at any moment, an accumulator has all of the interrupted call or none."""

import itertools
import os
import random
import signal
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import streameval as se
from tests.registry import Case, one_of_each_layout, rows
from tests.registry.styles import calls
from tests.support import IN_CI

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
on_posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs timers and fork")
# The rest of the package changes no state, so an exception in it is one at a line of these.
SOURCE = tuple(
    str(Path(se.__file__).parent / part) for part in ("accumulator", "compose", "feeding", "states")
)


def traced(action, at_line):
    def trace(frame, event, _):
        if event == "line":
            at_line(frame)
        return trace if frame.f_code.co_filename.startswith(SOURCE) else None

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(previous)


def moments(action, tried):
    """Return the last time that each line runs, if it is yet to be tried; a fifth outside CI."""
    lines = []
    traced(action, lambda frame: lines.append((frame.f_code, frame.f_lineno)))
    last = {line: place for place, line in enumerate(lines)}
    new = [line for line in last if line not in tried]
    # Every case is also struck where a change ends, which undoes all that its states have done.
    ends = [line for line in last if line[0].co_name == "atomically"]
    tried.update(new)
    return sorted({last[line] for line in new[:: 1 if IN_CI else 5] + ends})


def at_moment(moment, happen):
    clock = itertools.count()
    return lambda _frame: next(clock) == moment and happen()


def throw(error):
    raise error


def scenes(case, operation):
    """Return a maker of an accumulator that has rows, and what to do with it."""
    generator = np.random.default_rng(0)
    kind = case.weights[-1] if operation in ("update", "merge") else None
    old, new = (
        case.rows(generator, n) | {"sample_weight": kind and rows.weights(generator, n, kind)}
        for n in (12, 40)
    )
    start, shard = (case.accumulator.fresh().update(**columns) for columns in (old, new))
    singles = calls(old, "Python scalars")

    def waiting(reading=False):
        metric = start.copy()
        for call in singles[:7]:
            metric.update(**call)
            if reading:
                metric.result()
        return metric

    return {
        "update": (start.copy, lambda metric: metric.update(**new)),
        "first update": (start.fresh, lambda metric: metric.update(**new)),
        "merge": (start.copy, lambda metric: metric.merge(shard)),
        "read": (waiting, lambda metric: (metric.result(), metric.to_bytes())),
        "row and result": (lambda: waiting(True), lambda m: m.update(**singles[7]).result()),
        "batch after rows": (lambda: waiting(True), lambda metric: metric.update(**new)),
        "reset": (waiting, lambda metric: metric.reset()),
    }[operation], lambda metric: metric.update(**new).to_bytes()


def every_moment(operation, cases):
    tried = set()
    for case in cases:
        if operation == "merge" and case.accumulator._layout.is_ordered:
            continue
        (make, act), carry_on = scenes(case, operation)
        before, after = make(), make()
        act(after)
        ends = [before.to_bytes(), after.to_bytes()]
        futures = [carry_on(before), carry_on(after)]
        metric = make()
        for moment in moments(partial(act, metric), tried):
            yield make(), act, moment, carry_on, ends, futures


@pytest.mark.parametrize(
    "operation", ["update", "first update", "merge", "read", "row and result", "reset"]
)
def test_an_exception_at_every_line(operation):
    errors, struck = itertools.cycle([KeyboardInterrupt, MemoryError]), 0
    cases = one_of_each_layout()[:: 8 if operation in ("first update", "reset") else 1]
    for metric, act, moment, carry_on, _, futures in every_moment(operation, cases):
        error = next(errors)
        try:
            traced(partial(act, metric), at_moment(moment, partial(throw, error)))
        except error:
            struck += 1
        assert carry_on(metric) in futures, (metric, moment)
    assert struck > 20


class Gap(se.MeanMetric):
    def term(self, y_true, y_pred):
        return y_true - y_pred


@pytest.mark.parametrize("operation", ["update", "read", "row and result", "batch after rows"])
def test_a_signal_handler_may_read_and_save_at_every_line(operation):
    cases = [Case(se.MAE(), rows.regression), Case(Gap(), rows.regression)]
    for metric, act, moment, _, ends, _ in every_moment(
        operation, cases + one_of_each_layout()[::6]
    ):
        saved = []

        def handler(metric=metric, saved=saved):
            metric.result()
            saved.append(metric.copy().merge().to_bytes())

        traced(partial(act, metric), at_moment(moment, handler))
        assert {*saved} <= {*ends}, (metric, moment)
        assert repr(metric.result()) == repr(metric.copy().result()), (metric, moment)
        assert metric.to_bytes() == ends[1], (metric, moment)


@on_posix
@pytest.mark.parametrize("size", [1, 32, 70_000])
@pytest.mark.parametrize(
    "template",
    [se.MAE(), se.Suite([se.Accuracy(threshold=0.5), se.ROCAUC(), se.BrierScore()])],
    ids=str,
)
def test_real_signals(template, size):
    truth = np.arange(size) % 2
    call = {"y_true": truth, "y_pred": 0.25 + truth / 2}
    for _ in range(5):
        template.fresh().update(**call).update(**call).update(**call).update(**call).result()
    metric, chance, returned = template.fresh(), random.Random(0), 0
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(25):
            with pytest.raises(KeyboardInterrupt):  # noqa: PT012
                # It repeats, since Python drops an exception in a garbage collector's callback.
                signal.setitimer(signal.ITIMER_REAL, chance.uniform(0.002, 0.01), 5)
                while True:
                    metric.update(**call)
                    returned += 1
                    if returned % 50 > 40:
                        metric.result()
            signal.setitimer(signal.ITIMER_REAL, 0)
            assert metric.count in (returned * size, (returned + 1) * size)
            returned = metric.count // size
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    whole = {name: np.tile(column, returned) for name, column in call.items()}
    assert se.from_bytes(metric.to_bytes()) == template.fresh().update(**whole)


@on_posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_during_another_threads_update():
    metric, done = se.Suite([se.MAE(), se.MaxError()]), threading.Event()
    ones, zeros = np.ones(70_000), np.zeros(70_000)
    metric.update(ones, zeros).update(ones, zeros).result()

    def feed():
        while not done.is_set():
            metric.update(ones, zeros)

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        for _ in range(8):
            time.sleep(0.003)
            if not (child := os.fork()):
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(30)
                found = metric.update(ones, zeros).result()
                os._exit(metric.count % 70_000 != 0 or found != {"mae": 1, "maxerror": 1})
            assert os.waitpid(child, 0)[1] == 0
    finally:
        done.set()
        feeder.join()
