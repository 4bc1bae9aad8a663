"""Metrics that users write."""

import numpy as np
import pytest
from sklearn import metrics

import streameval as se
from streameval.testing import check_accumulator
from tests.support import assert_close


class Power(se.MeanMetric):
    exponent: float = 2.0

    def term(self, y_true, y_pred):
        return (y_true - y_pred) ** self.exponent


class Hinge(se.MeanMetric):
    reads_scores = True

    def term(self, y_true, y_pred):
        return np.maximum(0, 1 - np.where(y_true == "spam", y_pred, -y_pred))


def test_a_users_mean_keeps_the_laws_over_several_outputs():
    random = np.random.default_rng(0)
    y, p = random.normal(size=(2, 60, 20))
    check_accumulator(Power(), y, p, sample_weight=random.integers(0, 3, 60))
    assert_close(Power().update(y, p).result(), metrics.mean_squared_error(y, p))


def test_users_terms_share_a_state_only_if_their_parameters_agree():
    suite = se.Suite(a=Power(), b=Power(exponent=2), c=Power(exponent=3))
    assert suite.update(2, 0).result() == {"a": 4, "b": 4, "c": 8}
    assert len(suite._layout.specs) == 4


def test_a_users_term_reads_labels_and_scores():
    suite = se.Suite([Hinge(), se.Accuracy()])
    suite.update(["ham", "spam"], ["ham", "ham"], y_score=[-2, -0.5])
    assert suite.result() == {"hinge": 0.75, "accuracy": 0.5}


def test_a_users_bad_term_is_refused_at_once():
    root = Power(exponent=0.5).update(4.0, 0.0).update(4.0, 0.0)
    with pytest.raises(se.InputError, match=r"Power\.term .* undefined at row 0"):
        root.update(0.0, 4.0)
    assert (root.count, root.result()) == (2, 2)

    class Reduced(se.MeanMetric):
        def term(self, y_true, y_pred):
            return abs(y_true - y_pred).mean()

    with pytest.raises(se.InputError, match="a number for each of the 2 row"):
        Reduced().update([1, 2], [3, 4])


def test_a_masked_term_is_not_read_as_the_number_beneath():
    class Ratio(se.MeanMetric):
        def term(self, y_true, y_pred):
            return np.ma.divide(y_pred, y_true)

    assert Ratio().update([2, 4], [1, 1]).result() == 0.375
    with pytest.raises(se.InputError, match="undefined at row 1"):
        Ratio().update([2, 0], [1, 7])


def test_a_parameter_that_could_change_is_refused():
    with pytest.raises(se.InputError, match="cannot be a set"):
        Power(exponent={1, 2})


def test_a_users_term_cannot_change_the_callers_array():
    class InPlace(se.MeanMetric):
        def term(self, y_true, y_pred):
            y_true -= y_pred
            return y_true

    with pytest.raises(ValueError, match="read-only"):
        InPlace().update(np.ones(2), np.ones(2))


def test_a_term_that_looks_at_other_rows_breaks_the_laws():
    class Centred(se.MeanMetric):
        def term(self, y_true, y_pred):
            return abs(y_true - y_true.mean())

    with pytest.raises(AssertionError, match="split"):
        check_accumulator(Centred(), np.arange(40), np.arange(40))


class Priced(se.ConfusionMetric):
    prices: dict

    def formula(self, table):
        return table.fn * self.prices[0, 1]


def test_a_parameter_may_map_any_plain_keys():
    priced = Priced(prices={(0, 1): 5.0, 0.5: 1, True: 2})
    assert se.from_bytes(priced.to_bytes()).prices == priced.prices
    with pytest.raises(se.InputError, match="must return a number"):
        priced.update([0, 1], [1, 1]).result()


def test_a_parameter_cannot_hide_part_of_the_contract():
    with pytest.raises(TypeError, match="count"):

        class Counted(se.ConfusionMetric):
            count: int = 1
