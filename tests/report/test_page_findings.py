"""What the page says of all the rows, held to scikit-learn."""

import numpy as np
import pytest
from sklearn import calibration, metrics
from sklearn.datasets import make_blobs

import streameval as se
from streameval.report.known import Known
from streameval.report.plots.heat_map import row_shares_picture
from streameval.report.sections.thresholds import calibration_section
from streameval.results.reading import Reading
from streameval.results.segments import Segment, WeakSegments
from streameval.results.text import interval_text, number_text
from tests.pictures import drawn, headless, series  # noqa: F401
from tests.report.pages import (  # noqa: F401
    captions,
    cards,
    findings,
    number,
    picture_texts,
    sigmoid,
    table,
    undrawn,
    words,
    written,
)
from tests.support import assert_close

quick = pytest.mark.usefixtures("undrawn")


def binary(rows=2000, share=0.3):
    random = np.random.default_rng(0)
    truth = (random.random(rows) < share).astype(int)
    return truth, sigmoid(random.normal(2 * truth - 1.5))


def trivial(page):
    return {name: card.get("Trivial model") for name, card in cards(page).items()}


@quick
@pytest.mark.parametrize("weighted", [False, True])
def test_each_number_stands_beside_that_of_a_trivial_model(tmp_path, weighted):
    truth, scores = binary()
    weights = {"sample_weight": scores + truth / 3 if weighted else np.ones(len(truth))}
    reading = {"pos_label": "spam"}
    suite = se.Suite(
        [
            *(kind(threshold=0.5, **reading) for kind in (se.Accuracy, se.Precision, se.F1)),
            *(
                kind(**reading)
                for kind in (se.ROCAUC, se.AveragePrecision, se.LogLoss, se.BrierScore)
            ),
        ]
    ).update(np.where(truth, "spam", "ham"), scores, **weights)
    share = np.full(len(truth), np.average(truth, weights=weights["sample_weight"]))
    expected = {
        "Accuracy": metrics.accuracy_score(truth, share.round(), **weights),
        "F1": metrics.f1_score(truth, share.round(), **weights),
        "ROC-AUC": metrics.roc_auc_score(truth, share, **weights),
        "Average precision": metrics.average_precision_score(truth, share, **weights),
        "Log loss": metrics.log_loss(truth, share, **weights),
        "Brier score": metrics.brier_score_loss(truth, share, **weights),
    }
    page = written(suite, tmp_path)
    assert trivial(page).items() >= {n: number_text(v) for n, v in expected.items()}.items()
    assert f"always answering “{'spam' if share[0] > 0.5 else 'not spam'}”" in page
    assert "Positive label: spam" in words(page)
    assert ("The rows are weighted" in page) == ("No interval for Accuracy" in page) == weighted


@quick
def test_a_model_that_flags_nothing_is_called_trivial_and_its_precision_undefined(tmp_path):
    page = written(
        se.Suite([se.Accuracy(), se.Precision()]).update([0] * 99 + [1], [0] * 100), tmp_path
    )
    assert "no better than that" in findings(page)[0]
    assert "finds 0 of the 1 positives (0%); it flags no row" in findings(page)[1]
    assert cards(page)["Precision"][""] == "undefined"


@quick
def test_a_regression_says_which_way_it_errs(tmp_path):
    truth = np.random.default_rng(0).normal(100, 20, 500)
    suite = se.Suite([se.MAE(), se.RMSE(), se.R2(), se.MeanError(), se.Sample()])
    page = written(suite.update(truth, truth - 3), tmp_path)
    assert trivial(page) == {
        "Mean absolute error": number_text(np.abs(truth - truth.mean()).mean()),
        "Root mean squared error": number_text(truth.std()),
        "R²": "0",
        "Mean error": None,
    }
    assert findings(page)[-1] == "On average the predictions are too low by 3.000."
    assert "has the opposite sign" in page
    assert "No plots of single rows" in written(suite["mae"], tmp_path)


