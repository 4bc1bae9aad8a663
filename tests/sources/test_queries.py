"""`evaluate(query=)`: a log with a candidate a line gives the bits of its queries as lists."""

import tempfile

import numpy as np
import pytest

import streameval as se
from tests.source_rows import LINE_COLUMNS, RANKING, as_queries, search_log
from tests.support import require

pd, pa, duckdb = map(require, ("pandas", "pyarrow", "duckdb"))

LOG = search_log()
EXPECTED = RANKING.fresh().update(**as_queries(LOG))


@pytest.fixture(autouse=True)
def small_batches_and_no_litter(monkeypatch, tmp_path_factory):
    monkeypatch.setattr("streameval.sources.lines.BATCH_LINES", 16)  # less than some queries
    monkeypatch.setattr("streameval.sources.line_columns.CHUNK_ROWS", 100)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path_factory.mktemp("scratch")))
    yield
    assert list(scratch.iterdir()) == []


def evaluate(source, metric=RANKING, **more):
    return se.evaluate(source, metric, **LINE_COLUMNS | more)


FRAMES = {
    "pandas": lambda log: log,
    "dict": lambda log: log.to_dict("list"),
    "arrow": pa.Table.from_pandas,
    "lazy polars": lambda log: require("polars").from_pandas(log).lazy(),
    "duckdb": lambda log: duckdb.connect().from_df(log),
    "batches": lambda log: (log[start : start + 70] for start in [0, 999, *range(70, 999, 70)]),
}


@pytest.mark.parametrize("query", ["search", "text", ["user", "at"]], ids=str)
@pytest.mark.parametrize("kind", FRAMES)
def test_frames(kind, query):
    assert evaluate(FRAMES[kind](LOG), query=query) == EXPECTED


@pytest.mark.parametrize("query", ["search", "text"])
def test_a_query_spread_over_files_of_three_formats(tmp_path, query):
    LOG[::3].to_csv(tmp_path / "a.csv")
    LOG[1::3].astype({"search": float}).to_parquet(tmp_path / "b.parquet")
    LOG[2::3].drop(columns="at").to_json(tmp_path / "c.jsonl", orient="records", lines=True)
    read = []
    assert evaluate(tmp_path, query=query, progress=read.append) == EXPECTED
    assert read[-1] == len(LOG)


def test_ids_that_turn_out_to_be_words(tmp_path):
    log = pd.concat([LOG, pd.DataFrame({"search": ["07"], "rel": 1, "s": 0.5})])
    log.to_csv(path := tmp_path / "log.csv")
    assert evaluate(path) == EXPECTED + RANKING.fresh().update([[1]], [[0.5]])


def test_with_a_join_and_a_filter(tmp_path):
    LOG.drop(columns="rel").to_csv(tmp_path / "scores.csv", index_label="line")
    LOG[["rel"]].to_csv(tmp_path / "labels.csv", index_label="line")
    found = evaluate(
        tmp_path / "scores.csv", join=tmp_path / "labels.csv", on="line", where="user > 3"
    )
    assert found == RANKING.fresh().update(**as_queries(LOG[LOG.user > 3]))


@pytest.mark.parametrize("as_time", ["datetimes", "text", "ms"])
def test_a_query_has_one_group_and_weight_and_its_earliest_time(as_time):
    log = LOG.assign(at=LOG["at"] + pd.to_timedelta(LOG.index % 50, "h"), w=LOG.search % 3 / 2)
    log["country"] = log.country.where(log.user > 1)
    each = log.groupby("search").agg({"at": "min", "w": "first", "country": "first"})
    metric = se.Windowed(se.GroupBy(RANKING), "1d")
    expected = metric.score(
        **as_queries(log), time=each["at"], group=each.country, sample_weight=each.w
    )
    if as_time != "datetimes":
        log["at"] = log["at"].astype(str if as_time == "text" else "M8[ms]")
    unit = {"time_unit": "ms"} if as_time == "ms" else {}
    log = log.astype({"at": "int64"}) if unit else log
    found = evaluate(log, metric, time="at", group="country", sample_weight="w", **unit)
    np.testing.assert_equal(found.result(), expected)


