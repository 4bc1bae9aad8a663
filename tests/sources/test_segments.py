"""`weak_segments`: what it finds, what it leaves, and that every source gives the same."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit, softmax
from sklearn import metrics as sk

import streameval as se
from streameval.kernels.segments import count_edges

ROWS = 12_000
BY = ["age", "share", "country"]
VALUES = {"y_true": "value", "y_pred": "guess"}
LABELS = {"y_true": "y", "y_pred": "p"}
SCORES = {"y_true": "y", "y_score": "s"}
WEAK = {"age": (60, None), "country": "fr"}


def traits(seed=99, rows=ROWS):
    random = np.random.default_rng(seed)
    columns = {"age": random.integers(18, 90, rows), "share": random.random(rows).round(4)}
    return pd.DataFrame(columns | {"country": random.choice(["de", "fr", "it", "jp"], rows)})


def predicted(log, weak, seed=1):
    """Add predictions of every kind, which are worse where `weak` is."""
    random, rows, weak = np.random.default_rng(seed), len(log), np.asarray(weak)
    y, value, k = random.integers(0, 2, rows), random.normal(size=rows), random.integers(0, 3, rows)
    scores = softmax(random.normal(size=(rows, 3)) + np.eye(3)[k] * np.c_[2.0 - 1.6 * weak], axis=1)
    return log.assign(
        y=y,
        p=y ^ (random.random(rows) < np.where(weak, 0.35, 0.05)),
        old=y ^ (random.random(rows) < 0.05),
        s=expit(random.normal(size=rows) + (y - 0.5) * np.where(weak, 0.4, 2.5)),
        old_s=expit(random.normal(size=rows) + (y - 0.5) * 2.5),
        value=value,
        guess=value + random.normal(size=rows) * np.where(weak, 1.0, 0.3),
        k=k,
        named=scores.argmax(axis=1),
        **{f"s{label}": scores[:, label] for label in range(3)},
        w=random.random(rows) + 0.5,
    )


BASE = traits()
INSIDE = (BASE.age >= 60) & (BASE.country == "fr")
LOG = predicted(BASE, INSIDE)
CLASSES = {"y_true": "k", "y_score": ["s0", "s1", "s2"]}
OUTPUTS = {"y_true": ["value", "value"], "y_pred": ["guess", "value"]}
TAGS = {"y_true": ["y", "old"], "y_pred": ["p", "old"]}


def conditions(log, metric=None, by=BY, **columns):
    found = se.weak_segments(log, metric or se.MAE(), by=by, **(columns or VALUES))
    return [segment.conditions for segment in found]


def macro_f1(y, p, **weights):
    return sk.f1_score(y, p, average="macro", **weights)


def ovr(y, s, **weights):
    return sk.roc_auc_score(y, s, multi_class="ovr", **weights)


def micro_f1(y, p, **weights):
    return sk.f1_score(y, p, average="micro", **weights)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    ("metric", "columns", "reference"),
    [
        (se.MAE(), VALUES, sk.mean_absolute_error),
        (se.WithInterval(se.RMSE()), VALUES, sk.root_mean_squared_error),
        (se.R2(), VALUES, sk.r2_score),
        (se.MSE(), OUTPUTS, sk.mean_squared_error),
        (se.Suite(right=se.Accuracy()), LABELS, sk.accuracy_score),
        (se.Recall(), LABELS, sk.recall_score),
        (se.MCC(), LABELS, sk.matthews_corrcoef),
        (se.F1(average="macro"), {"y_true": "k", "y_pred": "named"}, macro_f1),
        (se.F1(average="micro", multilabel=True), TAGS, micro_f1),
        (se.LogLoss(), CLASSES, sk.log_loss),
        (se.BrierScore(), SCORES, sk.brier_score_loss),
        (se.ROCAUC(), SCORES, sk.roc_auc_score),
        (se.ROCAUC(max_bins=None), CLASSES, ovr),
        (se.AveragePrecision(), SCORES, sk.average_precision_score),
    ],
    ids=lambda each: each._signature() if isinstance(each, se.Accumulator) else "",
)
def test_a_planted_pair_is_found_once_with_scikit_learns_numbers(
    metric, columns, reference, weight
):
    [found] = se.weak_segments(LOG, metric, by=BY, **columns, sample_weight=weight)

    def expected(rows):
        given = (rows[names].to_numpy() for names in columns.values())
        return pytest.approx(reference(*given, sample_weight=weight and rows[weight]), rel=1e-9)

    assert (found.conditions, found.count) == (WEAK, INSIDE.sum())
    assert (found.value, found.rest) == (expected(LOG[INSIDE]), expected(LOG[~INSIDE]))
    rows = found.count * (8 / 9 if reference is ovr else 1)  # a third against two thirds
    assert found.harm == pytest.approx(rows * abs(found.value - found.rest), rel=0.02)
    assert found.p_value < 1e-6


def test_other_families_of_metrics():
    class Within(se.MeanMetric):
        higher_is_better = True

        def term(self, y_true, y_pred):
            return abs(y_true - y_pred) < 0.5

    assert conditions(LOG, Within()) == conditions(LOG, se.MedianAbsoluteError()) == [WEAK]
    assert conditions(LOG, se.TopKAccuracy(k=2), **CLASSES) == [WEAK]
    assert conditions(LOG, se.F1(average="macro", multilabel=True), **TAGS) == [WEAK]
    relevant = LOG.assign(**{f"is{label}": LOG.k == label for label in range(3)})
    lists = {"y_true": ["is0", "is1", "is2"], "y_score": CLASSES["y_score"]}
    assert conditions(relevant, se.NDCG(), **lists) == [WEAK]
    lines = pd.concat(relevant.assign(y=relevant.k == n, s=relevant[f"s{n}"]) for n in range(3))
    assert conditions(lines.reset_index(names="q"), se.MRR(), **SCORES, query="q") == [WEAK]


def test_a_table_with_too_many_cells_to_probe_each():
    random = np.random.default_rng(0)
    truth = random.integers(0, 300, ROWS)
    is_wrong = random.random(ROWS) < np.where(INSIDE, 0.6, 0.2)
    log = BASE.assign(y=truth, p=np.where(is_wrong, random.integers(0, 300, ROWS), truth))
    [found] = se.weak_segments(log, se.F1(average="macro"), by=BY, **LABELS)
    assert found.conditions == WEAK
    # Random rows of that number fall short too, which is no harm of this segment's.
    assert 0.7 < found.harm / (found.count * (found.rest - found.value)) < 0.97


def test_every_source_and_split_gives_the_same_findings(tmp_path):
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(ROWS) % 365, "D")
    log = BASE.assign(day=days, share=BASE.share.mask(BASE.index % 17 == 0))
    log = predicted(log, INSIDE | log.share.isna() | (days >= "2025-12-01"))
    log.to_csv(tmp_path / "log.csv", index=False, float_format="%.17g")
    log.to_parquet(tmp_path / "log.parquet", row_group_size=1000)
    log.drop(columns="guess").to_json(
        tmp_path / "log.jsonl", orient="records", lines=True, date_format="iso"
    )

    def search(source, **more):
        return se.weak_segments(source, se.F1(), by=[*BY, "day"], **LABELS, **more)

    found = search(log)
    late = {"day": (dt.datetime(2025, 12, 1), None)}
    assert [segment.conditions for segment in found] == [WEAK, late, {"share": None}]
    pieces = [log[start : start + 999] for start in range(0, ROWS, 999)]
    for source in (pl.from_pandas(log).lazy(), pieces[::-1], *tmp_path.iterdir()):
        assert search(source, workers=2) == found
    assert pickle.loads(pickle.dumps(found)) == found
    assert "day >= 2025-12-01: " in str(found)
    assert "share is missing" in found._repr_html_()
    assert search(tmp_path / "log.csv", where="country <> 'fr'").rows == sum(log.country != "fr")


def test_a_weakness_is_reported_once_by_its_simplest_description():
    log = BASE.assign(born=2025 - BASE.age, city=BASE.country + (BASE.index % 3).astype(str))
    by = [*BY, "born", "city"]
    assert conditions(predicted(log, log.country == "jp"), by=by) == [{"country": "jp"}]
    assert conditions(predicted(log, log.age.between(40, 59)), by=by) == [{"age": (40, 60)}]
    # No round edge fits, so a sliver is left over, which is no second finding.
    [found] = conditions(predicted(log, log.share > 0.825), by=by)
    assert found in ({"share": (0.8, None)}, {"share": (0.85, None)})


def test_harm_ranks_and_the_limit_is_told():
    errors = 1 + 0.5 * (BASE.country == "de") + 2 * (BASE.share < 0.02)
    log = BASE.assign(value=0.0, guess=errors * np.random.default_rng(0).gamma(9, 1, ROWS))
    assert conditions(log) == [{"country": "de"}, {"share": (None, 0.02)}]
    with pytest.warns(se.MetricWarning, match="stopped at its limit"):
        assert len(conditions(log, **VALUES, limit=1)) == 1


def test_a_ranking_is_weighed_by_its_pairs():
    log = LOG[~INSIDE | (LOG.y == 0) | (LOG.index % 5 == 0)]
    [found] = se.weak_segments(log, se.ROCAUC(), by=BY, **SCORES)
    counts = log.y[INSIDE].value_counts()
    assert found.conditions == WEAK
    assert found.harm == pytest.approx(
        4 * counts.prod() / counts.sum() * (found.rest - found.value)
    )


def test_rare_values_are_pooled_and_codes_are_tried_singly(tmp_path):
    random = np.random.default_rng(0)
    shop = np.where(BASE.index % 25 == 0, BASE.index.astype(str), BASE.country)
    log = BASE.assign(shop=shop, till=random.integers(0, 90, ROWS), zip=BASE.age.map("0{}".format))
    [found] = se.weak_segments(predicted(log, log.index % 25 == 0), se.MAE(), by="shop", **VALUES)
    assert (str(found), found.count) == ("shop is a rare value", ROWS / 25)
    assert found.conditions["shop"].common == ("de", "fr", "it", "jp")
    assert conditions(predicted(log, log.till == 37), by=["till", "age"]) == [{"till": 37}]
    predicted(log, log.age == 37).to_csv(tmp_path / "log.csv")
    assert conditions(tmp_path / "log.csv", by="zip") == [{"zip": "037"}]


def test_odd_columns():
    log = BASE.assign(
        wide=np.where(BASE.share < 0.01, np.inf, (BASE.share - 0.5) * 1e308),
        tiny=BASE.share * 1e-300,
        flag=BASE.country == "it",
        zeros=np.maximum(0, BASE.share - 0.9),
        note=BASE.country.mask(BASE.country == "it"),
        band=pd.cut(BASE.age, [0, 50, 100]),
    )
    log = predicted(log, log.flag)
    assert conditions(log, by=["wide", "tiny", "zeros", "band", "flag"]) == [{"flag": True}]
    assert conditions(log, by="note") == [{"note": None}]
    assert conditions(predicted(log, log.zeros == 0), by="zeros") == [{"zeros": 0}]


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (np.arange(ROWS) + 10**6, "ids"),
        (np.arange(ROWS).astype(str), "as an id does"),
        (np.arange(ROWS) // 3 * 977, "ids"),
        (7, "same value"),
        (None, "same value"),
    ],
)
def test_an_id_is_set_aside_with_a_word(column, words):
    with pytest.warns(se.MetricWarning, match=f"'user_id' .*{words}.*set aside"):
        found = se.weak_segments(
            LOG.assign(user_id=column), se.MAE(), by=["user_id", *BY], **VALUES
        )
    assert (found.columns, found[0].conditions) == (tuple(BY), WEAK)
    assert "user_id" in found.notes[0]


def test_a_flood_of_names_is_forgotten():
    log = {
        "key": np.arange(70_000).astype(str),
        "value": np.zeros(70_000),
        "guess": np.ones(70_000),
    }
    with pytest.warns(se.MetricWarning, match="over 65,536"):
        assert conditions(log, by="key") == []


def test_the_p_value_bounds_fishers_exact_test():
    group = np.repeat(["a", "b"], [40, 960])
    wrong = np.r_[np.arange(40) < 14, np.arange(960) < 48]
    [found] = se.weak_segments(
        {"g": group, "y": 0 * wrong, "p": wrong}, se.Accuracy(), by="g", **LABELS
    )
    exact = 2 * stats.hypergeom.sf(13, 1000, 62, 40)
    assert exact < found.p_value < 30 * exact


def test_little_is_found_where_nothing_is():
    alarms = 0
    for seed in range(10):
        log, random = (
            predicted(traits(seed, 1500), False, seed + 50),
            np.random.default_rng(seed + 20),
        )
        k = random.integers(0, 25, 1500)
        log = log.assign(k=k, named=np.where(random.random(1500) < 0.3, k[::-1], k))
        alarms += bool(conditions(log.assign(guess=random.standard_cauchy(1500)), se.MSE()))
        alarms += bool(conditions(log, se.ROCAUC(), **SCORES))
        alarms += bool(conditions(log, se.Accuracy(), **LABELS))
        alarms += bool(conditions(log, se.F1(average="macro"), y_true="k", y_pred="named"))
    assert alarms <= 1


def test_a_small_rest_without_errors_proves_nothing():
    group, wrong = np.repeat(["a", "b"], [5000, 30]), np.arange(5030) < 250
    assert conditions({"g": group, "y": 0 * wrong, "p": wrong}, se.Accuracy(), "g", **LABELS) == []


def test_a_segment_with_more_positives_has_no_weaker_ranking():
    random = np.random.default_rng(0)
    truth = random.random(ROWS) < np.where(INSIDE, 0.6, 0.02)
    log = BASE.assign(y=truth, s=random.normal(size=ROWS) + 2 * truth)
    assert conditions(log, se.ROCAUC(), **SCORES) == []


def test_one_users_rows_are_one_piece_of_evidence():
    users = np.arange(ROWS) // 40
    log = predicted(BASE.iloc[users].reset_index(drop=True), users % 6 == 0).assign(user=users)
    assert conditions(log, **VALUES, limit=50)
    assert conditions(log, **VALUES, unit="user") == []
    log = LOG.assign(user=LOG.index // 4)
    assert conditions(log, se.ByUnit(se.ROCAUC()), **SCORES, unit="user") == [WEAK]


@pytest.mark.parametrize("unit", [None, "user"])
@pytest.mark.parametrize(
    ("metric", "argument", "old", "new", "reference"),
    [
        (se.Accuracy(), "y_pred", "old", "p", sk.accuracy_score),
        (se.ROCAUC(), "y_score", "old_s", "s", sk.roc_auc_score),
        (se.LogLoss(), "y_score", "old_s", "s", sk.log_loss),
    ],
)
def test_where_the_new_model_is_worse_than_the_old(metric, argument, old, new, reference, unit):
    def search(**models):
        log, duel = LOG.assign(user=LOG.index // 2), se.Compare(metric, models=["a", "b"])
        return se.weak_segments(log, duel, by=BY, y_true="y", **{argument: models}, unit=unit)

    [found] = search(a=old, b=new)
    a, b = (reference(LOG.y[INSIDE], LOG[name][INSIDE]) for name in (old, new))
    assert found.conditions == WEAK
    assert (found.models, found.value) == (pytest.approx({"a": a, "b": b}), pytest.approx(b - a))
    # The other way round, the rest gains less than the segment, but it loses nothing.
    assert not search(a=new, b=old)


def test_rows_that_do_not_count():
    log = LOG.assign(guess=LOG.guess.mask(LOG.index % 9 == 0))
    found = se.weak_segments(log, se.MAE(missing="skip"), by=BY, **VALUES)
    assert (found[0].count, found.rows) == (log.guess[INSIDE].count(), log.guess.count())
    assert found.notes == ("1,334 rows were left out.",)
    with pytest.raises(se.InputError, match="column 'guess' is missing at row 0"):
        conditions(log)
    assert conditions(LOG.assign(guess=LOG.value)) == []
    for log in (LOG[:0], LOG.assign(y=1)):
        with pytest.warns(se.MetricWarning, match="rocauc is undefined"):
            assert conditions(log, se.ROCAUC(), **SCORES) == []


class Shrinking:
    def __init__(self):
        self.rows = ROWS + 1

    def __iter__(self):
        self.rows -= 1
        yield LOG[: self.rows]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"source": iter([LOG])}, "can be read only once"),
        ({"source": "-"}, "can be read only once"),
        ({"source": Shrinking()}, "12,000 rows and then 11,999"),
        ({"source": [LOG, LOG.assign(age="old")]}, "numbers in some rows and strings"),
        ({"by": []}, "by= takes"),
        ({"by": list(range(101))}, "1 to 100 columns"),
        ({"by": "height"}, "no column 'height'"),
        ({"group": "age"}, "go in by="),
        ({"level": 95}, "level"),
        ({"metric": se.MAE}, r"write MAE\(\)"),
        ({"metric": se.Suite([se.MAE(), se.MSE()])}, "by one metric"),
        ({"metric": se.GroupBy(se.MAE())}, "not by a GroupBy"),
        ({"metric": se.MeanError()}, "no better direction"),
        ({"metric": se.MaxError()}, r"cannot be tested by MaxError\(\)"),
        ({"metric": se.AdjustedRandIndex()}, "cannot be tested"),
        ({"metric": se.F1(average=None), **LABELS}, "choose an average"),
        ({"metric": se.Compare(se.MAE(), models=["a", "b", "c"])}, "two models"),
    ],
)
def test_refusals(changes, words):
    with pytest.raises(se.InputError, match=words):
        se.weak_segments(**{"source": LOG, "metric": se.MAE(), "by": BY, **VALUES} | changes)


@pytest.mark.parametrize("size", [0, 1, 2, 7, 32, 255])
def test_codes_are_those_of_searchsorted(size):
    edges, values = np.arange(size, dtype=float), np.r_[np.arange(-2, 300, 0.25), np.inf, np.nan]
    count_edges(codes := np.empty(len(values), np.uint16), values, edges, 999)
    assert codes.tolist() == [*np.searchsorted(edges, values[:-1], "right"), 999]


def texts(log, by):
    return [(str(s), s.count) for s in se.weak_segments(log, se.MAE(), by=by, **VALUES)]


def test_rounding_is_no_weakness():
    log = LOG.assign(value=LOG.value * 1000, guess=LOG.value * 1000 + 0.1)
    assert conditions(log, by="value") == []


def test_float32_is_cut_and_named_as_it_prints():
    log = BASE.assign(rate=(BASE.age % 10 / 10).astype("f4"), fine=BASE.share.round(2).astype("f4"))
    for by, weak, text in [
        ("rate", log.rate == np.float32(0.3), "rate = 0.3"),
        ("fine", log.fine >= np.float32(0.7), "fine >= 0.7"),
    ]:
        assert texts(predicted(log, weak), by) == [(text, weak.sum())]


def test_the_edge_beside_a_common_value_is_round():
    log = BASE.assign(amount=np.where(BASE.age < 70, 0, BASE.share + 1 / 3))
    weak = log.amount > 0
    assert texts(predicted(log, weak), "amount") == [("amount >= 0.3", weak.sum())]


def test_one_bad_day_in_a_year():
    log = BASE.assign(day=np.datetime64("2025-01-01") + np.arange(ROWS) % 365)
    log = predicted(log, weak := log.day == "2025-03-12")
    assert texts(log, "day") == [("day = 2025-03-12", weak.sum())]
    with pytest.warns(se.MetricWarning, match="'day' holds dates as text"):
        assert conditions(log.astype({"day": str}), by="day") == [{"day": "2025-03-12"}]


@pytest.mark.parametrize(("log", "why"), [(LOG[:19], "10 rows"), (LOG.assign(age=1), "same value")])
def test_no_search_is_no_clean_bill(log, why):
    with pytest.warns(se.MetricWarning, match=why):
        found = se.weak_segments(log, se.MAE(), by="age", **VALUES)
    assert found.summary() == f"Nothing could be searched in {len(log):,} rows."