@quick
def test_whole_weights_are_named_and_keep_their_intervals(tmp_path):
    page = written(se.Accuracy().update([1, 1, 0], [1, 0, 0], sample_weight=[5, 2, 9]), tmp_path)
    assert "A weight counts as that many rows" in page
    assert "95% interval" in cards(page)["Accuracy"]


@quick
@pytest.mark.parametrize(("scale", "max_bins"), [(1, "auto"), (1, 64), (0.01, "auto"), (50, 64)])
def test_each_threshold_reproduces_its_row(tmp_path, scale, max_bins):
    truth, scores = binary()
    scores, current = scores * scale, 0.437 * scale
    suite = se.Suite([se.F1(threshold=current), se.ROCAUC(max_bins=max_bins)])
    rows = table(written(suite.update(truth, scores), tmp_path), "threshold")
    assert len(rows) >= 6
    for row in rows:
        flagged = scores >= float(row[""])
        assert row["precision"].split("|")[0] == number_text(
            metrics.precision_score(truth, flagged)
        )
        assert row["recall"] == number_text(metrics.recall_score(truth, flagged))
        assert float(row["share flagged"][:-1]) == pytest.approx(100 * flagged.mean(), abs=0.051)
    assert [float(row[""]) for row in rows if "current" in row["precision"]] == [current]


def test_predicted_labels_are_marked_on_the_curves_with_the_threshold_that_gives_them(tmp_path):
    truth, scores = binary(300)
    suite = se.Suite([se.F1(), se.ROCAUC()])
    page = written(suite.fresh().update(truth, scores >= 0.5, y_score=scores), tmp_path)
    assert captions(page) == ["Confusion matrix", "ROC curve", "Calibration curve"]
    assert "Current threshold, 0.5" in picture_texts(page)[1]
    page = written(suite.update(truth, truth[::-1], y_score=scores), tmp_path)
    assert "Current predictions" in picture_texts(page)[1]
    assert "as predicted" in [row[""] for row in table(page, "threshold")]


def test_calibration_comes_from_the_histogram():
    truth, scores = binary()

    def section(scores):
        return calibration_section(Known([Reading.of(se.ROCAUC().update(truth, scores))]))

    [line] = series(drawn(section(scores).pictures[0]))
    assert_close(line.get_data(), calibration.calibration_curve(truth, scores, n_bins=10)[::-1])
    assert "off by" in section(scores**0.2).findings[0].text
    assert not section(np.full(len(truth), 0.3)).findings
    assert "beyond 0 to 1" in section(scores * 2).intro


@quick
def test_sixty_classes_come_worst_first_and_the_weak_are_named(tmp_path):
    random = np.random.default_rng(0)
    truth = np.append(random.integers(0, 60, 6000), 60)
    is_right = random.random(6001) < np.where(np.isin(truth, [7, 31, 44]), 0.2, 0.9)
    predicted = np.where(is_right & (truth < 60), truth, (truth + 1) % 60)
    page = written(se.F1(average="macro").update(truth, predicted), tmp_path)
    expected = metrics.precision_recall_fscore_support(truth, predicted, zero_division=np.nan)
    rows = table(page, "class")
    labels = [int(row[""]) for row in rows]
    assert expected[1][labels].tolist() == sorted(expected[1])
    assert [int(row["support"]) for row in rows] == expected[3][labels].tolist()
    assert [row["precision"] for row in rows] == list(map(number_text, expected[0][labels]))
    assert rows[1]["most often taken for"].startswith(f"{labels[1] + 1}|")
    each = se.Recall(average=None).update(truth, predicted).to_rows(0.95)
    assert [row["recall"].partition("|")[2] for row in rows] == [
        interval_text(each[k]["low"], each[k]["high"]) + "*" * bool(each[k]["doubt"])
        for k in labels
    ]
    named = findings(page)[0].removeprefix("Recall is low for")
    assert {label for label in range(61) if f" {label} (" in named} == {7, 31, 44}
    assert "Averaging: macro" in words(page)


