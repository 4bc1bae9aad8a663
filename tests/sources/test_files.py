"""Files as people save them give the clean file's result, or a message that names the cause."""

import gc
import gzip
import io
import json
import os
import sys
import threading

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streameval as se
from streameval.sources import columns, damage

CLEAN = "y,p,s,g\n1,1,0.75,é\n0,1,0.5,b\n0,0,0.25,é\n1,0,0.125,b\n"
METRIC = se.GroupBy(se.Suite([se.F1(), se.ROCAUC()]))
COLUMNS = {"y_true": "y", "y_pred": "p", "y_score": "s", "group": "g"}
EXPECTED = METRIC.fresh().update(
    [1, 0, 0, 1], [1, 1, 0, 0], y_score=[0.75, 0.5, 0.25, 0.125], group=list("ébéb")
)
LABELS = {"y_true": "y", "y_pred": "p"}
MANY = 150_000  # more than a batch, and than any reader's sample
# Uncompressed inside, so that one changed byte is a changed cell.
FLIPPED = gzip.compress(b"y,p\n" + b"1,1\n" * 9000 + b"7,7\n", 0).replace(b"7,7", b"7,8")


def parquet(**columns):
    pq.write_table(pa.table(columns), sink := io.BytesIO())
    return sink.getvalue()


