"""Logits as probabilities, with bits that depend on each row alone."""

import math
from dataclasses import replace

import numpy as np

from streameval.inputs.batch import Batch, shared
from streameval.inputs.scores import filled_scores, score_name
from streameval.states.sums.forecasts import check_scores
from streameval.states.sums.softmax import probability_tile


@shared
def with_probabilities(batch: Batch, are_independent: bool) -> Batch:
    """Return the same rows with probabilities for logits: of a softmax, or each of a sigmoid."""
    name = score_name(batch)
    logits = filled_scores(batch, name, -math.inf)
    if are_independent or logits.ndim == 1:
        scores = probability_tile(np.c_[logits.ravel(), np.zeros(logits.size)], True)[0]
    else:
        check_scores(batch, from_logits=True)
        scores = probability_tile(logits, True).T if logits.size else logits
    column = replace(batch.columns[name], values=scores.reshape(logits.shape))
    return Batch(batch.columns | {name: column}, batch.form, batch.origin)
