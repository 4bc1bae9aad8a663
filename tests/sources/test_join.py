"""`join=` and `where=` give the rows that pandas would."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import streameval as se
from streameval.sources import columns, join
from tests.support import assert_close

RNG = np.random.default_rng(0)
SCORES = pd.DataFrame(
    {
        "id": np.arange(200),
        "s": RNG.random(200),
        "country": RNG.choice(["FR", "NA", "DE"], 200),
        "age": RNG.integers(5, 100, 200),
        "at": pd.date_range("2025-01-01", periods=200, freq="h", tz="Asia/Tokyo"),
    }
)
TRUTH = pd.DataFrame({"id": RNG.permutation(200), "y": RNG.integers(0, 2, 200)})
BOTH = SCORES.merge(TRUTH)
NAMED = {"y_true": "y", "y_score": "s"}
ERRORS = {"metric": se.MAE(), "y_true": "y", "y_pred": "p"}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(columns, "CHUNK_ROWS", 64)
    monkeypatch.setattr(join, "CHUNK_ROWS", 64)


@pytest.fixture
def write(tmp_path):
    def written(frame, name):
        path = tmp_path / name
        if path.suffix == ".jsonl":
            frame.to_json(path, orient="records", lines=True, date_format="iso")
        else:
            getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
        return path

    return written


def assert_has_rows(total, rows):
    assert 0 < total.count == len(rows)
    assert_close(total.result(), metrics.roc_auc_score(rows.y, rows.s))


@pytest.fixture(params=["whole", "in buckets"])
def buckets(request, monkeypatch):
    if request.param == "in buckets":
        split = join.Join._split

        def in_three(self):
            monkeypatch.setattr(join, "BUCKET_ROWS", sum(side.rows for side in self._sides) / 3)
            return split(self)

        monkeypatch.setattr(join.Join, "_split", in_three)


def test_shards_of_any_format_and_type_of_id(write, buckets):
    source = [write(SCORES[:90], "a.parquet"), write(SCORES[90:], "it's [1].csv")]
    labels = [
        write(TRUTH[:50].astype({"id": str}), "b.jsonl"),
        write(TRUTH[50:99].astype({"id": float, "y": bool}), "c.parquet"),
        write(TRUTH[99:].astype(float), "d.csv"),
    ]
    metric = se.GroupBy(se.ROCAUC())
    total = se.evaluate(source, metric, **NAMED, group="country", join=labels, on="id")
    assert total == metric.update(BOTH.y, BOTH.s, group=BOTH.country)
    assert_has_rows(total.total(), BOTH)


def test_rows_without_a_partner_are_reported(save, buckets):
    source = save("id,p\n1,1\n007,1\n,1\n2,5\n")
    with pytest.warns(se.MetricWarning) as caught:
        total = se.evaluate(source, **ERRORS, join=save("ID,y\n2,1\n7,1\n1,1\n", "y.csv"), on="id")
    assert (total.count, total.result()) == (2, 2)
    ours, theirs = (str(each.message) for each in caught if each.category is se.MetricWarning)
    assert ours.startswith(f"left out 2 of 4 rows in {source} that have no partner")
    assert ours.endswith("such as id '007'")
    assert theirs.startswith("left out 1 of 3 rows")


def test_a_table_with_no_rows(save):
    with pytest.warns(se.MetricWarning, match="left out 1 of 1 row in"):
        total = se.evaluate(save("id,p\n1,1\n"), **ERRORS, join=save("id,y\n", "y.csv"), on="id")
    assert total.count == 0


@pytest.mark.parametrize("repeats", ["log.csv", "y.csv"])
def test_a_repeated_id_is_refused_by_name(repeats, save, buckets):
    source, labels = (
        save(f"id,{column}\na,1\nb,1\n" + "a,2\n" * (name == repeats), name)
        for column, name in [("p", "log.csv"), ("y", "y.csv")]
    )
    message = f"id 'a' is repeated, at row 1 of .*{repeats} and row 3 of .*{repeats}"
    with pytest.raises(se.InputError, match=message):
        se.evaluate(source, **ERRORS, join=labels, on="id")


def test_rows_that_the_condition_leaves_out_neither_repeat_nor_lack_a_partner(save):
    source = save("id,model,p\n1,old,9\n1,new,3\n2,old,9\n3,old,oops\n")
    labels = save("id,y\n1,1\n2,1\n", "y.csv")
    assert se.evaluate(source, **ERRORS, join=labels, on="id", where="model = 'new'").result() == 2


def test_ids_of_several_columns_and_names_that_both_tables_have(save):
    source = save('"a""; --",day,t\n1,12,5\n11,2,9\n')
    given = {"join": save('day,"a""; --",t\n2,11,8\n12,1,2\n', "y.csv"), "on": ['a"; --', "day"]}
    with pytest.raises(se.InputError, match=r"both tables .* 'source\.t' or 'joined\.t'"):
        se.evaluate(source, se.MAE(), y_true="t", y_pred="t", **given)
    named = {"y_true": "joined.t", "y_pred": "source.t", "where": "source.t > joined.t + 1"}
    assert se.evaluate(source, se.MAE(), **named, **given).result() == 3


@pytest.mark.parametrize("cell", ["oops", ""])
def test_a_bad_cell_is_named_where_it_stands(cell, save, buckets):
    source, labels = save("id,p\n1,1\n2,1\n3,1\n"), save(f"id,y\n3,1\n1,{cell}\n2,1\n", "y.csv")
    with pytest.raises(se.InputError, match=r"y\.csv: column 'y' is .* at row 2\b"):
        se.evaluate(source, **ERRORS, join=labels, on="id")
    with pytest.raises(se.InputError, match=r"y\.csv: column 'y' is .* at row 2\b"):
        se.evaluate(labels, se.MAE(), y_true="y", y_pred="y", where="id < 3")


def test_rolling_takes_joined_rows_in_the_sources_order(write, buckets):
    given = {"join": write(TRUTH, "y.csv"), "on": "id"}
    total = se.evaluate(write(SCORES, "s.parquet"), se.Rolling(se.ROCAUC(), 30), **NAMED, **given)
    assert_close(total.result(), metrics.roc_auc_score(BOTH.y[-30:], BOTH.s[-30:]))


CONDITIONS = {
    "country = 'NA' -- Namibia": BOTH.country == "NA",
    "Age > 9 AND age < id": (BOTH.age > 9) & (BOTH.age < BOTH.id),
    '"at" >= \'2025-01-03\' AND "at" < current_date': BOTH["at"] >= "2025-01-03T00:00Z",
    "y = 1 OR country IN (SELECT c FROM (VALUES ('FR')) t(c))": (BOTH.y == 1)
    | (BOTH.country == "FR"),
}


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "joined"])
def test_conditions(form, write):
    source = write(SCORES, "s.csv") if form == "joined" else write(BOTH, f"log.{form}")
    given = {"join": write(TRUTH, "y.parquet"), "on": "id"} if form == "joined" else {}
    for where, rows in CONDITIONS.items():
        assert_has_rows(se.evaluate(source, se.ROCAUC(), **NAMED, **given, where=where), BOTH[rows])


def test_a_condition_sees_folders_nested_keys_and_late_words(save, tmp_path):
    for day in (9, 10):
        save(f'{{"y": {day}, "p": 0, "user": {{"tier": "a"}}}}', f"logs/day={day}/a.jsonl")
    where = "day > 9 AND user.tier = 'a'"
    assert se.evaluate(tmp_path / "logs", **ERRORS, where=where).result() == 10
    path = save("y,p,zip\n" + "1,0,75001\n" * 100 + "3,0,N1\n")
    assert se.evaluate(path, **ERRORS, where="zip = 'N1'").result() == 3


@pytest.mark.parametrize(
    ("where", "total"),
    [
        ("version = '1.10'", 1),
        ("'1.1' = version", 2),
        ("version != '1.10'", 2 + 4),
        ("version NOT IN ('1.10', '2.0')", 2),
        ("coalesce(version, '1.10') = '1.10'", 1 + 8),
        ("version::VARCHAR = '1.1' OR version > 1.5", 2 + 4),
        ("version LIKE '1.1_'", 1),
        ("version IN ['1.10']", 1),
        ("version = 1.10", 1 + 2),
        ("version = '2'", 4),
        ("day = '2026-03-01'", 1 + 2),
        ("day LIKE '2026-04%'", 4),
        ("id = 9007199254740993", 1),
        ("hash % 2 = 1", 1),
        ("card = 89490200001234567891", 1),
    ],
)
def test_a_condition_confuses_no_cells_that_are_alike_as_floats(where, total, save):
    path = save(
        "y,version,day,id,hash,card\n"
        "1,1.10,2026-03-01,9007199254740993,18446744073709551615,89490200001234567891\n"
        "2,1.1,2026-03-01 00:00:00,9007199254740992,18446744073709551614,89490200001234567892\n"
        "4,2.0,2026-04-01,NA,,\n8,NA,,,,\n"
    )
    mean = se.evaluate(path, se.Mean(), y_true="y", where=where)
    assert round(mean.result() * mean.count) == total


def test_periods_in_parquet_stay_periods_in_a_new_process_and_through_a_join(save, write):
    months = pd.PeriodIndex(["2024-01", "2024-02"], freq="M")
    path = write(pd.DataFrame({"id": [1, 2], "p": [1, 2], "month": months}), "s.parquet")
    given = {"y_true": "y", "y_pred": "p", "join": save("id,y\n1,0\n2,0\n"), "on": "id"}
    grouped = se.evaluate(path, se.GroupBy(se.MAE()), **given, group="month")
    assert grouped.result() == {months[0]: 1, months[1]: 2}
    with pytest.raises(se.InputError, match="expected datetimes"):
        se.evaluate(path, se.Windowed(se.MAE(), "1mo"), **given, time="month")
    command = [sys.executable, "-m", "streameval", "evaluate", str(path), "-m", "mean"]
    printed = subprocess.check_output([*command, "--true", "p", "--by", "month"], text=True)
    assert "2024-02" in printed


def test_a_condition_finds_whole_words_in_a_list(save):
    path = save('{"y": 1, "tags": ["cat"]}\n{"y": 2, "tags": ["cattle"]}\n{"y": 4}', "a.jsonl")
    assert se.evaluate(path, se.Mean(), y_true="y", where="'cat' IN tags").result() == 1
    shards = [save('{"y": 1, "s": [0.1, 0.9]}', "b.jsonl"), save('{"y": 2, "s": null}', "c.jsonl")]
    assert se.evaluate(shards, se.Mean(), y_true="y", where="s[2] > 0.5").result() == 1


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_ids_that_are_times_match_across_formats(zone, save, write):
    days = pd.to_datetime(["2026-03-01", "2026-03-01 09:00:00.5"], format="ISO8601")
    labels = write(pd.DataFrame({"day": days.tz_localize(zone), "y": [1, 2]}), "y.parquet")
    source = save("day,p\n2026-03-01,0\n2026-03-01T09:00:00.500Z,0\n")
    total = se.evaluate(source, **ERRORS, join=labels, on="day", where="DAY > '2026-01-01'")
    assert (total.count, total.result()) == (2, 1.5)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"where": "y >"}, "where= fails: .*syntax error"),
        ({"where": "true; SELECT 1"}, "where= fails"),
        ({"where": "y > avg(y)"}, "where= fails: .*aggregate"),
        ({"where": 'y = "FR"'}, "no column 'FR'"),
        ({"where": " "}, "where= takes SQL"),
        ({"on": "id"}, "join= and on= go together"),
        ({"on": "id", "join": TRUTH}, "join= takes a path"),
    ],
)
def test_mistakes(given, message, save):
    with pytest.raises(se.InputError, match=message):
        se.evaluate(save("y,p\n1,1\n"), **ERRORS, **given)


def test_a_frame_is_not_filtered_in_silence():
    with pytest.raises(se.InputError, match="where= is for files"):
        se.evaluate(BOTH, se.ROCAUC(), **NAMED, where="age > 9")