def quoted(text):
    return "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs, and commas in a name": CLEAN.replace(",", "\t").replace("\n", "\ta, b, c, d, e\n"),
    "semicolons, and a comma in a name": CLEAN.replace(",", ";").replace("\n", ";size, cm\n"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "quoted": quoted(CLEAN),
    "quoted, with a mark": "\ufeff" + quoted(CLEAN).replace(",", ";"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "a row of spaces": CLEAN.replace("b\n", "b\n  \n"),
    "a title": "Model 7, March\n\n" + CLEAN,
    "a spreadsheet's title": "Model 7,,,\r\n,,,\r\n" + CLEAN.replace("\n", "\r\n"),
    "a title of two lines": '"Model 7\nMarch",,,\n' + CLEAN,
    "a title with a quote": 'The 7" model\n' + CLEAN,
    "a comment": "# y is the truth\n" + CLEAN,
    "spaces and case in names": CLEAN.replace("y,p,s,g", " Y ,P,s ,G"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "1.0 beside 1": CLEAN.replace("\n1,1", "\n1.0,1").replace("\n0,0", "\n0,0.00e+00"),
    "True and False": CLEAN.replace("\n1", "\nTrue").replace("\n0", "\nFALSE"),
    "an index column": "".join(f"{n or ''},{row}\n" for n, row in enumerate(CLEAN.splitlines())),
    "a trailing comma": CLEAN.replace("\n", ",\n"),
    "text of several lines": CLEAN.replace("\n", ',"a\n""b"", c"\n'),
    "gzip under another name": gzip.compress(CLEAN.encode()),
}
SETTLED = {
    "decimal": (CLEAN.replace(",", ";").replace(".", ","), ",", "'s' is '0,75' at row 1"),
    "encoding": (CLEAN.encode("cp1252"), "cp1252", r"not utf-8 at b'.*\\xe9'"),
    "delimiter": (CLEAN.replace(",", " "), " ", "the columns are 'y p s g'"),
    "skip_rows": ("note\n" * 200 + CLEAN, 200, "the columns are 'note'"),
}


@pytest.mark.parametrize("form", SAME)
def test_the_clean_files_result(form, save):
    assert se.evaluate(save(SAME[form]), METRIC, **COLUMNS) == EXPECTED


@pytest.mark.parametrize("option", SETTLED)
def test_a_message_names_the_option_that_settles_it(option, save):
    content, value, message = SETTLED[option]
    with pytest.raises(se.InputError, match=rf"log\.csv: .*{message}.*{option}="):
        se.evaluate(save(content), METRIC, **COLUMNS)
    assert se.evaluate(save(content), METRIC, **COLUMNS, **{option: value}) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_utf_16(encoding, save):
    path = save(CLEAN.replace(",", "\t").encode(encoding), "log.txt")
    with pytest.raises(se.InputError, match="encoding='utf-16'"):
        se.evaluate(path, METRIC, **COLUMNS)
    assert se.evaluate(path, METRIC, **COLUMNS, encoding=encoding) == EXPECTED


@pytest.mark.parametrize("mark", ["", "NA", "NaN", " ", "#N/A", "NULL"])
@pytest.mark.parametrize("row", ["{},1,0.5,b", "1,1,{},b"])
def test_missing_cells_are_refused_or_counted(mark, row, save):
    path = save(CLEAN + row.format(mark))
    with pytest.raises(se.InputError, match=r"log\.csv: column '[ys]' is missing at row 5"):
        se.evaluate(path, METRIC, **COLUMNS)
    total = se.evaluate(path, se.ROCAUC(missing="skip"), y_true="y", y_score="s")
    assert (total.count, total.skipped, total.result()) == (4, 1, 0.5)


def test_a_refused_file_leaves_no_reader_to_fail_later(save, monkeypatch):
    path, late = save((CLEAN + "1,1,high,b").encode("cp1252")), []
    gc.collect()
    monkeypatch.setattr(sys, "unraisablehook", late.append)
    with pytest.raises(se.InputError, match="not a number"):
        se.evaluate(path, METRIC, **COLUMNS, encoding="cp1252", workers=1)
    gc.collect()
    assert not late


def test_a_row_is_blank_only_if_all_its_cells_are(save):
    total = se.evaluate(save(CLEAN + ",,,b\n,,,\n"), se.Accuracy(missing="skip"), **LABELS)
    assert (total.count, total.skipped) == (4, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "1,1,high,b", "column 's' is 'high' at row 5: that is not a number"),
        (CLEAN + '1,1,"1,234.5",b', "column 's' is '1,234.5' at row 5"),
        (CLEAN + "1,0.5,0.5,b", "column 'p' is 0.5 at row 5: a label cannot be fractional"),
        (CLEAN + "1,1", "line 6, '1,1', has fewer cells than the header's 4"),
        (CLEAN + "1,1,0,5,b\n", "line 6, '1,1,0,5,b', has more cells"),
        (CLEAN + '1,1,0.5,"b\n1,1,0.5,b\n', "line 6, .* has a quote that does not close"),
        ('"Model 7\n' + CLEAN, "a quote above the header is not closed"),
        (CLEAN + CLEAN, "row 5 repeats the header"),
        ("y,p\n1,1\n" + CLEAN, "no column 's'.* on line 1; .* pass skip_rows=2"),
        (CLEAN.replace(",g", ",y"), "more than one column could be 'y'"),
        (CLEAN.partition("\n")[2], "there is no column 'y'"),
        (gzip.compress((CLEAN + "1,1,0.5,b\n" * 9000).encode())[:-20], "cut short"),
        (b"PK\x03\x04\x14\x00\x00\x00", "not UTF-8 text, Parquet or gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_files_are_refused_by_name(content, message, save):
    with pytest.raises(se.InputError, match=rf"log\.csv: .*({message})") as caught:
        se.evaluate(save(content), METRIC, **COLUMNS)
    assert "\n" not in str(caught.value)


def test_a_point_is_refused_beside_decimal_commas(save):
    with pytest.raises(se.InputError, match=r"column 'p' is '1\.234' at row 2"):
        se.evaluate(save("y;p\n1,5;2\n1;1.234\n"), se.MAE(), **LABELS, decimal=",")


def test_late_changes_of_type_retype_nothing(save):
    late = save("y,p\n" + "1,1\n" * MANY + '"2.5",1\n')
    assert se.evaluate(late, se.MAE(), **LABELS).result() == 1.5 / (MANY + 1)
    late = save("y,p\nother,1\n" + "1,1.0\n" * MANY + "1,other\n")
    cells = se.evaluate(late, se.ConfusionMatrix(), **LABELS).result().to_dict()
    assert cells == {("1", "1"): MANY, ("1", "other"): 1, ("other", "1"): 1}


def test_a_word_in_one_column_of_numbers_is_pointed_out(save):
    path = save("y,p\n" + "1,1\n" * MANY + "?,1\n")
    with pytest.raises(se.InputError, match=r"'y' is '\?' at row 150,001 of .*text_labels=True"):
        se.evaluate(path, se.Accuracy(), **LABELS)
    total = se.evaluate(path, se.Accuracy(), **LABELS, text_labels=True)
    assert total.result() == MANY / (MANY + 1)


@pytest.mark.parametrize("flaw", ["1,1\r\n", " \n"])
def test_a_late_untidy_line_loses_and_repeats_no_row(flaw, save, monkeypatch):
    monkeypatch.setattr(columns, "CHUNK_ROWS", 30_000)
    rows = "".join(f"{number},0\n" for number in range(4 * MANY))
    total = se.evaluate(save(f"y,p\n{rows}{flaw}0,0\n"), se.MAE(), **LABELS, workers=1)
    assert total.count == 4 * MANY + 1 + ("1" in flaw)
    assert total.result() == sum(range(4 * MANY)) / total.count


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (["1", "1.0", "10", "2", "NA"], [1, 2, 10, None]),
        (["0.5", "2"], [0.5, 2]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["007", "7"], ["007", "7"]),
        (["NA", "de", ""], ["NA", "de", None]),
        (["9007199254740993", "9007199254740992"], [2**53, 2**53 + 1]),
        (["9007199254740993", "0.5"], ["0.5", "9007199254740993"]),
        (["1" * 30, "1" * 29 + "2"], ["1" * 30, "1" * 29 + "2"]),
    ],
)
def test_different_keys_stay_apart(cells, keys, save):
    path = save("y,g\n" + "".join(f"1,{cell}\n" for cell in cells))
    assert list(se.evaluate(path, se.GroupBy(se.MAE()), y_true="y", y_pred="y", group="g")) == keys


def test_none_is_a_label_among_words(save):
    matrix = se.evaluate(save("y,p\nNone,Low\nLow,None\n"), se.ConfusionMatrix(), **LABELS)
    assert matrix.result().labels == ["Low", "None"]


def test_json_keeps_its_own_types_and_late_keys(save):
    rows = [{"y": "01", "p": "1"}] * 2000 + [{"y": "NA", "p": "NA", "g": 7}]
    path = save("\n".join(map(json.dumps, rows)), "log.jsonl")
    total = se.evaluate(path, se.GroupBy(se.Accuracy()), **LABELS, group="g")
    assert total.result() == {7: 1.0, None: 0.0}


@pytest.mark.parametrize(
    "content",
    [
        '{"y": [1, 0], "p": [true, false]}\n{"y": [1, 1], "p": [0, 1]}',
        'y,p\n"[1, 0]","[True, False]"\n"[1, 1]","[0, 1]"',
    ],
)
def test_lists_of_labels(content, save):
    path = save(content, "log")
    assert se.evaluate(path, se.Accuracy(multilabel=True), **LABELS).result() == 0.5
    assert se.evaluate(path, se.Accuracy(flatten=True), **LABELS).result() == 0.75


def test_other_labels_in_brackets_are_words(save):
    path = save('y,p\n[PAD],"[0, 5)"\n"[0, 5)","[0, 5)"\n')
    assert se.evaluate(path, se.Accuracy(), **LABELS).result() == 0.5
    path = save('y,p\n"[0, 5]","[0, 5]"\n')
    assert se.evaluate(path, se.Accuracy(), **LABELS, text_labels=True).result() == 1


def test_keys_are_words_beside_a_parquet_shard_of_strings(save):
    shards = [save("y,p,g\n1,1,7\n"), save(parquet(y=[1, 1], p=[0, 0], g=["7", "x"]), "b.pq")]
    total = se.evaluate(shards, se.GroupBy(se.MAE()), **LABELS, group="g")
    assert total.result() == {"7": 0.5, "x": 1.0}


@pytest.mark.parametrize(
    "cells",
    [
        ["1709254800", "1709254800.5"],
        ["2024-03-01 01:00:00", "2024-03-01T01:59:59.5"],
        ["2024-03-01T01:00:00Z", "2024-03-01T03:00:00+02:00"],
        ["2024-03-01 01:00:00.123456789", "2024-02-29 20:30:00-05"],
    ],
)
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_times(cells, form, save):
    content = "y,t\n1," + "\n1,".join(cells) if form == "csv" else parquet(y=[1, 1], t=cells)
    metric = se.Windowed(se.MAE(), "1h")
    total = se.evaluate(save(content, f"log.{form}"), metric, y_true="y", y_pred="y", time="t")
    assert total == metric.update([1, 1], [1, 1], time=1709254800)


def test_ambiguous_times_are_not_guessed(save):
    options = {"metric": se.Windowed(se.MAE(), "1d"), "y_true": "y", "y_pred": "y", "time": "t"}
    with pytest.raises(
        se.InputError, match=r"'01/02/24' at row 1: expected .* epoch seconds, or ISO 8601"
    ):
        se.evaluate(save("y,t\n1,01/02/24\n"), **options)
    with pytest.warns(UserWarning, match="fall in 1970"):
        se.evaluate(save("y,t\n1,45352\n"), **options)


def test_shards_may_differ_in_order_width_and_emptiness(save, tmp_path):
    save(parquet(y=pa.array([1, 0], pa.int8()), p=[True, True]), "a.parquet")
    save(parquet(extra=["x"], P=pa.array([300], pa.uint16()), y=[300.0]), "b.parquet")
    save(parquet(y=pa.array([], pa.string()), p=pa.nulls(0)), "c.parquet")
    save(parquet(), "d.parquet")
    for name, content in {
        "e.csv": "",
        "f.csv": "p,y\n",
        "g.jsonl": "\n",
        "g.json": "[]",
        "g.csv.gz": gzip.compress(b""),
        "h.csv": "p;y\n0;1",
    }.items():
        save(content, name)
    total = se.evaluate(tmp_path, se.ConfusionMatrix(), **LABELS)
    assert total == se.ConfusionMatrix().update([1, 0, 300, 1], [1, 1, 300, 0])


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.parquet", parquet(y=[1], p=[1])[:-9], "cut short"),
        ("b.parquet", b"", "cut short"),
        ("b.csv.gz", b"", "cut short"),
        ("b.csv.gz", FLIPPED, "damaged.*CRC"),
        ("b.jsonl", '{"y": 1, "p": 1}\n{"y": 1, "p', "cut short"),
        ("b.parquet", parquet(y=["1"], p=["1"]), "the labels are"),
    ],
    ids=["parquet", "no bytes", "no bytes of gzip", "checksum", "json", "another kind"],
)
def test_a_bad_shard_fails_by_name(name, content, message, workers, save):
    shards = [save(parquet(y=[1], p=[1]), "a.parquet"), save(content, name)]
    blamed = "[ab]" if message == "the labels are" and workers > 1 else "b"
    with pytest.raises(se.InputError, match=rf"{blamed}\.[\w.]+: .*{message}"):
        se.evaluate(shards, se.Accuracy(), **LABELS, workers=workers)


