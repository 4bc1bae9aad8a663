"""Every container gives the answer of a plain list."""

import datetime as dt
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streameval as se
from tests.support import require

CONTAINERS = {
    "tuple": tuple,
    "objects": lambda values: np.array(values, object),
    "masked": lambda values: np.ma.array(
        [values[0] if v is None else v for v in values], mask=[v is None for v in values]
    ),
    "pandas": pd.Series,
    "pandas nullable": pd.array,
    "pandas categorical": lambda values: pd.Series(values, dtype="category"),
    "pandas arrow": lambda values: pa.array(values).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas index": pd.Index,
    "pandas frame": lambda values: pd.DataFrame({"a": values}, index=range(len(values), 0, -1)),
    "polars": pl.Series,
    "polars frame": lambda values: pl.DataFrame({"a": values}),
    "arrow": pa.array,
    "arrow sliced": lambda values: pa.array(values[:1] + values)[1:],
    "arrow chunks": lambda values: pa.chunked_array([pa.array(values)[:1], pa.array(values)[1:]]),
    "arrow dictionary": lambda values: pa.array(values).dictionary_encode(),
    "arrow table": lambda values: pa.table({"a": values}),
}
VALUES = {
    "integers": [3, -1, 3, 7],
    "booleans": [True, False, True, True],
    "floats": [3.0, -1.0, 3.0, 7.0],
    "strings": ["b", "", "b", "é"],
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("values", VALUES.values(), ids=VALUES)
def test_labels_and_nulls(container, values):
    matrix = se.ConfusionMatrix(missing="skip")
    for column in (values, [*values, None]):
        other = column[::-1]
        expected = matrix.fresh().update(column, other)
        assert (
            matrix.fresh().update(container(column), container(other) if other[0] else other)
            == expected
        )
    with pytest.raises(se.InputError, match="y_true is missing at row 4"):
        se.Accuracy().update(container([*values, None]), [*values, values[0]])


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize(
    "keys", [*VALUES.values(), [dt.date(2020, 1, d) for d in (2, 1, 2, 3)]], ids=[*VALUES, "dates"]
)
def test_group_keys(container, keys):
    def grouped(column):
        return list(
            se.GroupBy(se.MAE()).update([0] * 5, [1, 2, 3, 4, 5], group=column).result().values()
        )

    assert grouped(container([*keys, None])) == grouped([*keys, None])


@pytest.mark.parametrize(
    "container",
    [
        pd.DataFrame,
        pd.Series,
        lambda rows: pl.DataFrame(rows, orient="row"),
        pl.Series,
        lambda rows: pl.Series(rows, dtype=pl.Array(pl.Float32, 2)),
        pa.array,
        lambda rows: pa.array(rows[:1] + rows, pa.list_(pa.float32(), 2))[1:],
        lambda rows: np.array(rows, float, order="F"),
    ],
)
def test_several_columns(container):
    rows = [[1.0, 2.0], [None, 1.0], [3.0, 8.0]]
    errors = se.MAE(multioutput="raw_values", missing="skip").update(
        container(rows), np.zeros((3, 2))
    )
    assert (errors.result().tolist(), errors.skipped) == ([2, 5], 1)


@pytest.mark.parametrize("container", [list, pa.array, pl.Series, pd.Series])
def test_list_columns_with_null_and_ragged_rows(container):
    assert se.Accuracy(missing="skip").update([1, 0], container([[0.1, 0.9], None])).result() == 1
    with pytest.raises(se.InputError, match="different lengths"):
        se.Accuracy().update([1, 0], container([[0.1, 0.9], [1.0]]))


def test_a_polars_array_keeps_its_width_in_a_batch_of_null_rows():
    scores = pl.Series([None, [0.1, 0.2, 0.7]], dtype=pl.Array(pl.Float64, 3))
    loss = se.LogLoss(missing="skip").update([1], scores[:1]).update([2], scores[1:])
    assert loss == se.LogLoss(missing="skip").update([1, 2], scores)
    assert (loss.count, loss.skipped) == (1, 1)


def test_nullable_integers_are_not_rounded():
    for container in (pa.array, pl.Series, pd.array):
        truth = container([2**60 + 1, None])
        assert se.Accuracy(missing="skip").update(truth, [2**60 + 1, 0]).result() == 1


def test_unusual_numpy_arrays():
    values = np.arange(6.0)
    for array in (
        values.astype(">f4"),
        values.astype(np.longdouble),
        values.repeat(2)[::2],
        np.broadcast_to(2.5, 6),
    ):
        assert se.MAE().update(array, np.zeros(6)).result() == 2.5
    assert se.MAE().update([Decimal("1.5")], [0]).result() == 1.5


@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
def test_array_libraries(library):
    module = require(library)
    truth, scores = (
        module.asarray([0, 1, 1]),
        module.asarray([0.25, 0.5, 0.125], dtype=module.bfloat16),
    )
    area = se.ROCAUC().update(truth, scores).update(truth[0], scores[0])
    assert area == se.ROCAUC().update([0, 1, 1, 0], [0.25, 0.5, 0.125, 0.25])


@pytest.mark.parametrize(
    "container", [pa.array, lambda text: pa.array(["x", *text], pa.large_string())[1:], pl.Series]
)
@pytest.mark.parametrize("extra", [0, 2000])
def test_long_columns_of_strings(container, extra):
    alike = [
        "",
        "\0",
        "a",
        "a\0",
        "é" * 4,
        "12345678",
        "12345678a",
        "12345678b",
        "1234567812345678a",
        "1234567812345678b",
    ]
    truth = [alike[i] for i in np.random.default_rng(0).integers(0, len(alike), 6000)]
    truth += [*map(str, range(extra)), "last"]
    expected = se.ConfusionMatrix().update(truth, truth[::-1])
    assert se.ConfusionMatrix().update(container(truth), container(truth[::-1])) == expected
    assert se.Accuracy().update(container([""] * 5000), [""] * 5000).result() == 1


def test_score_columns_named_in_another_order_are_refused():
    scores = pd.DataFrame({"dog": [0.9], "cat": [0.1]})
    with pytest.raises(se.InputError, match="reorder them"):
        se.Accuracy(classes=["cat", "dog"]).update(["dog"], scores)
    assert se.Accuracy(classes=["dog", "cat"]).update(["dog"], scores).result() == 1
    assert se.Accuracy(classes=[1, 0]).update([1], pd.DataFrame(scores.to_numpy())).result() == 1


@pytest.mark.parametrize("has_arrow", [True, False])
@pytest.mark.parametrize("longest", ["twelve bytes", "thirteen byte"])
@pytest.mark.parametrize("size", [5000, 50_000])
def test_string_views_name_each_label_once(size, longest, has_arrow, monkeypatch):
    # Views of equal long strings differ, and there are fewer of them than the kernel's limit.
    names = ["", "\0", "abcd", "abcde", "abcdf", *["a"] * 200, longest, longest[:-1] + "?"]
    truth = [names[i] for i in np.random.default_rng(0).integers(0, len(names), size)]
    expected = se.GroupBy(se.F1(average=None)).update(truth, truth[::-1], group=truth)
    columns = [pl.Series(["x", *truth])[1:], pl.Series(truth, dtype=pl.Categorical)]
    if has_arrow:
        columns.append(pa.array(["x", *truth], pa.string_view())[1:])
    else:
        monkeypatch.setitem(sys.modules, "pyarrow", None)
    for column in columns:
        assert expected.fresh().update(column, truth[::-1], group=column) == expected


def test_a_dictionary_of_string_views_with_unused_labels():
    # This is how Arrow receives a Polars Enum.
    names = pa.array(["a", "longer than a view", None, "unused", "spare"], pa.string_view())
    column = pa.DictionaryArray.from_arrays(pa.array([3, 1, 0, None, 2], pa.uint8()), names)[1:]
    expected = se.F1(average=None, missing="skip").update(column.to_pylist(), ["a"] * 4)
    assert expected.fresh().update(column, ["a"] * 4) == expected


@pytest.mark.parametrize("distinct", [1024, 1025])
def test_string_views_that_differ_only_in_their_second_word(distinct):
    truth = [f"class {i % distinct:04}" for i in range(5000)]
    expected = se.Accuracy().update(truth, truth[::-1])
    assert expected.fresh().update(pl.Series(truth), truth[::-1]) == expected
