"""Giving {label: score} rows the fixed width that a stored record has.

A store keeps the form of its first row: plain numbers, or a score for each of some labels. A row
of the other form is converted where that means the same to every metric, and otherwise refused.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streameval.arrays import Array, Floats
from streameval.errors import InputError, refusal
from streameval.inputs.batch import Batch, width_of
from streameval.inputs.column import Column, Label, kind_of
from streameval.inputs.labels import Labels, one_hot_positions
from streameval.inputs.mappings import with_integer_keys
from streameval.inputs.models import by_model
from streameval.inputs.needs import Need, argument_of
from streameval.inputs.scores import Classes, ScoreMeaning, are_binary, check_keys
from streameval.inputs.screening import missing_values
from streameval.inputs.titles import check_titles
from streameval.messages import keyword, remedy
from streameval.monitor.arguments import Columns
from streameval.monitor.settings import Settings
from streameval.monitor.store.shape import Shape

_TOLERANCE = 1e-6  # a stored p stands for {0: 1 - p, 1: p}, which a model may have rounded


def named_labels(settings: Settings) -> list[Label]:
    """List the positive labels and the classes that any spec names."""
    meanings = settings.meanings(Need.TRUE_LABELS)
    named = [m.pos_label for m in meanings] + [label for m in meanings for label in m.classes or ()]
    return [label for label in dict.fromkeys(named) if label is not None]


def at_fixed_width(settings: Settings, shape: Shape | None, columns: Columns) -> Columns:
    """Return predictions in the form of the store's records, or raise."""
    fitted = dict(columns)
    for name, scores in columns.items():
        like = shape.columns.get(name) if shape else None
        is_alike = scores.keys == (like.keys if like else None) and scores.places is None
        if argument_of(name).has_classes and not is_alike:
            is_alone = not {"y_pred", "y_score"} <= by_model(columns)[0].keys()
            fitted[name] = _Fitting(settings, name, is_alone).fit(scores, like)
    return fitted


class _Fitting:
    """What the metrics that read one argument need of its mappings."""

    def __init__(self, settings: Settings, name: str, is_alone: bool) -> None:
        self._name, self._named = name, named_labels(settings)
        needs = {"y_pred": Need.PREDICTED_LABELS, "y_score": Need.SCORES}
        wanted = needs.values() if is_alone else [needs[name.partition(":")[0]]]
        self._meanings = [meaning for need in wanted for meaning in settings.meanings(need)]
        self._picks_best = Need.PREDICTED_LABELS in settings.needs.intersection(wanted)
        positives = {1 if m.pos_label is None else m.pos_label for m in self._meanings}
        logits = {meaning.from_logits for meaning in self._meanings}
        self._are_logits = True in logits
        # The label that a plain number is the score of, if all metrics agree on that.
        is_shared = len(positives) == len(logits) == 1 and not self._picks_best
        self._positive = positives.pop() if is_shared else None

    def fit(self, scores: Column, like: Column | None) -> Column:
        kept = (like and like.keys) or ()
        if scores.keys is None:
            scores = self._as_mappings(scores, kept)
            if scores.keys is None:
                return scores
        elif not any(isinstance(label, str) for label in [*self._named, *kept]):
            scores = with_integer_keys(scores)
        if like is None:
            if self._one_score_suffices(scores):
                return self._as_numbers(scores)
            return self._keyed(scores, self._first_labels(scores.keys or ()))
        if like.keys is not None:
            return self._keyed(scores, like.keys)
        return self._as_numbers(scores) if like.values.ndim == 1 else self._as_lists(scores, like)

    def _one_score_suffices(self, scores: Column) -> bool:
        return self._positive is not None and all(_reads_one(m, scores) for m in self._meanings)

    def _first_labels(self, keys: Sequence[Label]) -> tuple[Label, ...]:
        labels = [*keys, *self._named]
        if {*labels} <= {0, 1}:
            labels += [0, 1]
        return tuple(dict.fromkeys(each for each in labels if type(each) is type(labels[0])))

    def _as_mappings(self, scores: Column, kept: Sequence[Label]) -> Column:
        """Return plain rows as the mappings that they stand for, or else as they are."""
        if scores.kind != "numbers":
            return scores
        values = _with_nan(scores)
        if values.ndim > 1:
            classes = _common_classes(self._meanings, values.shape[1])
            check_titles(self._name, scores.titles, classes or ())
            return Column(values, keys=classes) if classes else scores
        others = [label for label in kept if label != self._positive]
        is_named = all(meaning.pos_label is not None for meaning in self._meanings)
        if self._positive is None or not others or not (is_named or are_binary(kept)):
            return scores
        rest = np.zeros(len(values)) if self._are_logits else 1 - values
        return Column(np.c_[rest, values], keys=(others[0], self._positive))

    def _keyed(self, scores: Column, labels: Sequence[Label]) -> Column:
        values, places = _spread(scores, labels)
        is_read_whole = not all(_reads_one(m, scores) for m in self._meanings)
        if is_read_whole and _has_others(scores, labels):
            for classes in filter(None, (meaning.classes for meaning in self._meanings)):
                check_keys(self._name, scores.keys or (), classes)
            raise self._refusal(scores, labels)
        if self._picks_best and any(meaning.classes is None for meaning in self._meanings):
            # A record does not keep the order of its keys, which settles a tie.
            given = np.where(places < 0, -np.inf, values)
            is_best = (given == given.max(axis=1, keepdims=True)) & (places >= 0)
            first = np.where(is_best, places, np.iinfo(np.int32).max).argmin(axis=1)
            if (first != is_best.argmax(axis=1)).any():
                raise self._refusal(scores, labels)
        return Column(values, keys=tuple(labels), places=places)

    def _as_numbers(self, scores: Column) -> Column:
        positive, keys = self._positive, scores.keys or ()
        if positive is None or (keys and kind_of(keys[0]) != kind_of(positive)):
            raise self._refusal(scores, [positive])
        if scores.absent is None and positive in keys and self._one_score_suffices(scores):
            is_missing = np.isnan(scores.values).any(axis=1)
            return Column(np.where(is_missing, np.nan, scores.values[:, keys.index(positive)]))
        values, places = _spread(scores, [positive, *(key for key in keys if key != positive)])
        own, is_missing = values[:, 0], np.isnan(values).any(axis=1)
        if not self._one_score_suffices(scores):
            is_binary = all(m.pos_label is not None or are_binary(keys) for m in self._meanings)
            with np.errstate(all="ignore"):
                if self._are_logits:
                    logits = np.where(places < 0, -np.inf, values)
                    own = logits[:, 0] - np.logaddexp.reduce(logits[:, 1:], axis=1)
                is_same = self._are_logits | (np.abs(values.sum(axis=1) - 1) <= _TOLERANCE)
            if not (is_binary and (is_missing | (is_same & np.isfinite(own))).all()):
                raise self._refusal(scores, [positive])
        return Column(np.where(is_missing, np.nan, own))

    def _as_lists(self, scores: Column, like: Column) -> Column:
        classes = _common_classes(self._meanings, width_of(like.values))
        if classes is None or _has_others(scores, classes):
            raise self._refusal(scores, classes or ())
        values, places = _spread(scores, classes)
        if all(meaning.from_logits for meaning in self._meanings):
            values[places < 0] = -np.inf
        elif (places < 0).any() and (self._are_logits or (values < 0).any()):
            raise self._refusal(scores, classes)
        return Column(values)

    def _refusal(self, scores: Column, kept: Sequence[Label | None]) -> InputError:
        labels = [label for label in kept if label is not None] or "no label"
        problem = f"has scores for {list(scores.keys or ())}, which these metrics read otherwise"
        advice = "give each row a score for every class, and list them in " + keyword("classes=")
        return refusal(self._name, f"{problem} than those kept here, for {labels}" + remedy(advice))


