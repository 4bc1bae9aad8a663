"""What the dashboard's page and its JSON say. The browsers' part has a file of its own."""

import datetime as dt
import json
import math
import re
import shlex
import time
from html.parser import HTMLParser
from urllib.parse import parse_qsl, quote, urlsplit
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest
from sklearn import metrics as sk

import streameval as se
from streameval.cli import main
from streameval.compose.grid import Grid, Length
from streameval.monitor.serve.answers import Answers
from streameval.monitor.serve.charts import Axis, Scale, Track
from streameval.monitor.serve.dashboard import Dashboard
from streameval.monitor.serve.series import Shown
from streameval.monitor.serve.views import BadView, View
from streameval.monitor.store import panes
from streameval.results.text import number_text
from tests.monitor.rows import HOUR, START, batch, predict, score, suite
from tests.monitor.test_signals import log, rows

NOW = (time.time() - START) // HOUR  # the present, as an hour of `score`


class Seen(HTMLParser):
    """A page, with its elements by id."""

    def __init__(self, monitor, query="", dashboard=None):
        super().__init__()
        self._builder = TreeBuilder()
        with monitor._reading() as store:
            dashboard = dashboard or Dashboard("fraud.db", seconds=math.inf)
            html, self.is_sound = dashboard.page(store, parse_qsl(query))
        self.feed(html)
        self.root = self._builder.close()
        self.ids = {each.get("id"): each for each in self.root.iterfind(".//*[@id]")}

    def handle_starttag(self, tag, attributes):
        self._builder.start(tag, {name: value or "" for name, value in attributes})
        if tag in ("meta", "link", "input"):
            self._builder.end(tag)

    def handle_endtag(self, tag):
        self._builder.end(tag)

    def handle_data(self, data):
        self._builder.data(data)

    def all(self, name, path="."):
        return [" ".join("".join(e.itertext()).split()) for e in self.ids[name].iterfind(path)]

    def __getitem__(self, name):
        return self.all(name)[0]

    def figures(self, chart, kind="value"):
        return self.all(f"chart-{quote(chart)}", f".//span[@class='{kind}']")

    def readings(self, chart):
        plot = self.ids[f"chart-{quote(chart)}"].find(".//*[@data-readings]")
        return json.loads(plot.get("data-readings"))

    def links(self, name, path=".//a"):
        return [urlsplit(each.get("href")).query for each in self.ids[name].iterfind(path)]

    @property
    def charts(self):
        return [each.get("id").removeprefix("chart-") for each in self.ids["charts"]]

    @property
    def groups(self):
        return self.all("groups", ".//tbody/tr/th/a")


def answer(monitor, route, query=""):
    with monitor._reading() as store:
        return getattr(Answers(), route)(store, View.of(parse_qsl(query)))


@pytest.fixture
def monitor(path):
    return se.Monitor(path, se.Accuracy())


def test_the_banner_has_the_current_value_and_when_it_fired(path, wait):
    monitor = se.Monitor(path, se.Accuracy(), "1d")
    monitor.add_alert("accuracy", below=0.9, per_group=True)
    for day, accuracy in (-2, 0.95), (-1, 0.85), (0, 0.1):
        score(monitor, NOW + 24 * day, accuracy, 2000, group="fr")
    wait(3 * HOUR)
    fired = monitor.alerts()[0].raised_at.strftime("%Y-%m-%d %H:%M UTC")
    banner = Seen(monitor)["firing"]
    assert "Now accuracy for fr is 0.1000" in banner
    assert f"Fired 3 hours ago, at {fired}: accuracy for fr is 0.8500" in banner


@pytest.mark.parametrize(("predicted", "labelled"), [(1000, 1), (1000, 300), (2, 2)])
def test_a_partial_window_does_not_speak_for_the_monitor(monitor, predicted, labelled):
    score(monitor, 0, 0.2, group="fr")
    monitor.log_labels(predict(monitor, 1, 1, predicted, "de")[:labelled], np.ones(labelled))
    page = Seen(monitor)
    assert (page.figures("accuracy"), page.groups) == (["0.2000"], ["fr"])
    assert f"partial, with {labelled} of {predicted:,} labelled: 1.000" in page["chart-accuracy"]
    assert page.figures("signal:predictions") == [f"{predicted:,}"]
    opened = Seen(monitor, f"at={START + HOUR}")
    assert opened.figures("accuracy") == ["1.000"]
    assert "partial" in opened["chart-accuracy"]


