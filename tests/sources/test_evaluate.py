"""`evaluate` gives the same bits by every route."""

import gzip
import itertools
import threading

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import streameval as se
from streameval.sources import columns, frames, readers
from tests.source_rows import COLUMNS, SUITE, in_one_call, log, reference
from tests.support import assert_close

LOG = log()


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(columns, "CHUNK_ROWS", 64)
    monkeypatch.setattr(columns, "GROUPED_CHUNK_ROWS", 64)
    monkeypatch.setattr(readers, "PART_ROWS", 150)


def write(frame, path):
    if ".json" in path.name:
        path.write_text(pl.from_pandas(frame).write_ndjson(), "utf-8")
    elif ".parquet" in path.name:
        frame.to_parquet(path, row_group_size=70, index=False)
    else:
        frame.to_csv(path, sep="\t" if ".tsv" in path.name else ",", index=False, compression=None)
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(path.read_bytes()))
    return path


def shards(frame, folder):
    names = ["a.parquet", "b.csv", "c.jsonl.gz", "d.tsv"]
    (folder / "_SUCCESS").touch()
    return [write(frame[place::4], folder / name) for place, name in enumerate(names)]


def hive(frame, folder):
    frame.to_parquet(folder, partition_cols=["country", "tier"])
    return folder


def in_pieces(frame):
    return (frame[start : start + 250] for start in range(0, len(frame), 250))


ROUTES = {
    **{
        suffix: lambda frame, folder, suffix=suffix: write(frame, folder / f"log.{suffix}")
        for suffix in ("parquet", "parquet.gz", "csv", "csv.gz", "tsv", "jsonl", "jsonl.gz")
    },
    "no suffix": lambda frame, folder: write(frame, folder / "a.parquet").rename(folder / "0_0"),
    "list": shards,
    "folder": lambda frame, folder: shards(frame, folder)[0].parent,
    "pattern": lambda frame, folder: f"{shards(frame, folder)[0].parent}/*",
    "path generator": lambda frame, folder: shards(frame, folder)[0].parent.glob("*.*"),
    "hive": hive,
    "hive pattern": lambda frame, folder: f"{hive(frame, folder)}/**",
    "pandas": lambda frame, _: frame.set_axis(frame.index[::-1]),
    "polars": lambda frame, _: pl.from_pandas(frame),
    "polars lazy": lambda frame, _: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame, _: pa.table(frame),
    "arrow stream": lambda frame, _: pa.table(frame).to_reader(100),
    "arrow dataset": lambda frame, folder: ds.dataset(hive(frame, folder), partitioning="hive"),
    "duckdb": lambda frame, _: duckdb.from_arrow(pa.table(frame)),
    "dict": lambda frame, _: {name: frame[name].to_numpy() for name in frame},
    "records": lambda frame, _: frame.to_records(),
    "frames": lambda frame, _: in_pieces(frame),
    "arrow batches": lambda frame, _: pa.table(frame).to_batches(100),
    "rows": lambda frame, _: frame.to_dict("records"),
}


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("route", ROUTES)
def test_every_route_gives_the_same_bits(route, workers, tmp_path):
    total = se.evaluate(ROUTES[route](LOG, tmp_path), SUITE, **COLUMNS, workers=workers)
    assert total.to_bytes() == in_one_call(SUITE, LOG).to_bytes()
    assert_close(total.result(), reference(LOG))


@pytest.mark.parametrize("route", ROUTES)
def test_groups_and_windows_by_every_route(route, tmp_path):
    metric = se.Windowed(se.GroupBy(se.Accuracy()), "1d")
    named = {"y_true": "label", "y_pred": "pred", "group": ["country", "tier"], "time": "at"}
    total = se.evaluate(ROUTES[route](LOG, tmp_path), metric, **named, workers=2)
    assert total == in_one_call(metric, LOG, **named)
    first_day = LOG[LOG["at"] < "2024-03-02"]
    right = (first_day.label == first_day.pred).groupby([first_day.country, first_day.tier])
    assert_close(total.history()[0].result, right.mean().to_dict())


