"""Pictures of single metrics and suites hold scikit-learn's numbers."""

import itertools

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn import calibration, metrics
from sklearn.datasets import make_blobs

import streameval as se
from tests.pictures import headless, legend, rendered_texts, series, ticks, ticks_overlap  # noqa: F401
from tests.registry import all_cases, rows
from tests.support import assert_close, in_shards

MONEY = ["$5 to $10", r"$\frac$", "_hidden"]


def data(kind, n=300):
    return kind(np.random.default_rng(0), n).values()


@pytest.mark.parametrize(("normalize", "style"), [(None, "d"), ("true", ".2f")])
def test_matrix(normalize, style):
    truth, predicted = data(rows.string_labels)
    ax = se.plot(in_shards(se.ConfusionMatrix(normalize=normalize), truth, predicted))
    expected = metrics.confusion_matrix(truth, predicted, normalize=normalize)
    assert_close(ax.images[0].get_array().filled(0), expected)
    assert ticks(ax.xaxis) == ticks(ax.yaxis) == list(rows.ANIMALS)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Predicted", "True")
    assert {text.get_position(): text.get_text() for text in ax.texts} == {
        (x, y): format(cell, style) if cell else "0" for (y, x), cell in np.ndenumerate(expected)
    }


def test_a_hundred_classes_are_all_named_and_nothing_overlaps():
    labels = [f"class {number:03}" for number in range(100)]
    ax = se.plot(se.ConfusionMatrix().update(labels, labels))
    ax.figure.draw_without_rendering()
    assert ticks(ax.xaxis) == ticks(ax.yaxis) == labels
    for axis in (ax.xaxis, ax.yaxis):
        boxes = [text.get_window_extent().padded(-1) for text in axis.get_ticklabels()]
        assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))
    assert ax.figure.bbox.contains(*ax.title.get_window_extent().max)


def test_a_huge_matrix_shows_the_labels_with_the_most_errors():
    truth = np.arange(50_000)
    ax = se.plot(se.ConfusionMatrix().update(truth, np.where(truth == 40_000, 30_000, truth)))
    assert ticks(ax.yaxis)[-2:] == ["30000", "40000"]
    assert "120 of 50,000" in ax.get_title()


@pytest.mark.parametrize("metric", [se.ROCCurve(), se.ROCAUC()], ids=repr)
def test_roc(metric):
    truth, scores = data(rows.binary_scores)
    ax = se.plot(se.from_bytes(in_shards(metric, truth, scores).to_bytes()))
    assert_close(series(ax)[0].get_data(), metrics.roc_curve(truth, scores)[:2])
    assert legend(ax) == ["Chance", f"AUC {metrics.roc_auc_score(truth, scores):.4f}"]


@pytest.mark.parametrize("metric", [se.PrecisionRecallCurve(), se.AveragePrecision()], ids=repr)
def test_the_steps_of_precision_and_recall_enclose_the_average_precision(metric):
    truth, scores = data(rows.binary_scores)
    ax = se.plot(metric.fresh().update(truth, scores))
    expected = metrics.average_precision_score(truth, scores)
    assert_close(se.auc(*series(ax)[0].get_path().vertices.T), expected)
    assert legend(ax) == [f"AP {expected:.4f}"]


@pytest.mark.parametrize("kind", [se.CalibrationCurve, se.CalibrationError])
def test_calibration(kind):
    truth, scores = data(rows.binary_scores)
    ax = se.plot(kind(n_bins=7).update(truth, scores))
    expected = calibration.calibration_curve(truth, scores, n_bins=7)
    assert_close(series(ax)[0].get_data(), expected[::-1])


def test_models_share_axes_and_one_diagonal():
    _, ax = pyplot.subplots()
    assert se.plot(se.ROCAUC().update([0, 1], [0.1, 0.9]), ax, label="good") is ax
    se.plot(se.ROCAUC().update([0, 1], [0.9, 0.1]), ax, label="bad")
    assert legend(ax) == ["Chance", "good (AUC 1.000)", "bad (AUC 0)"]
    assert len({line.get_color() for line in series(ax)}) == 2


def test_each_class_has_a_curve_and_among_many_the_worst_are_named():
    random = np.random.default_rng(0)
    truth = random.integers(0, 20, 2000)
    scores = random.normal(np.eye(20)[truth] * np.linspace(3, 0, 20))
    areas = [metrics.roc_auc_score(truth == k, scores[:, k]) for k in range(20)]
    ax = se.plot(se.ROCCurve().update(truth, scores))
    assert legend(ax)[1:-1] == [f"{k} (AUC {areas[k]:.4f})" for k in np.argsort(areas)[:7]]
    assert len(ax.lines) == 21


def test_dollars_and_underscores_are_drawn_as_they_are():
    members = {
        "matrix": se.ConfusionMatrix(),
        "roc": se.ROCCurve(classes=MONEY),
        "by": se.GroupBy(se.Suite({MONEY[1]: se.Accuracy()})),
        "silhouette": se.Silhouette(),
    }
    suite = se.Suite(members).update(
        MONEY * 2, MONEY * 2, y_score=np.tile(np.eye(3), (2, 1)), group=MONEY * 2, X=np.arange(6)
    )
    texts = rendered_texts(se.plot(suite))
    assert [texts.count(label) for label in MONEY] == [5, 5, 5]
    assert {f"{label} (AUC 1.000)" for label in MONEY} | {f"{MONEY[1]} by group"} < set(texts)


