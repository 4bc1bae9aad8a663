import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import streameval as se
from streameval.testing import check_accumulator

MODELS = ["old", "new"]
pytestmark = pytest.mark.filterwarnings("ignore:F1 is undefined")
untrusted = pytest.mark.filterwarnings("ignore:.* cannot be trusted")


def duel(metric, models=MODELS):
    return se.Compare(metric, models=models)


def scored(n, seed=0, share=0.4):
    random = np.random.default_rng(seed)
    y = (random.random(n) < share).astype(int)
    noise = random.normal(size=n)
    logits = {"old": y + noise, "new": 1.15 * y + 0.8 * noise + 0.6 * random.normal(size=n)}
    return y, {name: 1 / (1 + np.exp(0.5 - each)) for name, each in logits.items()}


def labelled(n, seed=0):
    y, scores = scored(n, seed)
    return y, {name: (each > 0.5).astype(int) for name, each in scores.items()}


def valued(n, seed=0):
    random = np.random.default_rng(seed)
    y, noise = random.normal(10, 2, n), random.normal(size=n)
    return y, {"old": y + noise, "new": y + 0.7 * noise + 0.6 * random.normal(size=n)}


def of_classes(n, seed=0, classes=4):
    random = np.random.default_rng(seed)
    y = random.integers(0, classes, n)
    signal = 1.5 * np.eye(classes)[y] + random.normal(size=(n, classes))
    raw = {name: np.exp(signal + 0.5 * random.normal(size=signal.shape)) for name in MODELS}
    return y, {name: each / each.sum(axis=1, keepdims=True) for name, each in raw.items()}


def named(n, seed=0, classes=4):
    y, scores = of_classes(n, seed, classes)
    names = np.array([f"class {number}" for number in range(classes)])
    return names[y], {name: names[each.argmax(axis=1)] for name, each in scores.items()}


def many_named(n, seed=0):
    return named(n, seed, classes=12)


def tagged(n, seed=0):
    random = np.random.default_rng(seed)
    y = random.random((n, 5)) < 0.4
    return y, {name: y ^ (random.random((n, 5)) < random.random((n, 1)) ** 4) for name in MODELS}


