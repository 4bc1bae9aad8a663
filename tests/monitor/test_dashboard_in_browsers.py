"""The dashboard in use. One server outlives many stores, each made where the last was deleted."""

import datetime as dt
import json
import signal
import time
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

import streameval as se
from tests.browser import PHONE
from tests.monitor import browsers
from tests.monitor.rows import HOUR, START, score
from tests.monitor.serving import started

MARKUP = '<img src=x onerror=alert(1)>"\\\n{{ 1 + 1 }}'
LONG = "customers_of_the_premium_plan_in_north_america"
PLOT, READOUT, VALUE = (f"#chart-accuracy .{part}" for part in ("plot", "readout", "value"))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "fraud.db"
    se.Monitor(path, se.Accuracy()).close()
    with started("serve", path, "--port", 0) as process:
        yield SimpleNamespace(path=path, process=process, url=process.stdout.readline().strip())


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def user(request):
    with getattr(browsers, request.param)() as user:
        yield user


def delete(path):
    for file in path.parent.iterdir():
        file.unlink()


@pytest.fixture
def monitor(server):
    """Twenty hours, in the last five of which one group has fallen."""
    delete(server.path)
    with se.Monitor(server.path, se.Suite(accuracy=se.Accuracy(), mae=se.MAE())) as monitor:
        monitor.add_alert("accuracy", below=0.9, per_group=True, name="low")
        ids = np.arange(20 * 700)
        hours, rows = np.divmod(ids, 700)
        is_right = np.where(rows < 200, rows < np.where(hours < 15, 192, 100), rows < 660 + hours)
        groups = np.where(rows < 200, LONG, MARKUP)
        monitor.log_predictions(-1 - ids, 1.0 * is_right, time=START + hours * HOUR, group=groups)
        monitor.log_labels(-1 - ids, np.ones(len(ids)))
        monitor.check_alerts()
        yield monitor


@pytest.fixture
def page(user, server, monitor):
    page = user.page.open(server.url)
    yield page
    assert (page.texts("img"), page.dialogs) == ([], [])
    assert all(request.startswith(server.url) for request in page.requests)


