import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import auc, roc_auc_score, roc_curve

import streameval as se
from benchmarks.scores import DISTRIBUTIONS
from tests.support import assert_close, in_chunks, in_shards

scores = (
    st.floats(allow_nan=False, allow_infinity=False)
    | st.floats(0, 1)
    | st.sampled_from([0.0, -0.0, 0.5, 1.0])
)
tables = st.lists(st.tuples(st.booleans(), scores, st.integers(1, 3)), max_size=40).map(
    lambda table: [
        np.array(column) for column in zip((False, 0.25, 1), (True, 0.75, 1), *table, strict=True)
    ]
)


def pairwise_area(truth, score, weight):
    order = np.sign(
        np.searchsorted(np.unique(score), score)[:, None] - np.searchsorted(np.unique(score), score)
    )
    pairs = np.outer(weight * truth, weight * ~truth)
    return ((order + 1) * pairs).sum() / (2 * pairs.sum())


@pytest.mark.filterwarnings("ignore::streameval.MetricWarning")
@settings(max_examples=200)
@given(tables, st.integers(2, 50))
def test_bounds_hold_and_the_state_ignores_order(table, max_bins):
    truth, score, weight = table
    area = in_chunks(se.ROCAUC(max_bins=max_bins), truth, score, sample_weight=weight)
    low, high = area.bounds()
    assert low <= pairwise_area(*table) <= high
    assert low <= area.result() <= high
    assert low == high or len(set(score)) > max_bins
    assert area == in_shards(area, truth[::-1], score[::-1], sample_weight=weight[::-1])
    assert se.from_bytes(area.to_bytes()) == area
    curve = se.ROCCurve(max_bins=max_bins, drop_intermediate=False).update(truth, score).result()
    assert len(curve.thresholds) <= max_bins + 1


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_full_histograms_are_close_and_do_not_depend_on_the_split(name):
    truth, score = DISTRIBUTIONS[name](np.random.default_rng(0), 300_000)
    area = se.ROCAUC().update(truth, score)
    low, high = area.bounds()
    exact = roc_auc_score(truth, score)
    assert low <= exact <= high <= low + 5e-4
    assert area.result() == pytest.approx(exact, abs=5e-6)
    order = np.argsort(score)
    assert (
        in_chunks(area, truth[order], score[order], size=5000)
        == area
        == in_shards(area, truth, score)
    )
    assert in_chunks(se.ROCAUC(max_bins=None), truth, score, size=9000).result() == pytest.approx(
        exact, abs=1e-14
    )


def test_every_point_of_a_coarse_curve_is_on_the_exact_curve():
    truth, score = DISTRIBUTIONS["balanced"](np.random.default_rng(0), 2000)
    coarse = se.ROCCurve(max_bins=50).update(truth, score).result()
    fpr, tpr, thresholds = roc_curve(truth, score, drop_intermediate=False)
    shared = np.isin(thresholds, coarse.thresholds)
    assert_close(tuple(coarse), (fpr[shared], tpr[shared], thresholds[shared]))


def test_wide_bounds_warn_and_the_remedies_work():
    random = np.random.default_rng(0)
    truth = random.integers(0, 2, 4000)
    score = np.where(
        np.arange(4000) < 400, random.random(4000), 0.3 + (truth + random.random(4000)) * 1e-9
    )
    with pytest.warns(se.MetricWarning, match="thresholds=.*max_bins=None") as caught:
        se.ROCAUC(max_bins=64).update(truth, score).result()
    assert caught[0].filename == __file__
    edges = [*np.linspace(0, 1, 200), *(0.3 + np.linspace(0, 2e-9, 9))]
    for remedy in (se.ROCAUC(max_bins=None), se.ROCAUC(thresholds=edges)):
        assert remedy.update(truth, score).result() == pytest.approx(
            roc_auc_score(truth, score), abs=1e-3
        )


def test_explicit_thresholds_each_get_a_point():
    curve = se.ROCCurve(thresholds=[0.9, 0.2, 0.5]).update([0, 0, 1, 1], [0.1, 0.5, 0.3, 0.8])
    assert_close(
        tuple(curve.result()),
        ([0, 0, 0.5, 0.5, 1], [0, 0, 0.5, 1, 1], [np.inf, 0.9, 0.5, 0.2, -np.inf]),
    )


def test_many_single_rows_between_batches():
    truth, score = DISTRIBUTIONS["balanced"](np.random.default_rng(0), 3000)
    area = in_chunks(se.ROCAUC(), truth.tolist(), score.tolist(), size=3)
    assert area == se.ROCAUC().update(truth, score)


def test_auc():
    x, y = [0.0, 0.2, 0.2, 1.0], [0.1, 0.5, 0.7, 0.9]
    assert se.auc(x, y) == pytest.approx(auc(x, y)) == se.auc(x[::-1], y[::-1])
    assert np.isnan(se.auc(*se.ROCCurve().update([1, 1], [0.1, 0.2]).result()[:2]))
    for bad, cause in [
        (([0, 1, 0], y[:3]), "only rise"),
        (([0], [1]), "two points"),
        ((x, y[:2]), "one length"),
    ]:
        with pytest.raises(se.InputError, match=cause):
            se.auc(*bad)


@pytest.mark.filterwarnings("ignore::streameval.MetricWarning")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "options", [{"max_bins": 40}, {"max_bins": None}, {"thresholds": [-1, 0, 0.5]}], ids=str
)
def test_runs_of_ordered_scores_equal_shuffled_ones(options, weighted):
    random = np.random.default_rng(0)
    rising = np.sort(np.append(random.normal(size=60_000).round(3), [0.0, -0.0] * 200))
    # Runs whose ends share a bin, with a stray score between them.
    broken = np.where(random.random(len(rising)) < 0.002, -rising, rising)
    for score in (rising, rising[::-1], broken):
        truth, order = random.integers(0, 2, len(score)), random.permutation(len(score))
        weight = random.integers(1, 9, len(score)) if weighted else np.ones(len(score))
        given = {"sample_weight": weight[1:]} if weighted else {}
        area = se.ROCAUC(**options).update(
            truth[:1], score[:1], sample_weight=weight[:1] if weighted else None
        )
        area.result()  # with a bin in place, the rows are hashed and not sorted
        area.update(truth[1:], score[1:], **given)
        assert area == area.fresh().update(truth[order], score[order], sample_weight=weight[order])
        low, high = area.bounds()
        assert low - 1e-14 <= roc_auc_score(truth, score, sample_weight=weight) <= high + 1e-14


@pytest.mark.parametrize("weight", [None, [1, 1]], ids=["sorted", "hashed"])
def test_the_sign_of_zero_leaves_no_trace(weight):
    # Saved state hides the sign, so `==` would not notice it.
    curve = se.ROCCurve().update([0, 1], [-0.0, 1.0], sample_weight=weight).result()
    assert not np.signbit(curve.thresholds).any()
