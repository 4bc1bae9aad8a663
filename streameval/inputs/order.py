"""Noticing that the truth and the prediction came in each other's place."""

import numpy as np

from streameval.errors import refusal
from streameval.inputs.column import Column
from streameval.messages import remedy, subject


def _has_fractions(column: Column) -> bool:
    values = column.values
    return values.dtype.kind == "f" and bool((np.floor(values) < values).any())


def check_order(truth: Column, name: str, prediction: Column) -> None:
    """For labels that are about to be refused, raise a better error if they look like scores."""
    are_logits = truth.values.dtype.kind == "f" and truth.values.ndim > prediction.values.ndim
    are_logits = are_logits and not np.isin(truth.values, (0, 1)).all()
    if (are_logits or _has_fractions(truth)) and not _has_fractions(prediction):
        problem = "holds scores and " + subject(name) + " holds labels"
        advice = "the truth comes first, as in scikit-learn and unlike torchmetrics: swap them"
        raise refusal("y_true", problem + remedy(advice)) from None
