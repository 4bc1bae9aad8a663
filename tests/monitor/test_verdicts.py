"""How a rule allows for noise."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import optimize

import streameval as se
from streameval.monitor.alerts import bounds
from tests.monitor.verdicts import MARGIN, Judge


class Cubed(se.MeanMetric):
    def term(self, y_true, y_pred):
        return abs(y_true - y_pred) ** 3

    def finish(self, mean):
        return 1 / (1 + mean)


SHAPES = {
    "normal": lambda random, size: abs(random.normal(size=size)),
    "lognormal": lambda random, size: random.lognormal(0, 2, size),
    "0 or 1": lambda random, size: 1.0 * (random.random(size) < 0.3),
}
RISES = st.lists(st.tuples(st.integers(0, 10**6), st.floats(-3, 9)), min_size=1, max_size=12)


@pytest.mark.parametrize(
    ("metric", "side", "outputs"),
    [
        (se.MAE(), "above", 1),
        (se.RMSE(), "above", 1),
        (se.RMSE(), "above", 2),
        (se.PinballLoss(alpha=0.9), "above", 2),
        (se.R2(), "below", 1),
        (se.AdjustedR2(n_features=3), "below", 1),
        (se.R2(multioutput="variance_weighted"), "below", 2),
        (Cubed(), "below", 1),
    ],
    ids=str,
)
@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from(list(SHAPES)), st.booleans(), st.booleans(), RISES)
def test_raising_a_loss_never_stops_a_rule_from_firing(
    metric, side, outputs, seed, shape, is_weighted, by_unit, rises
):
    random, judge = np.random.default_rng(seed), Judge(metric, by_unit)
    safety = 1 if side == "below" else -1
    truth = random.normal(size=(int(random.integers(100, 600)), outputs))
    errors = SHAPES[shape](random, truth.shape)
    named = {"sample_weight": random.integers(1, 5, len(truth)) if is_weighted else None}
    named |= {"unit": random.integers(0, 100, len(truth))} if by_unit else {}
    # The hardest limit for the property: one at which the rule only just fires.
    edge = judge.measure(truth, truth + errors, **named).plausible(safety * MARGIN)
    assume(edge != (side == "below"))  # some rows rule out no limit
    limit = edge + safety * 1e-7 * abs(edge)
    assert judge.fires(side, limit, truth, truth + errors, **named)
    for place, power in rises:
        errors.flat[place % errors.size] += 10**power
    assert judge.fires(side, limit, truth, truth + errors, **named)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_bound_is_that_of_empirical_likelihood(shape):
    losses = np.sort(SHAPES[shape](np.random.default_rng(0), 2000))
    bound = bounds.lowest_mean(losses, np.ones(2000), MARGIN)
    best = optimize.minimize_scalar(
        lambda bet: -np.log1p(bet * (losses - bound)).sum(), bounds=(0, 1 / bound)
    )
    assert -best.fun == pytest.approx(bounds.evidence_needed(MARGIN), rel=1e-4)


def test_a_few_wild_predictions_sink_r2_and_fire():
    random, judge = np.random.default_rng(0), Judge(se.R2())
    for _ in range(10):
        truth = random.normal(size=1000)
        predicted = truth + random.normal(0, 0.22, 1000)
        assert not judge.fires("below", 0.95, truth, predicted)
        predicted[:10] += 16
        assert judge.fires("below", 0.9, truth, predicted)


def test_a_term_that_can_be_negative_is_judged_by_its_interval():
    class Overshoot(se.MeanMetric):
        def term(self, y_true, y_pred):
            return y_pred - y_true

    judge, errors = Judge(Overshoot()), np.tile([-1.0, 3.0], 200)  # a standard error of 0.1
    assert judge.fires("above", 0.55, np.zeros(400), errors)
    assert not judge.fires("above", 0.6, np.zeros(400), errors)


def test_a_limit_on_the_good_side_of_a_loss():
    judge, errors = Judge(se.MAE()), np.tile([1.0, 5.0], 200)
    assert judge.fires("below", 3.45, np.zeros(400), errors)
    assert not judge.fires("below", 3.4, np.zeros(400), errors)
