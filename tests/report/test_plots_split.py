"""Pictures of groups and of windows."""

import datetime as dt

import numpy as np
import pytest
from matplotlib import dates
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

import streameval as se
from tests.pictures import headless, legend, series, ticks, ticks_overlap  # noqa: F401
from tests.report.pages import picture_texts, written
from tests.results.test_tables import Parsed
from tests.support import assert_close


def accuracies(wrapper, argument, **outcomes):
    """Feed each key's (right, wrong) rows."""
    for key, (right, wrong) in outcomes.items():
        where = {argument: int(key[1:]) * 3600 if argument == "time" else key}
        wrapper.update([1] * (right + wrong), [1] * right + [0] * wrong, **where)
    return wrapper


def wilson(right, wrong):
    return tuple(binomtest(right, right + wrong).proportion_ci(method="wilson"))


def test_segments_come_worst_first_with_intervals_and_row_counts():
    grouped = accuracies(se.GroupBy(se.Accuracy()), "group", a=(9, 1), b=(1, 1), c=(900, 300))
    ax = se.plot(grouped)
    assert ax.yaxis_inverted()
    assert ticks(ax.yaxis) == ["b", "c", "a"]
    assert_close(series(ax)[0].get_data(), ([0.5, 0.75, 0.9], [0, 1, 2]))
    ends = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    assert_close(np.array(ends), np.array([wilson(1, 1), wilson(900, 300), wilson(9, 1)]))
    assert [text.get_text() for text in ax.texts] == ["2 rows", "1,200 rows", "10 rows"]
    assert_close(ax.lines[-1].get_xdata()[0], 910 / 1212)


def test_many_segments_show_the_largest_errors():
    errors = np.arange(1000)
    ax = se.plot(se.GroupBy(se.MAE()).update(errors, errors * 0, group=errors))
    assert ticks(ax.yaxis) == [str(error) for error in range(999, 974, -1)]
    assert "worst 25 of 1,000" in ax.get_title()


def test_fractional_weights_leave_the_intervals_out():
    ax = se.plot(se.GroupBy(se.Accuracy()).update([1, 1], [1, 0], sample_weight=[0.5, 1], group=1))
    assert (ax.get_xlabel(), len(ax.collections)) == ("Accuracy", 0)


def test_a_second_model_keeps_to_the_rows_of_the_first():
    ax = se.plot(accuracies(se.GroupBy(se.Accuracy()), "group", a=(1, 3), b=(3, 1)), label="old")
    se.plot(accuracies(se.GroupBy(se.Accuracy()), "group", a=(4, 0), b=(2, 2)), ax, label="new")
    values, rows = series(ax)[1].get_data()
    assert (ticks(ax.yaxis), list(values), list(np.round(rows))) == (["a", "b"], [1, 0.5], [0, 1])
    named = [entry for entry in legend(ax) if "trusted" not in entry]
    assert named == ["old", "old, all groups: 0.5000", "new", "new, all groups: 0.7500"]


@pytest.mark.parametrize("by", ["group", "time"])
def test_an_interval_in_doubt_is_dotted_and_marked_on_the_page(by, tmp_path):
    split = se.GroupBy(se.Accuracy()) if by == "group" else se.Windowed(se.Accuracy(), "1h")
    accuracies(split, by, h0=(1, 1), h5=(900, 300))
    assert [bool(row["doubt"]) for row in split.to_rows(0.95)] == [True, False]
    ax = se.plot(split)
    assert [bool(dashes) for _, dashes in ax.collections[-1].get_linestyles()] == [True, False]
    assert "interval cannot be trusted" in legend(ax)
    parsed = Parsed(written(split, tmp_path))
    assert {row[1]: row[2].endswith("*") for row in parsed.tables[-1][1:]} == {
        "2": True,
        "1,200": False,
    }
    assert "* Cannot be trusted: " in parsed.text


def test_groups_of_curves_share_axes():
    grouped = se.GroupBy(se.ROCCurve()).update([0, 1, 0, 1], [1, 2, 2, 1], group=list("aabb"))
    assert legend(se.plot(grouped)) == ["Chance", "a (AUC 1.000)", "b (AUC 0)"]


def test_a_grouped_suite_has_a_panel_for_each_number():
    suite = se.Suite(mae=se.MAE(), mse=se.MSE(), rows=se.Sample())
    grouped = se.GroupBy(suite).update([0, 0], [2, 3], group=["a", "b"])
    assert [ax.get_title() for ax in se.plot(grouped).axes] == ["mae by group", "mse by group"]
    assert list(series(se.plot(grouped, member="mse"))[0].get_xdata()) == [9, 4]


