"""A term of one row, in Python, has the bits that a batch sums for that row."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from streameval import InputError
from streameval.inputs.batch import Batch
from streameval.inputs.column import Column
from streameval.inputs.scores import ScoreMeaning
from streameval.states.sums import forecasts, losses, terms
from streameval.states.sums.exact import Sum

pytestmark = pytest.mark.filterwarnings("ignore:some rows of")

ROWS = 19  # more than NumPy and the kernels take in one vector
REGRESSION = [
    terms.TRUTH,
    terms.PREDICTION,
    terms.RESIDUAL,
    terms.ABSOLUTE_ERROR,
    terms.SQUARED_ERROR,
    terms.OutputMean(terms.ABSOLUTE_ERROR),
    losses.RelativeError(),
    losses.SymmetricRelativeError(),
    losses.SquaredLogError(),
    losses.Pinball(0.3),
    *map(losses.Deviance, [-1.0, 1.0, 1.5, 2.0, 3.0, 2.7]),
]
FORECASTS = [forecasts.Surprise, forecasts.SquaredDistance, forecasts.IsMulticlass]
SEEDS = st.integers(0, 2**32).map(np.random.default_rng)


def summed(term, columns):
    """What a batch adds for each of its rows, exactly."""
    spec, batch = Sum((term,)), Batch(columns, {})
    states = [spec.empty() for _ in range(batch.size)]
    spec.add_segments(states, spec.read(batch), np.arange(batch.size + 1))
    return [state.totals()[0] for state in states]


def assert_same_bits(term, columns):
    read = term.row_reader(columns)
    values = [read(row) for row in range(ROWS)]
    assert {type(value) for value in values} == {float}
    assert list(map(Fraction, values)) == summed(term, columns)


@pytest.mark.parametrize("term", REGRESSION, ids=repr)
@settings(max_examples=25)
@given(SEEDS, st.sampled_from([1e-9, 0.1, 3]), st.sampled_from([np.float64, np.float32, np.int64]))
def test_regression_terms(term, random, spread, dtype):
    truth = (1 + random.lognormal(0, 5, ROWS)).astype(dtype)
    prediction = truth * random.lognormal(0, spread, ROWS)
    assert_same_bits(term, {"y_true": Column(truth), "y_pred": Column(prediction)})


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("term", REGRESSION, ids=repr)
@settings(max_examples=40)
@given(*[st.floats(0, allow_infinity=False) | st.floats(allow_nan=False, allow_infinity=False)] * 2)
def test_any_floats_give_the_same_bits_or_none(term, truth, prediction):
    columns = {"y_true": Column(np.array([truth])), "y_pred": Column(np.array([prediction]))}
    try:
        [expected] = summed(term, columns)
    except InputError:
        return
    try:
        assert Fraction(term.row_reader(columns)(0)) == expected
    except ArithmeticError:
        assert not 2.0**-1021 < abs(expected) < 2**1023


@pytest.mark.parametrize("truth", [1e-170, 1e-160, 1e200])
def test_a_square_that_no_float_holds_is_declined(truth):
    columns = {"y_true": Column(np.array([truth])), "y_pred": Column(np.zeros(1))}
    with pytest.raises(ArithmeticError):
        terms.SQUARED_ERROR.row_reader(columns)(0)


@pytest.mark.parametrize("kind", FORECASTS)
@settings(max_examples=25)
@given(SEEDS, st.booleans(), st.sampled_from([None, 0, "b"]))
def test_one_score_a_row(kind, random, from_logits, pos_label):
    scores = random.normal(0, 20, ROWS) if from_logits else np.r_[0, 1, random.random(ROWS - 2)]
    truth = Column(random.integers(0, 2, ROWS), ["a", "b"] if pos_label == "b" else None)
    term = kind(ScoreMeaning(pos_label, None, from_logits))
    assert_same_bits(term, {"y_true": truth, "y_score": Column(scores)})


@pytest.mark.parametrize("kind", FORECASTS)
@settings(max_examples=80)
@given(SEEDS, st.integers(1, 6), *[st.booleans()] * 4)
def test_a_probability_for_each_class(kind, random, width, text, listed, mapped, one_class):
    names = list("abcdefg") if text else None
    labels = [names[code] if text else code for code in random.permutation(7).tolist()]
    assume(mapped or (width > 1 and (listed or not text)))
    classes = (labels[::-1] if mapped else labels[:width]) if listed else None
    possible = labels if mapped else classes or range(width)
    codes = random.choice([names.index(label) if text else label for label in possible], ROWS)
    keys = tuple(labels[:width]) if mapped else None
    scores = Column(random.dirichlet(np.full(width, 0.2), ROWS), keys=keys)
    term = kind(ScoreMeaning(possible[1] if one_class else None, classes and tuple(classes)))
    assert_same_bits(term, {"y_true": Column(codes, names), "y_pred": scores})


def test_rows_and_names_may_come_after_the_reader():
    truth, scores = Column(np.zeros(2, np.int64), []), Column(np.zeros((2, 2)), keys=("a", "b"))
    read = forecasts.SquaredDistance(ScoreMeaning()).row_reader({"y_true": truth, "y_pred": scores})
    truth.names.extend(["b", "c"])
    truth.values[1], scores.values[:] = 1, [0.25, 0.75]
    assert [read(0), read(1)] == [0.125, 1.625]


def test_several_outputs_and_per_class_logits_have_no_reader():
    table = Column(np.ones((2, 3)))
    assert not any(term.row_reader({"y_true": table, "y_pred": table}) for term in REGRESSION)
    logits = {"y_true": Column(np.zeros(2, np.int64)), "y_pred": table}
    assert forecasts.Surprise(ScoreMeaning(from_logits=True)).row_reader(logits) is None
