"""A binary suite with ROC-AUC over Parquet files, a CSV file and a join, on two cores.

`--rows` sets the size. Flat memory, CSV and the comparison with pandas use a tenth of it, and
each side of the join half.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import streameval as se
from benchmarks.harness import duration, faster, race, report, within

SHARDS = 10
COLUMNS = ["label", "prediction", "p"]
SUITE = se.Suite([se.Accuracy(), se.Precision(), se.Recall(), se.F1(), se.MCC(), se.ROCAUC()])


def predictions(rows, seed):
    rng = np.random.default_rng(seed)
    label = (rng.random(rows) < 0.3).astype(np.int64)
    p = 1 / (1 + np.exp(-rng.normal(2.0 * label - 1.5)))
    return pa.table([label, (p >= 0.5).astype(np.int64), p], names=COLUMNS)


def write_shard(path, rows, seed):
    pq.write_table(predictions(rows, seed), path)
    return path


def evaluate(paths, workers=2, **options):
    return se.evaluate(
        paths, SUITE, y_true="label", y_pred="prediction", y_score="p", workers=workers, **options
    )


def read_with_duckdb(paths):
    import duckdb

    with duckdb.connect(config={"threads": 2, "autoinstall_known_extensions": False}) as database:
        table = database.read_parquet([str(path) for path in paths]).select(*COLUMNS)
        return sum(map(len, table.to_arrow_reader(2**17)))


def read_with_arrow(paths):
    """The fastest reading that we found, which is what `evaluate` itself does."""

    def read(path):
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            return sum(map(len, file.iter_batches(2**17, columns=COLUMNS, use_threads=False)))

    with ThreadPoolExecutor(2) as pool:
        return sum(pool.map(read, paths))


def with_pandas(path):
    import pandas as pd
    from sklearn import metrics

    frame = pd.read_parquet(path, columns=COLUMNS)
    y, predicted = frame.label, frame.prediction
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        y, predicted, average="binary"
    )
    return {
        "accuracy": metrics.accuracy_score(y, predicted),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "mcc": metrics.matthews_corrcoef(y, predicted),
        "rocauc": metrics.roc_auc_score(y, frame.p),
    }


def peak_so_far():
    """In megabytes, on Linux. Unlike ru_maxrss, this does not inherit the parent's peak."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def peak_megabytes(paths, **options):
    total = evaluate(paths, **options)
    total.result()
    return peak_so_far(), total


def in_a_new_process(function, *arguments, **options):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **options).result()


def over_parquet(rows):
    each = rows // SHARDS
    large, small = f"{each * SHARDS:,} Parquet rows", f"{each:,} Parquet rows"
    with tempfile.TemporaryDirectory() as folder:
        paths = [write_shard(Path(folder, f"{n}.parquet"), each, n) for n in range(SHARDS)]
        total = evaluate(paths)
        assert total == evaluate(paths, workers=1)
        assert total.count == read_with_duckdb(paths) == read_with_arrow(paths)

        most, least = (in_a_new_process(peak_megabytes, some)[0] for some in (paths, paths[:1]))
        report(f"{large}: peak memory", most, "<=", 600, unit=" MB")
        detail = f"{most:.0f} MB against {least:.0f} MB"
        report(f"{large}: memory over a tenth of them", most / least, "<=", 1.1, detail=detail)

        two, one, duckdb, arrow = race(
            lambda: evaluate(paths).result(),
            lambda: evaluate(paths, workers=1).result(),
            lambda: read_with_duckdb(paths),
            lambda: read_with_arrow(paths),
            seconds=3,
        )
        within(large, two, "only reading with DuckDB", duckdb, 1.5)
        within(large, two, "only reading with Arrow", arrow, 1.5)
        faster(f"{large}, two workers", two, "one", one, 1.6)

        expected = {}
        ours, theirs = race(
            lambda: evaluate(paths[0]).result(), lambda: expected.update(with_pandas(paths[0]))
        )
        found = evaluate(paths[0])
        low, high = found["rocauc"].bounds()
        assert low <= expected.pop("rocauc") <= high
        assert all(abs(found[name].result() - value) < 1e-12 for name, value in expected.items())
        faster(small, ours, "pandas and scikit-learn", theirs, 20)


def over_csv(rows):
    import duckdb

    rows //= SHARDS
    table = predictions(rows, 0)

    def read_typed():
        with duckdb.connect(config={"threads": 2}) as database:
            types = dict(zip(COLUMNS, ["BIGINT", "BIGINT", "DOUBLE"], strict=True))
            read = database.read_csv(str(path), dtype=types).select(*COLUMNS)
            return sum(map(len, read.to_arrow_reader(2**17)))

    wider = table.add_column(0, "id", [np.arange(rows)]).append_column("shop", pa.repeat("a", rows))
    for name, written in {"3 columns": table, "3 of 5 columns": wider}.items():
        with tempfile.TemporaryDirectory() as folder:
            pyarrow.csv.write_csv(written, path := Path(folder, "log.csv"))
            assert evaluate(path) == evaluate(table)
            for clock, which in ((time.perf_counter, ""), (time.process_time, ", CPU")):
                ours, theirs = race(lambda: evaluate(path).result(), read_typed, clock=clock)
                within(f"{rows:,} CSV rows, {name}{which}", ours, "DuckDB's read", theirs, 1.4)


def over_a_join(rows):
    """The labels are shuffled across their shards, so no order helps."""
    each = rows // 2 // SHARDS
    expected = SUITE.fresh()
    with tempfile.TemporaryDirectory() as folder:
        (scores := Path(folder, "scores")).mkdir()
        (labels := Path(folder, "labels")).mkdir()
        truth = np.empty(each * SHARDS, np.int8)
        for n in range(SHARDS):
            table, ids = predictions(each, n), np.arange(n * each, (n + 1) * each)
            expected.update(table["label"], table["prediction"], y_score=table["p"])
            truth[ids] = table["label"]
            pq.write_table(table.set_column(0, "id", [ids]), scores / f"{n}.parquet")
        for n, ids in enumerate(np.split(np.random.default_rng(0).permutation(len(truth)), SHARDS)):
            pq.write_table(pa.table({"id": ids, "label": truth[ids]}), labels / f"{n}.parquet")
        start = time.perf_counter()
        peak, total = in_a_new_process(peak_megabytes, scores, join=labels, on="id")
        detail = duration(time.perf_counter() - start)
    assert total == expected
    report(f"A join of {len(truth):,} rows a side: peak memory", peak / 1e3, "<=", 2, " GB", detail)


PARTS = {"parquet": over_parquet, "csv": over_csv, "join": over_a_join}


def main(rows=100_000_000, only=None):
    for name in only or PARTS:
        PARTS[name](rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--only", choices=PARTS, action="append")
    main(**vars(parser.parse_args()))
