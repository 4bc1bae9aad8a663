"""Windows of days, weeks and months on the clock of a zone."""

import datetime as dt
import pickle
from collections import Counter
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streameval as se
from tests.support import require

HOUR = dt.timedelta(hours=1)
BERLIN = ZoneInfo("Europe/Berlin")
# Each has a year with: changes at night; a missing midnight; a repeated midnight; a change of
# half an hour; a day left out; an offset that changed for good; clocks set back over midnight.
YEARS = {
    "Europe/Berlin": 2024,
    "America/Sao_Paulo": 2017,
    "America/Havana": 2023,
    "Australia/Lord_Howe": 2023,
    "Pacific/Apia": 2011,
    "Asia/Kathmandu": 1985,
    "Asia/Tokyo": 1950,
    "America/St_Johns": 2005,
}


def year_of(zone):
    start = pd.Timestamp(YEARS[zone], 1, 10, tz="UTC")
    return pd.date_range(start, periods=366 * 96, freq="15min").tz_convert(zone)


def windows(times, *arguments, **options):
    windowed = se.Windowed(se.MAE(), *arguments, retain=None, **options)
    seconds = np.array([time.timestamp() for time in times])
    return windowed.update(np.ones(len(times)), np.zeros(len(times)), time=seconds)


def lengths(windowed):
    return [(window.end - window.start) / HOUR for window in windowed.history()]


def around(day, zone="Europe/Berlin", hours=24):
    return pd.date_range(day, periods=hours, freq="h", tz=zone)


@pytest.mark.parametrize("zone", list(YEARS)[:-1])
@pytest.mark.parametrize(
    ("window", "origin", "period"),
    [
        ("1d", None, "D"),
        ("1w", "2026-01-05", "W-SUN"),
        ("1mo", None, "M"),
        ("3mo", dt.date(2001, 2, 1), "Q-JAN"),
    ],
)
def test_windows_are_the_periods_of_pandas(zone, window, origin, period):
    times = year_of(zone)
    expected = Counter(times.tz_localize(None).to_period(period))
    history = windows(times, window, timezone=zone, origin=origin).history()
    assert {pd.Period(w.start.replace(tzinfo=None), period): w.count for w in history} == expected


@pytest.mark.parametrize("zone", YEARS)
@pytest.mark.parametrize(
    ("window", "every", "origin"),
    [
        ("1h", None, None),
        ("6h", None, None),
        ("1d", None, "2020-01-01T02:30"),
        ("7d", "1d", None),
        ("1d", "3h", None),
        ("3mo", "1mo", "2020-01-15T06:00"),
    ],
)
def test_each_window_holds_the_rows_between_its_ends(zone, window, every, origin):
    year = year_of(zone)
    offsets = (year.tz_localize(None) - year.tz_convert(None)).to_numpy()
    changes = np.flatnonzero(np.diff(offsets))
    times = year[np.unique((changes[:, None] + np.arange(-200, 200)).clip(0, len(year) - 1))]
    for each in windows(times, window, every, timezone=zone, origin=origin).history():
        assert each.count == ((times >= each.start) & (times < each.end)).sum()
        assert each.start.utcoffset() == each.start.astimezone(ZoneInfo(zone)).utcoffset()


@pytest.mark.parametrize(
    ("day", "zone", "window", "hours"),
    [
        ("2024-03-31", "Europe/Berlin", "1d", [23, 24]),
        ("2024-10-27", "Europe/Berlin", "1d", [25]),
        ("2024-03-31", "Europe/Berlin", "6h", [5, 6, 6, 6, 6]),
        ("2024-10-27", "Europe/Berlin", "6h", [7, 6, 6, 6]),
        ("2024-03-31", "Europe/Berlin", "1h", [1] * 24),
        ("2024-10-27", "Europe/Berlin", "1h", [1] * 24),
        ("2017-10-14 12:00", "America/Sao_Paulo", "1d", [24, 23]),
        ("2023-11-04 12:00", "America/Havana", "1d", [24, 25]),
        ("2024-03-10", "Europe/Berlin", "1mo", [31 * 24 - 1]),
    ],
)
def test_windows_stretch_and_shrink_with_the_clock(day, zone, window, hours):
    assert lengths(windows(around(day, zone), window, timezone=zone)) == hours


@pytest.mark.parametrize("zone", ["Asia/Kathmandu", "Australia/Lord_Howe", "+05:30"])
def test_hours_start_on_the_zones_hour(zone):
    times = pd.date_range("2023-01-01", periods=12, freq="30D", tz="UTC")
    assert {w.start.minute for w in windows(times, "1h", timezone=zone).history()} == {0}


def test_a_day_whose_midnight_is_missing_starts_when_the_clocks_jump():
    noon = [dt.datetime(2017, 10, 15, 15, tzinfo=dt.UTC)]
    [day] = windows(noon, "1d", timezone="America/Sao_Paulo").history()
    assert day.start.isoformat() == "2017-10-15T01:00:00-02:00"


def test_at_finds_the_local_day():
    daily = se.Windowed(se.MAE(), "1d", timezone=BERLIN)
    daily.update([1, 3], [0, 0], time=np.array(["2024-06-01T21:59", "2024-06-01T22:00"], "M8[m]"))
    assert daily.result(dt.datetime(2024, 6, 1, 23, 59, tzinfo=BERLIN)) == 1
    assert daily.result(dt.datetime(2024, 6, 2, tzinfo=BERLIN)) == 3


