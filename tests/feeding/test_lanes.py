"""Small calls take a short path, which must differ from the full one in speed alone."""

import datetime as dt
import math
import threading
import zlib

import numpy as np
import pytest

import streameval as se
from tests.registry import one_of_each_layout, rows
from tests.registry.styles import BATCH_STYLES, ROW_STYLES, STYLES, calls
from tests.support import require

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_case = pytest.mark.parametrize("case", one_of_each_layout(), ids=str)


def outcome(action, *arguments, **keywords):
    try:
        action(*arguments, **keywords)
    except se.StreamEvalError as error:
        return str(error)


def assert_like_the_full_path(template, sequence):
    """Return how many of the calls waited in a lane."""
    quick, full, waited = template.fresh(), template.fresh(), 0
    for call in sequence:
        found = outcome(quick.update, **call)
        waited += found is None and quick._store._lanes.open_lane is not None
        full._store._lanes.forget()
        assert found == outcome(full.update, **call), call
    assert quick.to_bytes() == full.to_bytes()
    return waited


def examples(case, n):
    random = np.random.default_rng(zlib.crc32(str(case).encode()))
    for kind in case.weights:
        yield case.rows(random, n) | {"sample_weight": kind and rows.weights(random, n, kind)}


@every_case
def test_every_style_gives_the_bits_of_the_full_path(case):
    require("torch")
    for turn, columns in enumerate(examples(case, 24)):
        for place, style in enumerate(STYLES):
            if place % len(case.weights) == turn or style == "Python scalars":
                size = 2 if style in BATCH_STYLES else 1
                assert_like_the_full_path(case.accumulator, calls(columns, style, size))


@every_case
def test_plain_calls_wait(case):
    columns = next(examples(case, 80))
    for style, size in [("Python scalars", 1), ("arrays", 2)]:
        sequence = calls(columns, style, size)
        assert assert_like_the_full_path(case.accumulator, sequence) > len(sequence) / 2


ODD_VALUES = [
    *(math.nan, math.inf, -math.inf, None, -1.0, -0.0, 0.5, 1.5, 7, True, 2**53 + 1, 2**64, 1e308),
    *("cat", "", b"dog", 1j, [], [1, 2], {}, (1,), np.float16(1), np.longdouble(1) / 3),
]


@every_case
def test_an_odd_value_is_taken_or_refused_in_its_own_call(case):
    *_, columns = examples(case, 12)
    usual = calls(columns, "Python scalars")
    odd = [
        usual[place % len(usual)] | {name: value}
        for name in usual[0]
        for place, value in enumerate(ODD_VALUES)
    ]
    for start in range(3):
        mixed = [call for pair in zip(odd[start::3], usual * 9, strict=False) for call in pair]
        assert_like_the_full_path(case.accumulator, usual + mixed)


@pytest.mark.parametrize("style", BATCH_STYLES)
def test_a_bad_row_in_a_small_batch_is_named(style):
    require("torch")
    scores = np.linspace(0, 1, 40)
    scores[[22, 33]] = np.nan, 1.5
    sequence = calls({"y_true": np.arange(40) % 2, "y_pred": scores}, style, 4)
    sequence.append(sequence[0] | {"y_pred": STYLES[style](scores[:3])})
    assert assert_like_the_full_path(se.LogLoss(), sequence) >= 3


def test_a_caller_may_reuse_its_arrays():
    metric, truth, prediction = se.MAE(), np.zeros(3), np.zeros(3)
    for value in range(10):
        prediction[:] = value
        metric.update(truth, prediction)
    assert metric.result() == 4.5


def test_lanes_fill_and_grow():
    random = np.random.default_rng(0)
    columns = rows.class_probabilities(random, 70_000)
    metric = se.Suite([se.Accuracy(), se.LogLoss()])
    for call in calls(columns, "arrays", 7):
        metric.update(**call)
    assert metric == metric.fresh().update(**columns)