@pytest.mark.parametrize("name", ["it's [1] *?.csv", "a=1/it's [1].jsonl", "[1] *.parquet"])
def test_paths_and_names_stay_text(name, save):
    y, p = 'y"); DROP TABLE t; --', "it's a.b"
    content = {
        "csv": '"y""); DROP TABLE t; --",it\'s a.b\n3,1\n',
        "jsonl": json.dumps({y: 3, p: 1}),
        "parquet": parquet(**{y: [3], p: [1]}),
    }[name.rpartition(".")[2]]
    save(content, name.replace("[1]", "1"))  # what the name would match as a pattern
    total = se.evaluate(save(content, name), se.MAE(), y_true=y, y_pred=p)
    assert (total.count, total.result()) == (1, 2.0)


def test_folders_supply_columns(save, tmp_path):
    for folder in ("g=a%2Fb", "g=__HIVE_DEFAULT_PARTITION__", "g=NA/_temporary", "g=NA"):
        save("y,p\n1,1\n", f"{folder}/part.csv")
    total = se.evaluate(tmp_path, se.GroupBy(se.MAE()), **LABELS, group="g")
    assert (list(total), total.count) == (["NA", "a/b", None], 3)
    assert se.evaluate(tmp_path / "**/*.csv", total, **LABELS, group="g") == total
    assert se.evaluate(tmp_path / "*/_temporary/*.csv", se.MAE(), **LABELS).count == 1