def _common_classes(meanings: Sequence[ScoreMeaning], width: int) -> Classes:
    """Return what the columns of a plain list stand for, if all metrics agree on that."""
    lists = {meaning.classes or tuple(range(width)) for meaning in meanings}
    return classes if len(lists) == 1 and len(classes := lists.pop()) == width else None


def _reads_one(meaning: ScoreMeaning, scores: Column) -> bool:
    """Tell whether a metric takes nothing from these mappings but the positive label's score."""
    if meaning.from_logits or meaning.classes or meaning.multilabel:
        return False
    return meaning.pos_label is not None or (
        meaning.may_be_binary and are_binary(scores.keys or ())
    )


def _has_others(scores: Column, labels: Sequence[Label]) -> bool:
    return not {*(scores.keys or ())} <= {*labels} and not missing_values(scores).any(axis=1).all()


def _with_nan(scores: Column) -> Floats:
    return np.where(missing_values(scores), np.nan, scores.values.astype(np.float64))


def _spread(scores: Column, labels: Sequence[Label]) -> tuple[Floats, Array]:
    """Return the values and `Column.places` under other keys. A missing row is NaN throughout."""
    position = {key: place for place, key in enumerate(scores.keys or ())}
    columns = [position.get(label, -1) for label in labels]
    given, spare = _with_nan(scores), np.zeros((len(scores), 1), np.int32)
    places = spare + np.arange(len(position)) if scores.places is None else scores.places
    values, places = (
        np.hstack([given, spare])[:, columns],
        np.hstack([places, spare - 1])[:, columns],
    )
    is_missing = np.isnan(given).any(axis=1)
    values[is_missing], places[is_missing] = np.nan, 0
    return values, places


def without_one_hot(settings: Settings, shape: Shape | None, truth: Column) -> Column:
    """Return one-hot labels as the classes that they mark, where the metrics take them."""
    others = {Need.INDICATORS, Need.TRUE_VALUES, Need.PREDICTED_LABELS}
    if truth.values.ndim == 1 or settings.needs & others:
        return truth
    width = width_of(truth.values)
    classes = _common_classes(settings.meanings(Need.SCORES), width)
    if classes is None or (shape and shape.form.get("scores", width) != width):
        return truth
    absent = np.asarray(missing_values(truth).any(axis=1))
    rows = replace(truth, values=np.where(absent[:, None], np.arange(width) == 0, truth.values))
    found = Labels.chosen(classes, one_hot_positions(Batch({"y_true": rows}, {}), classes))
    return Column(found.codes, found.names, absent if absent.any() else None)
