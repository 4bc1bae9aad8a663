"""Parameters that people know from scikit-learn and torchmetrics, and our way to say each."""

import dataclasses
import functools
from collections.abc import Set
from typing import Any

from streameval.errors import UnknownParameter
from streameval.messages import keyword, remedy

# Each name, the parameter that a metric must have for the advice to fit, and the advice.
_ADVICE = [
    ("labels", "classes", "name the columns of the scores with classes="),
    (
        "multi_class",
        "max_bins",
        'per-class scores are always one against the rest, so leave out "ovr"; there is no "ovo"',
    ),
    ("output_dict", "digits", "call to_dict() on the result"),
    ("normalize", "per_class", "for the number of right rows, use the trace of a ConfusionMatrix"),
    ("normalize", "k", "for a sum in place of the mean, multiply the result by the metric's count"),
    ("squared", "multioutput", "the root of MSE is RMSE, and that of MSLE is RMSLE"),
    ("sample_size", "max_samples", "pass max_samples="),
    ("random_state", "max_samples", "the sample depends on the rows alone, so it needs no seed"),
    ("contingency", "missing", "pass the two labellings to update()"),
    ("ignore_ties", "gain", "ties cost no time here, so leave it out"),
    ("sample_weight", "missing", "pass it to update() or score(), beside the rows"),
    ("ignore_index", "missing", "pass ignore_label="),
    ("top_k", "k", "pass k="),
    ("top_k", "per_class", "use TopKAccuracy(k=)"),
    ("empty_target_action", "if_none_relevant", "pass if_none_relevant="),
    ("task", "multilabel", 'the rows tell; only for "multilabel", pass multilabel=True'),
    ("num_classes", "classes", "the rows tell how many there are, so leave it out"),
    ("num_labels", "multilabel", "pass multilabel=True, and the rows tell how many there are"),
]


def advise_in_constructor(cls: Any) -> None:
    """Have a dataclass answer a parameter of another library with advice."""
    construct = cls.__init__

    @functools.wraps(construct)
    def __init__(self: Any, /, *arguments: Any, **named: Any) -> None:
        own = {field.name for field in dataclasses.fields(cls)}
        if foreign := named.keys() - own:
            _refuse(cls.__name__, foreign, own)
        construct(self, *arguments, **named)

    cls.__init__ = __init__


def _refuse(metric: str, foreign: Set[str], own: Set[str]) -> None:
    for name, fitting, advice in _ADVICE:
        if name in foreign and fitting in own:
            problem = f"{metric} has no parameter " + keyword(f"{name}=")
            raise UnknownParameter(problem + remedy(advice))