def hour(number):
    return dt.datetime.fromtimestamp(START + number * HOUR, dt.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def query(page):
    return {k: v[0] for k, v in parse_qs(urlsplit(page.evaluate("location.href")).query).items()}


def wait_for(page, selector, text):
    page.wait_for(
        f"document.querySelector({json.dumps(selector)}).innerText.includes({json.dumps(text)})", 30
    )


def wait_for_windows(page, count):
    page.wait_for(f"document.querySelector('.plot').getAttribute('aria-valuemax') == {count}", 30)


def come_back(page):
    """Spare the wait for the next refresh, as a return to the tab does."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def accuracy(number):
    return f"{((192 if number < 15 else 100) + 460 + number) / 700:.4f}"


def test_from_an_alert_to_its_group_and_back(user, page):
    assert page.texts(VALUE) == [accuracy(19)]
    user.click("#firing a")
    wait_for(page, "#view h2", LONG)
    assert query(page) == {"start": hour(0), "at": hour(15), "group": LONG, "metric": "accuracy"}
    assert page.texts(VALUE) == ["0.5000"]
    user.click("#groups tbody tr:nth-child(2) a")
    wait_for(page, "#view h2", "<img src=x")
    assert page.texts(VALUE) == ["0.9500"]
    assert page.open(page.evaluate("location.origin + location.search")).texts(VALUE) == ["0.9500"]
    user.click("#all-rows")
    wait_for(page, VALUE, accuracy(15))
    page.evaluate("history.back()")
    wait_for(page, VALUE, "0.9500")
    assert not page.errors


def test_reading_and_zooming_by_pointer(user, page):
    assert page.texts("#chart-accuracy .x") == ["Nov 15", "06:00", "12:00", "18:00"]
    user.point(PLOT, 3.5 / 20)
    wait_for(page, READOUT, accuracy(3))
    assert "2023-11-15 01:00 to 02:00 UTC, 700 of 700 labelled" in page.texts(READOUT)[0]
    assert page.texts("#chart-signal\\%3Apredictions .readout b") == ["700"]
    user.drag(PLOT, 12.5 / 20, 16.5 / 20)
    wait_for_windows(page, 5)
    assert query(page) == {"start": hour(12), "end": hour(17)}
    user.click(PLOT, 0.3)
    wait_for(page, VALUE, accuracy(13))
    assert page.texts("#groups tbody td:nth-child(2)") == ["0.9600", "0.9460"]
    user.click("#earlier")
    page.wait_for("document.getElementById('start').value.startsWith('2023-11-15T08:00')")
    page.evaluate("document.getElementById('start').value = '2023-11-15T00:00'")
    user.click("#show")
    wait_for_windows(page, 13)
    assert page.evaluate("document.getElementById('start').value").startswith("2023-11-15T00:00")
    user.click("#last-6h")
    wait_for_windows(page, 6)
    assert not page.errors


def test_the_keyboard_keeps_its_place(user, page, monitor):
    page.evaluate("document.getElementById('show').focus()")
    user.press("Tab", "Home", "ArrowRight", "ArrowRight", "ArrowLeft")
    wait_for(page, READOUT, accuracy(1))
    monitor.add_alert("mae", above=0.01)
    monitor.remove_alert("low")  # so the charts change places
    come_back(page)
    wait_for(page, "#charts > :first-child h3", "mae")
    user.press("ArrowRight")
    assert accuracy(2) in page.evaluate("document.activeElement.getAttribute('aria-valuetext')")
    user.press("Enter")
    wait_for(page, VALUE, accuracy(2))
    user.press("+")
    wait_for_windows(page, 8)
    user.press("-")
    wait_for_windows(page, 16)


def test_a_phone(user, page, server):
    page.open(server.url, PHONE)
    assert not page.overflows()
    user.tap(PLOT, 16.5 / 20)
    wait_for(page, READOUT, accuracy(16))
    assert query(page) == {}
    user.tap(f"{READOUT} a", 0.2)
    wait_for(page, VALUE, accuracy(16))
    name, *numbers = page.evaluate(
        "[...document.querySelector('#groups tbody tr').children]"
        ".map(cell => cell.getBoundingClientRect().toJSON())"
    )
    assert name["width"] > 300
    assert len(numbers) == 5
    assert all(0 < box["left"] < box["right"] <= name["right"] for box in numbers)
    assert all(0 <= box["top"] - name["bottom"] < 60 for box in numbers)


def test_it_refreshes_under_a_selection_and_says_when_it_cannot(user, page, server, monitor):
    user.drag("#health th", 0.02, 0.9)
    selected = page.evaluate("getSelection().toString()")
    assert "ched rows" in selected
    score(monitor, 20, 0.1, group=LONG)
    wait_for(page, "#firing .now", "is 0.1000")
    assert page.evaluate("getSelection().toString()") == selected

    server.process.send_signal(signal.SIGSTOP)
    try:
        stopped = time.monotonic()
        wait_for(page, "#stale:not([hidden])", "The server does not answer")
        assert time.monotonic() - stopped < 20
        assert page.evaluate("document.title") == "(stale) (1 firing) fraud.db · streameval"
        top = "document.getElementById('stale').getBoundingClientRect().top"
        assert page.evaluate(f"[scrollY > 500, Math.round({top})]") == [True, 0]
    finally:
        server.process.send_signal(signal.SIGCONT)
    page.wait_for("document.getElementById('stale').hidden && !document.title.includes('stale')")


def test_a_store_that_is_deleted_and_made_again(user, page, server, monitor):
    monitor.close()
    delete(server.path)
    come_back(page)
    wait_for(page, "#stale:not([hidden])", "cannot be opened")
    with se.Monitor(server.path, se.Accuracy()) as again:
        again.add_alert("accuracy", below=0.9, per_group=True)
        come_back(page)
        wait_for(page, "#awaited", "streameval monitor ingest fraud.db predictions")
        for group in range(8):
            score(again, 0, 0.1 * (8 - group), group=f"g{group}")
        again.check_alerts()
    come_back(page)
    wait_for(page, VALUE, "0.4500")
    user.click("#more-firing summary")
    come_back(page)
    user.click("#more-firing li:last-child a")
    wait_for(page, VALUE, "0.8000")
    assert page.evaluate("document.getElementById('more-firing').open")
