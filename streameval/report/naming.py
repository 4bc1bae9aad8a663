"""Names for people: of metrics, and of labels that must fit and still be told apart."""

import itertools
import os.path
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from streameval.configuration import class_name, default_name
from streameval.metrics.classification.averaged import AveragedScore
from streameval.metrics.ranking.bounded import BoundedScore
from streameval.metrics.ranking.roc import ROCAUC
from streameval.results.names import path_of
from streameval.results.reading import Reading
from streameval.results.text import label_text

_LONGEST_TITLE = 12  # a longer one gives way to the initials that its class is named by
_WHOLE = 10_000
_CONTEXT = 6  # characters kept before the place where two names part


def formula_of(metric: Reading) -> Any:
    """Return the metric itself, without a wrapper that only adds an interval."""
    source = metric.source
    while (inner := getattr(source, "_named_after", source)) is not source:
        source = inner
    return source


def _own_names(metric: Reading) -> tuple[str, str]:
    formula = formula_of(metric)
    title, initials = formula._title, class_name(formula)
    is_averaged = isinstance(formula, AveragedScore) and formula.average not in ("binary", None)
    notes = [formula.average] if is_averaged else []
    if isinstance(formula, BoundedScore) and formula.average == "micro":
        notes.append("micro")
    if isinstance(formula, ROCAUC) and formula.max_fpr:
        notes.append(f"FPR up to {formula.max_fpr:g}")
    average = f" ({', '.join(notes)})" if notes else ""
    short = initials if initials.isupper() and len(title) > _LONGEST_TITLE else title
    return short + average, title + average


def for_people(metric: Reading) -> Reading:
    """Call rocauc ROC-AUC. A name that the user chose stays."""
    outer, _, own = metric.path.rpartition("/")
    if own not in ("", default_name(metric.source), class_name(metric.source)):
        return metric
    return metric.named(path_of(outer, _own_names(metric)[0]))


def without_model(metric: Reading) -> Reading:
    """Return a model's metric under the name that it has for all the models."""
    return for_people(metric.named(metric.own_path))


def spelled_out(metric: Reading) -> str:
    """Return the title of a metric from `for_people`, with its initials in full."""
    short, full = _own_names(metric)
    outer, _, own = metric.title().rpartition("/")
    return path_of(outer, full) if own == short else metric.title()


def width_of(text: str) -> int:
    """Count the columns that a text takes. A Chinese or Japanese character takes two."""
    return len(text) if text.isascii() else sum(map(_width, text))


def _width(char: str) -> int:
    return 2 if unicodedata.east_asian_width(char) in "WF" else 1


def _start(text: str, width: int) -> str:
    return text[: sum(used <= width for used in itertools.accumulate(map(_width, text[:width])))]


def _cut(text: str, width: int) -> str:
    if width_of(text) <= width:
        return text
    return f"{_start(text, width // 2)}…{_start(text[::-1], (width - 1) // 2)[::-1]}"


def _where_they_part(texts: list[str], width: int) -> list[str]:
    """Keep a little of the start that the texts share, and what follows it."""
    shared = os.path.commonprefix(texts)  # noqa: RUF071
    ending = len(os.path.commonprefix([text[len(shared) :][::-1] for text in texts]))  # noqa: RUF071
    start = _start(shared, width // 4)
    skipped = max(len(start), len(shared) - _CONTEXT)
    start += "…" * (skipped > len(start))
    room = width - width_of(start)

    def rest(text: str) -> str:
        if width_of(text[skipped:]) <= room:
            return text[skipped:]
        own = text[skipped : len(text) - ending]
        return _start(text[skipped:], room - 1) + "…" if width_of(own) < room else _cut(own, room)

    return [start + rest(text) for text in texts]


def told_apart(labels: Iterable[Any], width: int = 200) -> list[str]:
    """Write labels within a width. Long ones lose what they share rather than what differs."""
    whole = [label_text(label, _WHOLE) for label in labels]
    names = [_cut(text, width) for text in whole]
    for places in _alike(names):
        apart = _where_they_part([whole[place] for place in places], width)
        for place, name in zip(places, apart, strict=True):
            names[place] = name
    for places in _alike(names):
        for number, place in enumerate(places, 1):
            names[place] += f" #{number}"
    return names


def _alike(names: list[str]) -> list[list[int]]:
    places = defaultdict(list)
    for place, name in enumerate(names):
        places[name].append(place)
    return [same for same in places.values() if len(same) > 1]
