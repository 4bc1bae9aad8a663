"""Groups that lie in arrays, against a metric of its own for each group."""

import itertools
import sys
import threading
from functools import partial

import numpy as np
import pytest

import streameval as se
from streameval.states.racks import sums, tables

pytestmark = pytest.mark.filterwarnings("ignore::streameval.MetricWarning")

ROWS = 3000
SUMS = se.Suite(
    [se.MAE(), se.RMSE(), se.R2(), se.MeanError(), se.ExplainedVariance(), se.PearsonCorrelation()]
)
TABLES = se.Suite(
    [se.Accuracy(), se.HammingLoss(), se.MCC(), se.BalancedAccuracy(), se.ConfusionMatrix()],
    each=se.Accuracy(per_class=True),
    macro=se.F1(average="macro"),
    weighted=se.Precision(average="weighted", zero_division=np.nan),
    by_class=se.Recall(average=None),
)
CHOSEN = se.Suite(
    some=se.Specificity(average="micro", labels=list(range(3, 14))),
    right=se.Accuracy(per_class=True, labels=[20, 1]),
)


def spread(random, decades, shape=(2, ROWS)):
    return random.normal(size=shape) * 10.0 ** random.integers(-decades, decades + 1, shape)


def with_extremes(values):
    values[0].flat[[5, 2100]] = 1e300, 5e-324
    return values


CASES = {
    "plain": (SUMS, lambda random: random.normal(size=(2, ROWS))),
    "constant": (SUMS, lambda random: np.zeros((2, ROWS))),
    "wide": (SUMS, lambda random: spread(random, 25)),
    "extreme": (SUMS, lambda random: with_extremes(spread(random, 1))),
    "outputs": (SUMS, lambda random: with_extremes(spread(random, 3, (2, ROWS, 3)))),
    "binary": (se.Suite([se.F1(), se.Specificity()]), lambda r: r.random((2, ROWS)) < 0.05),
    "classes": (TABLES, lambda random: random.integers(0, 12, (2, ROWS))),
    "chosen": (CHOSEN, lambda random: random.integers(0, 12, (2, ROWS))),
    "far apart": (TABLES, lambda random: random.choice([-(2**62), 7, 900], (2, ROWS))),
    "strings": (TABLES, lambda random: random.choice(["b", "a", "é"], (2, ROWS))),
    "objects": (
        se.Suite([se.ROCAUC(), se.LogLoss()]),
        lambda r: (r.random(ROWS) < 0.5, r.random(ROWS)),
    ),
}


def same(ours, theirs):
    with np.printoptions(floatmode="unique"):
        assert repr(ours) == repr(theirs)


def check(metric, y, p, weights, keys):
    def fed(accumulator, rows, **more):
        weight = None if weights is None else weights[rows]
        return accumulator.update(y[rows], p[rows], sample_weight=weight, **more)

    alone = {int(key): fed(metric.fresh(), keys == key) for key in np.unique(keys)}
    whole = fed(se.GroupBy(metric), slice(None), group=keys)
    parts = np.split(np.arange(ROWS), [1, 40, 900, 2000])
    stream = se.GroupBy(metric)
    for rows in parts:
        fed(stream, rows, group=keys[rows])
    shards = [fed(se.GroupBy(metric), rows, group=keys[rows]) for rows in parts]
    shards[2] = se.from_bytes(shards[2].to_bytes())
    for grouped in (whole, stream, sum(shards)):
        same(grouped.result(), {key: own.result() for key, own in alone.items()})
        assert grouped.to_bytes() == whole.to_bytes()
        assert grouped.total() == fed(metric.fresh(), slice(None))
    assert all(whole[key] == own for key, own in alone.items())


def skewed_keys(random):
    return random.geometric(0.1, ROWS) * 3


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_each_group_has_the_bits_of_its_own_metric(case, is_weighted):
    random, (metric, make) = np.random.default_rng(0), CASES[case]
    weights = random.random(ROWS) * random.integers(0, 3, ROWS) if is_weighted else None
    check(metric, *make(random), weights, skewed_keys(random))


@pytest.mark.parametrize("case", ["plain", "classes"])
def test_rows_that_outgrow_the_arrays_move_to_objects(case, monkeypatch):
    monkeypatch.setattr(sums, "MAX_ADDITIONS", 200)
    monkeypatch.setattr(tables, "MAX_COLUMNS", 50)
    monkeypatch.setattr(tables, "SMALL_GRID", 2000)
    random, (metric, make) = np.random.default_rng(1), CASES[case]
    check(metric, *make(random), None, skewed_keys(random))


