"""The sink's own part, with a table in place of a batch. `tests/integrations` runs it on Spark."""

from types import SimpleNamespace

import pandas as pd
import pytest

import streameval as se
from streameval.integrations.spark import monitor_sink
from tests.monitor.rows import START, counts


class Batch(pd.DataFrame):
    sparkSession = SimpleNamespace(sparkContext=SimpleNamespace(getLocalProperty=lambda _: "query"))


@pytest.mark.sqlite
def test_rows_that_are_left_out_are_logged_and_an_empty_batch_is_not(path, caplog):
    monitor, batch = se.Monitor(path, se.MAE()), {"y": [1.0, 2.0], "p": 3.0, "at": START}
    first, second = (monitor_sink(monitor, y_true="y", y_pred="p", time="at") for _ in range(2))
    first(Batch(Batch(batch)[:0]), 0), first(Batch(batch), 1)
    assert not caplog.text
    second(Batch(batch), 1)
    assert "batch 1: 2 row(s)" in caplog.text
    assert counts(monitor) == {"matched": 2}
