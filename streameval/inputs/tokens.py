"""Lining up a causal model's scores with the tokens that they predict."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streameval.errors import refusal
from streameval.inputs.frames import library_of
from streameval.inputs.needs import argument_of
from streameval.messages import keyword, remedy, subject


def shifted(given: Mapping[str, Any], class_axis: int | None) -> dict[str, Any]:
    """Drop each sequence's first token and its last scores. Arrays and tensors are not copied."""
    shape = tuple(_sliceable("y_true", given.get("y_true")).shape)
    if len(shape) != 2:
        advice = "for rows that are lined up already, leave out " + keyword("shift=")
        problem = f"has the shape {shape}, and a shift needs (sequences, tokens)"
        raise refusal("y_true", problem + remedy(advice))

    def cut(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: cut(name, part) for key, part in value.items()}
        array = _sliceable(name, value)
        if not argument_of(name).has_classes:
            return array[:, 1:] if tuple(array.shape) == shape else value
        axis = 2 if array.ndim == 3 and class_axis in (1, -2) else 1
        if array.ndim < 2 or array.shape[axis] != shape[1]:
            other = "and " + subject(name) + f" has {tuple(array.shape)}"
            raise refusal("y_true", f"has the shape {shape} " + other)
        return array[:, :, :-1] if axis == 2 else array[:, :-1]

    return {name: None if value is None else cut(name, value) for name, value in given.items()}


def _sliceable(name: str, value: Any) -> Any:
    if library_of(type(value)) == "torch":  # type: ignore[arg-type]
        return value
    try:
        return np.asanyarray(value)
    except ValueError:
        advice = "for a shift, pad them with " + keyword("ignore_label=")
        raise refusal(name, "has rows of different lengths" + remedy(advice)) from None