@pytest.mark.parametrize("route", ["parquet", "jsonl", "polars", "duckdb", "pandas", "dict", "csv"])
@pytest.mark.parametrize("scores", [["a", "b", "c"], "all"])
def test_scores_from_several_columns_or_one_of_lists(route, scores, tmp_path):
    rng = np.random.default_rng(1)
    y, p = rng.integers(0, 3, 200), rng.dirichlet([1, 1, 1], 200)
    frame = pd.DataFrame({"y": y, "c": p[:, 2], "a": p[:, 0], "b": p[:, 1], "all": p.tolist()})
    total = se.evaluate(ROUTES[route](frame, tmp_path), se.ROCAUC(), y_true="y", y_score=scores)
    assert total == se.ROCAUC().update(y, p)
    assert_close(total.result(), metrics.roc_auc_score(y, p, multi_class="ovr"))


@pytest.mark.parametrize("route", ["parquet", "csv", "jsonl", "pandas", "polars lazy", "duckdb"])
def test_rolling_takes_rows_in_order(route, tmp_path):
    source = ROUTES[route](LOG, tmp_path)
    total = se.evaluate(source, se.Rolling(SUITE, 100), **COLUMNS, workers=4)
    assert_close(total.result(), reference(LOG[-100:]))


@given(st.lists(st.integers(0, len(LOG)), max_size=5), st.integers(1, 4))
def test_any_split_into_files_gives_the_same_bits(tmp_path_factory, cuts, workers):
    folder = tmp_path_factory.mktemp("shards")
    suffixes = itertools.cycle(["csv", "parquet", "jsonl"])
    for place, (start, stop) in enumerate(itertools.pairwise([0, *sorted(cuts), len(LOG)])):
        write(LOG[start:stop], folder / f"{place}.{next(suffixes)}")
    assert se.evaluate(folder, SUITE, **COLUMNS, workers=workers) == in_one_call(SUITE, LOG)


def test_a_lazy_frame_of_a_polars_that_cannot_stream(monkeypatch):
    monkeypatch.delattr(pl.LazyFrame, "collect_batches", raising=False)
    unread = pl.col("country").cast(pl.Int64).alias("fails if computed")
    query = pl.from_pandas(LOG).lazy().with_columns(unread)
    assert se.evaluate(query, SUITE, **COLUMNS) == in_one_call(SUITE, LOG)


def test_a_relation_of_an_older_duckdb():
    class Relation:
        def fetch_arrow_reader(self, rows):
            return pa.table(LOG).to_reader(rows)

    batches = frames.relation_batches(Relation(), 100)
    assert se.evaluate(batches, SUITE, **COLUMNS) == in_one_call(SUITE, LOG)


def test_the_template_gives_only_its_configuration():
    template = se.MAE().update(0, 100)
    assert se.evaluate({"y": [1], "p": [3]}, template, y_true="y", y_pred="p").result() == 2
    assert template == se.MAE().update(0, 100)


def test_no_batches_give_an_empty_accumulator():
    assert se.evaluate([], SUITE, **COLUMNS) == SUITE.fresh()


def test_a_generator_may_refill_its_buffer_and_stays_on_its_thread():
    def batches():
        buffer = np.empty(50)
        for value in range(20):
            assert threading.current_thread() is threading.main_thread()
            buffer[:] = value
            yield {"y": buffer, "p": np.zeros(50)}

    assert se.evaluate(batches(), se.MAE(), y_true="y", y_pred="p", workers=4).result() == 9.5


def test_progress_counts_every_row(tmp_path):
    seen = []
    se.evaluate(shards(LOG, tmp_path), SUITE, **COLUMNS, progress=seen.append)
    assert len(seen) > 4
    assert seen[-1] == len(LOG)


