"""What a rule watches: a metric's number, a difference between models, or a signal."""

import functools
import math
from typing import Any, Literal, NamedTuple

from streameval.errors import InputError
from streameval.inputs.groups import Key
from streameval.monitor.alerts.numbers import DifferenceMeasure, measure_of
from streameval.monitor.kept.metrics import evidence_of
from streameval.monitor.looks import Look
from streameval.monitor.measures import UNDEFINED, Measure
from streameval.monitor.settings import Settings
from streameval.monitor.signals.names import COUNTS, catalogue_of
from streameval.results.names import number_name, parse_name
from streameval.results.reading import Number, Reading

SIGNAL, DIFFERENCE = "signal:", "difference:"


class Subject(NamedTuple):
    """A member with a part of its result, or a signal. `moves_with` says what changes it."""

    moves_with: Literal["labels", "predictions", "clock"]
    name: str
    part: str | None = None
    is_difference: bool = False

    def measure(self, look: Look, key: Key) -> Measure | None:
        """Return it for one group of a window, unless it lacks a reference."""
        if self.moves_with != "labels":
            return look.signal(key, self.name)
        metric, wanted = look.metrics(key)[self.name], number_name(self.name, self.part)
        numbers = metric.numbers(only_defined=True)
        number = next((n for n in numbers if number_name(self.name, n.part) == wanted), None)
        if number is None or math.isnan(number.value):
            return UNDEFINED

        def alone(own: Number) -> Measure:
            kept, states = look.store.settings.evidence, look.rows[key].states
            return measure_of(own, evidence_of(kept, states, own.metric.model))

        if not self.is_difference:
            return alone(number)
        change = metric.change(number.part) if metric.rival else None
        if not (change and change.old.is_defined):
            return UNDEFINED
        return DifferenceMeasure(change.value, change, alone(change.old), alone(number))


def subject_of(settings: Settings, text: Any) -> Subject:
    """Read a name such as "f1", "recall[cat]", "difference:new/f1" or "signal:psi"."""
    if not isinstance(text, str):
        raise InputError(f"a rule watches a number by its name, not {text!r}")
    return _parsed(settings, text)


@functools.lru_cache(1024)
def _parsed(settings: Settings, text: str) -> Subject:
    metrics = {m.name: m for m in Reading(settings.metric, []).metrics() if not m.is_tabular}
    if found := parse_name(text, metrics):
        return Subject("labels", *_one_number(metrics, *found))
    if text.startswith(SIGNAL):
        name, signals = text.removeprefix(SIGNAL), [*COUNTS, *catalogue_of(settings).signals]
        if name not in signals:
            raise InputError(f"there is no signal called {name!r}; the signals are {signals}")
        return Subject("clock" if name in COUNTS else "predictions", name)
    if not text.startswith(DIFFERENCE):
        raise InputError(f"there is no number called {text!r}; the metrics are {list(metrics)}")
    name, rivals = text.removeprefix(DIFFERENCE), [n for n, m in metrics.items() if m.rival]
    if not rivals:
        raise InputError("a rule on a difference needs a monitor of a Compare")
    spellings = [name, *[f"{settings.models[1]}/{name}"] * (len(settings.models) == 2)]
    if found := next(filter(None, (parse_name(each, rivals) for each in spellings)), None):
        return Subject("labels", *_one_number(metrics, *found), is_difference=True)
    raise InputError(f"there is no difference called {name!r}; name one of {rivals}")


def _one_number(metrics: dict[str, Reading], name: str, part: str | None) -> tuple[str, str | None]:
    empty = metrics[name].source
    is_per_class = getattr(empty, "average", "") is None
    parts = [1] if is_per_class else [*Reading(empty, [], True).values] or [1]
    if part is None and None not in parts:
        example = number_name(name, parts[0])
        raise InputError(f"{name!r} has several values; name one, as {example!r}")
    if part is not None and None in parts:
        raise InputError(f"{name!r} is one number, so there is no {number_name(name, part)!r}")
    return name, part
