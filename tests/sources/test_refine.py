"""`refine=True` reads again until the ranking metrics' bounds are close."""

import io
import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics

import streameval as se
from tests.cli.conftest import command  # noqa: F401
from tests.support import require

COLUMNS = {"y_true": "y", "y_score": "s"}


def banded(width=1e-5, n=250_000, share=0.4, centre=0.3, seed=0):
    random = np.random.default_rng(seed)
    y = (random.random(n) < share).astype(int)
    band = centre + width * np.tanh(random.normal(1.5 * y) / 2)
    return pd.DataFrame({"y": y, "s": np.where(random.random(n) < 0.9, band, random.random(n))})


class Counted:
    """A source that can be read again, and counts how often it is."""

    def __init__(self, *logs):
        self.logs, self.readings = logs, 0

    def __iter__(self):
        self.readings += 1
        return iter([self.logs[min(self.readings, len(self.logs)) - 1]])


def assert_close_bounds(metric, exact):
    low, high = metric.bounds()
    assert low <= exact <= high <= low + 1e-3


@pytest.mark.parametrize(("width", "share", "most"), [(1e-5, 0.4, 3), (1e-12, 0.01, 5)])
def test_a_thin_band_is_resolved_in_the_same_memory(width, share, most):
    source = Counted(log := banded(width, share=share))
    suite = se.Suite(auc=se.ROCAUC(), ap=se.AveragePrecision(), part=se.ROCAUC(max_fpr=0.1))
    with pytest.warns(se.MetricWarning, match="evaluate with refine=True"):
        se.evaluate(log, suite, **COLUMNS).result()
    found = se.evaluate(source, suite, **COLUMNS, refine=True)
    assert_close_bounds(found["auc"], metrics.roc_auc_score(log.y, log.s))
    assert_close_bounds(found["ap"], metrics.average_precision_score(log.y, log.s))
    assert_close_bounds(found["part"], metrics.roc_auc_score(log.y, log.s, max_fpr=0.1))
    assert len(found["auc"].thresholds) < 16_384
    assert source.readings <= most


def test_ties_and_extreme_scores_get_bins_of_their_own():
    log = banded(1e-9)
    log.loc[:60_000, "s"] = 0.3
    log.loc[60_000:90_000, "s"] = np.resize([0.0, -1.7e308, 1.7e308], 30_001)
    found = se.evaluate(log, se.ROCAUC(), **COLUMNS, refine=True)
    assert_close_bounds(found, metrics.roc_auc_score(log.y, log.s.rank()))


def test_close_bounds_and_given_edges_are_left_alone():
    log = banded(n=3000)
    for metric in (se.ROCAUC(), se.ROCAUC(thresholds=[0.5]), se.LogLoss()):
        found = se.evaluate(source := Counted(log), metric, **COLUMNS, refine=True)
        assert (found, source.readings) == (se.evaluate(log, metric, **COLUMNS), 1)


def test_models_groups_and_units_are_refined_too():
    log = banded().assign(t=banded(centre=0.8).s, g=lambda log: log.index % 2)
    nest = se.GroupBy(se.Compare(se.ROCAUC(), models=["s", "t"]))
    found = se.evaluate(log, nest, y_true="y", y_score=["s", "t"], group="g", refine=True)
    for model in "st":
        assert_close_bounds(found[1][model], metrics.roc_auc_score(log.y[1::2], log[model][1::2]))
    by_unit = se.evaluate(
        log.reset_index(), se.ByUnit(se.ROCAUC()), **COLUMNS, unit="index", refine=True
    )
    assert_close_bounds(by_unit.snapshot(), metrics.roc_auc_score(log.y, log.s))


