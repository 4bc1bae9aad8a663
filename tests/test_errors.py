"""A refusal carries its facts, and each front end words them."""

import pickle
import pickletools

import pytest

import streameval as se
from streameval.cli.failures import with_flags
from streameval.sources.columns import NoSuchColumn


def refused(call, *arguments, **keywords):
    with pytest.raises(se.InputError) as caught:
        call(*arguments, **keywords)
    return caught.value


def facts(error):
    return error.argument, error.row, error.cause, error.remedy


def test_a_refusal_has_its_argument_row_cause_and_remedy():
    error = refused(se.ROCAUC().update, [0, 1, 2], [0.1, 0.2, 0.3])
    rule = "beside one score a row, truth must be 0, 1 or -1"
    assert facts(error) == ("y_true", 2, f"y_true is 2: {rule}", "pass pos_label=")
    assert error.args == (f"y_true is 2 at row 2: {rule}; pass pos_label=",)
    assert {type(text) for text in (*error.args, error.cause, error.remedy)} == {str}


@pytest.mark.parametrize(
    ("metric", "given", "argument", "row"),
    [
        (se.MAE(), {"y_pred": [1, None]}, "y_pred", 1),
        (se.MAE(), {"y_pred": [1]}, "y_true", None),
        (se.MAE(), {"y_pred": [1, 1], "sample_weight": [1, -1]}, "sample_weight", 1),
        (se.MAE(), {"y_pred": [1, 1], "group": [1, 1]}, "group", None),
        (se.Accuracy(), {"y_pred": [1, 0.5]}, "y_pred", 1),
        (se.LogLoss(), {"y_score": [7, 0.5]}, "y_score", 0),
        (se.GroupBy(se.MAE()), {"y_pred": [1, 1], "group": [(1, 1.0), (1, 1e300)]}, "group", 1),
    ],
)
def test_refusals_of_data_fill_the_facts(metric, given, argument, row):
    error = refused(metric.update, [0, 1], **given)
    assert (error.argument, error.row) == (argument, row)
    assert error.cause


def test_plain_text_has_no_facts():
    error = se.InputError("y_true is 2 at row 2; pass pos_label=")
    assert facts(error) == (None, None, str(error), None)
    assert with_flags(error) == str(error)


def test_pickles_keep_the_facts_and_name_only_the_public_class():
    for error in (refused(se.MAE().update, [1, None], [1, 1]), NoSuchColumn("none")):
        data = pickle.dumps(error, protocol=2)
        names = [text for code, text, _ in pickletools.genops(data) if code.name == "GLOBAL"]
        # Dask, once imported, has every exception pickled with its traceback.
        assert [name for name in names if "tblib" not in name] == ["streameval InputError"]
        copy = pickle.loads(data)
        assert (copy.args, facts(copy)) == (error.args, facts(error))
        assert with_flags(copy) == with_flags(error)


def test_front_ends_use_their_own_words_and_leave_data_alone(tmp_path):
    pytest.importorskip("duckdb")
    label = "a and y_true pos_label= at row 7"
    path = tmp_path / "threshold= y_pred .csv"
    path.write_text(f"y,s\n{label},0.5\n")
    error = refused(se.evaluate, path, se.ROCAUC(), y_true="y", y_score="s", text_labels=True)
    start = f"{path}: column 'y' is {label!r} at row 1: beside one score a row, truth must be"
    assert str(error) == f"{start} 0, 1 or -1; pass pos_label="
    assert with_flags(error) == f"{start} 0, 1 or -1; pass --pos-label"
    assert (error.argument, error.row) == ("y_true", 0)


def test_evaluate_counts_rows_from_the_start_of_the_source(tmp_path):
    pytest.importorskip("duckdb")
    batches = [{"y": [1, 2], "p": [1, 2]}, {"y": [1, 2], "p": [1, None]}]
    (tmp_path / "a.csv").write_text("y,p\n1,1\n2,2\n1,1\n2,oops\n")
    for source in (batches, tmp_path / "a.csv"):
        error = refused(se.evaluate, source, se.MAE(), y_true="y", y_pred="p")
        assert (error.argument, error.row) == ("y_pred", 3)


def test_a_warning_reaches_the_command_in_its_words():
    with pytest.warns(se.MetricWarning, match="some rows of y_score") as caught:
        se.LogLoss().update([0], y_score=[[0.1, 0.2]])
    words = with_flags(caught[0].message)
    assert words.startswith("some rows of --score")
    assert words.endswith("with --pos-label")


def test_a_refused_parameter_is_named():
    with pytest.raises(se.InputError) as caught:
        se.F1(average="marco")
    assert (caught.value.argument, caught.value.cause) == ("average", str(caught.value))
