"""Sums against rational arithmetic, over the whole float range."""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streameval as se
from streameval.kernels.exact import MAX_FACTORS, PLAIN
from streameval.states.sums.exact import sum_products
from tests.support import in_chunks

finite = st.floats(allow_nan=False, allow_infinity=False)
moderate = st.floats(-1e12, 1e12).map(lambda value: value if abs(value) > 1e-12 else 0.0)


def exact_products(*columns):
    return sum(math.prod(map(Fraction, row)) for row in zip(*columns, strict=True))


def summed(first, *factors):
    [([value], exponent)] = sum_products(PLAIN, first, None, factors, np.array([0, len(first)]))
    return value * Fraction(2) ** exponent


@pytest.mark.parametrize("numbers", [finite, moderate], ids=["any", "moderate"])
@settings(max_examples=150)
@given(data=st.data(), width=st.integers(1, MAX_FACTORS + 1))
def test_products_sum_without_rounding(numbers, data, width):
    table = data.draw(st.lists(st.tuples(*[numbers] * width), min_size=1, max_size=12))
    columns = np.array(table).T.copy()
    assert summed(*columns) == exact_products(*columns.tolist())


@pytest.mark.parametrize("spread", [0, 30, 200, 1000])
def test_many_blocks_of_mixed_sizes(spread):
    random = np.random.default_rng(spread)
    values, weights = np.ldexp(
        random.uniform(-1, 1, (2, 2500)), random.integers(-spread, spread + 1, (2, 2500))
    )
    assert summed(values, weights) == exact_products(values.tolist(), weights.tolist())


def test_extreme_blocks_go_to_their_own_segment_and_column():
    values = np.random.default_rng(0).normal(size=(5000, 2))
    values[[3, 2100, 4999], [1, 0, 0]] = 1e308, 5e-324, -1e-300
    bounds = [0, 10, 4000, 5000]
    sums = sum_products(PLAIN, values, None, [], np.array(bounds))
    for (columns, exponent), (start, stop) in zip(sums, pairwise(bounds), strict=True):
        expected = [exact_products(column) for column in values[start:stop].T.tolist()]
        assert [value * Fraction(2) ** exponent for value in columns] == expected


@pytest.mark.parametrize("value", [np.nextafter(2, 0), -np.nextafter(2, 0), 1.7e308, 5e-324])
def test_carries_of_full_blocks(value):
    assert summed(np.full(5000, value)) == 5000 * Fraction(value)


@given(st.lists(st.tuples(moderate, moderate, st.floats(1e-6, 1e6)), min_size=1, max_size=30))
def test_mae_is_rounded_once(table):
    truth, predicted, weight = np.array(table).T
    exact = exact_products(np.abs(truth - predicted).tolist(), weight.tolist()) / exact_products(
        weight.tolist()
    )
    assert in_chunks(se.MAE(), truth, predicted, sample_weight=weight).result() == float(exact)


@pytest.mark.parametrize("scale", [2.0**-1060, 2.0**-600, 2.0**600, 2.0**1020])
def test_the_ends_of_the_float_range(scale):
    truth = np.arange(4) * scale
    result = se.Suite([se.R2(), se.RMSE(), se.MAE()]).update(truth, truth + scale / 2).result()
    assert result == {"r2": 0.8, "rmse": scale / 2, "mae": scale / 2}


def test_only_the_result_can_overflow():
    assert se.MAE().update([1.5e308, 0], [-1.5e308, 0]).result() == 1.5e308
    assert se.MSE().update(1e200, 0).result() == math.inf


def test_a_constant_truth():
    assert se.R2().update([0.1] * 3, [0.1] * 3).result() == 1.0
    assert se.R2().update([0.1] * 3, [0.2] * 3).result() == 0.0
    assert se.R2(force_finite=False).update([0.1] * 3, [0.2] * 3).result() == -math.inf
    assert math.isnan(se.R2().update(1, 1).result())


def test_no_weight_gives_nan():
    assert math.isnan(se.MAE().update([1, 2], [0, 0], sample_weight=[0, 0]).result())


def test_fractional_weights_do_not_drift_in_tables_and_bins():
    ones, tenth = np.ones(3_000_000, np.int8), np.full(3_000_000, 0.1)
    suite = se.Suite([se.ConfusionMatrix(), se.ROCCurve()]).update(
        1, 0, y_score=0.0, sample_weight=3e5
    )
    result = suite.update(ones, ones, y_score=ones, sample_weight=tenth).result()
    assert result["confusionmatrix"].counts[1, 1] == float(3_000_000 * Fraction(0.1))
    assert result["roccurve"].tpr[1] == pytest.approx(0.5, rel=1e-15)