def test_styles_that_take_turns_keep_the_order_of_rows():
    columns = rows.regression(np.random.default_rng(0), 90)
    each = [calls(columns, style) for style in ("Python scalars", "lists", "arrays")]
    sequence = [each[row // 2 % 3][row] for row in range(90)]
    assert assert_like_the_full_path(se.Rolling(se.MAE(), 7), sequence) > 70


@pytest.mark.parametrize(
    "metric",
    [
        se.GroupBy(se.Accuracy(), max_groups=9),
        se.GroupBy(se.Accuracy(missing="skip"), max_groups=9),
        se.GroupBy(se.Accuracy(ignore_label=2), max_groups=9),
        se.Windowed(se.GroupBy(se.Accuracy(), max_groups=9), "10s", retain=2),
    ],
    ids=str,
)
@pytest.mark.parametrize("key", [int, str, lambda n: ("a", int(n)), lambda n: {"k": str(n)}])
def test_the_group_past_the_limit_is_refused_in_its_own_call(metric, key):
    random = np.random.default_rng(0)
    sequence = [
        {
            "y_true": int(random.integers(3)),
            "y_pred": 1,
            "group": key(random.integers(2 + row // 9)),
        }
        | {"sample_weight": math.nan if row % 7 == 6 else 1.0}
        | ({"time": row / 4} if isinstance(metric, se.Windowed) else {})
        for row in range(200)
    ]
    assert assert_like_the_full_path(metric, sequence) > 30


@pytest.mark.parametrize(
    "moment",
    [
        lambda s: 1.7e9 + s,
        lambda s: dt.datetime(2024, 3, 1) + dt.timedelta(seconds=s),
        lambda s: dt.datetime.fromtimestamp(1.7e9 + s, dt.timezone(dt.timedelta(hours=2))),
        lambda s: np.datetime64("2024-03-01", "ns") + np.timedelta64(round(s * 1e9), "ns"),
    ],
)
def test_times_next_to_an_edge_fall_on_the_same_side(moment):
    offsets = [60 * minute + nudge for minute in range(12) for nudge in (-1e-6, -1e-9, 0, 1e-6)]
    sequence = [{"y_true": s, "y_pred": 0, "time": moment(s)} for s in offsets]
    assert assert_like_the_full_path(se.Windowed(se.MAE(), "1m", retain=20), sequence) > 40


def test_keys_that_python_calls_equal_stay_as_the_full_path_has_them():
    keys = [1, 1, 1, 1, True, 1.0, "1", None, np.int64(1), 2**63, 1]
    for first in (1, "1"):
        sequence = [{"y_true": 1, "y_pred": 0, "group": key} for key in [first] * 4 + keys]
        assert_like_the_full_path(se.GroupBy(se.MAE()), sequence)
    scores = [{0: 0.2, 1: 0.8}] * 4 + [{False: 0.2, True: 0.8}, {1: 0.2, 0: 0.8}, {0: 0.2, 1: 0.1}]
    assert_like_the_full_path(se.LogLoss(), [{"y_true": 1, "y_pred": row} for row in scores])


class RootError(se.MeanMetric):
    def term(self, y_true, y_pred):
        with np.errstate(invalid="ignore"):
            return np.sqrt(y_true - y_pred)


def test_a_users_term_refuses_a_row_in_its_own_call():
    sequence = [{"y_true": value, "y_pred": 0.0} for value in [1.0] * 9 + [-1.0, 4.0]]
    assert assert_like_the_full_path(RootError(), sequence) >= 6


SCALE = [1.0]


class Rescaled(se.MeanMetric):
    def term(self, y_true, y_pred):
        return abs(y_true - y_pred) * SCALE[0]


class Nested(se.MeanMetric):
    def term(self, y_true, y_pred):
        return [se.MAE().update(*row).result() for row in zip(y_true, y_pred, strict=True)]


def test_a_users_term_counts_as_it_was_at_the_call(monkeypatch):
    metric = se.GroupBy(Rescaled())
    for _ in range(100):
        metric.update(1.0, 0.0, group="a")
    monkeypatch.setitem(globals(), "SCALE", [100.0])
    assert metric.result() == {"a": 1}


def test_a_users_term_may_use_other_metrics():
    for metric in (Nested(), se.Rolling(Nested(), 3)):
        for _ in range(9):
            metric.update(1.0, 0.0)
        assert metric.result() == 1


def test_calls_that_only_look_like_tables():
    tags = se.F1(average="micro", multilabel=True, classes=["a", "b"])
    assert_like_the_full_path(tags, [{"y_true": [[], ["a"]], "y_pred": [["a"], ["a"]]}] * 5)
    rows = {"y_true": [1.0, 2.0], "y_pred": [1.0, 3.0]}
    keys = [{"x": "a", "y": "b"}] * 5 + [("a", "b")]
    assert_like_the_full_path(se.GroupBy(se.MAE()), [rows | {"group": key} for key in keys])


def test_endless_labels_are_not_remembered():
    metric = se.Rolling(se.Accuracy(), 10)
    for start in range(0, 60_000, 1000):
        labels = list(map(str, range(start, start + 1000)))
        metric.update(labels, labels)
    [lane] = metric._store._lanes._lanes.values()
    assert max(len(slot.known) for slot in lane.slots) < 20_000


@pytest.mark.parametrize("style", ROW_STYLES)
def test_threads_lose_no_row(style):
    require("torch")
    columns = rows.binary_labels(np.random.default_rng(0), 2000)
    metric, sequence = se.F1(), calls(columns, style)

    def feed(reading):
        for call in sequence:
            metric.update(**call)
            if reading:
                metric.result()

    threads = [threading.Thread(target=feed, args=[place % 2]) for place in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert metric.count == 8000
    assert metric.result() == metric.fresh().update(**columns).result()
