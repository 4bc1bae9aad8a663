"""How often the 95% interval of a difference holds the truth, and how wide it is.

    python -m benchmarks.coverage_differences [rows | million | units] [samples]

Samples are drawn from a finite population, whose own difference is the truth. A million rows
are drawn as counts of its rows. The width is the median, over that of a normal interval from
the spread of the differences between samples, which is what a paired bootstrap estimates.
"""

import itertools
import sys
import warnings

import numpy as np

import streameval as se

MODELS = ["old", "new"]
SUITE = se.Suite(
    accuracy=se.Accuracy(threshold=0.5),
    f1=se.F1(threshold=0.5),
    mcc=se.MCC(threshold=0.5),
    auc=se.ROCAUC(),
    ap=se.AveragePrecision(),
    logloss=se.LogLoss(),
    mae=se.MAE(),
    r2=se.R2(),
)
POPULATION = 100_000
REDONE = 5_000  # the rows of the population on which nearly equal models differ


def population(random, share, correlation, owners=None):
    """Two models' scores. Rows of one owner share half of their noise, and of their truth's."""

    def noise():
        own = random.normal(size=POPULATION)
        return own if owners is None else (own + random.normal(size=POPULATION)[owners]) / 2**0.5

    latent, first = noise(), noise()
    y = (latent > np.quantile(latent, 1 - share)).astype(np.int64)
    second = (correlation or 0) * first + (1 - (correlation or 0) ** 2) ** 0.5 * noise()
    offset = 0.5 * np.log(share / (1 - share))
    old, new = (
        1 / (1 + np.exp(-offset - 1.5 * (gap * (y - 0.5) + own)))
        for gap, own in ((1.5, first), (1.7, second))
    )
    if correlation is None:
        new[REDONE:] = old[REDONE:]
    return y, {"old": old, "new": new}


def truths(y, scores, weight=None):
    exact = se.Suite(
        {name: SUITE[name].copy() for name in SUITE}
        | {"auc": se.ROCAUC(max_bins=None), "ap": se.AveragePrecision(max_bins=None)}
    )
    old, new = (exact.score(y, scores[model], sample_weight=weight) for model in MODELS)
    return {name: new[name] - old[name] for name in SUITE}


def summarize(case, draw, truth, samples):
    found = {name: [] for name in SUITE}
    for _ in range(samples):
        duel = draw()
        for name in SUITE:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                found[name].append((*duel.difference("new", name)[:3], bool(caught)))
    cells = []
    for name, each in found.items():
        value, low, high, marked = np.array(each).T
        holds = np.mean((low <= truth[name]) & (truth[name] <= high))
        width = np.median(high - low) / (3.92 * value.std())
        cells.append(
            f"{holds:.1%} {width:.2f}" + f" ({marked.mean():.0%}*)" * bool(marked.mean() >= 0.05)
        )
    print(f"| {case} | " + " | ".join(cells) + " |", flush=True)


def by_row(size, samples):
    random = np.random.default_rng(0)
    closeness = [(0.0, None), (0.95, None), (None, 50), (None, 3)]
    for share, (correlation, differing) in itertools.product((0.5, 0.05), closeness):
        y, scores = population(random, share, correlation)
        chance = np.full(POPULATION, 1.0)
        if differing:
            chance[:REDONE] = differing / REDONE * (POPULATION - REDONE) / (size - differing)
        chance /= chance.sum()

        def draw(y=y, scores=scores, chance=chance):
            counts = random.multinomial(size, chance)
            at = np.flatnonzero(counts)
            chosen = {model: each[at] for model, each in scores.items()}
            return se.Compare(SUITE, MODELS).update(y[at], chosen, sample_weight=counts[at])

        models = f"{differing} rows differ" if differing else f"correlation {correlation}"
        case = f"{size:,} rows, {share:.0%} positive, {models}"
        summarize(case, draw, truths(y, scores, chance), samples)


def by_unit(samples):
    random = np.random.default_rng(0)
    shapes = [(0.5, 0.0), (0.05, 0.95), (0.5, None)]
    for units, is_equal, (share, correlation) in itertools.product(
        (200, 5000), (True, False), shapes
    ):
        sizes = (
            np.full(POPULATION, 10)
            if is_equal
            else np.ceil(random.lognormal(1.7, 1, POPULATION).clip(max=70)).astype(int)
        )
        starts = np.append(0, sizes.cumsum())
        sizes = sizes[: starts.searchsorted(POPULATION) - 1]
        owners = starts.searchsorted(np.arange(POPULATION), "right") - 1
        y, scores = population(random, share, correlation, owners)
        whole = slice(starts[len(sizes)])

        def draw(y=y, scores=scores, sizes=sizes, starts=starts, units=units):
            chosen = random.integers(0, len(sizes), units)
            unit = np.arange(units).repeat(sizes[chosen])
            at = (
                np.arange(len(unit))
                + (starts[chosen] - sizes[chosen].cumsum() + sizes[chosen])[unit]
            )
            duel = se.Compare(se.ByUnit(SUITE), MODELS)
            ids = random.integers(0, 2**60, units)[unit]
            return duel.update(y[at], {m: each[at] for m, each in scores.items()}, unit=ids)

        models = "5% of units differ" if correlation is None else f"correlation {correlation}"
        case = (
            f"{units:,} {'equal' if is_equal else 'unequal'} units, {share:.0%} positive, {models}"
        )
        summarize(case, draw, truths(y[whole], {m: s[whole] for m, s in scores.items()}), samples)


if __name__ == "__main__":
    parts, samples = sys.argv[1:2] or ["rows", "million", "units"], int((*sys.argv[2:], 1000)[0])
    print(
        "| Case: coverage, width (share marked) | "
        + " | ".join(SUITE)
        + " |\n"
        + "|---" * (len(SUITE) + 1)
        + "|"
    )
    for part in parts:
        if part == "units":
            by_unit(samples)
        else:
            by_row({"rows": 2000, "million": 10**6}[part], samples)