def test_silhouette_against_k(tmp_path):
    X, _ = make_blobs(n_samples=500, centers=4, cluster_std=0.6, random_state=42)
    by_k, expected = se.GroupBy(se.Silhouette()), []
    for k in (3, 4, 5):
        labels = KMeans(k, random_state=42, n_init=3).fit_predict(X)
        by_k.update(X, labels, group=k)
        expected.append(metrics.silhouette_score(X, labels))
    ax = se.plot(by_k)
    assert_close(series(ax)[0].get_data(), ([3, 4, 5], expected))
    assert [text.get_text() for text in ax.texts] == ["best: k = 4 (0.8757)"]
    # The page shows the best clustering, and never a blend of them.
    html = written(by_k, tmp_path)
    assert "Silhouette at k = 4 0.8757" in " ".join(Parsed(html).text.split())
    assert "Mean 0.8757" in picture_texts(html)[0]


def test_numbered_groups_that_are_not_k_are_segments():
    X, labels = make_blobs(n_samples=60, centers=3, random_state=0)
    by_store = se.GroupBy(se.Silhouette()).update(X, labels, group=np.arange(60) % 2 + 7)
    assert se.plot(by_store).get_title() == "Silhouette by group"


def test_windows_break_at_gaps_and_have_their_intervals():
    hourly = accuracies(se.Windowed(se.Accuracy(), "1h"), "time", h0=(9, 1), h1=(8, 2), h5=(1, 3))
    ax = se.plot(hourly)
    days, values = series(ax)[0].get_data()
    assert_close(values, [0.9, 0.8, np.nan, 0.25])
    assert dates.num2date(days[-1]) == dt.datetime(1970, 1, 1, 5, tzinfo=dt.UTC)
    band, bar = ax.collections
    heights = np.unique(band.get_paths()[0].vertices[:, 1])
    assert_close(heights, sorted([*wilson(9, 1), *wilson(8, 2)]))
    assert_close(bar.get_segments()[0][:, 1], np.array(wilson(1, 3)))


def test_the_interval_of_a_sliding_window_is_that_of_its_rows():
    sliding = accuracies(se.Windowed(se.Accuracy(), "2h", "1h"), "time", h0=(9, 1), h1=(1, 3))
    heights = np.unique(se.plot(sliding).collections[0].get_paths()[0].vertices[:, 1])
    assert_close(heights, sorted([*wilson(9, 1), *wilson(10, 4)]))


def test_many_windows_are_all_drawn_and_some_get_a_bar():
    hours = np.arange(1000)
    ax = se.plot(se.Windowed(se.Accuracy(), "1h").update(hours % 2, hours * 0, time=hours * 3600))
    assert len(series(ax)[0].get_ydata()) == 1000
    assert len(ax.collections[1].get_segments()) == 50


def test_one_window_is_not_lost_among_years():
    ax = se.plot(se.Windowed(se.MAE(), "1h").update(1, 0, time=1.7e9))
    assert np.ptp(ax.get_xlim()) == pytest.approx(2 / 24)


@pytest.mark.parametrize(
    "nest",
    [se.Windowed(se.GroupBy(se.MAE()), "1h"), se.GroupBy(se.Windowed(se.MAE(), "1h"))],
    ids=repr,
)
def test_groups_over_time_have_a_line_each(nest):
    filled = nest.fresh().update([1, 2, 3, 4], [0] * 4, group=list("abab"), time=[0, 0, 3600, 3600])
    ax = se.plot(filled)
    assert legend(ax) == ["a", "b"]
    assert [list(line.get_ydata()) for line in series(ax)] == [[1, 3], [2, 4]]


def test_rolling_draws_its_last_rows():
    recent = se.Rolling(se.ConfusionMatrix(), 2).update(list("abc"), list("abc"))
    assert ticks(se.plot(recent).yaxis) == ["b", "c"]


def test_long_names_leave_room_for_the_ticks_and_the_legend():
    names = ["The regional sales office of the north", "The regional sales office of the south"]
    assert not ticks_overlap(se.plot(se.GroupBy(se.MAE()).update([1e5, 5e5], [0, 0], group=names)))
    labels = list(range(7)) * 2
    ax = se.plot(se.GroupBy(se.Recall(average=None)).update(labels, labels, group=names * 7))
    ax.figure.draw_without_rendering()
    assert ax.get_legend().get_window_extent().x1 < ax.figure.bbox.x1


def test_many_groups_give_one_warning_that_points_at_the_caller():
    grouped = se.GroupBy(se.Precision()).update([1] * 9, [1] + [0] * 8, group=np.arange(9))
    with pytest.warns(se.MetricWarning) as caught:
        se.plot(grouped)
    assert [(str(w.message)[:21], w.filename) for w in caught] == [
        ("In at least one group", __file__)
    ]