def test_folders_and_lists_that_would_mislead(save, tmp_path):
    path = save(CLEAN, "logs/a.csv")
    with pytest.raises(se.InputError, match=r"a\.csv is given twice"):
        se.evaluate([path, path.parent], se.F1(), **LABELS)
    with pytest.raises(se.InputError, match=r"\*\.tsv: no such file"):
        se.evaluate([path, tmp_path / "*.tsv"], se.F1(), **LABELS)
    save(b"", "logs/b.csv.zst")
    with pytest.warns(UserWarning, match=r"not read.*b\.csv\.zst"):
        se.evaluate(path.parent, se.F1(), **LABELS)
    save("{}", "logs/_delta_log/0.json")
    partition = save(CLEAN, "logs/day=1/a.csv").parent
    for source in (partition, tmp_path / "logs/*.csv", tmp_path / "**/*.csv"):
        with pytest.raises(se.InputError, match="logs is a Delta Lake"):
            se.evaluate(source, se.F1(), **LABELS)
    assert se.evaluate([path], se.F1(), **LABELS).count == 4


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert se.evaluate(pipe, METRIC, **COLUMNS) == EXPECTED


@pytest.mark.parametrize(
    ("flaw", "message"),
    [
        (b"1,1\n", "line 202, '1,1', has fewer cells than the header's 3"),
        (b"1,1,a,b\n", "line 202, '1,1,a,b', has more cells than the header's 3"),
        (b'1,1,"a\n', "line 202, '1,1,\"a', has a quote that does not close its cell$"),
        (b'1,1,"a \\"b\\" c"\n', "line 202, .* does not close its cell; .* escape="),
        (b'1,1,"a"b"\n1,1,"c"\n', "line 202, .* does not close its cell$"),
        (b"1,1,a\n" * 2000 + b"1,\xe9,a\n", "line 2,202 is not UTF-8; pass its encoding"),
        (b"1,1,a\n" * 2000 + b"1,1,\xe9\n", r"not utf-8 at .*\\xe9'; pass its encoding"),
        (b"1,1," + b"a" * 2_100_000 + b"\n", "line 202, .* is longer than 2,000,000 bytes"),
    ],
    ids=["fewer", "more", "open", "escaped", "stray", "encoding", "unread column", "long"],
)
def test_duckdbs_words_for_each_fault_are_still_understood(flaw, message, save):
    with pytest.raises(se.InputError, match=message):
        se.evaluate(save(b"y,p,t\n" + b"1,1,a\n" * 200 + flaw), se.MAE(), **LABELS)


