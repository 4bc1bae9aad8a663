import math
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import streameval as se

random = np.random.default_rng(0)
Y, P = random.integers(0, 3, (2, 300))
KEYS = {
    "country": random.choice(np.array(["de", "fr", None]), 300),
    "version": random.integers(0, 4, 300),
    "day": np.datetime64("2026-03-01") + random.integers(0, 2, 300),
}
SUITE = se.Suite(mae=se.MAE(), f1=se.F1(average="macro"), median=se.MedianAbsoluteError())


def tuples(*names):
    return list(zip(*(KEYS[name].tolist() for name in names), strict=True))


@pytest.mark.parametrize("columns", [["country"], ["day"], ["day", "country"], list(KEYS)])
def test_a_rollup_is_the_grouping_by_its_columns(columns):
    keys = KEYS[columns[0]] if len(columns) == 1 else tuples(*columns)
    direct = se.GroupBy(SUITE, names=columns).update(Y, P, group=keys)
    for fine in (
        se.GroupBy(SUITE).update(Y, P, group=KEYS),
        se.GroupBy(SUITE, names=list(KEYS)).update(Y, P, group=tuples(*KEYS)),
    ):
        fine = pickle.loads(pickle.dumps(fine))
        for rolled in (fine.rollup(*columns), fine.rollup(*map(list(KEYS).index, columns))):
            assert rolled.to_bytes() == direct.to_bytes()
            assert rolled.update(Y, P, group=keys) == direct + direct
        assert fine.count == 300


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ([], "total"),
        (["city"], "'city'.*country"),
        ([3], "position"),
        (["country", 0], "twice"),
        ([["country"]], "by itself"),
    ],
)
def test_a_rollup_refuses_columns_that_the_key_lacks(columns, cause):
    with pytest.raises(se.InputError, match=cause):
        se.GroupBy(se.MAE()).update(Y, P, group=KEYS).rollup(*columns)


def test_keys_without_names_have_positions():
    grouped = se.GroupBy(se.MAE()).update(Y, P, group=tuples("country", "version"))
    assert grouped.names is None
    assert list(grouped.rollup(1)) == [0, 1, 2, 3]
    assert grouped.rollup(1).rollup(0) == grouped.rollup(1)
    assert se.GroupBy(se.MAE()).rollup(1).result() == {}
    with pytest.raises(se.InputError, match="position"):
        grouped.rollup("version")


@pytest.mark.parametrize(
    ("names", "cause"), [(["version", "country", "day"], "same order"), ("country", "3 columns")]
)
def test_names_must_fit_the_keys(names, cause):
    with pytest.raises(se.InputError, match=cause):
        se.GroupBy(se.MAE(), names=names).update(Y, P, group=KEYS)


def test_names_survive_copies():
    grouped = se.GroupBy(se.MAE(), names="country")
    for twin in (grouped.fresh(), grouped.copy(), pickle.loads(pickle.dumps(grouped))):
        assert twin.names == ("country",)


def test_the_mean_counts_each_group_once():
    keys = KEYS["version"]
    suite = se.Suite(mae=se.MAE(), recall=se.Recall(average=None), table=se.ConfusionMatrix())
    found = se.GroupBy(suite).update(Y, P, group=keys).mean()
    parts = [(Y[keys == key], P[keys == key]) for key in range(4)]
    recalls = np.mean([sk.recall_score(*part, average=None) for part in parts], axis=0)
    assert found == {
        "mae": pytest.approx(np.mean([sk.mean_absolute_error(*part) for part in parts])),
        "recall": pytest.approx(dict(enumerate(recalls))),
        "table": None,
    }


def test_the_mean_of_several_outputs_is_an_array():
    grouped = se.GroupBy(se.MAE(multioutput="raw_values"))
    grouped.update(np.zeros((3, 2)), [[1, 2], [3, 4], [4, 9]], group=pd.Series([0, 0, 1]))
    np.testing.assert_array_equal(grouped.mean(), [3, 6], strict=False)


def test_the_mean_leaves_out_undefined_groups():
    grouped = se.GroupBy(se.Precision())
    assert math.isnan(grouped.mean())
    assert grouped.update([1, 0, 1, 1], [1, 1, 0, 1], group=["a", "a", "b", "c"]).mean() == 0.75


@pytest.mark.parametrize("wrap", [lambda grouped: grouped, lambda grouped: se.Suite(a=grouped)])
def test_names_warn_of_a_doubtful_merge_and_decide_nothing(wrap):
    country, version, nameless = (
        wrap(se.GroupBy(se.MAE(), names=names)).update(0, 1, group="x")
        for names in ("country", "version", None)
    )
    assert country == version == nameless
    with pytest.warns(se.MetricWarning, match="country.*version"):
        assert se.merge([nameless, country, version]).count == 3
    assert (nameless + country).to_bytes() == (country + nameless).to_bytes()
    assert "country" not in repr(nameless)
