"""Files as Spark, R, Excel, pandas and model servers write them."""

import datetime as dt
import io
import json
import math
import warnings

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import streameval as se
from tests.support import assert_close, require

LABELS = {"y_true": "y", "y_pred": "p"}
SCORES = {"y_true": "y", "y_score": "s"}
TIMES = {"y_true": "y", "y_pred": "y", "time": "t"}
HOURLY = se.Windowed(se.MAE(), "1h")
LOSS = -(math.log(0.8) + math.log(0.6)) / 2
ROWS = [[0.8, 0.2], [0.4, 0.6]]


def parquet(columns, **options):
    pq.write_table(pa.table(columns), sink := io.BytesIO(), **options)
    return sink.getvalue()


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


@pytest.mark.parametrize("prefix", ["", "prob_"])
@pytest.mark.parametrize("route", ["csv", "pandas", "dict"])
def test_score_columns_are_held_to_the_classes(route, prefix, save):
    names = [f"{prefix}tea", f"{prefix}coffee"]
    frame = pd.DataFrame(ROWS, columns=names).assign(y=["tea", "coffee"])
    source = {"csv": save(frame.to_csv()), "pandas": frame, "dict": frame.to_dict("list")}[route]
    named = {"y_true": "y", "y_score": names}
    assert se.evaluate(source, se.Accuracy(classes=["tea", "coffee"]), **named).result() == 1
    with pytest.raises(se.InputError, match=r"tea.*coffee.* by position"):
        se.evaluate(source, se.Accuracy(classes=["coffee", "tea"]), **named)


@pytest.mark.parametrize(
    ("argument", "rows", "is_doubtful"),
    [
        ("y_pred", [[0, 0], [1, 1], [1, 1], [0, 0]], True),
        ("y_score", [[0.1, 0.2], [0.9, 0.7], [0.6, 0.8], [0.3, 0.1]], True),
        ("y_score", [[-2, -1.5], [3.5, 2], [1, 1.5], [-1, -3]], True),
        ("y_score", [[0.9, 0.1], [0.3, 0.7], [0.33, 0.66], [1, 0]], False),
        ("y_score", [[2, -1.5], [-3.5, 2], [-1, 1.5], [1, -3]], False),
    ],
)
def test_two_models_read_as_two_classes_draw_a_warning(argument, rows, is_doubtful, save):
    path = save(pd.DataFrame(rows, columns=["a", "b"]).assign(y=[0, 1, 1, 0]).to_csv())
    with warnings.catch_warnings(record=True, action="always") as caught:
        se.evaluate(path, se.Accuracy(), y_true="y", **{argument: ["a", "b"]})
        se.evaluate(path, se.Accuracy(classes=[0, 1]), y_true="y", **{argument: ["a", "b"]})
    told = [str(each.message) for each in caught if each.category is se.MetricWarning]
    assert len(told) == is_doubtful
    assert all("'a', 'b'" in text and "classes 0 to 1" in text for text in told)
    assert all("to compare models" in text for text in told)


@pytest.mark.parametrize(
    "cell", ["2025-06-01 11:00:00 UTC", "2025-06-01 12:00:00 Europe/London", "2025/06/01 11:00"]
)
def test_zones_are_read_and_abbreviations_refused(cell, save):
    total = se.evaluate(save(f"y,t\n1,{cell}\n"), HOURLY, **TIMES)
    assert total.history()[0].start == dt.datetime(2025, 6, 1, 11, tzinfo=dt.UTC)
    with pytest.raises(se.InputError, match=r"at row 2: .*BST is ambiguous"):
        se.evaluate(save(f"y,t\n1,{cell}\n1,2025-06-01 12:00:00 BST\n"), HOURLY, **TIMES)


@pytest.mark.parametrize(("unit", "digits"), [("ms", 3), ("us", 6), ("ns", 9)])
@pytest.mark.parametrize("route", ["csv", "parquet", "frame"])
def test_epoch_times_in_a_finer_unit(route, unit, digits, save):
    hour = 1_709_254_800
    table = {"y": [1, 1], "t": [hour * 10**digits - 10 ** (digits - 3), hour * 10**digits]}
    frame = pd.DataFrame(table)
    source = (
        frame
        if route == "frame"
        else save(frame.to_csv() if route == "csv" else parquet(table), "a")
    )
    total = se.evaluate(source, HOURLY, **TIMES, time_unit=unit)
    assert total == HOURLY.fresh().update([1, 1], [1, 1], time=[hour - 0.001, hour])
    with pytest.raises(se.InputError, match="time_unit='ms'"):
        se.evaluate(source, HOURLY, **TIMES)


