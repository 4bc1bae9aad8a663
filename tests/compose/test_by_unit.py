import math
import uuid

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import streameval as se
from streameval.testing import check_accumulator


def visits(users=300, each=20, seed=0):
    random = np.random.default_rng(seed)
    user = np.arange(users).repeat(each)
    y = (random.random(users)[user] < random.random(len(user))).astype(int)
    scores = {
        name: 1 / (1 + np.exp(0.5 - y - random.normal(size=users)[user] * (2 * y - 1)))
        for name in ("old", "new")
    }
    return y, scores, user


def by_user(score, user, rounds=150):
    """Return the standard error of a bootstrap over whole users."""
    rows = np.arange(len(user)).reshape(user.max() + 1, -1)
    draws = np.random.default_rng(1).integers(0, len(rows), (rounds, len(rows)))
    return np.std([score(rows[draw].ravel()) for draw in draws])


METRICS = [se.ROCAUC(), se.F1(threshold=0.5), se.LogLoss(), se.CalibrationError(), se.R2()]


@pytest.mark.parametrize("metric", METRICS, ids=repr)
def test_the_interval_is_a_bootstraps_over_units_even_with_fractional_weights(metric):
    y, scores, user = visits()
    weight = np.random.default_rng(2).uniform(0.5, 1.5, len(y))

    def score(name, at=slice(None)):
        return metric.score(y[at], scores[name][at], sample_weight=weight[at])

    both = se.Compare(se.ByUnit(metric), ["old", "new"])
    both.update(y, scores, unit=user, sample_weight=weight)
    low, high = both["old"].interval(0.95)
    assert low < both["old"].result() == pytest.approx(score("old"), rel=1e-12)
    error = by_user(lambda at: score("old", at), user)
    assert (high - low) / 4 == pytest.approx(error, rel=0.3)
    found = both.difference("new")
    error = by_user(lambda at: score("new", at) - score("old", at), user)
    assert (found.high - found.low) / 4 == pytest.approx(error, rel=0.3)


def test_the_result_has_the_metrics_own_bits():
    y, scores, user = visits()
    suite = se.Suite(METRICS[:4])
    found = se.ByUnit(suite).update(y, scores["old"], unit=user)
    assert found.result() == suite.score(y, scores["old"])
    assert found.snapshot() == suite.fresh().update(y, scores["old"])
    rows = {row["metric"]: (row["low"], row["high"]) for row in found.to_rows(0.9)}
    assert rows == found.interval(0.9)


def test_row_ids_give_the_ordinary_interval():
    errors = np.random.default_rng(0).normal(size=20_000)
    found = se.ByUnit(se.MeanError()).update(errors, 0 * errors, unit=np.arange(len(errors)))
    low, high = found.interval(0.95)
    assert (high - low) / 4 == pytest.approx(stats.sem(errors), rel=0.25)


