"""Retrieval metrics against trec_eval and scikit-learn, in every form that queries come in."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import ndcg_score

import streameval as se
from tests.registry import retrieval as by_hand
from tests.support import assert_close, require


def suite(k=5, **options):
    kinds = se.NDCG, se.MRR, se.MeanAveragePrecision, se.PrecisionAtK, se.RecallAtK
    return se.Suite([kind(k, **options) for kind in kinds])


def ragged(seed=0, n=60, longest=25):
    random = np.random.default_rng(seed)
    lengths = random.integers(1, longest, n)
    relevance = [(random.integers(1, 4, size) * (random.random(size) < 0.3)) for size in lengths]
    return [row.tolist() for row in relevance], [random.normal(size=n).tolist() for n in lengths]


def padded(rows, filler):
    width = max(map(len, rows))
    return np.array([row + [filler] * (width - len(row)) for row in rows])


@pytest.mark.parametrize("unretrieved", [0, 0.3])
def test_equal_to_trec_eval(unretrieved):
    trec = require("pytrec_eval")
    relevance, scores = ragged()
    random = np.random.default_rng(1)
    for row in scores:
        row[1:] = np.where(random.random(len(row) - 1) < unretrieved, -math.inf, row[1:]).tolist()
    judged, run = (
        {f"q{q}": {f"d{d}": v for d, v in enumerate(row) if v > -math.inf} for q, row in rows}
        for rows in map(enumerate, (relevance, scores))
    )
    ours = {
        "ndcg": se.NDCG(),
        "ndcg_cut_5": se.NDCG(5),
        "recip_rank": se.MRR(),
        "map": se.MeanAveragePrecision(),
        "map_cut_5": se.MeanAveragePrecision(5),
        "P_10": se.PrecisionAtK(10),
        "recall_5": se.RecallAtK(5),
    }
    theirs = trec.RelevanceEvaluator(judged, set(ours)).evaluate(run)
    each = se.GroupBy(se.Suite(ours)).score(relevance, scores, group=list(judged))
    assert len(theirs) == len(each) == 60
    for query, found in each.items():
        assert found == pytest.approx(theirs[query], abs=1e-12)


@pytest.mark.parametrize("k", [1, 10, 150, None])
@pytest.mark.parametrize("digits", [0, 1, 12])
def test_ndcg_equals_scikit_learn_with_any_ties(k, digits):
    random = np.random.default_rng(digits)
    relevance = random.exponential(size=(40, 120)) * (random.random((40, 120)) < 0.6)
    scores = random.normal(relevance).round(digits)
    assert_close(se.NDCG(k).score(relevance, scores), ndcg_score(relevance, scores, k=k))


candidates = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=1, max_size=6)


@given(query=candidates, k=st.integers(1, 7))
def test_ties_give_the_mean_over_their_orders(query, k):
    relevance, scores = zip(*query, strict=True)
    measures = [by_hand.ndcg, by_hand.reciprocal_rank, by_hand.average_precision]
    measures += [by_hand.precision, by_hand.recall]
    expected = [by_hand.over_all_orders(each, k, relevance, scores) for each in measures]
    assert_close(list(suite(k).score([relevance], [scores]).values()), expected)


def test_the_order_of_candidates_changes_no_bit():
    random = np.random.default_rng(0)
    relevance = random.exponential(size=(50, 200)) ** 8 * (random.random((50, 200)) < 0.5)
    scores, order = random.integers(0, 5, (50, 200)), random.permutation(200)
    shuffled = suite(60).update(relevance[:, order], scores[:, order])
    assert shuffled == suite(60).update(relevance, scores)


def test_a_perfect_ranking_is_exactly_one():
    relevance = np.random.default_rng(0).integers(0, 5, (200, 30))
    assert se.NDCG(10).score(relevance, relevance) == 1.0


FORMS = {
    "arrays": lambda rows: [np.array(row) for row in rows],
    "tensors": lambda rows: [require("torch").from_numpy(np.array(row)) for row in rows],
    "pandas": lambda rows: require("pandas").Series(rows),
    "polars": lambda rows: require("polars").Series(rows),
    "arrow": lambda rows: require("pyarrow").chunked_array([rows[:1] + rows[:7], rows[7:]])[1:],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_container_of_lists_gives_the_same_bits(form):
    rows = ragged()
    assert suite().update(*map(FORMS[form], rows)) == suite().update(*rows)


@pytest.mark.parametrize("filler", [9.0, math.nan, -math.inf, math.inf])
def test_padding_is_as_if_absent_whatever_its_score(filler):
    relevance, scores = ragged()
    found = suite(ignore_label=-1).update(padded(relevance, -1), padded(scores, filler))
    assert found == suite(ignore_label=-1).update(relevance, scores)
    assert found.result() == suite().score(relevance, scores)


def test_lists_across_chunks_and_one_at_a_time(monkeypatch):
    relevance, scores = ragged()
    whole, single = suite().update(relevance, scores), suite()
    for pair in zip(relevance * 2, scores * 2, strict=True):
        single.update(*([row] for row in pair))
    assert single == whole + whole
    monkeypatch.setattr("streameval.inputs.arguments.CHUNK_VALUES", 100)
    assert suite().update(relevance, scores) == whole


def test_queries_with_nothing_relevant_or_no_candidate():
    relevance, scores = [[1, 0], [0, 0, 0], []], [[2, 1], [3, 2, 1], []]
    zero, skip = (se.NDCG(if_none_relevant=how) for how in ("zero", "skip"))
    assert (zero.update(relevance, scores).result(), zero.count, zero.skipped) == (0.5, 2, 1)
    assert (skip.update(relevance, scores).result(), skip.count, skip.skipped) == (1.0, 1, 2)
    assert se.MRR().update([[]], [[]]).skipped == 1
    assert se.MRR(ignore_label=-1).update([[-1, -1]], [[math.nan] * 2]).skipped == 1


@pytest.mark.parametrize(
    ("relevance", "scores"),
    [([1, None, 0], [1, 2, 3]), ([1, 0], [1, math.nan]), (None, [1, 2, 3]), ([1, 0], None)],
)
def test_a_query_with_a_missing_value(relevance, scores):
    rows = [[0, 1], relevance, [1]], [[2, 1], scores, [0]]
    with pytest.raises(se.InputError, match="is missing at row 1"):
        se.MRR().update(*rows)
    metric = se.MRR(missing="skip").update(*rows)
    assert (metric.result(), metric.skipped) == (0.75, 1)


@pytest.mark.parametrize(
    ("relevance", "scores", "message"),
    [
        ([1, 0], [0.2, 0.1], "one value a row.*query="),
        ([[1], [1, 0]], [[1], [1, 2, 3]], "2 candidate.* at row 1 and y_pred has 3"),
        ([[1, 0]], [[1, 2, 3]], "2 candidate"),
        ([[1], [1, -1]], [[1], [1, 2]], "-1 at row 1.*ignore_label="),
        ([[1], [1, 0]], [[1], [math.inf, 2]], "inf at row 1"),
        ([["a"], ["b", "c"]], [[1], [1, 2]], "holds strings"),
        ([{1, 2}], [[1, 2]], "holds sets"),
        ([[1, 0]], [{"a": 1, "b": 2}], "holds mappings"),
        (np.ones((1, 2, 2)), np.ones((1, 2, 2)), "not .queries, candidates"),
        ([[1001, 0]], [[1, 2]], "at most 1,000"),
    ],
)
def test_bad_queries_are_refused(relevance, scores, message):
    metric = se.NDCG(gain="exponential")
    with pytest.raises(se.InputError, match=message):
        metric.update(relevance, scores)
    assert metric == metric.fresh()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: se.NDCG(0), "k"),
        (lambda: se.PrecisionAtK(None), "k"),
        (lambda: se.MRR(flatten=True), "a row is a query"),
        (lambda: se.MRR(ignore_label="pad"), "a number"),
        (lambda: se.Suite(a=se.MRR(), b=se.ROCAUC()), "a suite of their own"),
        (lambda: se.Suite(a=se.MRR(), b=se.NDCG(if_none_relevant="skip")), "if_none_relevant"),
    ],
)
def test_bad_parameters_are_refused(build, message):
    with pytest.raises(se.InputError, match=message):
        build()


def test_the_interval_is_that_of_a_mean_over_queries():
    relevance, scores = ragged(n=2000)
    each = list(se.GroupBy(se.NDCG(5)).score(relevance, scores, group=np.arange(2000)).values())
    expected = stats.t.interval(0.95, len(each) - 1, np.mean(each), stats.sem(each))
    assert se.NDCG(5).update(relevance, scores).interval() == pytest.approx(expected, abs=1e-3)


def test_a_rolling_window_of_padded_queries_is_saved():
    relevance, scores = ragged()
    recent = se.Rolling(suite(ignore_label=-1), 20)
    recent.update(padded(relevance, -1), padded(scores, math.nan))
    loaded = se.from_bytes(recent.to_bytes())
    assert loaded.result() == suite().score(relevance[40:], scores[40:])


def test_groups_and_windows_of_lists():
    relevance, scores = ragged()
    grouped = se.GroupBy(suite()).score(relevance, scores, group=np.arange(60) % 3)
    assert grouped[1] == suite().score(relevance[1::3], scores[1::3])
    latest = se.Windowed(suite(), "30s").score(relevance, scores, time=np.arange(60))
    assert latest == suite().score(relevance[30:], scores[30:])
    recent = se.Rolling(suite(), 20).update(relevance[:50], scores[:50])
    recent = se.from_bytes(recent.to_bytes()).update(relevance[50:], scores[50:])
    assert recent.result() == suite().score(relevance[40:], scores[40:])


@pytest.mark.parametrize("is_padded", [False, True])
def test_compare_pairs_the_models_query_by_query(is_padded):
    relevance, old = ragged(n=2000)
    new = [
        np.add(scores, np.divide(row, 20)).tolist()
        for row, scores in zip(relevance, old, strict=True)
    ]
    each = [
        list(se.GroupBy(se.NDCG(5)).score(relevance, scores, group=np.arange(2000)).values())
        for scores in (new, old)
    ]
    if is_padded:
        relevance, old, new = padded(relevance, -1), padded(old, math.nan), padded(new, 0)
    duel = se.Compare(suite(ignore_label=-1), models=["old", "new"])
    duel.update(relevance, y_score={"old": old, "new": new})
    assert duel["new"].result() == suite(ignore_label=-1).score(relevance, new)
    found, expected = duel.difference("new", "ndcg"), stats.ttest_rel(*each)
    assert_close(found.value, np.mean(each[0]) - np.mean(each[1]))
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()), 0.03)


def test_a_query_that_one_model_lacks_is_left_out_for_all():
    duel = se.Compare(se.MRR(missing="skip"), models=["old", "new"])
    duel.update([[1, 0], [0, 1, 0]], {"old": [[1, 2], [1, 3, 2]], "new": [[2, 1], None]})
    assert (duel.result(), duel.skipped) == ({"old": 0.5, "new": 1.0}, 1)
    with pytest.raises(se.InputError, match=r"3 candidate.* at row 1 and .*new.* has 1"):
        duel.update([[1, 0], [0, 1, 0]], {"old": [[1, 2], [1, 3, 2]], "new": [[2, 1], [1]]})


def test_repeating_a_users_queries_does_not_narrow_the_interval():
    relevance, scores = ragged(n=500)
    once = se.ByUnit(se.NDCG()).update(relevance, scores, unit=np.arange(500))
    thrice = se.ByUnit(se.NDCG()).update(relevance * 3, scores * 3, unit=np.arange(1500) % 500)
    assert thrice.interval() == pytest.approx(once.interval())
    assert once.interval() == pytest.approx(se.NDCG().update(relevance, scores).interval(), 0.02)


def test_nan_as_padding_gets_advice_that_keeps_the_short_queries():
    relevance, scores = ragged()
    with pytest.raises(se.InputError, match=r"ignore_label=-1.*whole query"):
        suite().update(padded(relevance, math.nan), padded(scores, math.nan))
    found = suite(ignore_label=-1).score(padded(relevance, -1), padded(scores, math.nan))
    assert found == suite().score(relevance, scores)