@pytest.mark.parametrize("flaw", ["1,1\r\n", " \n"])
def test_duckdbs_words_for_an_untidy_file_are_still_understood(flaw, save):
    path = str(save(f"1,1\n{flaw}1,1\n"))
    columns = {"y": "VARCHAR", "p": "VARCHAR"}
    with pytest.raises(duckdb.Error) as caught:
        duckdb.read_csv(path, auto_detect=False, header=False, columns=columns).fetchall()
    assert damage.may_be_untidy(str(caught.value))
    assert ("malformed" in damage.summary(str(caught.value))) == ("\r" in flaw)


def test_duckdbs_words_for_bad_json_lose_their_prefix_and_path(save):
    with pytest.raises(se.InputError, match=r"another format \(Malformed JSON,"):
        se.evaluate(save('{"y": 1, "p": 1}\n{"y": 1, "p', "a.jsonl"), se.MAE(), **LABELS)


def test_late_blank_rows_lose_and_repeat_no_row(save, monkeypatch):
    monkeypatch.setattr(columns, "CHUNK_ROWS", 3000)
    rows = "".join(f"{number},0,a\n" for number in range(10_000))
    path = save(f"y,p,t\n{rows},,\n,,a\n{rows}")
    total = se.evaluate(path, se.MAE(missing="skip"), **LABELS)
    assert (total.count, total.skipped, total.result()) == (20_000, 1, 4999.5)