@quick
def test_multilabel_rows_have_a_line_for_each_label(tmp_path):
    recall = se.Recall(multilabel=True, average="macro", classes=["a", "b"])
    rows = table(written(recall.update([[1, 1], [1, 1]], [[1, 0], [1, 1]]), tmp_path), "class")
    assert [(row[""], number(row["recall"])) for row in rows] == [("b", 0.5), ("a", 1)]


def test_the_matrix_is_coloured_by_row_share_and_shows_counts():
    truth, predicted = [0] * 900 + [1] * 4, [0] * 901 + [1] * 3
    known = Known([Reading.of(se.Accuracy().update(truth, predicted))])
    ax = drawn(row_shares_picture(known.table, ["a", "b"]))
    shares = metrics.confusion_matrix(truth, predicted, normalize="true")
    assert_close(ax.images[0].get_array().filled(0), shares)
    assert [text.get_text() for text in ax.texts] == ["900", "0", "1", "3"]


@quick
def test_clusters_have_sizes_and_a_table_against_the_truth(tmp_path):
    X, clusters = make_blobs([60, 30, 10], random_state=0)
    truth = np.where(np.arange(100) < 20, "x", np.array(["x", "y", "y"])[clusters])
    suite = se.Suite([se.AdjustedRandIndex(), se.Silhouette()]).update(truth, clusters, X=X)
    page = written(suite, tmp_path)
    crossed = [[int(row[name]) for name in "xy"] for row in table(page, "cluster \\")]
    assert crossed == metrics.cluster.contingency_matrix(truth, clusters).T.tolist()
    each = metrics.silhouette_samples(X, clusters)
    rows = table(written(suite["silhouette"], tmp_path), "cluster")
    assert [(row["size"], row["mean silhouette"]) for row in rows] == [
        (str((clusters == k).sum()), number_text(each[clusters == k].mean())) for k in range(3)
    ]


def test_ten_sampled_clusters_have_ten_colours_and_named_axes():
    X, clusters = make_blobs(1000, centers=10, random_state=0)
    silhouette = se.Silhouette(max_samples=300).update(X, clusters)
    ax = se.plot(silhouette, kind="clusters", feature_names=["age", "income"])
    assert len({line.get_color() for line in series(ax)}) == 10
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("age", "income")
    assert "a sample of 300 of 1,000 rows" in se.plot(silhouette).get_title()
    with pytest.raises(se.InputError, match="has 1 name, and X= had 2 columns"):
        se.plot(silhouette, feature_names=["age"])


@quick
def test_metrics_have_names_for_people_and_users_names_stay(tmp_path):
    suite = se.Suite([se.ROCAUC(), se.MCC(threshold=0.5)], mine=se.FBeta(2, threshold=0.5))
    page = written(suite.update(*binary()), tmp_path)
    assert list(cards(page)) == ["ROC-AUC", "Matthews correlation", "mine"]
    assert "mine. F-beta. The harmonic mean" in words(page)
    assert "beta 2.0" in words(page)
    assert "Suite(" not in page


@quick
def test_weak_segments_appear_when_given(tmp_path):
    segment = Segment({"age": (60, None), "country": "<fr>"}, 126, 9.0, 2.0, 1e-5, 882.0)
    found = WeakSegments((segment,), "mae", 2.1, 9000, ("age", "country"), 80, 0.95)
    page = written(se.MAE().update(1, 2), tmp_path, segments=found)
    assert "age >= 60 and country = <fr> (126 rows), where mae is 9.000" in findings(page)[0]
    assert table(page, "segment")[0]["on the rest"] == "2.000"
    with pytest.raises(se.InputError, match="what weak_segments returns, not a list"):
        written(se.MAE(), tmp_path, segments=[segment])