def test_a_result_for_each_query():
    found = evaluate(LOG, se.GroupBy(se.MRR()), group="search").result()
    assert found == se.GroupBy(se.MRR()).score(**as_queries(LOG), group=sorted({*LOG.search}))


def test_missing_values_and_no_lines():
    batches = [
        {"search": [None, None], "rel": [1, 1], "s": [1, 2]},
        {"search": ["a", "b", None, "a"], "rel": [1, 1, 1, 0], "s": [1, None, 1, 2]},
    ]
    found = evaluate(batches, se.MRR(missing="skip"))
    assert (found.result(), found.count, found.skipped) == (0.5, 1, 4)
    assert evaluate(batches[:1], se.MRR(missing="skip")).skipped == 2
    assert evaluate(LOG[:0]).count == 0


LINES = {"search": ["a", "b", "a", "b"], "rel": [1, 0, 0, 1], "s": [4, 3, 2, 1]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"search": ["a", "b", None, "b"]}, "^column 'search' is missing at row 2; pass missing="),
        ({"s": [4, 3, 2, None]}, "^the query with search 'b': column 's' is missing; "),
        ({"rel": [1, 0, -1, 0]}, "^the query with search 'a': column 'rel' has -1: "),
        ({"rel": list("abcd")}, "column 'rel' holds strings"),
        ({"s": [[1, 2]] * 4}, "column 's' holds lists"),
        ({"s": [1, 2]}, "different lengths"),
        ({"search": [1e18] * 4}, "may have been rounded"),
    ],
)
def test_bad_lines(change, message):
    with pytest.raises(se.InputError, match=message):
        evaluate(LINES | change)


def test_other_refusals(monkeypatch, tmp_path):
    def refused(message, *arguments, **more):
        with pytest.raises(se.InputError, match=message):
            evaluate(*arguments, **more)

    refused("for retrieval metrics", LINES, se.ROCAUC())
    refused("use Windowed", LINES, se.Rolling(se.MRR(), 5))
    refused("one column", LINES, y_score=["s", "rel"])
    refused("column 'rel' has one value a row.*query=", LINES, query=None)
    refused("string values in some lines and numbers", [LINES, LINES | {"search": [1] * 4}])
    differing = "column 'g' differs among the lines of the query with search 'b'"
    refused(differing, LINES | {"g": [1, 1, 1, None]}, se.GroupBy(se.MRR()), group="g")
    (path := tmp_path / "log.csv").write_text("search,n,rel,s\n1,1,1,1\n2,,1,1\n")
    refused(r"log.csv: column 'n' is missing at row 2", path, query=["search", "n"])
    monkeypatch.setattr("streameval.sources.lines.MAX_COLUMNS", 1)
    refused("search 'a' has over 1 candidates", LINES)


def test_models_and_units(tmp_path):
    log = LOG.assign(better=LOG.s + LOG.rel / 8)
    duel = se.GroupBy(se.Compare(se.ByUnit(RANKING), models=["old", "new"]))
    each, lists = (
        log.groupby("search").first(),
        log.groupby("search")[["rel", "s", "better"]].agg(list),
    )
    expected = duel.fresh().update(
        lists.rel, {"old": lists.s, "new": lists.better}, unit=each.user, group=each.country
    )
    named = {"y_score": {"old": "s", "new": "better"}, "unit": "user", "group": "country"}
    log.to_csv(tmp_path / "log.csv")
    assert evaluate(log, duel, **named) == evaluate(tmp_path / "log.csv", duel, **named) == expected
    with pytest.raises(se.InputError, match=r"^column 'better' holds strings"):
        evaluate(log.assign(better="high"), duel, **named)
    with pytest.raises(
        se.InputError, match=r"^the query with search 0: column 'better' is missing"
    ):
        evaluate(log.assign(better=log.better.where(log.search > 0)), duel, **named)
