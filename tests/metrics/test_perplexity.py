import math

import numpy as np
import pytest

import streameval as se
from tests.support import require

RANDOM = np.random.default_rng(0)
TOKENS, LOGITS = RANDOM.integers(0, 7, (6, 5)), RANDOM.normal(size=(6, 5, 7))
TOKENS[::2, 3:] = -100
CAUSAL = {"from_logits": True, "ignore_label": -100, "shift": True}


def test_the_shift_is_that_of_a_causal_models_loss(device):
    torch = require("torch")
    tokens, logits = torch.tensor(TOKENS, device=device), torch.tensor(LOGITS, device=device)
    loss = torch.nn.functional.cross_entropy(logits[:, :-1].flatten(0, 1), tokens[:, 1:].flatten())
    assert se.Perplexity(**CAUSAL).score(tokens, logits) == pytest.approx(loss.exp().item())


def test_shifted_calls_equal_rows_that_are_lined_up():
    lined_up = se.Perplexity(from_logits=True, ignore_label=-100, class_axis=-1)
    weight = RANDOM.integers(1, 4, TOKENS.shape)
    expected = lined_up.score(TOKENS[:, 1:], LOGITS[:, :-1], sample_weight=weight[:, 1:])
    metric = se.WithInterval(se.Perplexity(**CAUSAL))
    for row in list(range(6)) * 4:
        metric.update(TOKENS[[row]], LOGITS[[row]], sample_weight=weight[[row]])
    low, high = metric.interval()
    assert low < metric.result() == expected < high
    turned = se.Perplexity(**CAUSAL, class_axis=1)
    assert turned.score(TOKENS, LOGITS.swapaxes(1, 2), sample_weight=weight) == expected


def test_a_group_for_each_sequence():
    grouped = se.GroupBy(se.Perplexity(**CAUSAL)).score(TOKENS, LOGITS, group=list("aaabbb"))
    assert grouped["b"] == se.Perplexity(**CAUSAL).score(TOKENS[3:], LOGITS[3:])


def test_a_loss_too_large_for_its_exponential():
    assert se.Perplexity(from_logits=True).score([0], [[-1000.0, 0.0]]) == math.inf


@pytest.mark.parametrize(
    ("tokens", "logits", "message"),
    [
        (TOKENS[0], LOGITS[0], "sequences, tokens"),
        (TOKENS, LOGITS[:, 1:], r"\(6, 5\) and y_pred has \(6, 4, 7\)"),
        ([[1, 2], [1]], LOGITS[:2], "pad them"),
    ],
)
def test_what_cannot_be_shifted(tokens, logits, message):
    with pytest.raises(se.InputError, match=message):
        se.Perplexity(**CAUSAL).update(tokens, logits)


def test_a_suite_shifts_all_its_members_or_none():
    with pytest.raises(se.InputError, match="only one of 'a' and 'b' has shift=True"):
        se.Suite(a=se.Perplexity(shift=True), b=se.Accuracy(class_axis=-1))


def test_models_are_shifted_alike():
    duel = se.Compare(se.ByUnit(se.Perplexity(**CAUSAL)), models=["old", "new"])
    found = duel.score(TOKENS, {"old": LOGITS, "new": LOGITS * 0}, unit=np.arange(6))
    assert found == {"old": se.Perplexity(**CAUSAL).score(TOKENS, LOGITS), "new": pytest.approx(7)}
    with pytest.raises(se.InputError, match=r"new.* is required"):
        duel.update(TOKENS, {"old": LOGITS}, unit=np.arange(6))