def test_seconds_taken_for_milliseconds_draw_a_warning():
    with pytest.warns(UserWarning, match="time_unit='ms', these times fall in 1970"):
        se.evaluate({"y": [1], "t": [1_709_254_800]}, HOURLY, **TIMES, time_unit="ms")


def test_int96_times_do_not_wrap_around(save):
    def written(moment):
        options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
        return save(parquet({"y": [1], "t": [moment]}, **options), "a.parquet")

    old = dt.datetime(1500, 1, 1, tzinfo=dt.UTC)
    assert se.evaluate(written(old), HOURLY, **TIMES).history()[0].start == old
    with pytest.raises(se.InputError, match=r"9999.* ahead of the clock"):
        se.evaluate(written(dt.datetime(9999, 12, 31)), HOURLY, **TIMES)


def test_a_footer_that_says_no_rows(save):
    # In Thrift, the field that holds 300, and the start of the list of row groups.
    content = parquet({"y": [3] * 300, "p": [1] * 300}, row_group_size=100)
    path = save(content.replace(b"\x16\xd8\x04\x19", b"\x16\x80\x00\x19"), "a.parquet")
    assert pq.read_metadata(path).num_rows == 0
    assert se.evaluate(path, se.MAE(), **LABELS).count == 300


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", "PLAIN"])
@pytest.mark.parametrize("kind", [pa.string(), pa.binary(), pa.large_binary()], ids=str)
def test_parquet_strings_in_any_encoding(kind, encoding, save):
    table = {"y": pa.array(["é", "b"], kind), "p": pa.array(["é", "é"], kind)}
    path = save(parquet(table, use_dictionary=False, column_encoding=encoding), "a.parquet")
    total = se.evaluate(path, se.GroupBy(se.Accuracy()), **LABELS, group="y")
    assert total.result() == {"b": 0, "é": 1}


@pytest.mark.parametrize("mark", ["metadata/v2.metadata.json", "metadata/00001-a.metadata.json"])
def test_an_iceberg_table_is_refused(mark, save, tmp_path):
    save("{}", f"table/{mark}")
    path = save(parquet({"y": [1], "p": [1]}), "table/data/day=1/a.parquet")
    for source in ("table", "table/data", "table/data/*/*.parquet"):
        with pytest.raises(se.InputError, match="table is an Iceberg table"):
            se.evaluate(tmp_path / source, se.MAE(), **LABELS)
    assert se.evaluate(path, se.MAE(), **LABELS).count == 1


def test_a_streaming_sink_has_the_files_that_its_log_lists(save, tmp_path):
    def entry(name):
        return json.dumps({"path": f"file:///moved/day=1/{name}.csv", "action": "add"})

    for error, name in enumerate(["expired", "a", "b", "failed"]):
        save(f"y,p\n{error},0\n", f"day=1/{name}.csv")
    save(f"v1\n{entry('expired')}", "_spark_metadata/8")
    save(f"v1\n{entry('a')}", "_spark_metadata/9.compact")
    last = save(f"v1\n{entry('b')}", "_spark_metadata/10")
    for source in (tmp_path, tmp_path / "day=1/*.csv"):
        total = se.evaluate(source, se.MAE(), **LABELS)
        assert (total.count, total.result()) == (2, 1.5)
    last.write_text("v1\n{")
    with pytest.raises(se.InputError, match="Spark streaming sink"):
        se.evaluate(tmp_path, se.MAE(), **LABELS)


@pytest.mark.parametrize(
    ("shard", "stray", "pattern"),
    [("csv", "metadata.json", "*.csv"), ("csv", "summary.csv", "part-*.csv")],
)
def test_a_stray_file_is_named_with_a_pattern_that_leaves_it_out(shard, stray, pattern, save):
    folder = save('{\n  "rows": 2\n}', stray).parent
    for number in (0, 1):
        save("y,p\n1,1\n", f"part-{number}.{shard}")
    with pytest.raises(se.InputError, match=f"{stray}: ") as caught:
        se.evaluate(folder, se.MAE(), **LABELS)
    assert repr(str(folder / pattern)) in str(caught.value)
    assert se.evaluate(folder / pattern, se.MAE(), **LABELS).count == 2