def test_refined_states_merge_only_on_equal_edges():
    first, second = banded(), banded(seed=1)
    found = se.evaluate(first, se.ROCAUC(), **COLUMNS, refine=True)
    assert se.evaluate(first[::-1], se.ROCAUC(), **COLUMNS, refine=True, workers=1) == found
    for refine in (True, False):
        with pytest.raises(se.MergeError, match="thresholds is") as refusal:
            found.merge(se.evaluate(second, se.ROCAUC(), **COLUMNS, refine=refine))
        assert len(str(refusal.value)) < 400
    both = se.from_bytes(found.to_bytes()).merge(se.evaluate(second, found, **COLUMNS))
    log = pd.concat([first, second])
    assert_close_bounds(both, metrics.roc_auc_score(log.y, log.s))


def test_too_few_bins_warn_and_give_the_closest_bounds():
    source = Counted(log := banded(n=5000))
    with pytest.warns(se.MetricWarning, match="bins are too few.*max_bins"):
        found = se.evaluate(source, se.ROCAUC(max_bins=100), **COLUMNS, refine=True)
    low, high = found.bounds()
    assert low < metrics.roc_auc_score(log.y, log.s) < high < low + 0.03
    assert source.readings < 8


def test_a_source_that_can_be_read_once_is_refused_untouched(tmp_path):
    log = banded(n=10)
    batches = (each for each in [log])
    sources = [batches, pa.Table.from_pandas(log).to_reader(), "-"]
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
        sources.append([tmp_path / "pipe"])
    for source in sources:
        with pytest.raises(se.InputError, match="can be read only once"):
            se.evaluate(source, se.ROCAUC(), **COLUMNS, refine=True)
    assert next(batches) is log


def test_a_source_that_changes_is_refused():
    log = banded()
    with pytest.raises(se.InputError, match="250,000 rows in the source, and then 0"):
        se.evaluate(Counted(log, log[:0]), se.ROCAUC(), **COLUMNS, refine=True)


def test_the_command_names_the_flag_and_takes_it(command, monkeypatch):  # noqa: F811
    (log := banded()).to_parquet("log.parquet")
    flags = "--metric rocauc --true y --score s --format json"
    assert "evaluate with --refine" in command(f"evaluate log.parquet {flags}").err
    done = command(f"evaluate log.parquet {flags} --refine --save state")
    assert done.json["metrics"]["rocauc"] == pytest.approx(
        metrics.roc_auc_score(log.y, log.s), 1e-4
    )
    assert not done.err
    assert se.load("state").result() == done.json["metrics"]
    monkeypatch.setattr("sys.stdin", io.StringIO())
    assert "--refine reads the source" in command(f"evaluate - {flags} --refine", 2).err


def test_the_command_refines_a_task_with_its_page(command):  # noqa: F811
    require("matplotlib")
    log = banded(n=150_000)
    spread = np.random.default_rng(0).random(len(log))
    log = log.assign(
        t=1 - log.s, u=np.where(spread < 0.5, spread, 0), y=log.y.mask(spread < 0.1, 2)
    )
    log.to_parquet("log.parquet")
    flags = "--task classification --true y --score t,s,u --refine --html page.html --format json"
    done = command(f"evaluate log.parquet {flags}")
    exact = metrics.roc_auc_score(np.eye(3)[log.y], log[["t", "s", "u"]])
    assert done.json["metrics"]["rocauc"] == pytest.approx(exact, abs=1e-3)
    assert "macro averages" in done.err


@pytest.mark.parametrize("aim", [{}, {"min_recall": 0.7}, {"max_fpr": 0.2}, {"fn_cost": 2}])
def test_a_best_threshold_that_hides_in_a_bin(aim):
    log, best = banded(1e-9, 20_000), se.BestThreshold(max_bins=1024, **aim)
    with pytest.warns(se.MetricWarning, match="a better threshold.*refine=True"):
        se.evaluate(log, best, **COLUMNS).result()
    exact = se.BestThreshold(max_bins=None, **aim).score(log.y, log.s)
    found = se.evaluate(log, best, **COLUMNS, refine=True).result()
    assert found.f1 == pytest.approx(exact.f1, abs=0.003)
    spread = log.s.rank(pct=True)  # the same ranking gives no warning where the bins resolve it
    assert se.BestThreshold(**aim).score(log.y, spread).f1 == pytest.approx(exact.f1, abs=0.003)
