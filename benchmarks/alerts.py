"""How often the default rule cries wolf, and how soon it catches a fall, by simulation.

Every verdict is the monitor's own. For accuracy it depends only on the number of rows and of
errors, so it is asked for once a pair, which allows thousands of runs.
"""

import bisect
import functools
import logging
import tempfile
from pathlib import Path

import numpy as np
from scipy import stats

import streameval as se
from benchmarks.harness import report
from streameval.monitor.alerts.bounds import evidence_needed
from tests.monitor.verdicts import MARGIN, Judge

ROWS, WINDOWS, RUNS = 1000, 720, 4000
LOOKS = [*(round(100 * 1.1**step) for step in range(25)), ROWS]  # as a writer judges a window
RANDOM = np.random.default_rng(0)


@functools.cache
def errors_that_fire(rows, as_loss=False):
    judge = Judge(se.MAE() if as_loss else se.Accuracy())
    limit = ("above", 0.1) if as_loss else ("below", 0.9)

    def fires(errors):
        return judge.fires(*limit, np.ones(rows), 1.0 * (np.arange(rows) >= errors))

    return bisect.bisect_left(range(rows + 1), True, key=fires)


def false_alarms(looks, span=1, as_loss=False):
    """Windows are judged at each of these sizes of their last pane, and have `span` panes."""
    pane, alarms = ROWS // span, 0
    limits = [errors_that_fire(ROWS - pane + size, as_loss) for size in looks]
    for _ in range(RUNS):
        growth = RANDOM.binomial(np.diff([0, *looks]), 0.1, (WINDOWS + span - 1, len(looks)))
        errors = growth.cumsum(axis=1)
        whole = np.convolve(errors[:, -1], np.ones(span, int), "valid") - errors[span - 1 :, -1]
        alarms += (whole[:, None] + errors[span - 1 :] >= limits).any()
    return 100 * alarms / RUNS