def test_an_interrupt_stops_the_workers(tmp_path):
    calls = itertools.count()

    def interrupt(rows):
        if next(calls) == 0:
            raise KeyboardInterrupt

    earlier = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        se.evaluate(log(64_000), SUITE, **COLUMNS, workers=2, progress=interrupt)
    assert next(calls) < 500
    assert not [each for each in {*threading.enumerate()} - earlier if "streameval" in each.name]


def test_other_parquet_columns_are_never_read(tmp_path):
    path = write(LOG, tmp_path / "log.parquet")
    chunk = pq.read_metadata(path).row_group(0).column(list(LOG).index("country"))
    with path.open("r+b") as file:
        file.seek(chunk.dictionary_page_offset)
        file.write(b"\xff" * chunk.total_compressed_size)
    assert se.evaluate(path, SUITE, **COLUMNS) == in_one_call(SUITE, LOG)
    with pytest.raises(se.InputError, match=r"log\.parquet: it is cut short, damaged"):
        se.evaluate(path, se.GroupBy(SUITE), **COLUMNS, group="country")


@pytest.mark.parametrize(
    ("route", "row"), [("pandas", 500), ("frames", 500), ("parquet", 501), ("csv", 501)]
)
def test_a_bad_row_is_named_by_column_and_place(route, row, tmp_path):
    frame = LOG.copy()
    frame.loc[500, "w"] = -2
    with pytest.raises(se.InputError, match=rf"column 'w' is -2(\.0)? at row {row}: weights"):
        se.evaluate(ROUTES[route](frame, tmp_path), SUITE, **COLUMNS, workers=2)


@pytest.mark.parametrize("route", ROUTES)
def test_a_mistyped_column_lists_those_that_exist(route, tmp_path):
    with pytest.raises(se.InputError, match=r"no column 'lable'; the columns are .*'pred'"):
        se.evaluate(ROUTES[route](LOG, tmp_path), se.F1(), y_true="lable", y_pred="pred")


def test_the_limit_on_groups_holds_across_workers():
    frame = {"y": np.zeros(640), "g": np.arange(640) // 64}
    with pytest.raises(se.InputError, match="max_groups is 9"):
        se.evaluate(frame, se.GroupBy(se.MAE(), 9), y_true="y", y_pred="y", group="g", workers=4)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (LOG, {"y_pred": None}, "need y_pred="),
        (LOG, {"y_pred": LOG.pred}, "a column's name"),
        (LOG, {"group": "country"}, "nothing here reads group="),
        (LOG, {"workers": 0}, "workers"),
        (LOG, {"delimiter": ";"}, "delimiter= is for text files"),
        (LOG, {"progress": "yes"}, "progress must be"),
        (7, {}, "not a int"),
        (np.zeros((3, 2)), {}, "not a ndarray"),
        ([(1, 1)], {}, "batch 0: a batch is"),
        (["a.csv", LOG], {}, "mixes paths"),
        ({"label": [1] * 128, "pred": [1] * 129}, {}, "different lengths"),
        ("s3://bucket/log.parquet", {}, "only local files"),
    ],
)
def test_bad_calls_are_refused(source, options, message):
    with pytest.raises(se.InputError, match=message):
        se.evaluate(source, se.Accuracy(), **{"y_true": "label", "y_pred": "pred"} | options)


@pytest.mark.parametrize("group", ["b", ["a", "b"]])
def test_a_result_serves_as_the_metric_for_other_groups(group, tmp_path):
    log = {"y": [1, 2], "a": ["x", "x"], "b": [5, 6]}
    first = se.evaluate(log, se.GroupBy(se.Mean()), y_true="y", group="a")
    first.save(tmp_path / "a.state")
    assert se.load(tmp_path / "a.state").names == first.names == ("a",)
    again = se.evaluate(log, first, y_true="y", group=group)
    assert (again.names, again.rollup("b").result()) == (tuple(group), {5: 1, 6: 2})
    assert first.reset().update(1, group=("x", 5)).result() == {("x", 5): 1}