def test_a_sample_has_three_pictures():
    truth, predicted = data(rows.regression, 50)
    X = np.column_stack([truth * 2, truth * 3])
    sample = in_shards(se.Sample(100), truth, predicted, X=X)

    def points(**options):
        lines = series(se.plot(sample, **options))
        return [sorted(map(tuple, line.get_xydata())) for line in lines]

    def pairs(x, y):
        return sorted(zip(x, y, strict=True))

    assert points() == [pairs(truth, predicted)]
    assert points(kind="residuals") == [pairs(predicted, truth - predicted)]
    assert points(feature=1) == [pairs(X[:, 1], truth), pairs(X[:, 1], predicted)]
    with pytest.raises(se.InputError, match="among the sample's 2 feature"):
        se.plot(sample, feature=2)


def test_a_sample_far_from_zero_fills_its_axes_and_says_what_it_leaves_out():
    truth = 1e6 + np.arange(1000.0)
    ax = se.plot(se.Sample(100).update(truth, truth + 1))
    assert ax.get_xlim() == ax.get_ylim()
    assert ax.get_xlim()[0] > 1e6 - 100
    assert "100 of 1,000 rows" in ax.get_title()


def test_silhouettes():
    X, labels = make_blobs([60, 30, 10], random_state=0)
    silhouette = in_shards(se.Silhouette(), X, labels)
    bars, scatter = se.plot(silhouette), se.plot(silhouette, kind="clusters")
    expected = metrics.silhouette_samples(X, labels)
    assert ticks(bars.yaxis) == ["0", "1", "2"]
    assert_close(bars.lines[0].get_xdata()[0], expected.mean())
    for k in range(3):
        x, y = bars.collections[k].get_paths()[0].vertices.T
        assert_close(np.unique(x[x != 0]), np.sort(expected[labels == k]))
        assert (np.diff(x[x != 0][np.lexsort([-x[x != 0], y[x != 0]])]) <= 0).all()
        assert np.ptp(y) == pytest.approx(np.mean(labels == k))
        assert sorted(series(scatter)[k].get_xydata().tolist()) == sorted(X[labels == k].tolist())


def test_a_suite_has_a_panel_for_each_distinct_picture():
    suite = se.Suite([se.F1(), se.ROCAUC(), se.ROCCurve(), se.ConfusionMatrix()])
    suite.update([0, 1], [0, 1], y_score=[0.2, 0.7])
    before, figure = suite.to_bytes(), se.plot(suite)
    assert isinstance(figure, Figure)
    assert [ax.get_title() for ax in figure.axes] == ["ROC curve", "Confusion matrix"]
    assert se.plot(suite, member="roccurve").get_title() == "ROC curve"
    assert se.plot(suite["confusionmatrix"]).get_title() == "Confusion matrix"
    assert suite.to_bytes() == before
    with pytest.raises(se.InputError, match="2 pictures and ax= takes one"):
        se.plot(suite, figure.axes[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"accumulator": se.MAE()}, r"MAE\(\) has no picture.*ConfusionMatrix.*Sample"),
        ({"accumulator": se.Suite([se.F1()])}, "has no picture"),
        ({"accumulator": se.ROCCurve().result()}, "the accumulator itself"),
        ({"accumulator": se.Sample(), "kind": "pie"}, "choose from .'predicted', 'residuals'."),
        ({"accumulator": se.ROCAUC(), "member": "auc"}, "no suite"),
        ({"accumulator": se.ROCAUC(), "ax": np.empty(2)}, "one Matplotlib Axes"),
    ],
)
def test_refusals_open_no_figure(arguments, message):
    with pytest.raises(se.InputError, match=message):
        se.plot(**arguments)
    assert not pyplot.get_fignums()


def one_case_of_each_kind():
    return list({type(case.accumulator): case for case in all_cases()}.values())


@pytest.mark.filterwarnings("ignore::streameval.MetricWarning")
@pytest.mark.parametrize("case", one_case_of_each_kind(), ids=str)
def test_every_accumulator_is_drawn_or_refused_empty_and_filled(case):
    filled = case.accumulator.fresh().update(**case.rows(np.random.default_rng(0), 40))
    outcomes = []
    for accumulator in (case.accumulator.fresh(), filled):
        try:
            outcomes.append(isinstance(se.plot(accumulator), Axes | Figure))
        except se.InputError as error:
            outcomes.append("has no picture" in str(error))
    assert outcomes == [True, True]


@pytest.mark.parametrize("kind", ["predicted", "residuals", "feature"])
def test_house_prices_do_not_run_into_each_other(kind):
    prices = np.linspace(120_000, 880_000, 50)
    sample = se.Sample().update(prices, prices[::-1], X=prices)
    assert not ticks_overlap(se.plot(sample, kind=kind))