def accuracy():
    work = "False alarms in 720 windows of accuracy at its limit"
    report(work, false_alarms([ROWS]), "<=", 5, "%", f"{RUNS:,} runs")
    report("  with labels trickling in", false_alarms(LOOKS), "<=", 5, "%", "26 looks a window")
    report("  with sliding windows", false_alarms([ROWS // 10], 10), "<=", 5, "%", "10 panes")
    caught = (RANDOM.binomial(ROWS, 0.15, (RUNS, 3)) >= errors_that_fire(ROWS)).any(axis=1)
    work = "A fall from 0.90 to 0.85 caught within three windows"
    report(work, 100 * caught.mean(), ">=", 95, "%", f"{RUNS:,} runs")


def through_the_store(runs=300):
    """The same fall with nothing left out: rows, ids, a store and a stored rule."""
    logging.getLogger("streameval.monitor").setLevel(logging.ERROR)
    caught = 0
    for _ in range(runs):
        with (
            tempfile.TemporaryDirectory() as folder,
            se.Monitor(Path(folder, "store"), se.Accuracy(), "1h") as monitor,
        ):
            monitor.add_alert("accuracy", below=0.9)
            expected = []
            for window, rate in enumerate([0.9, 0.85, 0.85, 0.85]):
                ids, right = range(window * ROWS, (window + 1) * ROWS), RANDOM.random(ROWS) < rate
                monitor.log_predictions(ids, right, time=window * 3600)
                monitor.log_labels(ids, np.ones(ROWS))
                expected.append(ROWS - right.sum() >= errors_that_fire(ROWS))
            assert bool(monitor.alerts()) == any(expected)
            caught += any(expected[1:])
    report("  through a store", 100 * caught / runs, ">=", 95, "%", f"{runs} runs")


def other_metrics(runs=2):
    """Each window needs rows of its own here, so there are too few runs to give a rate."""

    def scored():
        truth = RANDOM.random(ROWS) < 0.2
        return truth, RANDOM.normal(truth * 1.5)

    recall, fallout = stats.norm.cdf(0.75), stats.norm.sf(0.75)
    f1 = 2 * 0.2 * recall / (0.2 + 0.2 * recall + 0.8 * fallout)
    for metric, limit in (se.ROCAUC(), stats.norm.cdf(1.5 / 2**0.5)), (se.F1(threshold=0.75), f1):
        judge = Judge(metric)
        fired = sum(judge.fires("below", limit, *scored()) for _ in range(runs * WINDOWS))
        report(
            f"{metric._signature()} at its limit: windows that fire",
            fired,
            "<=",
            None,
            "",
            f"of {runs * WINDOWS:,}",
        )


LOSSES = {  # each with a mean of 1
    "normal": lambda size: abs(RANDOM.normal(0, (np.pi / 2) ** 0.5, size)),
    "lognormal": lambda size: RANDOM.lognormal(-0.5, 1, size),
}


def may_fire(losses):
    """Mark windows, leaving out only those in which a mean of 1 is provably plausible.

    Any weights that bring a window's mean to 1 bound its likelihood ratio. These are linear.
    """
    mean = losses.mean(axis=1, keepdims=True)
    weights = 1 - (mean - 1) * (losses - mean) / losses.var(axis=1, keepdims=True).clip(1e-9)
    ratios = -np.log(weights.clip(1e-300)).sum(axis=1)
    return (mean[:, 0] > 1) & (ratios >= evidence_needed(MARGIN))


def losses(runs=100):
    judge = Judge(se.MAE())

    def fires(windows):
        suspects = windows[may_fire(windows)]
        return any(judge.fires("above", 1, np.zeros(len(each)), each) for each in suspects)

    for name, draw in LOSSES.items():
        once = trickling = 0
        for _ in range(runs):
            windows = draw((WINDOWS, ROWS))
            once += fires(windows)
            trickling += any(fires(windows[:, :size]) for size in LOOKS)
        work = f"False alarms in 720 windows of {name} losses at their limit"
        report(work, 100 * once / runs, "<=", 5, "%", f"{runs} runs")
        report("  with labels trickling in", 100 * trickling / runs, "<=", 5, "%", f"{runs} runs")
    for work, looks in [
        ("False alarms in 720 windows of 0-or-1 losses at their limit", [ROWS]),
        ("  with labels trickling in", LOOKS),
    ]:
        report(work, false_alarms(looks, as_loss=True), "<=", 5, "%", f"{RUNS:,} runs")


def outliers(runs=100):
    def share(metric, side, limit, spoil):
        judge, truths = Judge(metric), RANDOM.normal(size=(runs, ROWS))
        return 100 * np.mean([judge.fires(side, limit, y, y + spoil()) for y in truths])

    def errors(scale, count, size):
        return lambda: RANDOM.normal(0, scale, ROWS) + size * (np.arange(ROWS) < count)

    for work, *case in [
        ("MAE of 2.4 and ten errors of 1e6, above=1", se.MAE(), "above", 1, errors(3, 10, 1e6)),
        ("RMSE of 3 and one error of 1e6, above=1", se.RMSE(), "above", 1, errors(3, 1, 1e6)),
        (
            "R² from 0.95 to -1.6 by ten rows, below=0.9",
            se.R2(),
            "below",
            0.9,
            errors(0.22, 10, 16),
        ),
    ]:
        report(f"{work}: windows that fire", share(*case), ">=", 95, "%", f"{runs} windows")
    alone = share(se.R2(), "below", 0.9, errors(0.22, 1, 50))
    report("  by one row", alone, ">=", None, "%", "which a healthy model could give")


def long_tail(runs=20):
    shares = 1 / np.arange(1, 1001) / (1 / np.arange(1, 1001)).sum()
    judge = Judge(se.F1(average="macro", zero_division=0))

    def fires(f1):
        truth = RANDOM.choice(1000, 2000, p=shares)
        predicted = np.where(RANDOM.random(2000) < f1, truth, RANDOM.permutation(truth))
        return judge.fires("below", 0.65, truth, predicted)

    work = "Macro F1 of 1,000 long-tailed classes, below=0.65: windows that fire"
    report(f"{work} at 0.70", sum(fires(0.7) for _ in range(runs)), "<=", 0, "", f"of {runs}")
    report("  at 0.30", sum(fires(0.3) for _ in range(runs)), ">=", None, "", f"of {runs}")


def users(windows=600):
    """100 users of 50 rows a window. Each has an accuracy of their own, of 0.9 on average."""
    units = np.arange(5000) // 50
    for name, metric, limit in [
        ("accuracy", se.Accuracy(), ("below", 0.9)),
        ("MAE", se.MAE(), ("above", 0.1)),
    ]:
        judges, fired = (Judge(metric), Judge(metric, by_unit=True)), np.zeros(2, int)
        for _ in range(windows):
            rows = np.ones(5000), 1.0 * (RANDOM.random(5000) < RANDOM.beta(4.5, 0.5, 100)[units])
            if rows[1].mean() < 0.9:  # no other window can fire
                fired += judges[0].fires(*limit, *rows), judges[1].fires(*limit, *rows, unit=units)
        work = f"Healthy windows of 50 rows a user that fire on {name}, with ByUnit"
        report(work, fired[1], "<=", 1, "", f"of {windows:,}; {fired[0]} without")


def main():
    for part in (accuracy, through_the_store, other_metrics, losses, outliers, long_tail, users):
        part()


if __name__ == "__main__":
    main()
