"""`monitor ingest` reads a pipe as it reads a file."""

import gzip
import io
import json
import sys

import pytest

import streameval as se
from streameval.cli import main

ROWS = [
    {"ID": "a", "out": {"p": "0.25"}, "At": "2025-01-31 09:30:00 UTC", "shop": 7},
    {"ID": "b", "out": {"p": 0.5}, "At": "2025-01-31T10:45:00+01:00"},
    {"ID": "c", "out": {"p": 0.5}, "At": "2025-01-31 09:30:00 BST", "shop": 7},
]
JSON = "\n".join(map(json.dumps, ROWS)).encode()
CSV = (
    b"ID;out.p;At;shop\n"
    + "\n".join(
        f"{row['ID']};{row['out']['p']};{row['At']};{row.get('shop', '')}" for row in ROWS
    ).encode()
)


@pytest.mark.parametrize("route", ["file", "pipe"])
@pytest.mark.parametrize("content", [JSON, CSV, gzip.compress(JSON)], ids=["json", "csv", "gzip"])
def test_a_pipe_gives_what_a_file_does(content, route, tmp_path, monkeypatch, capsys):
    monitor = se.Monitor(store := tmp_path / "store.db", se.MAE())
    (file := tmp_path / "rows").write_bytes(content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
    source, columns = str(file) if route == "file" else "-", "--pred out.p --time at --by shop"
    assert main(["monitor", "ingest", str(store), "predictions", source, *columns.split()]) == 2
    output = capsys.readouterr()
    assert output.out.startswith("logged 2 predictions, refused 1\n")
    assert " 3: column 'at' is '2025-01-31 09:30:00 BST': the zone abbreviation" in output.err
    monitor.log_labels(["a", "b"], [1, 1])
    (window,) = monitor.history()
    assert (window.start.hour, window.result) == (9, 0.625)
    assert {key: part.count for key, part in monitor.segments().items()} == {7: 1, None: 1}


def test_a_late_word_makes_words_of_a_files_first_labels(tmp_path, monkeypatch):
    monkeypatch.setattr("streameval.cli.monitor_ingest.CHUNK_ROWS", 1)
    monitor = se.Monitor(store := tmp_path / "store.db", se.Accuracy())
    (file := tmp_path / "rows.csv").write_text("id,y_pred\n1,1\n2,1\n3,other\n")
    assert main(["monitor", "ingest", str(store), "predictions", str(file)]) == 0
    monitor.log_labels([1, 2, 3], ["1", "2", "other"])
    assert monitor.result() == 2 / 3