def queries(n, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(0, 3, (n, 6))
    return y, {name: y + random.normal(size=y.shape) for name in MODELS}


def spanned(n, seed=0):
    y, guesses = valued(n, seed)
    return y, {name: each[:, None] + [-1.0, 1.2] for name, each in guesses.items()}


def tags_scored(n, seed=0):
    y, scores = scored(n, seed)
    noise = np.random.default_rng(seed + 1).normal(0, 0.02, (n, 4))  # a row's tags move together
    return y[:, None].repeat(4, 1), {name: each[:, None] + noise for name, each in scores.items()}


def rows_of(predictions, rows):
    return {name: each[rows] for name, each in predictions.items()}


def delong(y, old, new):
    """From the matrices of all pairs, as the paper defines it."""
    wins = [np.sign(s[y == 1, None] - s[None, y == 0]) / 2 + 0.5 for s in (old, new)]
    gap = wins[1] - wins[0]
    variance = sum(gap.mean(axis=a).var(ddof=1) / gap.shape[1 - a] for a in (0, 1))
    return gap.mean(), 2 * stats.norm.sf(abs(gap.mean()) / math.sqrt(variance))


@pytest.mark.parametrize("digits", [1, 2, 17])
def test_the_p_value_of_roc_auc_is_delongs(digits):
    y, scores = scored(1500)
    scores = {name: each.round(digits) for name, each in scores.items()}
    found = duel(se.ROCAUC()).update(y, y_score=scores).difference("new")
    assert (found.value, found.p_value) == pytest.approx(delong(y, *scores.values()), rel=1e-9)


def test_past_the_sample_roc_auc_keeps_its_width_and_its_bits():
    y, scores = scored(150_000)
    whole = duel(se.ROCAUC()).update(y, y_score=scores)
    exact = duel(se.ROCAUC(max_bins=None)).update(y, y_score=scores).difference("new")
    found = whole.difference("new")
    assert found.high - found.low == pytest.approx(exact.high - exact.low, rel=0.05)
    shards = np.array_split(np.random.default_rng(1).permutation(len(y)), [100, 40_000, 90_000])
    merged = sum(duel(se.ROCAUC()).update(y[at], y_score=rows_of(scores, at)) for at in shards)
    assert merged == whole
    assert se.from_bytes(merged.to_bytes()).difference("new") == found
    assert len(whole.to_bytes()) < 3e6


def test_a_few_rows_that_differ_among_many_are_not_lost_to_the_sample():
    y, scores = scored(200_000)
    scores["new"] = np.append(1 - scores["old"][:60], scores["old"][60:])
    found, exact = (
        duel(se.ROCAUC(max_bins=bins)).update(y, y_score=scores).difference("new")
        for bins in ("auto", None)
    )
    assert found.high - found.low == pytest.approx(exact.high - exact.low, rel=0.05)


def test_a_mean_gives_the_paired_t_test():
    y, guesses = valued(3000)
    found = duel(se.MAE()).update(y, guesses).difference("new", level=0.9)
    test = stats.ttest_rel(abs(y - guesses["new"]), abs(y - guesses["old"]))
    assert (found.low, found.high) == pytest.approx(test.confidence_interval(0.9), abs=1e-4)
    assert math.log(found.p_value) == pytest.approx(math.log(test.pvalue), rel=0.03)


def test_accuracy_agrees_with_mcnemars_test():
    y, guesses = labelled(4000)
    found = duel(se.Accuracy()).update(y, guesses).difference("new")
    gained, lost = (
        np.sum((guesses[a] == y) & (guesses[b] != y)) for a, b in (MODELS[::-1], MODELS)
    )
    assert found.value == pytest.approx((gained - lost) / len(y))
    assert found.p_value == pytest.approx(
        stats.chi2.sf((gained - lost) ** 2 / (gained + lost), 1), rel=0.1
    )


class RootOfAbsolute(se.MeanMetric):
    def term(self, y_true, y_pred):
        return abs(y_true - y_pred)

    def finish(self, mean):
        return math.sqrt(mean)


CASES = [
    *((m, valued) for m in (se.MAE(), se.RMSE(), se.R2(), se.ExplainedVariance(), se.MAPE())),
    *((m, valued) for m in (se.PearsonCorrelation(), se.AdjustedR2(3), RootOfAbsolute())),
    (se.WithInterval(se.MSE()), valued),
    *((m, labelled) for m in (se.F1(), se.Precision(), se.MCC(), se.CohenKappa())),
    *((m, scored) for m in (se.LogLoss(), se.BrierScore(), se.AveragePrecision(), se.ROCAUC())),
    (se.Recall(threshold=0.6), scored),
    *((m, of_classes) for m in (se.ROCAUC(), se.AveragePrecision(average="weighted"))),
    (se.TopKAccuracy(2), of_classes),
    *((m, named) for m in (se.F1(average="macro"), se.AdjustedRandIndex())),
    (se.BalancedAccuracy(), many_named),
    *((se.F1(multilabel=True, average=a), tagged) for a in ("micro", "macro", "samples")),
    (se.NDCG(3), queries),
    (se.WAPE(), valued),
    *((m, spanned) for m in (se.IntervalCoverage(), se.PinballLoss(alpha=[0.1, 0.9]))),
    (se.SelectionRate(), labelled),
    (se.ROCAUC(max_fpr=0.2), scored),
    *((m(average="micro"), of_classes) for m in (se.ROCAUC, se.AveragePrecision)),
    (se.ROCAUC(multilabel=True, average="micro", max_fpr=0.3), tags_scored),
]
CAUTIOUS = [(se.MedianAbsoluteError(), valued), (se.KolmogorovSmirnov(), scored)]
each_case = pytest.mark.parametrize(
    ("metric", "rows"),
    CASES + CAUTIOUS,
    ids=lambda x: getattr(x, "__name__", None) or x._signature(),
)


@each_case
def test_the_interval_is_as_wide_as_a_paired_bootstraps(metric, rows):
    y, guesses = rows(1200)
    found = duel(metric).update(y, guesses).difference("new")
    assert found.value == metric.score(y, guesses["new"]) - metric.score(y, guesses["old"])
    gaps = [
        metric.score(y[at], guesses["new"][at]) - metric.score(y[at], guesses["old"][at])
        for at in np.random.default_rng(0).integers(0, len(y), (120, len(y)))
    ]
    ratio = (found.high - found.low) / (2 * 1.96 * np.std(gaps))
    is_cautious = any(metric is other for other, _ in CAUTIOUS)
    assert 0.8 < ratio < (2 if is_cautious else 1.25)
    assert (found.p_value < 0.05) == (not found.low <= 0 <= found.high)


@each_case
def test_equal_models_do_not_differ(metric, rows):
    y, guesses = rows(300)
    found = duel(metric).update(y, dict.fromkeys(MODELS, guesses["old"])).difference("new")
    assert (found.value, found.p_value) == (0, 1)
    assert found.low == -found.high < 0


@untrusted
@each_case
def test_the_laws_hold_and_so_do_the_bits_of_a_difference(metric, rows):
    y, guesses = rows(90)
    weight = np.random.default_rng(5).integers(0, 4, len(y))
    check_accumulator(duel(metric), y, guesses, sample_weight=weight)
    whole = duel(metric).update(y, guesses, sample_weight=weight)
    parts = [slice(50, None), slice(50)]
    shards = [
        duel(metric).update(y[p], rows_of(guesses, p), sample_weight=weight[p]) for p in parts
    ]
    assert se.from_bytes(sum(shards).to_bytes()).difference("new") == whole.difference("new")
    at = np.arange(len(y)).repeat(weight)
    if not isinstance(metric, se.AdjustedR2):  # it counts rows, whatever their weights
        repeated = duel(metric).update(y[at], rows_of(guesses, at))
        assert repeated.difference("new") == pytest.approx(whole.difference("new"))


def test_each_model_is_what_it_would_be_alone():
    y, scores = scored(500)
    scores["third"] = scores["new"] ** 2
    suite = se.Suite(f1=se.F1(threshold=0.5), auc=se.ROCAUC(), loss=se.LogLoss())
    three = duel(suite, list(scores)).update(y, y_score=scores)
    assert list(three) == list(three.result()) == ["old", "new", "third"]
    for name, own in scores.items():
        assert three[name] == three[name].copy() == suite.fresh().update(y, y_score=own)
    assert three.result()["third"]["loss"] == pytest.approx(metrics.log_loss(y, scores["third"]))
    pair = duel(se.ROCAUC(), ["old", "third"]).update(y, {m: scores[m] for m in ("old", "third")})
    assert three.difference("third", "auc") == pair.difference("third")
    assert three.to_flat_dict()["new/auc"] == three["new"]["auc"].result()
    with pytest.raises(se.StreamEvalError, match="read-only"):
        three["new"].update(y, y_score=scores["new"])


def test_a_row_that_one_model_lacks_is_left_out_for_all():
    guesses = {"old": [1.0, 5.0, None, 7.0], "new": [2.0, np.nan, 9.0, 7.0]}
    both = duel(se.MAE(missing="skip")).update([0, 0, 0, 0], guesses).update(0, {"old": 3.0})
    assert both.result() == {"old": 4.0, "new": 4.5}
    assert (both.count, both.skipped, both["old"].skipped) == (2, 3, 3)


def test_small_calls_frames_and_mappings_of_scores_give_the_same():
    y, scores = scored(400)
    suite = se.Suite([se.ROCAUC(), se.LogLoss(), se.F1(threshold=0.5)])
    whole, by_row, by_four, mapped = duel(suite).update(y, scores), *(duel(suite) for _ in "abc")
    for at in range(len(y)):
        by_row.update(y[at], rows_of(scores, at))
        mapped.update(y[at], y_score={m: {0: 1 - s[at], 1: s[at]} for m, s in scores.items()})
    for at in np.arange(len(y)).reshape(-1, 4):
        by_four.update(y[at], y_score=rows_of(scores, at))
    assert by_row._store._lanes.waiting()
    with pytest.raises(se.InputError, match=r"y_pred\['new'\] is 1.5"):
        by_row.update(1, {"old": 0.5, "new": 1.5})
    assert whole == by_row == by_four == duel(suite).update(y, pd.DataFrame(scores))
    assert mapped.difference("new", "rocauc") == whole.difference("new", "rocauc")


@untrusted
def test_groups_and_windows_go_inside_or_outside():
    y, guesses = valued(600)
    group, time = np.arange(600) % 3, np.arange(600) * 12.0

    def of(rows):
        return duel(se.R2()).update(y[rows], rows_of(guesses, rows)).difference("new")

    outside = se.GroupBy(duel(se.R2())).update(y, guesses, group=group)
    inside = duel(se.GroupBy(se.Suite([se.R2(), se.MAE()]))).update(y, guesses, group=group)
    assert outside[1].difference("new") == of(group == 1)
    assert inside.difference("new", "r2") == {key: of(group == key) for key in range(3)}
    assert outside.total().difference("new") == of(slice(None))
    hourly = se.Windowed(duel(se.R2()), "1h").update(y, guesses, time=time)
    newest = duel(se.Windowed(se.R2(), "1h")).update(y, guesses, time=time)
    assert hourly.snapshot().difference("new") == newest.difference("new") == of(time >= 3600)


@untrusted
@pytest.mark.parametrize(
    ("metric", "rows"), [(se.R2(), valued), (se.MCC(), named), (se.ROCAUC(), scored)]
)
def test_the_last_rows_are_compared(metric, rows):
    y, guesses = rows(300)
    outside, inside = se.Rolling(duel(metric), 100), duel(se.Rolling(metric, 100))
    for at in np.arange(300).reshape(-1, 30):
        outside.update(y[at], rows_of(guesses, at))
        inside.update(y[at], rows_of(guesses, at))
    wanted = duel(metric).update(y[200:], rows_of(guesses, slice(200, None))).difference("new")
    outside, inside = (se.from_bytes(each.to_bytes()) for each in (outside, inside))
    assert outside.snapshot().difference("new") == inside.difference("new") == wanted


def test_a_result_by_class_has_a_difference_for_each():
    y, guesses = named(900)
    both = duel(se.Suite(recall=se.Recall(average=None), f1=se.F1(average="macro")))
    each = both.update(y, guesses).difference("new", "recall")
    assert list(each) == sorted(set(y))
    assert both.difference("new", "recall[class 2]") == each["class 2"]
    at = y == "class 2"
    alone = duel(se.Accuracy()).update(y[at], rows_of(guesses, at)).difference("new")
    assert each["class 2"] == pytest.approx(alone, rel=0.05)


def test_outputs_are_compared_each_or_on_average():
    y, guesses = valued(900)
    y, guesses = y.reshape(-1, 3), {name: each.reshape(-1, 3) for name, each in guesses.items()}
    each = duel(se.R2(multioutput="raw_values")).update(y, guesses).difference("new")
    assert each[2] == duel(se.R2()).update(y[:, 2], rows_of(guesses, (..., 2))).difference("new")
    means = {name: abs(y - own).mean(axis=1) for name, own in guesses.items()}
    wanted = duel(se.MAE()).update(np.zeros(300), means).difference("new")
    assert duel(se.MAE()).update(y, guesses).difference("new") == pytest.approx(wanted)
    with pytest.raises(se.InputError, match="ByUnit"):
        duel(se.R2()).update(y, guesses).difference("new")


def test_values_far_from_zero_lose_nothing():
    y, guesses = valued(500)
    for metric in (se.R2(), se.PearsonCorrelation()):
        near = duel(metric).update(y, guesses).difference("new")
        far = duel(metric).update(y + 1e7, {m: p + 1e7 for m, p in guesses.items()})
        assert far.difference("new")[:3] == pytest.approx(near[:3], abs=1e-3)


def test_what_has_no_interval_names_by_unit():
    y, guesses = valued(50)
    for both in (
        duel(se.MaxError()).update(y, guesses),
        duel(se.MAE()).update(y, guesses, sample_weight=np.full(50, 0.5)),
        duel(se.MutualInfo()).update(*named(50)),
    ):
        with pytest.raises(se.InputError, match="ByUnit inside the Compare"):
            both.difference("new")


@pytest.mark.parametrize("metric", [se.MAE(), se.F1(), se.ROCAUC(), se.MedianAbsoluteError()])
def test_no_rows_give_no_difference(metric):
    assert all(map(math.isnan, duel(metric).difference("new")))


@untrusted
@pytest.mark.parametrize(
    ("metric", "negatives"), [(se.Accuracy(), 0), (se.Recall(), 500), (se.F1(), 500)], ids=repr
)
@pytest.mark.parametrize(("rows", "mended"), [(1, 1), (3, 3), (4, 3), (6, 6), (10, 5), (20, 20)])
def test_a_few_rows_that_all_move_one_way_prove_no_more_than_they_can(
    metric, negatives, rows, mended
):
    row = np.arange(rows + negatives)
    found = duel(metric).update(row < rows, {"old": row < 0, "new": row < mended}).difference("new")
    assert -1 <= found.low < found.value <= found.high <= 1
    assert (found.low > 0) == (found.p_value < 0.05)
    # McNemar's test bounds what they can show. F1 may say less, being unsure of its negatives too.
    is_shown = stats.chi2.sf(mended, 1) < 0.05
    assert (found.low > 0) == is_shown or (isinstance(metric, se.F1) and 4 < mended < 20)
    assert found.p_value > stats.binomtest(mended, mended).pvalue / 1e6


def test_a_perfect_model_leaves_room_for_a_row_that_differs():
    y = np.arange(100) % 2
    equal = duel(se.Accuracy()).update(y, {"old": y, "new": y}).difference("new")
    assert equal.high == pytest.approx(
        1 - stats.binomtest(100, 100).proportion_ci(0.95, "wilson")[0], rel=0.02
    )
    gain = duel(se.MAE()).update(y, {"old": 1 - y, "new": y}).difference("new")
    assert gain.low < gain.value < gain.high


def test_a_difference_that_a_few_rows_make_warns():
    y, guesses = valued(500)
    guesses["new"][:2] += 1000
    with pytest.warns(se.MetricWarning, match="a few rows carry most"):
        duel(se.MSE()).update(y, guesses).difference("new")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: duel(se.MAE(), ["one"]), "2 to 1,000 different names"),
        (lambda: duel(se.MAE(), "ab"), "2 to 1,000 different names"),
        (lambda: duel(se.MAE(), {"a", "b"}), "the baseline first"),
        (lambda: duel(duel(se.MAE())), "cannot contain another"),
        (lambda: duel(se.Mean()), "reads no prediction"),
        (lambda: se.Suite(a=duel(se.MAE()), b=se.MAE()), "inside one Compare"),
        (lambda: duel(se.MAE()).update([1], [1]), "y_pred is no mapping"),
        (lambda: duel(se.MAE()).update([1], {"old": [1], "nwe": [1]}), "has the key 'nwe'"),
        (lambda: duel(se.MAE()).update([1], {"old": [1]}), r"y_pred\['new'\] is required"),
        (lambda: duel(se.MAE()).update([1], {"old": [1], "new": [1, 2]}), r"\['new'\] has \(2,\)"),
        (lambda: duel(se.F1()).update([1], {"old": [1], "new": [0.5]}), r"\['new'\] is 0.5"),
        (lambda: duel(se.MAE()).difference("old"), "is the baseline"),
        (lambda: duel(se.Suite([se.MAE(), se.R2()])).difference("new"), r"\['mae', 'r2'\]"),
        (lambda: duel(se.MAE()).difference("new", "r2"), "no metric 'r2'"),
        (lambda: duel(se.MAE()).merge(duel(se.MAE(), MODELS[::-1])), "models is"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(se.StreamEvalError, match=words):
        call()


def test_a_log_is_compared_by_its_columns(tmp_path):
    y, scores = scored(400)
    log = pd.DataFrame({"y": y, "p1": scores["old"], "p2": scores["new"]})
    log.to_csv(path := tmp_path / "log.csv", index=False)
    columns = {"y_true": "y", "y_score": {"old": "p1", "new": "p2"}}
    wanted = duel(se.LogLoss()).update(y, y_score=scores)
    assert se.evaluate(log, wanted, **columns) == se.evaluate(path, wanted, **columns) == wanted
    listed = se.evaluate(log, duel(se.LogLoss(), ["p1", "p2"]), y_true="y", y_score=["p1", "p2"])
    assert listed.difference("p2") == wanted.difference("new")
    log.loc[7, "p2"] = 3
    with pytest.raises(se.InputError, match=r"column 'p2' is 3\.0 at row 7"):
        se.evaluate(log, wanted, **columns)