@pytest.mark.parametrize(
    ("content", "option", "value"),
    [
        ('y,p,g\n3,1,"a \\"b\\", c"\n', "escape", "\\"),
        ('"y" "p" "g"\n"1" 3 1 "a ""b"", c"\n', "row_names", True),
        ('y\tp\tg\nfirst\t3\t1\t"a ""b"", c"\n', "row_names", True),
    ],
)
def test_the_csv_of_spark_and_r(content, option, value, save):
    named = {"metric": se.GroupBy(se.MAE()), "group": "g", **LABELS}
    with pytest.raises(se.InputError, match=f"pass {option}="):
        se.evaluate(save(content), **named)
    assert se.evaluate(save(content), **named, **{option: value}).result() == {'a "b", c': 2}


def workbook(path, merged=(), **sheets):
    book = require("openpyxl").Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(path)
    return path


def test_a_workbook(tmp_path):
    at = dt.datetime(2024, 3, 1, 1, 30)
    rows = [["Model 7"], [], ["y", "p", "t", "g"], [1, 1 / 3, at, 7], [], [True, "0.5", at, 8]]
    path = workbook(tmp_path / "a.xlsx", notes=[["hello"]], empty=[], march=rows)
    metric = se.Windowed(se.GroupBy(se.MAE()), "1h")
    expected = metric.fresh().update([1, 1], [1 / 3, 0.5], time=at, group=[7, 8])
    for source in (path, tmp_path):
        assert se.evaluate(source, metric, **LABELS, time="t", group="g") == expected


@pytest.mark.parametrize("corner", [{}, {"startrow": 2, "startcol": 3}])
def test_the_groups_that_pandas_merges(corner, tmp_path):
    rows = {"g": ["a", "a", "b", "b", "b", "c"], "y": [1, 1, 0, 0, 1, 1], "p": [2, 3, 5, 8, 13, 0]}
    frame = require("pandas").DataFrame(rows).set_index(["g", "y"], append=True)
    frame.reorder_levels([1, 2, 0]).to_excel(path := tmp_path / "a.xlsx", **corner)
    assert require("openpyxl").load_workbook(path).active.merged_cells.ranges
    found = se.evaluate(path, se.GroupBy(se.MAE()), **LABELS, group="g")
    assert found.result() == {"a": 1.5, "b": 25 / 3, "c": 1}


def test_a_merged_cell_makes_no_row_and_ends_with_its_range(tmp_path):
    rows = [["y", "p", "g"], [], [1, 2, "a"], [], [1, 4], [1, 8]]
    merged = ["A1:A2", "B1:B2", "C1:C2", "A3:A4", "B3:B4", "C3:C5", "E1:E9"]
    path = workbook(tmp_path / "a.xlsx", merged, only=rows)
    found = se.evaluate(path, se.GroupBy(se.MAE()), **LABELS, group="g")
    assert (found.count, found.result()) == (3, {"a": 2, None: 7})


@pytest.mark.parametrize(("title", "skip"), [("Totals", 3), ("Totals\nof March", 4)])
def test_merged_cells_follow_the_header_below_the_skipped_rows(title, skip, tmp_path):
    rows = [[title], ["g", "y", "p"], ["all", 1, 3], ["y", "p", "n", "g"], [1, 2, 0, "a"], [1, 4]]
    path = workbook(tmp_path / "a.xlsx", ["D5:D6"], notes=[["hello"]], march=rows)
    found = se.evaluate(path, se.GroupBy(se.MAE()), **LABELS, group="g", skip_rows=skip)
    assert found.result() == {"a": 2}


def test_a_merged_header_is_never_a_label(tmp_path):
    rows = [["y", "p"], [None, "(guess)"], ["cat", "cat"]]
    with pytest.raises(se.InputError, match="'y' is missing at row 1"):
        se.evaluate(workbook(tmp_path / "a.xlsx", ["A1:A2"], only=rows), se.Accuracy(), **LABELS)


def test_a_sheet_is_never_guessed(tmp_path, save):
    path = workbook(tmp_path / "a.xlsx", old=[["y", "p"], [1, 4]], new=[["y", "p"], [1, 2]])
    assert se.evaluate(path, se.MAE(), **LABELS, sheet="new").result() == 1
    for source, sheet, message in [
        (path, None, "'old', 'new' all have .* sheet="),
        (path, "New!", "the sheets are 'old', 'new'"),
        (save(path.read_bytes()[:-99], "cut.xlsx"), None, "cut short"),
        (save("y,p\n1,1\n"), "new", "sheet= is for workbooks"),
    ]:
        with pytest.raises(se.InputError, match=message):
            se.evaluate(source, se.MAE(), **LABELS, sheet=sheet)