def test_digits_never_overflow():
    grouped = se.GroupBy(se.Mean()).update([1 - 2**-53, -0.1, 0.3], group=[0, 1, 2])
    for _ in range(50):
        grouped = grouped + grouped
    assert grouped.result() == {0: 1 - 2**-53, 1: -0.1, 2: 0.3}
    assert grouped.total().result() == se.Mean().update([1 - 2**-53, -0.1, 0.3]).result()


def test_weights_may_start_late():
    grouped = se.GroupBy(se.Accuracy()).update([1, 1, 1], [1, 0, 1], group=[0, 0, 1])
    grouped.update([1, 0], [1, 1], sample_weight=[0.5, 3], group=[0, 1])
    assert grouped.update([1, 1], [1, 1], group=[1, 2]).result() == {0: 0.6, 1: 0.4, 2: 1}


@pytest.mark.parametrize("metric", [se.MAE(), se.MedianAbsoluteError()])
def test_sums_of_shards_are_independent(metric):
    shards = [se.GroupBy(metric).update([0, 0], [n, n], group=[n, -n]) for n in range(1, 12)]
    totals = [shards[0].copy()]
    for shard in shards[1:]:
        totals.append(totals[-1] + shard)
    for changed in (*shards, *totals[::2]):
        changed.update([0, 0], [99, 99], group=[1, 100])
    for last in range(2, 12, 2):
        assert totals[last - 1].result() == {n: abs(n) for n in range(-last, last + 1) if n}


def test_a_sum_of_shards_does_not_copy_its_total_at_each_step(monkeypatch):
    shards = [se.GroupBy(se.MaxError()).update(0, 1, group=key) for key in range(256)]
    state = type(se.MaxError()._layout.specs[-1].empty())
    merges, merge = [], state.merge
    monkeypatch.setattr(state, "merge", lambda *pair: merges.append(merge(*pair)))
    assert len(sum(shards)) == 256
    assert 256 <= len(merges) < 256 * 16


def test_the_limit_counts_a_key_of_several_shards_once():
    def shard(*keys):
        return se.GroupBy(se.MAE(), max_groups=8).update(keys, keys, group=list(keys))

    total = sum([shard(0, 1, 2, 3, 4, 5, 6), shard(1), shard(7)])
    with pytest.raises(se.MergeError, match="9 groups"):
        total + shard(8)
    assert len(total) == 8


def interrupted(call, line):
    """Raise at the package's nth line, and tell whether the call got that far."""
    lines = itertools.count()

    def trace(frame, event, _):
        if not frame.f_globals["__name__"].startswith(("streameval.states", "streameval.compose")):
            return None
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


@pytest.mark.parametrize("metric", [se.MAE(), se.Accuracy()])
@pytest.mark.parametrize("change", ["add", "merge", "read a sum"])
def test_an_interrupt_at_any_line_is_undone(metric, change):
    old = se.GroupBy(metric).update([1, 0, 1, 1, 0], [1, 1, 0, 0, 0], group=[0, 1, 2, 3, 4])
    rows = {"y_true": [2**40, 1], "y_pred": [0, 0], "sample_weight": [0.1, 2], "group": [1, 7]}
    new = se.GroupBy(metric).update(**rows)
    before, after = old.to_bytes(), (old + new).to_bytes()
    calls = {"add": lambda g: g.update(**rows), "merge": lambda g: g.merge(new), "read a sum": len}
    for line in itertools.count():
        grouped = old.copy() + new if change == "read a sum" else old.copy()
        if change != "read a sum":
            len(grouped)
        if not interrupted(partial(calls[change], grouped), line):
            break
        assert grouped.to_bytes() in ((after,) if change == "read a sum" else (before, after))
    assert line > 100


def test_an_interrupted_sum_holds_up_no_other_sum():
    def shards():
        return [se.GroupBy(se.MAE()).update(0, 1, group=key) for key in range(3)]

    for line in itertools.count():
        if not interrupted(partial(sum, shards()), line):
            break
    sizes = []
    other = threading.Thread(target=lambda: sizes.append(len(sum(shards()))), daemon=True)
    other.start()
    other.join(60)
    assert sizes == [3]
