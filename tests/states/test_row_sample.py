from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streameval as se
from streameval.inputs.units import word_of
from streameval.kernels.row_hashes import make_records, masked
from streameval.states import repeats, sample
from streameval.storage import container
from tests.support import in_chunks, in_shards


def test_a_sample_holds_whole_rows_with_their_true_counts():
    truth = np.random.default_rng(0).integers(0, 500, 20_000)
    metric = se.Sample(50)
    rows = in_chunks(metric, truth, truth + 0.5, X=np.c_[truth, -truth], size=300).result()
    assert len(set(rows.y_true)) == 50
    assert (rows.y_pred == rows.y_true + 0.5).all()
    assert (np.c_[rows.y_true, -rows.y_true] == rows.X).all()
    assert (rows.counts == np.bincount(truth)[rows.y_true.astype(int)]).all()


def test_sorted_rows_are_sampled_evenly():
    truth = np.arange(200_000)
    rows = se.Sample(4000).update(truth, truth).result()
    tenths = np.bincount((rows.y_true // 20_000).astype(int))
    assert np.abs(tenths - 400).max() < 70
    assert rows.X is None


def test_outputs_weights_and_zeros():
    metric = se.Sample().update([[0.0, 1], [-0.0, 1]], [[2, 3], [2, 3]], sample_weight=[0.5, 0.5])
    truth, predicted, _, weight, counts = metric.result()
    assert (truth.tolist(), predicted.tolist()) == ([[0, 1]], [[2, 3]])
    assert (weight.tolist(), counts.tolist()) == ([0.5], [2])


def test_features_come_in_every_call_or_in_none():
    without, given_x = se.Sample().update(1, 2), se.Sample().update(1, 2, X=3)
    with pytest.raises(se.InputError, match="number of features is 0 in some rows and 1"):
        without.update(1, 2, X=3)
    with pytest.raises(se.InputError, match="number of features is 1 in some rows and 0"):
        given_x.update(1, 2)
    with pytest.raises(se.MergeError, match="number of features"):
        without.merge(given_x)


def test_hashes_never_change():
    """Saved samples merge with new ones only if they do not."""
    assert make_records(np.array([3]), np.array([[0.5, -2.0]]))[0, 0] == -6046544740798958512
    assert word_of("café") == -2028992364774525097


def test_rows_that_share_a_hash_stay_apart():
    records = np.array([[7, 0, 2], [7, 0, 1], [7, 0, 2], [3, 0, 9]])
    distinct, counts = sample._distinct(records, np.array([1, 10, 100, 1000]))
    assert (distinct[:, 2].tolist(), counts.tolist()) == ([9, 1, 2], [1000, 10, 101])


def kept_by_definition(rows, size):
    records = make_records(np.array([k for _, k in rows]), np.array([[x] for x, _ in rows], float))
    by_hash = [row for _, row in sorted(set(zip(records[:, 0].tolist(), rows, strict=True)))]
    rank = {row: sum(r[1] == row[1] for r in by_hash[:i]) for i, row in enumerate(by_hash)}
    dealt = sorted(by_hash, key=rank.get)[: (size + 1) // 2]
    return {*dealt, *[row for row in by_hash if row not in dealt][: size // 2]}


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.integers(8, 40), st.integers(1, 30))
def test_any_split_keeps_the_rows_of_the_definition(seed, size, chunk):
    random = np.random.default_rng(seed)
    X, labels = random.integers(0, 60, 300), random.geometric(0.5, 300).clip(max=8)
    rows = list(zip(X.tolist(), labels.tolist(), strict=True))
    expected = {row: Counter(rows)[row] for row in kept_by_definition(rows, size)}
    metric = se.Silhouette(max_samples=size)
    for fed in in_chunks(metric, X, labels, size=chunk), in_shards(metric, X, labels, shards=chunk):
        state = container.decode(fed.to_bytes())["states"][-1]
        found = zip(state["values"].tolist(), state["keys"][state["strata"]].tolist(), strict=True)
        assert dict(zip(found, state["counts"].tolist(), strict=True)) == expected


def test_votes_are_the_signed_sums_of_the_bits():
    random = np.random.default_rng(0)
    records = make_records(np.zeros(20_000, np.int64), random.normal(size=(20_000, 1)))
    counts = random.choice([0, 1, 1, 1, 2, 10**9], 20_000)
    votes = np.zeros(repeats.votes_shape(1, 3), np.int64)
    repeats.vote(votes, records, counts)
    bits = np.unpackbits(masked(records).view(np.uint8), axis=1, bitorder="little").astype(int)
    assert (votes.sum(axis=0) == 2 * counts @ (2 * bits - 1)).all()


def test_votes_give_the_sum_of_squared_counts():
    random = np.random.default_rng(0)
    records = make_records(np.zeros(50_000, np.int64), random.normal(size=(50_000, 2)))
    counts = random.integers(1, 4, 50_000)
    votes = np.zeros(repeats.votes_shape(10_000, 4), np.int64)
    repeats.vote(votes, records, counts)
    assert repeats.squared_counts(votes) == pytest.approx(counts @ counts, rel=0.03)


def filled():
    random = np.random.default_rng(0)
    X, labels = random.normal(size=(200, 2)), random.choice(["a", "b"], 200)
    return {
        "silhouette": se.Silhouette(max_samples=20).update(X, labels),
        "sample": se.Sample(20).update(X[:, 0], X[:, 1]),
        "moments": se.CalinskiHarabasz().update(X, labels),
    }


def changed_first(**changes):
    return lambda clusters: [clusters[0] | changes, *clusters[1:]]


@pytest.mark.parametrize(
    ("name", "field", "damage"),
    [
        ("silhouette", "values", lambda values: values[:-1]),
        ("silhouette", "values", lambda values: values * np.inf),
        ("silhouette", "values", lambda values: values * 0),
        ("silhouette", "counts", lambda counts: counts * 0),
        ("silhouette", "counts", lambda counts: counts.astype(int) + 2**62),
        ("silhouette", "strata", lambda strata: strata + 1),
        ("silhouette", "keys", lambda keys: keys[::-1]),
        ("silhouette", "names", lambda _: ["a", "c"]),
        ("silhouette", "dropped", lambda dropped: -dropped.astype(int)),
        ("silhouette", "votes", lambda votes: votes[1:]),
        ("silhouette", "votes", lambda votes: votes.astype(int) * 1000),
        ("sample", "values", lambda values: values + 1),
        ("sample", "dropped", lambda dropped: dropped + 1),
        ("sample", "keys", lambda keys: keys + 1),
        ("sample", "crowded", lambda _: True),
        ("moments", "clusters", lambda clusters: clusters * 2),
        ("moments", "clusters", lambda _: [3]),
        ("moments", "clusters", changed_first(label=1)),
        ("moments", "clusters", changed_first(size=0)),
        ("moments", "clusters", changed_first(values=[])),
        ("moments", "clusters", changed_first(values=["1"])),
        ("moments", "squares", lambda _: {"values": ["0"], "exponent": 0}),
    ],
)
def test_an_inconsistent_state_is_refused(name, field, damage):
    tree = container.decode(filled()[name].to_bytes())
    assert se.from_bytes(container.encode(tree)).count == 200
    state = tree["states"][-1]
    state[field] = damage(state.get(field))
    with pytest.raises(se.FormatError):
        se.from_bytes(container.encode(tree))
