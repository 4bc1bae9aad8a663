"""Groups, rolling windows, merging and saved state."""

import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import streameval as se
from benchmarks.harness import duration, faster, race, report, within
from benchmarks.scores import DISTRIBUTIONS

ROWS = 10_000_000
random = np.random.default_rng(0)


def groups():
    keys = random.integers(0, 1000, ROWS)
    y, p = random.normal(size=(2, ROWS))

    def ours():
        return list(se.GroupBy(se.MSE()).update(y, p, group=keys).result().values())

    def with_pandas():
        return pd.Series((y - p) ** 2).groupby(keys).mean()

    np.testing.assert_allclose(ours(), with_pandas(), rtol=1e-12)
    times = race(ours, with_pandas)
    faster("MSE in 1,000 groups", times[0], "pandas", times[1], 1)

    y, s = DISTRIBUTIONS["balanced"](random, ROWS)
    grouped, ungrouped, sort = race(
        lambda: se.GroupBy(se.ROCAUC()).update(y, s, group=keys).result(),
        lambda: se.ROCAUC().update(y, s).result(),
        lambda: np.sort(keys),
    )
    within(
        "ROC-AUC in 1,000 groups", grouped, "ungrouped and a sort of the keys", ungrouped + sort, 5
    )

    tracemalloc.start()
    small = se.GroupBy(se.ROCAUC()).update(y[:100_000], s[:100_000], group=np.arange(100_000) // 10)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    report("ROC-AUC: memory of a group of ten rows", held / len(small) / 1000, "<=", 1.5, " kB")


def many_groups(rows=5_000_000, groups=100_000):
    keys = random.integers(0, groups, rows)
    y, p = random.normal(size=(2, rows))
    truth, guess = random.integers(0, 2, (2, rows))
    frame = pl.DataFrame({"key": keys, "y": y, "p": p, "truth": truth, "guess": guess})
    error, true, said = pl.col("y") - pl.col("p"), pl.col("truth"), pl.col("guess")
    ratios = []
    for metric, columns, formula in [
        (se.MAE(), (y, p), error.abs().mean()),
        (se.R2(), (y, p), 1 - (error**2).mean() / pl.col("y").var(ddof=0)),
        (se.Accuracy(), (truth, guess), (true == said).mean()),
        (se.F1(), (truth, guess), 2 * (true * said).sum() / (true.sum() + said.sum())),
    ]:

        def ours(metric=metric, columns=columns):
            return se.GroupBy(metric).update(*columns, group=keys).result()

        def with_polars(formula=formula):
            return frame.group_by("key").agg(value=formula)

        expected = with_polars().sort("key")["value"]
        np.testing.assert_allclose(list(ours().values()), expected, rtol=1e-9, atol=1e-12)
        # Processor time, since Polars uses every core.
        times = race(ours, with_polars, clock=time.process_time)
        within(f"{type(metric).__name__} in {groups:,} groups", times[0], "Polars", times[1], 2)
        ratios.append(times[0] / times[1])
    report(f"The worst in {groups:,} groups: time over Polars", max(ratios), "<=", 2)


def small_batches(rows=4096):
    keys = random.integers(0, 1000, rows)
    for metric, columns in [
        (se.R2(), random.normal(size=(2, rows))),
        (se.F1(average="macro"), random.integers(0, 10, (2, rows))),
    ]:
        update = partial(se.GroupBy(metric).update, *columns, group=keys)
        [taken] = race(lambda update=update: update().skipped)  # a read, so that no row waits
        work = f"{type(metric).__name__}, {rows:,} rows over 1,000 groups: time for each"
        report(work, taken / rows * 1e6, "<=", 1, " µs")


def adding_shards(size=50):
    y, s = DISTRIBUTIONS["balanced"](random, 4 * size)
    keys = np.arange(4 * size) % size
    for metric in (se.MAE(), se.ROCAUC()):
        shards = [se.GroupBy(metric).update(y, s, group=keys + n * size) for n in range(400)]
        many, few = race(
            lambda shards=shards: len(sum(shards)),
            lambda shards=shards: [len(sum(shards[at : at + 50])) for at in range(0, 400, 50)],
        )
        work = f"sum() of 400 shards of {type(metric).__name__} with distinct keys, each"
        within(work, many / 400, "each of 50", few / 400, 2)


def rolling():
    def step_and_read(metric, rows):
        for row in rows:
            metric.update(*row).result()

    for metric, columns in [
        (se.MSE(), random.normal(size=(2, 100_500))),
        (se.Accuracy(), random.integers(0, 10, (2, 100_500))),
    ]:
        rows = columns[:, :500].T.tolist()
        windows = [se.Rolling(metric, size).update(*columns) for size in (100_000, 100)]
        large, small = race(*(partial(step_and_read, window, rows) for window in windows))
        within(
            f"Rolling {type(metric).__name__}, update and read at size 100,000",
            large / 500,
            "size 100",
            small / 500,
            1.2,
        )


def full_histogram():
    """As many bins as the default allows, each with several scores and large counts."""
    centres = np.linspace(1, 2, 16_384, endpoint=False)
    scores = np.concatenate([centres + random.uniform(1e-7, 1e-5, len(centres)) for _ in range(8)])
    return se.ROCAUC().update(
        random.integers(0, 2, len(scores)),
        scores,
        sample_weight=random.integers(1, 10**6, len(scores)),
    )


def merging():
    distinct = [
        se.ROCAUC().update(*DISTRIBUTIONS["raw logits"](random, 200_000)) for _ in range(50)
    ]
    # Equal work on both sides, as the best of many short runs would flatter the smaller one.
    thousand, hundreds = race(
        lambda: se.merge(distinct * 20), lambda: [se.merge(distinct * 2) for _ in range(10)]
    )
    report("Merging 1,000 full histograms: time for each", thousand, "<=", 1, " ms")
    within(
        "Merging 1,000 full histograms, each", thousand / 1000, "each of 100", hundreds / 1000, 1.2
    )


def large_tables(classes=2000):
    """A hash table that is filled in another's order can take quadratic time at some sizes."""
    cells, each = np.random.default_rng(0).permutation(classes**2), []
    for size in range(1_000_000, 3_500_000, 325_000):
        table = se.ConfusionMatrix().update(*np.divmod(cells[:size], classes))
        seconds = race(table.copy, lambda t=table: t + t, table.to_bytes, seconds=0)
        each.append(np.divide(seconds, size))
    for name, times in zip(("copy", "+", "to_bytes"), np.transpose(each), strict=True):
        work = f"`{name}` of 1 to 3.3 million cells, each, at the slowest size"
        within(work, times.max(), "the median", np.median(times), None)


def saving():
    suite = se.Suite([se.MAE(), se.MSE(), se.RMSE(), se.R2()]).update(
        *random.normal(size=(2, ROWS))
    )
    report("Saved regression suite", len(suite.to_bytes()) / 1000, "<=", 2, " kB")
    area = full_histogram()
    data = area.to_bytes()
    report("Saved full histogram", len(data) / 1000, "<=", 400, " kB")
    times = race(area.to_bytes, lambda: se.from_bytes(data))
    detail = f"save {duration(times[0])}, load {duration(times[1])}"
    report("Saving or loading a full histogram", max(times) * 1000, "<=", 10, " ms", detail)


def main():
    groups()
    many_groups()
    small_batches()
    adding_shards()
    rolling()
    merging()
    large_tables()
    saving()


if __name__ == "__main__":
    main()
