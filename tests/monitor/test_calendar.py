"""A monitor whose windows follow the calendar of a zone."""

import json

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.cli import main
from tests.monitor.serving import fetch, served
from tests.support import require

BERLIN = "Europe/Berlin"
TIMES = pd.date_range("2024-10-25", "2024-11-02", freq="30min", tz=BERLIN)
ERRORS = np.arange(len(TIMES), dtype=float)


def filled(path, *arguments, **options):
    monitor = se.Monitor(path, se.MAE(), *arguments, label_wait="30d", **options)
    monitor.log_predictions(range(len(TIMES)), ERRORS, time=TIMES)
    monitor.log_labels(range(len(TIMES)), ERRORS * 0)
    return monitor


@pytest.mark.parametrize(("window", "rule"), [("1h", "h"), ("1d", "D"), ("1mo", "MS")])
def test_the_windows_are_those_of_pandas(window, rule, path):
    filled(path, window, timezone=BERLIN).close()
    monitor, expected = se.Monitor(path), pd.Series(ERRORS, TIMES).resample(rule).mean()
    assert {w.start.isoformat(): w.result for w in monitor.history()} == {
        start.isoformat(): value for start, value in expected.items()
    }
    assert monitor.result(expected.index[1]) == expected.iloc[1]
    offline = se.Windowed(se.MAE(), window, timezone=BERLIN)
    assert monitor.snapshot() == offline.update(ERRORS * 0, ERRORS, time=TIMES)


def test_an_alert_is_dated_by_the_end_of_the_local_day(path):
    monitor = filled(path, "1d", timezone=BERLIN)
    monitor.add_alert("mae", above=1, min_rows=1, margin=0)
    [alert] = monitor.alerts()
    assert alert.time.isoformat() == "2024-11-03T00:00:00+01:00"


def test_a_store_names_no_parameter_that_its_user_left_alone(path):
    metric = se.GroupBy(se.Suite(auc=se.ROCAUC(), f1=se.F1(average="macro")))
    with se.Monitor(path, metric)._reading() as store:
        settings = store.tables.text("settings").decode()
    assert "macro" in settings
    assert "from_logits" not in settings
    se.Monitor(path, metric).close()


def test_a_calendar_that_is_given_must_agree(path):
    se.Monitor(path, se.MAE(), "1w", timezone=BERLIN, origin="2026-01-05").close()
    se.Monitor(path, origin="2024-06-30T22:00Z").close()
    for name, value in {"timezone": "UTC", "origin": "2026-01-01", "window": "1mo"}.items():
        with pytest.raises(se.InputError, match=f"{name} is"):
            se.Monitor(path, **{name: value})


def test_the_command_and_the_dashboard_name_the_zone(path, capsys):
    require("starlette")
    options = ["-m", "mae", "--window", "1mo", "--timezone", BERLIN, "--label-wait", "30d"]
    assert main(["monitor", "init", str(path), *options]) == 0
    with se.Monitor(path) as monitor:
        monitor.log_predictions([1, 2], [0, 0], time=TIMES[:2])
        monitor.log_labels([1, 2], [1, 2])
    span = "2024-10-01 00:00{0} +0200 to 2024-11-01 00:00{0} +0100 Europe/Berlin"
    main(["monitor", "status", str(path)])
    assert span.format(":00") in capsys.readouterr().out
    main(["monitor", "status", str(path), "--format", "json"])
    assert json.loads(capsys.readouterr().out)["window"]["end"] == "2024-11-01T00:00:00+01:00"
    with served(path) as url:
        page = fetch(url)
    assert f"1mo windows in {BERLIN}" in page
    assert span.format("").removesuffix(f" {BERLIN}") in page