@pytest.mark.parametrize("name", ["a.npy", "a.arff", "a.bin"])
def test_other_formats_are_refused_with_those_that_are_read(name, save):
    np.save(array := io.BytesIO(), np.eye(2))
    content = "@relation a\n@attribute y real\n@data\n1\n" if "arff" in name else array.getvalue()
    with pytest.raises(se.InputError, match="formats that are read are Parquet, CSV") as caught:
        se.evaluate(save(content, name), se.MAE(), **LABELS)
    assert "encoding" not in str(caught.value)


VECTORS = [
    {"type": 1, "size": None, "indices": None, "values": ROWS[0]},
    {"type": 0, "size": 2, "indices": [0, 1], "values": ROWS[1]},
]
OBJECTS = [{"0": 0.8, "1": 0.2}, {"1": 0.6, "0": 0.4}]
TENSORS = pa.FixedShapeTensorArray.from_numpy_ndarray(np.array(ROWS))


@pytest.mark.parametrize(
    "content",
    [
        parquet({"y": [0, 1], "s": VECTORS}),
        parquet({"y": [0, 1], "s": TENSORS}),
        parquet({"y": [0, 1], "s": OBJECTS}),
        "y,s\n0,[0.8 0.2]\n1,[ 0.4  0.6 ]\n",
        pd.DataFrame({"y": [0, 1], "s": [dict(enumerate(row)) for row in ROWS]}).to_csv(),
        lines({"y": 0, "s": OBJECTS[0]}, {"y": 1, "s": OBJECTS[1]}),
        lines({"y": 0, "s": VECTORS[0]}, {"y": 1, "s": VECTORS[1]}),
        lines({"y": "a", "s": {"a": 0.8, "b": 0.2}}, {"y": "b", "s": {"a": 0.4, "b": 0.6}}),
    ],
    ids=["MLlib", "tensor", "struct", "NumPy", "dict", "object", "MLlib JSON", "named"],
)
def test_a_score_for_each_class_in_one_cell(content, save):
    assert_close(se.evaluate(save(content, "log"), se.LogLoss(), **SCORES).result(), LOSS)


@pytest.mark.parametrize("route", ["json", "parquet", "arrow", "polars", "pandas", "duckdb"])
def test_nested_keys(route, save):
    rows = [{"y": y, "out": {"a/b": {"s": s}}} for y, s in [(0, 0.2), (1, 0.6), (1, None)]]
    table = pa.Table.from_pylist(rows)
    source = {
        "json": lambda: save(lines(*rows), "a.jsonl"),
        "parquet": lambda: save(parquet(table), "a.parquet"),
        "arrow": lambda: table,
        "polars": lambda: pl.from_arrow(table).lazy(),
        "pandas": lambda: pd.DataFrame(rows),
        "duckdb": lambda: duckdb.from_arrow(table),
    }[route]
    total = se.evaluate(source(), se.LogLoss(missing="skip"), y_true="y", y_score="Out.a/b.s")
    assert_close([total.result(), total.skipped], [LOSS, 1])
    with pytest.raises(se.InputError, match=r"no column 'out\.s'.* 'out\.a/b'"):
        se.evaluate(source(), total, y_true="y", y_score="out.s")


def saved_lists(form, save, **columns):
    frame = pd.DataFrame(columns)
    if form == "numpy":
        frame = frame.map(np.array)
    if form == "json":
        return save(frame.to_json(orient="records", lines=True), "log")
    return save(parquet(columns) if form == "parquet" else frame.to_csv(), "log")


@pytest.mark.parametrize("form", ["csv", "numpy", "json", "parquet"])
def test_lists_of_tags_and_of_unequal_length(form, save):
    path = saved_lists(form, save, y=[["a", "c, d"], ["b"], []], p=[["a"], ["b", "c, d"], []])
    tagged = se.F1(multilabel=True, classes=["a", "b", "c, d"], average="micro")
    expected = metrics.f1_score([[1, 0, 1], [0, 1, 0]], [[1, 0, 0], [0, 1, 1]], average="micro")
    assert_close(se.evaluate(path, tagged, **LABELS).result(), expected)
    for o, b in ["OB", (0, 1)]:
        path = saved_lists(form, save, y=[[o, b], [o]], p=[[o, o], [o]])
        assert_close(se.evaluate(path, se.Accuracy(flatten=True), **LABELS).result(), 2 / 3)


def test_groups_take_their_columns_names():
    log = {"y": [1, 2], "p": [0, 0], "shop": ["a", "a"], "tier": [1, 2]}
    total = se.evaluate(log, se.GroupBy(se.MAE()), **LABELS, group=["shop", "tier"])
    assert total.rollup("shop").result() == {"a": 1.5}
