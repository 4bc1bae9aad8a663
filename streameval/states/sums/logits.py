"""Logits as probabilities, with bits that depend on each row alone."""

import math
from dataclasses import replace

import numpy as np

from streameval.inputs.batch import Batch, shared
from streameval.inputs.scores import filled_scores, score_name
from streameval.kernels.formulas import BATCHES
from streameval.states.sums.forecasts import check_scores, sigmoid_of
from streameval.states.sums.softmax import probability_tile


@shared
def with_probabilities(batch: Batch, are_independent: bool) -> Batch:
    """Return the same rows with probabilities for logits: of a softmax, or each of a sigmoid."""
    name = score_name(batch)
    logits = filled_scores(batch, name, -math.inf)
    if are_independent or logits.ndim == 1:
        scores = sigmoid_of(BATCHES)(np.ascontiguousarray(logits, np.float64))
    else:
        check_scores(batch, from_logits=True)
        scores = probability_tile(logits, True).T if logits.size else logits
    column = replace(batch.columns[name], values=scores)
    return Batch(batch.columns | {name: column}, batch.form, batch.origin)
