import datetime as dt
import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streameval as se
from streameval.inputs.arguments import CHUNK_ROWS

NOON = dt.datetime(2024, 3, 1, 12, tzinfo=dt.UTC)
HOUR = dt.timedelta(hours=1)
ELSEWHERE = NOON.astimezone(dt.timezone(5.5 * HOUR))


@pytest.mark.parametrize(
    "moment",
    [
        NOON,
        NOON.replace(tzinfo=None),
        ELSEWHERE,
        [ELSEWHERE],
        NOON.timestamp(),
        NOON.timestamp() + 3599.9999998,
        [int(NOON.timestamp())],
        np.datetime64("2024-03-01T12:59:59.999999999"),
        pd.Timestamp(ELSEWHERE),
        pd.Series([NOON]).dt.tz_convert("Asia/Tokyo"),
        pl.Series([NOON]).dt.convert_time_zone("Asia/Tokyo"),
        pa.array([NOON], pa.timestamp("ms", "Asia/Tokyo")),
        pa.scalar(NOON),
    ],
    ids=lambda moment: type(moment).__name__,
)
def test_every_kind_of_time_finds_its_window(moment):
    [window] = se.Windowed(se.MAE(), HOUR).update([0], [1], time=moment).history()
    assert (window.start, window.end, window.count, window.result) == (NOON, NOON + HOUR, 1, 1)


@pytest.mark.parametrize(
    ("moment", "cause"),
    [
        (NOON.timestamp() * 1000, "milliseconds"),
        (time.time() + 3 * 86_400, "1d ahead of the clock$"),
        (np.datetime64("9999-01-01"), "ahead of the clock"),
        (-1e300, "before the year 1000"),
        ("March 1", "expected datetimes or epoch seconds"),
        (np.datetime64("NaT", "s"), "time is missing"),
        (None, "time is missing"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_bad_time_is_refused(moment, cause):
    with pytest.raises(se.InputError, match=cause):
        se.Windowed(se.MAE(), "1h").update(0, 1, time=moment)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: se.Windowed(se.MAE(), 60), "duration"),
        (lambda: se.Windowed(se.MAE(), "0s"), "positive"),
        (lambda: se.Windowed(se.MAE(), "1h", every="7m"), "must divide"),
        (lambda: se.Windowed(se.MAE(), "365d", every="1s"), "limited to"),
        (lambda: se.Windowed(se.GroupBy(se.Rolling(se.MAE(), 3)), "1h"), "another window"),
        (lambda: se.Rolling(se.Suite([se.Windowed(se.MAE(), "1h")]), 3), "another window"),
        (lambda: se.Rolling(se.MAE(), 0), "size"),
    ],
)
def test_a_bad_window_is_refused(build, cause):
    with pytest.raises(se.InputError, match=cause):
        build()


def test_sliding_windows_match_their_rows():
    random = np.random.default_rng(0)
    times, errors = random.choice(random.uniform(-3000, 9000, 60), 400), random.random(400)
    sliding = se.Windowed(se.MAE(), "10m", every="1m", retain=None).update(
        errors, 0 * errors, time=times
    )
    assert len(sliding.history()) == len(set(times // 60))
    for window in sliding.history():
        inside = errors[(window.start.timestamp() <= times) & (times < window.end.timestamp())]
        expected = se.MAE().update(inside, 0 * inside)
        last_moment = window.end - dt.timedelta(microseconds=1)
        assert (window.count, window.result) == (expected.count, expected.result())
        assert (sliding.result(at=last_moment), sliding.snapshot(last_moment)) == (
            window.result,
            expected,
        )
    assert np.isnan(sliding.result(at=1e6))


def test_a_window_that_lost_rows_is_never_shown():
    sliding = se.Windowed(se.MAE(), "2m", every="1m", retain=1)
    sliding.update([0] * 3, [1, 2, 4], time=[0, 60, 120]).update(0, 8, time=1)
    assert (sliding.retain, sliding.count, sliding.expired) == (2, 2, 2)
    assert [window.result for window in sliding.history()] == [3]
    with pytest.raises(se.InputError, match="retain="):
        sliding.result(at=60)


@pytest.mark.parametrize("size", [5, CHUNK_ROWS + 7])
def test_rolling_over_batches_larger_than_a_chunk(size):
    values = np.random.default_rng(0).normal(size=2 * CHUNK_ROWS + 3)
    recent = se.Rolling(se.R2(), size).update(1.0, 2.0).update(values, values[::-1])
    assert recent.snapshot() == se.R2().update(values[-size:], values[::-1][-size:])


def test_rolling_keeps_the_order_of_calls_of_different_shapes():
    recent = se.Rolling(se.MAE(), 2)
    for error in range(30):
        recent.update(0, error) if error % 3 else recent.update(
            np.zeros(1), np.array([error]), sample_weight=np.ones(1)
        )
    assert recent.result() == 28.5
    assert recent == se.Rolling(se.MAE(), 2).update([0, 0], [28, 29])


def test_rolling_forgets_a_huge_weight():
    recent = se.Rolling(se.Accuracy(), 2).update(1, 1, sample_weight=1e60)
    for predicted in (1, 0):
        recent.update(1, predicted, sample_weight=0.1).result()
    assert recent.result() == 0.5


def test_rolling_forgets_labels_that_left():
    recent = se.Rolling(se.Accuracy(), 3)
    for number in range(500):
        recent.update(f"label {number}", "label 499").result()
    table = recent._store.contents().states.states[0].states().states[1]
    assert recent.result() == 1 / 3
    assert len(table._vocabularies[0]) < 50


def test_rolling_saves_rows_given_as_mappings():
    recent = (
        se.Rolling(se.ROCAUC(), 3).update(1, {1: 0.2}).update(0, {}).update(1, {0: 0.4, 1: 0.6})
    )
    assert se.from_bytes(recent.to_bytes()).update(0, {1: 0.7}).result() == 0.5


def test_a_snapshot_counts_no_rows_left_out_of_other_windows():
    metric, rows = se.MAE(missing="skip"), ([None, 0], [1, 1])
    expected = metric.fresh().update(0, 1)
    assert se.Rolling(metric, 1).update(*rows).snapshot() == expected
    assert se.Windowed(metric, "1m").update(*rows, time=[0, 60]).snapshot() == expected


def test_a_missing_moment_is_no_window():
    with pytest.raises(se.InputError, match="at must be a time, not NaT"):
        se.Windowed(se.MAE(), "1h").result(at=pd.NaT)


@pytest.mark.parametrize("read", [se.Windowed.result, se.Windowed.history])
def test_windows_give_the_warnings_of_what_they_wrap(read):
    hourly = se.Windowed(se.GroupBy(se.MAE()), "1h")
    hourly.update([1, 2], [0, 0], group=["medium", "MEDIUM"], time=0)
    with pytest.warns(se.MetricWarning, match="different groups"):
        read(hourly)