def live(monitor, wait, hours, delay, stop=math.inf):
    """Log an hour at a time, with labels that come some hours late, until they stop."""
    ids = []
    for hour in range(hours):
        wait(HOUR * bool(hour))
        ids.append(predict(monitor, NOW + hour, 0.96, 100))
        if delay <= hour < stop:
            monitor.log_labels(ids[hour - delay], np.ones(100))


@pytest.mark.parametrize("delay", [0, 8])
def test_green_takes_passing_rules_and_flowing_rows(monitor, wait, delay):
    monitor.add_alert("accuracy", below=0.5)
    live(monitor, wait, 14, delay)
    assert Seen(monitor)["calm"] == "No alert is firing 1 rule passing"
    wait(6 * HOUR)
    assert "No prediction for" in Seen(monitor)["cautions"]


@pytest.mark.parametrize("delay", [0, 2])
def test_labels_that_have_stopped(monitor, wait, delay):
    monitor.add_alert("accuracy", below=0.5)
    live(monitor, wait, 54, delay, stop=6)
    page = Seen(monitor)
    assert "No label has come for 2 days" in page["cautions"]
    assert "calm" not in page.ids
    assert page.root.find(".//title").text.startswith("(warning)")


def test_labels_that_stopped_two_daily_windows_ago(path, wait):
    monitor = se.Monitor(path, se.Accuracy(), "1d")
    monitor.add_alert("accuracy", below=0.5)
    for day in range(6):
        wait(24 * HOUR * bool(day))
        (score if day < 4 else predict)(monitor, NOW + 24 * day, 1, 100)
        assert ("calm" in Seen(monitor).ids) == (day < 5)
    assert "No label has come for 2 days" in Seen(monitor)["cautions"]


@pytest.mark.parametrize("labelled", [1, 60])
def test_labels_that_dwindle_to_too_few_for_the_rule(monitor, wait, labelled):
    monitor.add_alert("accuracy", below=0.9, name="low")
    score(monitor, NOW, 1, 500)
    for hour in range(1, 7):
        wait(HOUR)
        monitor.log_labels(predict(monitor, NOW + hour, 0, 500)[:labelled], np.ones(labelled))
    assert "'low' goes by a window that is 6 hours behind" in Seen(monitor)["cautions"]


def test_a_group_whose_labels_have_stopped(monitor, wait):
    monitor.add_alert("accuracy", below=0.9, per_group=True, name="low")
    for hour in range(3):
        wait(HOUR * bool(hour))
        score(monitor, NOW + hour, 1, 200, "de"), predict(monitor, NOW + hour, 1, 20, "it")
        (predict if hour else score)(monitor, NOW + hour, 1, 200, "fr")
        if hour < 2:
            assert Seen(monitor)["calm"].endswith("1 rule passing, with 1 group unjudged")
    assert Seen(monitor).all("cautions", ".//li") == [
        "The rule 'low' cannot judge fr: labels are missing."
    ]


def test_a_row_that_is_dated_ahead_hides_no_silence(monitor, wait):
    monitor.add_alert("accuracy", below=0.5)
    live(monitor, wait, 3, 0)
    score(monitor, NOW + 24, 1, 1)
    assert "calm" in Seen(monitor).ids
    wait(3 * HOUR)
    assert "No prediction for" in Seen(monitor)["cautions"]


def test_one_label_is_neither_no_coverage_nor_a_dot_at_the_edge(monitor):
    score(monitor, 0, 0.2)
    monitor.log_labels(predict(monitor, 1, 1, 2000)[:1], [1])
    page = Seen(monitor)
    assert page.figures("signal:coverage") == ["<0.1%"]
    assert page.ids["chart-accuracy"].find(".//*[@class='dots partial']").get("d") == ""


def test_labels_that_a_backfill_lacks(monitor):
    monitor.add_alert("accuracy", below=0.5)
    ids = [predict(monitor, NOW - hours, 1) for hours in (0, 1, 24, 47, 48, 49)]
    monitor.log_labels([*ids[4], *ids[5], ids[0][0]], np.ones(2001))
    assert "Labels are 2 days behind" in Seen(monitor)["cautions"]


def test_windows_that_are_too_small_to_judge(monitor):
    monitor.add_alert("accuracy", below=0.9, name="low")
    for hour in (-2, -1, 0):
        score(monitor, NOW + hour, 0, 50)
    page = Seen(monitor)
    assert page.all("cautions", ".//li") == [
        "The rule 'low' cannot judge: accuracy has 50 labelled rows, and needs 100."
    ]
    assert page["rule-low"].startswith("unjudged")
    assert page.figures("accuracy") == ["0"]


