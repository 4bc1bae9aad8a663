"""Telling a metric which of a classifier's two classes is the positive one."""

from collections.abc import Sequence
from typing import Any

from streameval.errors import InputError
from streameval.inputs.needs import Need
from streameval.messages import keyword, remedy
from streameval.metrics.probability.scores import ProperScore
from streameval.metrics.ranking.bounded import BoundedScore
from streameval.metrics.ranking.roc import ROCAUC


def positive_class(metric: Any, classes: Sequence[Any]) -> dict[str, Any]:
    """Return the `pos_label=` that a metric on a binary classifier's scores lacks, if any."""
    needs = metric._layout.needs
    takes_one = {Need.TRUE_LABELS, Need.SCORES} <= needs and Need.INDICATORS not in needs
    if len(classes) != 2 or not takes_one or getattr(metric, "pos_label", 1) is not None:
        return {}
    if isinstance(metric, ProperScore) or (
        isinstance(metric, BoundedScore) and metric._is_symmetric
    ):
        return {"pos_label": classes[1]}
    # scikit-learn's partial area is of the second class, and its other metrics are of the label 1.
    if classes[1] == 1 or (classes[0] == 1 and not isinstance(metric, ROCAUC)):
        return {"pos_label": 1}
    problem = f"{type(metric).__name__} needs to know which of {list(classes)} is positive"
    raise InputError(problem + remedy("pass " + keyword("pos_label=")))
