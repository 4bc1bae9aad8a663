"""Checking a call as the monitor would, without asking the store.

A call takes the monitor's own checks, against the shape that the store had when it was last
seen. Those cost more than all else that a buffer does. So once a single prediction has passed,
later ones with the same types and labels only have their values put to an accumulator.
"""

import datetime as dt
import itertools
import time
import uuid
from collections.abc import Hashable
from typing import Any

from streameval.errors import InputError
from streameval.inputs.column import MAX_EXACT_FLOAT
from streameval.inputs.needs import Need
from streameval.monitor import arguments
from streameval.monitor.buffer.calls import Call
from streameval.monitor.join import checks
from streameval.monitor.join.mappings import at_fixed_width, without_one_hot
from streameval.monitor.settings import Settings
from streameval.monitor.store.shape import Shape

_MAX_FORMS = 10_000
_TRIALS = 100_000  # rows before the accumulator that tries them is emptied
_PLACING = ("ids", "time", "group")  # arguments that no metric reads


class Checker:
    """Checks for one version of the settings and of the shape. Threads may share it."""

    def __init__(self, settings: Settings, shape: Shape | None) -> None:
        self.settings, self.shape = settings, shape
        self._trial, self._trials = settings.metric.fresh(), itertools.count(1)
        self._has_labels = Need.PREDICTED_LABELS in settings.needs
        self._has_models = settings.models[0] is not None
        self._routine: set[Hashable] = set()

    def predictions(self, given: dict[str, Any]) -> Call:
        """Check the arguments of `log_predictions` that are not None."""
        form = self._form(given)
        if form in self._routine and self._takes(given):
            return Call(given, 1, True)
        settings, values = self.settings, {n: v for n, v in given.items() if n not in _PLACING}
        rows = arguments.read_predictions(
            settings, given["ids"], values, given["time"], given.get("group")
        )
        if rows is None:
            return Call(given, 0, False)
        columns = at_fixed_width(settings, self.shape, rows.columns)
        shape = self.shape or checks.first_shape(settings, columns)
        self.shape = checks.with_predictions(settings, shape, columns, rows.key_form)
        ids, is_single = arguments.read_ids(given["ids"])
        if form is not None and len(self._routine) < _MAX_FORMS and self._takes(given):
            self._routine.add(form)
        return Call(given | {"ids": ids[0] if is_single else ids}, len(ids), is_single)

    def labels(self, given: dict[str, Any]) -> Call:
        """Check the arguments of `log_labels`."""
        settings, shape = self.settings, self.shape
        ids, is_single = arguments.read_ids(given["ids"])
        arguments.check_replacing(settings, given["replace"])
        truth = arguments.read_labels(settings, given["y_true"], len(ids), is_single)
        if ids and shape:
            checks.check_labels(settings, shape, without_one_hot(settings, shape, truth))
        elif ids:
            checks.check_early_labels(settings, without_one_hot(settings, shape, truth))
        return Call(given | {"ids": ids[0] if is_single else ids}, len(ids), is_single)

    def _form(self, given: dict[str, Any]) -> Hashable:
        """Describe a single prediction whose id, time and group are sure to pass, if it is one."""
        is_placed = _is_sound_time(given["time"]) and _is_sound_group(given.get("group"))
        if not (is_placed and _is_sound_id(given["ids"])):
            return None
        label = given.get("y_pred") if self._has_labels else None
        labels = label.values() if self._has_models and type(label) is dict else (label,)
        known = [each for each in labels if type(each) in (str, int, float, bool)]
        return (*given, *map(_types, given.values()), *known)

    def _takes(self, given: dict[str, Any]) -> bool:
        assert self.shape
        if next(self._trials) % _TRIALS == 0:
            self._trial.reset()
        truth, row = self.shape.example["y_true"], given.copy()
        for name in _PLACING:
            row.pop(name, None)
        if list in map(type, self.shape.example.values()):  # a bare vector would be many rows
            truth, row = [truth], {name: _as_batch(value) for name, value in row.items()}
        try:
            self._trial.update(truth, **row)
        except InputError:
            return False
        return True


def _as_batch(value: Any) -> Any:
    return {key: [part] for key, part in value.items()} if type(value) is dict else [value]


def _types(value: Any) -> object:
    kind = type(value)
    if kind is dict:
        return (*value, *map(_types, value.values()))
    return (kind, *map(type, value)) if kind is list or kind is tuple else kind


def _is_sound_id(key: Any) -> bool:
    if type(key) is str:
        return 0 < len(key) <= arguments.MAX_ID_LENGTH and key.isprintable()
    return type(key) is uuid.UUID or (type(key) is int and -(2**63) < key < 2**63)


def _is_sound_group(key: Any) -> bool:
    kind = type(key)
    if kind is dict or kind is tuple or kind is list:
        return all(map(_is_sound_group, key.values() if kind is dict else key))
    return (kind is not int and kind is not float) or abs(key) < MAX_EXACT_FLOAT


def _is_sound_time(moment: Any) -> bool:
    if type(moment) is dt.datetime and moment.year > 1970:
        moment = moment.timestamp()
    return type(moment) in (float, int) and 0 <= moment <= time.time() + 3600