def test_a_unit_is_the_same_however_it_is_given():
    y, scores, user = visits(users=60, each=3)
    p, empty = scores["old"], se.ByUnit(se.MAE())
    whole = empty.fresh().update(y, p, unit=user)
    for same in (user.astype(float), user.astype(np.uint8), pd.array(user, "Int64"), user.tolist()):
        assert empty.fresh().update(y, p, unit=same) == whole
    by_call, by_row = empty.fresh(), empty.fresh()
    for one in range(60):
        by_call.update(y[user == one], p[user == one], unit=one)
    for at in range(len(y)):
        by_row.update(y[at], p[at], unit=user[at])
    assert by_call == by_row == whole
    assert (
        se.evaluate({"y": y, "p": p, "u": user}, empty, y_true="y", y_pred="p", unit="u") == whole
    )
    check_accumulator(empty, y, p, unit=[None if one < 2 else f"user {one}" for one in user])
    pair = empty.fresh().update(y, p, unit={"shop": user // 10, "till": user % 10})
    assert pair.interval() == pytest.approx(whole.interval(), rel=0.2)


def test_memory_does_not_grow_with_the_units():
    sizes = []
    for units in (20_000, 400_000):
        y = np.arange(units) % 2
        sizes.append(len(se.ByUnit(se.F1()).update(y, y, unit=np.arange(units)).to_bytes()))
    assert sizes[1] < 1.1 * sizes[0]


def test_a_perfect_score_is_no_surer_than_its_units_allow():
    user = np.arange(100).repeat(50)
    with pytest.warns(se.MetricWarning, match="no variation"):
        low, high = se.ByUnit(se.Accuracy()).update(user % 2, user % 2, unit=user).interval()
    assert (low, high) == pytest.approx(
        stats.binomtest(100, 100).proportion_ci(method="wilson"), abs=0.005
    )


def test_nor_is_it_surer_than_the_few_rows_that_count():
    row = np.arange(600)
    both = se.Compare(se.ByUnit(se.Recall()), ["old", "new"])
    both.update(row < 3, {"old": row > 9, "new": row < 9}, unit=row)
    with pytest.warns(se.MetricWarning, match="no variation"):
        assert both["new"].interval() == pytest.approx(
            stats.binomtest(3, 3).proportion_ci(method="wilson")
        )
    with pytest.warns(se.MetricWarning, match="no variation"):
        assert both.difference("new").low < 0.5


def test_a_median_that_no_bucket_moves_is_marked():
    stars = np.arange(900) % 3
    both = se.Compare(se.ByUnit(se.MedianAbsoluteError()), ["old", "new"])
    both.update(stars, {"old": 0 * stars, "new": stars}, unit=np.arange(900))
    with pytest.warns(se.MetricWarning, match="no variation"):
        both["old"].interval()
    with pytest.warns(se.MetricWarning, match="no variation"):
        both.difference("new")


def test_models_that_agree_on_few_positives_may_differ_on_the_next():
    row = np.arange(5000)
    both = se.Compare(se.ByUnit(se.Recall()), ["old", "new"])
    both.update(row < 50, {"old": row < 30, "new": row < 30}, unit=row)
    # No row in 50 differs, which bounds their share by about 3 in 50.
    assert both.difference("new").high == pytest.approx(3 / 50, rel=0.4)


def test_a_unit_may_be_a_uuid_or_any_bytes():
    y, scores, user = visits(users=60, each=3)
    ids = [uuid.uuid5(uuid.NAMESPACE_OID, str(one)) for one in user]

    def by(units):
        return se.ByUnit(se.MAE()).update(y, scores["old"], unit=units)

    assert by(ids) == by([one.bytes for one in ids]) == by(list(map(str, ids)))
    assert by([b"\xff" + one.bytes for one in ids]) == by([f"ff{one.hex}" for one in ids])


@pytest.mark.parametrize(
    ("unit", "words"),
    [
        (np.zeros(1000), "fewer than 20 units"),
        (np.arange(1000) % 8, "fewer than 20 units"),
        (np.arange(1000).clip(80), "one unit has over 5% of the rows"),
    ],
)
def test_too_few_units_and_too_large_a_one_are_told(unit, words):
    y, scores, _ = visits(users=50)
    both = se.Compare(se.ByUnit(se.LogLoss()), ["old", "new"]).update(y, scores, unit=unit)
    with pytest.warns(se.MetricWarning, match=words):
        both["new"].interval()
    with pytest.warns(se.MetricWarning, match=words):
        both.difference("new")
    assert all(words in row["doubt"] for row in both.to_rows(0.95))


def test_equal_models_and_no_rows():
    y, scores, user = visits()
    both = se.Compare(se.ByUnit(se.ROCAUC()), ["old", "new"])
    assert all(map(math.isnan, (*both.difference("new"), *both["old"].interval())))
    found = both.update(y, dict.fromkeys(scores, scores["old"]), unit=user).difference("new")
    assert (found.value, found.p_value) == (0, 1)
    assert found.low < 0 < found.high


def test_groups_go_around_it():
    y, scores, user = visits()
    metric, at = se.ByUnit(se.ROCAUC()), user % 2 == 1
    grouped = se.GroupBy(metric).update(y, scores["old"], unit=user, group=at)
    assert (
        grouped.interval()[1] == metric.update(y[at], scores["old"][at], unit=user[at]).interval()
    )
    with pytest.raises(se.InputError, match="put it inside the others"):
        se.ByUnit(se.GroupBy(se.MAE()))
    with pytest.raises(se.InputError, match="unit= is required, for ByUnit"):
        metric.update(y, scores["old"])
    assert se.ByUnit(se.ConfusionMatrix()).update(y, y, unit=user).interval() is None
