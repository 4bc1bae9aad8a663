"""Times as text, labels as bytes, and names that are nearly the same."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import streameval as se
from streameval.inputs.twins import near_twins, twins_text
from tests.support import require

NOON = dt.datetime(2025, 6, 1, 12, tzinfo=dt.UTC)


def windows(times):
    size = len(times)
    return se.Windowed(se.MAE(), "1h").update([1] * size, [0] * size, time=times)


@pytest.mark.parametrize(
    "text",
    [
        "2025-06-01T12:00:00Z",
        "2025-06-01 12:00",
        " 2025-06-01 12:00:00.123456789 UTC",
        "2025-06-01 12:00:00GMT",
        "2025-06-01T14:00:00+02:00",
        "2025-06-01 14:00:00 +0200",
        "2025-06-01 12:00:00 +0000 UTC",
        "2025-06-01 13:00:00 Europe/London",
        "2025-06-01 13:00:00 Etc/GMT-1",
        "2025-06-01T14:00+02:00[Europe/Berlin]",
        "2025/06/01 12:00",
        "2025.6.1 14:00:00 UTC+2",
        "2025-6-1 9:00:00 GMT-03:00",
        "20250601T120000Z",
    ],
)
def test_a_time_may_be_text(text):
    assert windows([text, text]) == windows([NOON, NOON])
    single = se.Windowed(se.MAE(), "1h").update(1, 0, time=text).update(1, 0, time=text)
    assert single == windows([NOON, NOON])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *[(f"2025-06-01 12:00:00 {zone}", "ambiguous") for zone in ("BST", "IST", "CST", "CET")],
        ("2025-06-01 12:00:00 Mars/Olympus", "unknown"),
        ("01/06/2025", "ISO 8601"),
        ("1701011201230", "ISO 8601"),
        ("2025-13-01", "ISO 8601"),
    ],
)
def test_text_that_is_no_certain_time_is_refused_by_row(text, cause):
    with pytest.raises(se.InputError, match=f"at row 1: .*{cause}"):
        windows(["2025-06-01", text])


@pytest.mark.parametrize("container", [list, np.array])
def test_the_repeated_autumn_hour_is_two_hours(container):
    first = dt.datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"))
    times = container([first, first.replace(fold=1)])
    utc = [dt.datetime(2024, 10, 27, hour, 30, tzinfo=dt.UTC) for hour in (0, 1)]
    assert windows(times) == windows(utc)
    assert len(se.GroupBy(se.MAE()).update([1, 1], [0, 0], group=times)) == 2


def as_bytes(kind, labels):
    values = [label.encode() for label in labels]
    if kind in ("list", "numpy"):
        return values if kind == "list" else np.array(values)
    if kind in ("pandas", "polars"):
        return require(kind).Series(values)
    pa = require("pyarrow")
    return pa.array(values, getattr(pa, kind)())


@pytest.mark.parametrize(
    "kind", ["list", "numpy", "pandas", "polars", "binary", "large_binary", "binary_view"]
)
def test_bytes_are_text(kind):
    truth, predicted = ["thé", "café", "thé"], ["thé", "thé", "thé"]
    found = se.F1(pos_label="thé".encode()).update(as_bytes(kind, truth), predicted)
    assert found == se.F1(pos_label="thé").update(truth, predicted)
    assert found.result() == 0.8


def test_bytes_that_are_no_text_are_refused():
    with pytest.raises(se.InputError, match="y_true holds bytes that are not UTF-8"):
        se.Accuracy().update([b"\xe9"], ["a"])


def test_near_twins_differ_in_case_spacing_or_form():
    assert near_twins(["medium", "large", "MEDIUM", 1, None]) == [("medium", "MEDIUM")]
    assert near_twins([("a", "x"), ("a ", "y"), ("a ", "A")]) == [("a", "a ")]
    [accents] = near_twins(["\xe9", "e\u0301", "e"])
    assert twins_text(accents) == r"'\xe9' and 'e\u0301'"


def test_the_end_of_a_day_and_a_repeated_hour_in_text():
    def start(text):
        return se.Windowed(se.Mean(), "1m").update(1, time=text).history()[0].start.isoformat()

    assert start("2024-01-01 24:00:00") == start("2024-01-01T24:00Z") == start("2024-01-02")
    with pytest.raises(se.InputError, match="expected datetimes"):
        start("2024-01-01 24:00:01")
    with pytest.warns(se.MetricWarning, match="came twice in Europe/Berlin"):
        assert start("2024-10-27 02:30 Europe/Berlin") == "2024-10-27T01:30:00+00:00"