def test_equal_cuts_are_one_configuration():
    mondays = [
        "2026-01-05",
        dt.date(1931, 6, 1),
        np.datetime64("2024-07-01"),
        pd.Timestamp("2024-07-01", tz=BERLIN),
        "2024-06-30T22:00Z",
    ]
    weeks = [se.Windowed(se.MAE(), "1w", timezone=BERLIN, origin=day) for day in mondays]
    assert len({week.to_bytes() for week in weeks}) == 1
    plain = se.Windowed(se.MAE(), "1d")
    assert se.Windowed(se.MAE(), "1d", timezone="UTC", origin="2020-02-02") == plain
    for other in ({"timezone": BERLIN}, {"origin": "2020-01-01T06:00"}):
        with pytest.raises(se.MergeError, match=f"{next(iter(other))} is"):
            plain.merge(se.Windowed(se.MAE(), "1d", **other))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(-2 * 10**9, 17 * 10**8), min_size=2, max_size=8),
    st.sampled_from([*YEARS, "-03:30"]),
    st.sampled_from(["7m", "1h", "5h", "1d", "2mo"]),
)
def test_any_split_gives_the_same_bytes(seconds, zone, window):
    empty = se.Windowed(se.MAE(), window, timezone=zone, origin="2020-03-04T05:06")
    whole = empty.fresh().update(seconds, [0] * len(seconds), time=seconds)
    shards = [pickle.loads(pickle.dumps(empty.fresh().update(s, 0, time=s))) for s in seconds]
    assert se.merge(shards).to_bytes() == whole.to_bytes()
    for each in whole.history():
        assert each.count == sum(
            each.start.timestamp() <= s < each.end.timestamp() for s in seconds
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timezone": "europe/berlin"}, "try 'Europe/Berlin'"),
        ({"timezone": "localtime"}, "must be a zone"),
        ({"timezone": 9}, "must be a zone"),
        ({"origin": "Monday"}, "must be a date"),
        ({"origin": "2024-01-31"}, "not every month"),
        ({"every": "1d"}, "both in months"),
        ({"every": "2mo"}, "must divide"),
        ({"every": "0mo"}, "positive"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(se.InputError, match=message):
        se.Windowed(se.MAE(), "3mo", **options)


def test_every_outlet_tells_the_repeated_hour_from_the_first():
    times = around("2024-10-27", hours=5)
    hourly = windows(times, "1h", timezone=BERLIN)
    assert pd.DataFrame(hourly.to_rows()).window.tolist() == times.tolist()
    frame = require("polars").DataFrame(hourly.to_rows())
    assert frame["window"].dt.epoch("s").to_list() == [time.timestamp() for time in times]
    utc = times.tz_convert("UTC")
    assert list(hourly.to_flat_dict()) == [f"mae/{time:%Y-%m-%dT%H%M%S}Z" for time in utc]
    for text in ("(Europe/Berlin)", "2024-10-27 02:00 +0200", "2024-10-27 02:00 +0100"):
        assert text in hourly._repr_html_()


@pytest.mark.parametrize(("window", "step"), [("1d", "D"), ("1mo", "MS")])
def test_a_plot_breaks_its_line_only_where_a_window_is_missing(window, step):
    require("matplotlib")
    times = pd.date_range("2024-10-24", periods=8, freq=step, tz=BERLIN).delete(6)
    ax = se.plot(windows(times, window, timezone=BERLIN))
    assert np.flatnonzero(np.isnan(ax.lines[0].get_ydata())).tolist() == [6]
    assert ax.get_xlabel() == f"Start of the {window} window (Europe/Berlin)"


def test_the_report_names_the_zone_and_the_local_days(tmp_path):
    require("matplotlib")
    months = se.Windowed(se.GroupBy(se.MAE()), "1mo", timezone="Asia/Tokyo")
    times = pd.to_datetime(["2025-02-28T14:59Z", "2025-02-28T15:00Z"])
    se.write_report(months.update([1, 2], [0, 0], time=times, group="a"), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert all(
        text in page for text in ("window from (Asia/Tokyo)", ">2025-02-01<", ">2025-03-01<")
    )


@pytest.mark.parametrize("days", [dt.date(2024, 3, 1), "2024-03-01", [pd.Timestamp("2024-03")] * 2])
def test_dates_that_fall_on_the_day_before_are_pointed_out(days, tmp_path):
    values, west = [1] * np.size(days), {"window": "1mo", "timezone": "America/New_York"}
    with pytest.warns(se.MetricWarning, match="fall on the day before"):
        se.Windowed(se.Mean(), **west).update(values, time=days)
    monitor = se.Monitor(tmp_path / "store.db", se.MAE(), **west)
    with pytest.warns(se.MetricWarning, match="fall on the day before"):
        monitor.log_predictions(range(len(values)), values, time=days)
    east = se.Windowed(se.Mean(), "1mo", timezone=BERLIN).update(values, time=days)
    assert east.history()[0].start.month == 3


def test_a_fixed_offset_is_not_the_zone_that_it_is_named_after():
    daily = se.Windowed(se.Mean(), "1d", timezone=dt.timezone(HOUR, "CET"))
    [day] = daily.update(1, time="2024-07-27T22:30Z").history()
    assert day.start.isoformat() == "2024-07-27T00:00:00+01:00"