def test_what_is_firing_comes_first_and_is_marked(path):
    monitor = se.Monitor(path, se.Suite({f"m{n}": se.Accuracy() for n in range(14)}))
    monitor.add_alert("m12", below=0.9)
    score(monitor, 0, 0.5)
    page = Seen(monitor)
    assert page.charts[:12] == ["m12", *(f"m{n}" for n in range(11))]
    assert "firing: m12 below 0.9" in page["chart-m12"]
    assert "firing" not in page["chart-m0"]
    spells = [page.ids[c].findall(".//*[@class='spell']") for c in ("chart-m12", "chart-m0")]
    assert list(map(len, spells)) == [1, 0]
    assert Seen(monitor, page.links("more-charts")[1]).charts[:2] == ["m13", "m12"]


def test_the_worst_of_many_alerts_and_groups(monitor):
    monitor.add_alert("accuracy", below=0.9, per_group=True)
    score(monitor, 0, 0, 235 * 40, group=np.arange(235 * 40) // 40)  # too small to fire
    for group in range(235, 250):
        score(monitor, 0, (250 - group) / 25, 200, group=group)
    monitor.check_alerts()
    page, worst = Seen(monitor), list(map(str, range(249, 234, -1)))
    assert [text.split(": ")[1] for text in page.all("firing", ".//li/a")] == worst
    assert page.all("more-firing", "summary") == ["10 more alerts"]
    assert page.groups[:15] == worst
    assert len({*page.groups, *Seen(monitor, page.links("pages")[0]).groups}) == 250


def test_which_group_caused_an_alert_that_has_resolved(monitor):
    monitor.add_alert("accuracy", below=0.9)
    for hour in range(4):
        score(monitor, hour, 0.96, group="de")
        score(monitor, hour, 0.4 if hour == 1 else 0.99, group="fr")
    now = Seen(monitor)
    then = Seen(monitor, now.links("alerts")[-1])
    assert (now.groups, then.groups) == (["de", "fr"], ["fr", "de"])
    assert then.figures("accuracy") == ["0.6800"]
    assert then.ids["chart-accuracy"].find(".//*[@class='spell']").get("d").startswith("M25.0 0h25")
    history = Seen(monitor, then.links("groups", ".//tbody//a")[0]).readings("accuracy")
    assert [each.split()[0] for each in history] == ["0.9900", "0.4000", "0.9900", "0.9900"]


@pytest.mark.parametrize("loose", [1, 2**21], ids=["folded", "loose"])
@pytest.mark.parametrize(
    ("query", "wanted"), [("group=fr&group=1", {1}), ("by=0&group=fr", {0, 1})]
)
def test_a_groups_history_is_that_of_its_rows(path, monkeypatch, loose, query, wanted):
    monkeypatch.setattr(panes, "MAX_LOOSE_BYTES", loose)
    metrics = se.Suite(both=suite(), brier=se.BrierScore())
    monitor, expected = se.Monitor(path, metrics, "1h", "30m"), se.Windowed(metrics, "1h", "30m")
    ids, truth, given = batch(0, 2000)
    countries, kinds = given.pop("group"), np.arange(2000) % 2
    monitor.log_predictions(ids, **given, group=list(zip(countries, kinds, strict=True)))
    monitor.log_labels(ids, truth)
    own = (countries == "fr") & np.isin(kinds, list(wanted))
    expected.update(truth[own], **{name: column[own] for name, column in given.items()})
    windows = answer(monitor, "history", query)["windows"]
    assert [(w["end"], w["predictions"], w["count"], *w["metrics"].values()) for w in windows] == [
        (w.end, w.count, w.count, *w.result["both"].values(), w.result["brier"])
        for w in expected.history()
    ]
    assert answer(monitor, "status", query)["window"] == windows[-1]


def test_a_groups_overdue_defaults(path, wait):
    monitor = se.Monitor(path, se.Accuracy(), label_wait="1h", default_label=1)
    predict(monitor, NOW, 0.3, group="fr"), predict(monitor, NOW, 0.9, 500, group="de")
    assert Seen(monitor, "group=fr").figures("accuracy") == ["undefined"]
    wait(2 * HOUR)
    assert "0.3000" in (text := Seen(monitor, "group=fr")["chart-accuracy"])
    assert "1,000 labelled rows" in text


def test_every_key_has_an_address_of_its_own(monitor):
    keys = [None, "", "null", '"null"', '""', "a&b=c #+", " ", "line\nbreak", "é"]
    for place, key in enumerate(keys, 1):
        score(monitor, 0, 1, place, group=[key] * place)
    links = Seen(monitor).links("groups", ".//tbody//a")
    sizes = [Seen(monitor, link).figures("signal:predictions")[0] for link in links]
    assert sorted(map(int, sizes)) == list(range(1, 10))


def test_ranges(path):
    monitor = se.Monitor(path, se.Accuracy(), timezone="Asia/Tokyo", label_wait="30d")
    hours = np.arange(300)
    monitor.log_predictions(hours, hours % 2, time=START + hours * HOUR)
    monitor.log_labels(hours, np.ones(300))
    for query, expected in [
        ("last=all", hours),
        ("last=3h", [297, 298, 299]),
        (f"start={START + HOUR}&end={START + 3 * HOUR}", [1, 2]),
        ("start=2023-11-15T08:00&end=2023-11-15T00:00:01Z", [1, 2]),
        ("end=2023-11-15T12:00&last=2h", [3, 4]),
    ]:
        windows = answer(monitor, "history", query)["windows"]
        assert [(w["start"].timestamp() - START) / HOUR for w in windows] == list(expected)
        assert answer(monitor, "status", query)["window"]["end"] == windows[-1]["end"]
        if len(expected) < 300:
            assert Seen(monitor, query).readings("signal:predictions") == ["1"] * len(expected)
    assert "No window ends" in Seen(monitor, "start=2001-01-01&end=2001-02-01")["nothing"]

    hurried, drawn = Dashboard("store", seconds=0), []
    assert len(Seen(monitor, "", Dashboard("store", seconds=0)).readings("accuracy")) == 288
    while "unfinished" in (page := Seen(monitor, "last=34h", hurried)).ids:
        drawn.append([n for n, text in enumerate(page.readings("accuracy")) if text[0].isdigit()])
    assert drawn[:3] == [[0, 33], [0, 16, 33], [0, 8, 16, 33]]
    assert page.readings("accuracy") == Seen(monitor, "last=34h").readings("accuracy")


def test_late_labels_reach_a_history_that_is_kept(monitor):
    dashboard, ids = Dashboard("store", seconds=math.inf), predict(monitor, 0, 1, group="fr")
    score(monitor, 1, 1, group="fr")
    for part, truth, expected in (ids[:500], 1, "1.000"), (ids[500:], 0, "0.5000"):
        monitor.log_labels(part, np.full(500, truth))
        for query in "", "group=fr":
            assert Seen(monitor, query, dashboard).readings("accuracy")[0].startswith(expected)


def test_an_address_that_makes_no_sense(monitor):
    score(monitor, 0, 0.5, group="fr")
    for query, cause in [
        ("start=yesterday", "start must be a time"),
        ("end=9999-12-31", "within 200 years"),
        ("start=5&end=5", "before end"),
        ("start=5&last=1h", "not both"),
        ("last=soon", "last must be"),
        ("at=1&at=2", "twice"),
        ("group=<b>", "no group '<b>'"),
        ("by=3", "position"),
        ("by=country", "no column named"),
        ("metric=f1", "no number called 'f1'"),
    ]:
        page = Seen(monitor, query)
        assert cause in page["problem"]
        assert not page.is_sound
        assert page.figures("accuracy") == ["0.5000"]
        for route in "history", "status":
            with pytest.raises(BadView, match=re.escape(cause)):
                answer(monitor, route, query)
    for query in "start=1771-01-01&end=2169-01-01", "at=0", "last=36500d", "skip=900", "utm=x":
        assert Seen(monitor, query).is_sound


@pytest.mark.filterwarnings("ignore:.* cannot be trusted")
def test_models_signals_and_estimates(path):
    monitor = se.Monitor(path, se.Compare(se.Suite(auc=se.ROCAUC()), ["old", "new"]), "2h", "1h")
    (truth, new), (_, later) = rows(0), rows(1, spread=1)
    old = np.where(np.arange(5000) % 3, new, new[::-1])
    monitor.set_reference(y_true=truth, y_score={"old": old, "new": new}, group=["fr"] * 5000)
    monitor.add_alert("difference:new/auc", above=0.01)
    for hour, scores in enumerate([{"old": old, "new": new}, {"old": later, "new": later}]):
        ids = np.arange(5000) + 5000 * hour
        monitor.log_predictions(ids, y_score=scores, time=START + hour * HOUR, group="fr")
    monitor.log_labels(np.arange(5000), truth)
    aucs = [sk.roc_auc_score(truth, each) for each in (old, new)]
    for query in "", "group=fr":
        page, found = (
            Seen(monitor, query),
            [monitor.signals(t, by_group=bool(query)) for t in (START, None)],
        )
        early, late = (
            {n: number_text(v) for n, v in each.get("fr", each).items()} for each in found
        )
        assert page.figures("auc") == list(map(number_text, aucs))
        assert page.figures("auc", "aside") == [early[f"{m}/estimated_auc"] for m in ("old", "new")]
        assert f"new estimate {late['new/estimated_auc']} (" in page["chart-auc"]
        assert f"new estimate {late['new/estimated_auc']}" in page.readings("auc")[1]
        assert page.figures("difference:new/auc") == [number_text(aucs[1] - aucs[0])]
        assert "better" in page["chart-difference%3Anew/auc"]
        assert page.figures("signal:psi") == [late["old/psi"], late["new/psi"]]
        shares = page.all("distribution-new", ".//tbody/tr/td[2]")
        edge = float(page.all("distribution-new", ".//tbody/tr/th")[4].split()[-1])
        below = np.mean(np.r_[new, later] <= edge)
        assert sum(float(share[:-1]) for share in shares[:5]) == pytest.approx(100 * below, abs=0.3)
    assert Seen(monitor).charts[0] == "difference%3Anew/auc"
    by_shift = Seen(monitor, "metric=signal:new/psi")
    assert by_shift.all("groups", ".//tbody/tr/td[1]") == [late["new/psi"]]


def test_a_new_reference_is_seen(path):
    monitor, dashboard = se.Monitor(path, se.ROCAUC()), Dashboard("store", seconds=math.inf)
    log(monitor, 0, y_score=rows(0)[1])
    assert "streameval monitor reference" in Seen(monitor, "", dashboard)["legend"]
    for spread in 2, 1:
        monitor.set_reference(y_score=rows(1, spread=spread)[1])
        [reading] = Seen(monitor, "", dashboard).readings("signal:psi")
        assert reading.split()[0] == number_text(monitor.signals()["psi"])


@pytest.mark.parametrize("models", [None, ["old", "new one"]])
def test_an_empty_store_gives_commands_that_work(tmp_path, monkeypatch, models):
    monkeypatch.chdir(tmp_path)
    monitor = se.Monitor("fraud.db", se.Compare(suite(), models) if models else suite())
    monitor.add_alert("old/f1" if models else "f1", below=0.9, name="low")
    page = Seen(monitor)
    assert "No prediction has been logged" in page["cautions"]
    assert "calm" not in page.ids
    assert "f1 below 0.9" in page["rule-low"]
    assert "auc" in page["awaited"]
    halves = [page.all("awaited", f".//p[{place}]/code") for place in (2, 3)]
    for half, command in zip(halves, page.all("awaited", ".//pre"), strict=True):
        words, columns = shlex.split(command), [name for name in half if name[0] != "-"]
        (tmp_path / words[5]).write_text(f"{','.join(columns)}\n{','.join('1' * len(columns))}\n")
        assert not main(words[1:])
    assert monitor.health()["matched"] == 1


@pytest.mark.parametrize(
    "values", [[0], [1, 1], [math.nan], [1e308, -1e308], [5e-324, 0], [math.inf]]
)
def test_any_values_can_be_drawn(values):
    track = Track({pane: Shown.of(float(value)) for pane, value in enumerate(values)})
    scale, axis = Scale([track]), Axis(Grid(Length(10**6)), 0, len(values) - 1, track.values)
    numbers = re.findall(r"[^MLhZ ]+", "".join(scale.draw(axis, track)))
    assert bool(numbers) == math.isfinite(values[0])
    assert all(0 <= float(number) <= 100 for number in numbers)
    assert [scale.ticks[0][0], scale.ticks[-1][0]] == [100, 0]


def test_ticks_follow_the_zones_clock():
    grid = Grid.of(Length.of("every", "1h"), "Europe/Berlin")
    first = grid.pane_at(int(dt.datetime(2024, 3, 29, 23, tzinfo=dt.UTC).timestamp() * 1e6))
    ticks = Axis(grid, first, first + 94, []).ticks  # the second day has 23 hours
    assert [text for _, text in ticks] == ["Mar 30", "Mar 31", "Apr 1", "Apr 2", "Apr 3"]
    assert [round(x * 0.95) for x, _ in ticks] == [0, 24, 47, 71, 95]
