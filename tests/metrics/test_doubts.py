"""Results that are legitimate but probably not meant come with one warning."""

import math
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

import streameval as se
from streameval.storage import container

MAIL, SCORES = ["spam", "ham", "spam", "ham"], [0.9, 0.1, 0.8, 0.2]
COLUMNS = [[1 - score, score] for score in SCORES]
DOUBTFUL = [
    (se.BrierScore(pos_label="Spam"), MAIL, SCORES, "pos_label='Spam' never came"),
    (se.ROCAUC(pos_label="Spam"), ["spam"] * 4, SCORES, "pos_label='Spam' never came"),
    (se.Accuracy(pos_label=3, threshold=0.5), [1, 2, 1, 2], SCORES, "pos_label=3 never came"),
    (se.ROCAUC(), [1, 0, -1, 1], SCORES, "ignore_label=-1"),
    (se.Suite([se.LogLoss(), se.ROCAUC()]), [1, 0, -1, 1], SCORES, "ignore_label=-1"),
    (se.Accuracy(), MAIL, ["LABEL_1", "LABEL_0"] * 2, "no label in common"),
    (se.Accuracy(), ["a"] * 4, ["A"] * 4, "no label in common"),
    (se.AveragePrecision(), [1, 0, 1, 0], COLUMNS, "mean of both classes.*pos_label=1"),
    (se.Suite(loss=se.Mean(), acc=se.Accuracy()), [1, 0, 1, 0], [1] * 4, "'loss' reads y_true"),
    (se.MCC(), [1] * 4, [1] * 4, "MCC is undefined and counts as 0"),
]
ORDINARY = [
    (se.BrierScore(pos_label="spam"), ["ham", "ham", "spam", "ham"], SCORES),
    (se.BrierScore(pos_label="spam"), ["ham"] * 4, SCORES),
    (se.ROCAUC(), [1, -1, -1, 1], SCORES),
    (se.ROCAUC(ignore_label=-1), [1, 0, -1, 1], SCORES),
    (se.Accuracy(), ["a", "a", "b", "c"], ["b", "c", "c", "a"]),
    (se.Accuracy(), [0] * 4, [1] * 4),
    (se.Accuracy(classes=list("abcd")), list("abab"), [{"c": 1.0}, {"d": 1.0}] * 2),
    (se.RandIndex(), [0, 1, 0, 1], [2, 3, 2, 3]),
    (se.AveragePrecision(pos_label=1), [1, 0, 1, 0], COLUMNS),
    (se.Suite(mean_true=se.Mean(), acc=se.Accuracy()), [1, 0, 1, 0], [1] * 4),
    (se.Suite([se.Mean(), se.MAE()]), SCORES, SCORES),
    (se.MCC(zero_division=0), [1] * 4, [1] * 4),
]


def warnings_of(read):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        read()
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize(("metric", "truth", "predicted", "words"), DOUBTFUL)
def test_a_doubt_is_voiced_once_however_the_rows_are_split(metric, truth, predicted, words):
    whole = metric.fresh().update(truth, predicted)
    shards = [metric.fresh().update([y], [p]) for y, p in zip(truth, predicted, strict=True)]
    merged = sum(se.from_bytes(shard.to_bytes()) for shard in shards)
    assert merged.to_bytes() == whole.to_bytes()
    grouped = se.GroupBy(metric).update(truth, predicted, group=[0, 0, 1, 1])
    recent = se.from_bytes(se.Rolling(metric, 9).update(truth, predicted).to_bytes())
    for read in (whole.result, merged.result, whole.to_flat_dict, grouped.result, recent.result):
        with pytest.warns(se.MetricWarning, match=words) as caught:
            read()
        assert len(caught) == 1


@pytest.mark.parametrize(("metric", "truth", "predicted"), ORDINARY)
def test_ordinary_rows_raise_no_doubt(metric, truth, predicted):
    stream = metric.fresh()
    for y, p in zip(truth, predicted, strict=True):
        assert not warnings_of(stream.update([y], [p]).result)
    grouped = se.GroupBy(metric).update(truth, predicted, group=[0, 1, 0, 1])
    assert not [note for note in warnings_of(grouped.result) if "undefined" not in note]


def test_a_doubt_arises_and_passes_with_the_rows():
    loss = se.LogLoss()
    for truth in [0, 1] * 50:
        loss.update(truth, 0.5).result()
    assert warnings_of(loss.update(-1, 0.5).result)
    brier = se.BrierScore(pos_label="c").update(["a", "b"], [0.1, 0.1])
    assert warnings_of(brier.result)
    assert not warnings_of(brier.update("c", 0.9).result)


@given(st.lists(st.lists(st.integers(-1, 3), min_size=1), min_size=1, max_size=4))
def test_what_is_kept_for_a_warning_does_not_depend_on_the_split(shards):
    def filled(truth):
        return se.BrierScore(pos_label=3).update(truth, [0.5] * len(truth))

    whole = filled([label for shard in shards for label in shard])
    assert sum(map(filled, reversed(shards))).to_bytes() == whole.to_bytes()


def with_form(metric, change):
    tree = container.decode(metric.to_bytes())
    return se.from_bytes(container.encode(tree | {"form": change(tree["form"])}))


def test_states_without_notes_are_equal_and_raise_no_doubt():
    assert se.ROCAUC().update([1, 0], [0.5, 0.1]) == se.ROCAUC().update([1, -1], [0.5, 0.1])
    brier = se.BrierScore(pos_label="c").update(["c"], [0.9])
    old = with_form(brier, lambda form: {"labels": form["labels"]})
    assert old == brier
    assert not warnings_of(old.update(["a", "b"], [0.1, 0.1]).result)


@pytest.mark.parametrize("note", ["[", "{}", '["a", 1]', "[1]", 3])
def test_a_damaged_note_is_refused(note):
    brier = se.BrierScore(pos_label="c").update(["c"], [0.9])
    with pytest.raises(se.FormatError):
        with_form(brier, lambda form: form | {'negatives:"c"': note})


def test_an_undefined_mcc_is_a_choice():
    assert math.isnan(se.MCC(zero_division=math.nan).update([0, 1], [1, 1]).result())


def test_overriding_result_warns_when_the_class_is_defined():
    with pytest.warns(se.MetricWarning, match="Perplexity overrides result.*finish"):

        class Perplexity(se.LogLoss):
            def result(self):
                return math.exp(super().result())

    assert Perplexity().update([1], [0.5]).result() == pytest.approx(2)
