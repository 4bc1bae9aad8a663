"""Logits as probabilities, with bits that depend on each row alone."""

import math
from dataclasses import replace

import numpy as np

from streameval.arrays import Array, Floats
from streameval.inputs.batch import Batch, raw_numbers, shared
from streameval.inputs.scores import filled_scores, score_name
from streameval.messages import remedy
from streameval.states.sums.forecasts import Softmax


def check_scores(batch: Batch, from_logits: bool) -> None:
    """Refuse scores that are no probabilities, or rows of logits that rule out every class."""
    name = score_name(batch)
    values = raw_numbers(batch, name)
    if values.size and not from_logits and not 0 <= values.min() <= values.max() <= 1:
        problem = "probabilities lie in [0, 1]" + remedy("for logits, pass from_logits=True")
        batch.refuse(name, (values < 0) | (values > 1), problem)
    if values.ndim > 1 and values.size and from_logits and values.min() == -math.inf:
        impossible = np.isneginf(filled_scores(batch, name, -math.inf)).all(axis=1)
        if impossible.any():
            batch.refuse(name, np.c_[impossible], "a row needs at least one finite logit")


def softmax(logits: Array) -> Floats:
    """Return the probabilities of each row's classes."""
    best, top, ratios, rest = Softmax.of(logits)
    ratios[np.arange(len(best)), best] = np.isfinite(top)
    return ratios / (1 + rest)[:, None]


@shared
def with_probabilities(batch: Batch, are_independent: bool) -> Batch:
    """Return the same rows with probabilities for logits: of a softmax, or each of a sigmoid."""
    name = score_name(batch)
    logits = filled_scores(batch, name, -math.inf)
    if are_independent or logits.ndim == 1:
        scores = softmax(np.column_stack([logits.ravel(), np.zeros(logits.size)]))[:, 0]
    else:
        check_scores(batch, from_logits=True)
        scores = softmax(logits) if logits.size else logits
    column = replace(batch.columns[name], values=scores.reshape(logits.shape))
    return Batch(batch.columns | {name: column}, batch.form, batch.origin)
