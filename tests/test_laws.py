"""Every accumulator in the registry keeps the laws and gives its reference's answer."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streameval as se
from streameval.testing import check_accumulator
from tests.registry import all_cases, rows
from tests.support import IN_CI, assert_close

CASES = all_cases()
every_case = pytest.mark.parametrize("case", CASES, ids=str)
draws = given(seed=st.integers(0, 2**32), n=st.integers(8, 80))

# Small random batches often leave a score undefined or a few bins coarse.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def examples(case, seed, n):
    random = np.random.default_rng(seed)
    for kind in case.weights:
        yield case.rows(random, n), kind and rows.weights(random, n, kind)


@every_case
@settings(max_examples=4 if IN_CI else 2)
@draws
def test_laws_hold(case, seed, n):
    for columns, weight in examples(case, seed, n):
        check_accumulator(case.accumulator, **columns, sample_weight=weight, seed=seed)


@pytest.mark.parametrize("case", [case for case in CASES if case.reference], ids=str)
@settings(max_examples=8)
@draws
def test_result_equals_the_reference(case, seed, n):
    for columns, weight in examples(case, seed, n):
        result = case.accumulator.fresh().update(**columns, sample_weight=weight).result()
        assert_close(
            result, case.reference(*columns.values(), sample_weight=weight), case.tolerance
        )


@every_case
def test_no_rows_give_no_number(case):
    empty = case.accumulator.fresh()
    assert empty.count == 0
    assert all(math.isnan(row["value"]) or "support" in row["metric"] for row in empty.to_rows())
    assert se.from_bytes(empty.to_bytes()) == empty


def test_every_public_accumulator_is_registered():
    public = {getattr(se, name) for name in se.__all__}
    concrete = {
        cls
        for cls in public
        if isinstance(cls, type) and issubclass(cls, se.Accumulator) and not cls.__abstractmethods__
    }
    assert concrete == concrete & {type(case.accumulator) for case in CASES}
