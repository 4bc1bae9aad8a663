"""The search for weak segments: false findings, true ones, and speed beside Polars."""

import itertools
import sys
import time
import warnings

import numpy as np
import polars as pl
from scipy.special import expit

import streameval as se
from benchmarks.harness import race, report, within

ROWS = 10_000_000
BY = ["age", "income", "share", "country", "device"]
MODELS = ["old", "new"]


def traits(random, rows):
    return {
        "age": random.integers(18, 90, rows),
        "income": random.lognormal(10, 1, rows),
        "share": random.random(rows),
        "country": pl.Series(list("abcdefghij")).gather(random.integers(0, 10, rows)),
        "device": pl.Series(["ios", "android", "web", "tv"]).gather(random.integers(0, 4, rows)),
    }


def nothing_to_find(random, rows):
    """Yield kinds of log in which the metric is the same in every segment."""
    log = traits(random, rows)
    truth, noise = random.integers(0, 2, rows), random.normal(size=(2, rows))

    def guesses(rate):
        return truth ^ (random.random(rows) < rate)

    yield "5% errors", se.Accuracy(), log | {"y_true": truth, "y_pred": guesses(0.05)}
    heavy = {"y_true": noise[0], "y_pred": random.standard_t(2, rows)}
    yield "MSE with heavy tails", se.MSE(), log | heavy
    shapes = np.where(log["share"] < 0.2, 0.3, 5.0)
    uneven = {"y_true": np.zeros(rows), "y_pred": random.gamma(shapes) / shapes}
    yield "MAE with uneven spread", se.MAE(), log | uneven
    classes = random.integers(0, 30, rows)
    named = np.where(random.random(rows) < 0.3, random.integers(0, 30, rows), classes)
    macro = se.F1(average="macro")
    yield "macro F1 of 30 classes", macro, log | {"y_true": classes, "y_pred": named}
    rare = (random.random(rows) < 0.01 + 0.3 * log["share"] ** 4).astype(int)
    scores = {"y_true": rare, "y_score": expit(noise[0] + 2 * rare - 3)}
    yield "ROC-AUC with uneven base rates", se.ROCAUC(), log | scores
    rates = 0.01 + 0.3 * log["share"] ** 4
    both = log | {"y_true": truth, "old": guesses(rates), "new": guesses(rates)}
    yield "two equal models, rows of uneven difficulty", se.Compare(se.Accuracy(), MODELS), both
    users = random.integers(0, rows // 40, rows)
    of_users = {name: column[users] for name, column in log.items()}
    of_users |= {"y_true": truth, "y_pred": guesses(random.beta(1, 5, rows)[users]), "unit": users}
    yield "40 rows a user", se.Accuracy(), of_users


def search(metric, log):
    columns = {name: name for name in log if name not in (*BY, *MODELS)}
    if "old" in log:
        columns["y_pred"] = {model: model for model in MODELS}
    return se.weak_segments(log, metric, by=BY, workers=1, **columns)


def false_findings(runs):
    random, alarms = np.random.default_rng(0), {}
    for run in range(runs):
        for kind, metric, log in nothing_to_find(random, (2_000, 20_000)[run % 2]):
            alarms[kind] = alarms.get(kind, 0) + bool(search(metric, log))
    for kind, count in alarms.items():
        report(f"any false finding, {kind}", 100 * count / runs, "<=", 5, "%", f"{runs} runs")


PLANTED = {
    "a range and a value": {"age": (75, None), "country": "c"},
    "two open ranges": {"income": (80_000, None), "share": (None, 0.2)},
    "two closed ranges": {"age": (40, 50), "share": (0.3, 0.45)},
    "edges that are not round": {"age": (77, None), "share": (0.13, 0.24)},
}


def meeting(log, conditions):
    inside = True
    for name, condition in conditions.items():
        values = np.asarray(log[name])
        if isinstance(condition, tuple):
            low, high = condition
            inside &= (values >= (low or -np.inf)) & (values < (high or np.inf))
        else:
            inside &= values == condition
    return inside


def true_findings(runs, rows=200_000):
    """The first finding must name the two columns, and share most of its rows with the truth."""
    random = np.random.default_rng(1)
    firsts, exact = dict.fromkeys(PLANTED, 0), dict.fromkeys(PLANTED, 0)
    for _ in range(runs):
        log, truth = traits(random, rows), random.integers(0, 2, rows)
        for kind, conditions in PLANTED.items():
            inside = meeting(log, conditions)
            guesses = truth ^ (random.random(rows) < np.where(inside, 0.10, 0.05))
            for first in search(se.Accuracy(), log | {"y_true": truth, "y_pred": guesses})[:1]:
                found = meeting(log, first.conditions)
                overlap = (found & inside).sum() / (found | inside).sum()
                firsts[kind] += first.conditions.keys() == conditions.keys() and overlap > 0.5
                exact[kind] += first.conditions == conditions
    for kind in PLANTED:
        detail = f"{runs} runs; the very edges in {exact[kind]}"
        report(
            f"a planted pair comes first, {kind}", 100 * firsts[kind] / runs, ">=", 90, "%", detail
        )


def speed():
    """Polars is given its numeric columns already cut into bins. Times are of the CPU."""
    random = np.random.default_rng(2)
    first, second = traits(random, ROWS), traits(random, ROWS)
    frame = pl.DataFrame(first | {f"{name}2": column for name, column in second.items()})
    by = frame.columns
    numeric = [name for name in by if frame[name].dtype.is_numeric()]
    bins = [((pl.col(name).rank("min") - 1) // (ROWS // 20)).cast(pl.UInt8) for name in numeric]
    one = meeting(first, PLANTED["a range and a value"])
    several = one | (second["share"] < 0.05) | (second["age"] >= 85) | (first["income"] < 2000)
    several |= meeting(second, {"country": "a", "device": "tv"})
    frame = frame.with_columns(y=np.zeros(ROWS), unit=random.integers(0, 10**6, ROWS))
    noise = random.normal(size=ROWS)
    frame = frame.with_columns(p=noise, one=noise * (1 + one), several=noise * (1 + several))
    binned = frame.with_columns(*bins, error=(pl.col("y") - pl.col("p")).abs())
    keys = [*itertools.combinations(by, 1), *itertools.combinations(by, 2)]

    def polars():
        return [binned.group_by(key).agg(pl.col("error").mean(), pl.len()) for key in keys]

    def ours(column, expected, **more):
        def run():
            found = se.weak_segments(frame, se.MAE(), by=by, y_true="y", y_pred=column, **more)
            assert len(found) == expected, found

        return run

    cases = {
        "nothing to find": ours("p", 0),
        "one weak segment": ours("one", 1),
        "five weak segments": ours("several", 5),
        "one weak segment, by unit": ours("one", 1, unit="unit"),
    }
    theirs, *times = race(polars, *cases.values(), seconds=0, clock=time.process_time)
    for kind, taken in zip(cases, times, strict=True):
        within(f"10⁷ rows, 10 columns, {kind}", taken, "Polars' 55 group-bys", theirs, 1)


if __name__ == "__main__":
    warnings.simplefilter("ignore", se.MetricWarning)
    parts = {
        "false": lambda: false_findings(60),
        "true": lambda: true_findings(20),
        "speed": speed,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
