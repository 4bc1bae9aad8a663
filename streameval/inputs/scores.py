"""Reading scores from a batch, and the labels that scores imply."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from streameval.arrays import Array, Floats, Ints
from streameval.errors import InputError, refusal
from streameval.inputs.batch import Batch, numbers, raw_numbers, shared, width_of
from streameval.inputs.column import Label, kind_of
from streameval.inputs.labels import (
    Labels,
    labels,
    one_hot_positions,
    settle_indicators,
    true_labels,
    unlike_classes,
)
from streameval.inputs.titles import check_titles
from streameval.kernels.tiles import first_highest
from streameval.messages import fact, keyword, remedy, subject

Classes: TypeAlias = tuple[Label, ...] | None


@dataclass(frozen=True)
class ScoreMeaning:
    """What a spec takes predictions to stand for."""

    pos_label: Label | None = None
    classes: Classes = None
    from_logits: bool = False
    threshold: float | None = None
    multilabel: bool = False
    may_be_binary: bool = False  # whether {0: q, 1: p} is read as p, whatever q is


class ClassScores(NamedTuple):
    """Per-class scores in their own type, the classes of the columns, and each truth's column."""

    scores: Array
    classes: Sequence[Label]
    truth: Ints


def score_name(batch: Batch) -> str:
    """Name the argument that holds the scores."""
    return "y_score" if "y_score" in batch.columns else "y_pred"


def is_binary(batch: Batch, classes: Classes, pos_label: Label | None) -> bool:
    """Tell whether the scores stand for one positive class rather than for every class."""
    column = batch.columns[score_name(batch)]
    if column.values.ndim == 1 or pos_label is not None:
        return True
    if column.keys is None or classes is not None:
        return False
    # Online models leave out classes they have not met, so such a row has no fixed width.
    return are_binary(column.keys)


def are_binary(keys: Sequence[Label]) -> bool:
    """Tell whether a mapping's keys are 1 and one negative label, or fewer."""
    return {*keys} - {1} in (set(), {0}, {-1})


@shared
def positive_scores(
    batch: Batch, classes: Classes, pos_label: Label | None, omitted: float
) -> Floats:
    """Return the positive class's score for each row; `omitted` if a mapping lacks it."""
    name = score_name(batch)
    column = batch.columns[name]
    positive = 1 if pos_label is None else pos_label
    if column.values.ndim == 1:
        if classes is not None and len(classes) > 2:
            raise unlike_classes(name, "one score a row", classes)
        return numbers(batch, name)
    if column.keys is not None and classes is None and is_binary(batch, classes, pos_label):
        if column.keys and (kind := kind_of(column.keys[0])) != kind_of(positive):
            problem = " cannot be a key of " + keyword(name) + f", which has {kind}"
            raise InputError(keyword("pos_label=", repr(positive)) + problem)
        return _spread(batch, name, (positive,), omitted)[:, 0]
    found = class_scores(batch, name, classes, omitted)
    if positive not in found.classes or (pos_label is None and len(found.classes) > 2):
        problem = f" must name one of the {len(found.classes)} columns of " + keyword(name)
        raise InputError(keyword("pos_label=") + problem)
    return np.ascontiguousarray(found.scores[:, found.classes.index(positive)], np.float64)


def filled_scores(batch: Batch, name: str, omitted: float) -> Array:
    """Return scores in their own type, with `omitted` for a key that only other rows have."""
    scores, places = raw_numbers(batch, name), batch.columns[name].places
    return scores if places is None else np.where(places < 0, omitted, scores)


def _first_best(batch: Batch, name: str) -> Array:
    """Find the highest score of each mapping, and among equal ones the first in its own order."""
    scores, places = filled_scores(batch, name, -np.inf), batch.columns[name].places
    if places is None:
        return first_highest(scores)
    if (empty := places.max(axis=1) < 0).any():
        batch.refuse(name, empty, "that is an empty mapping, so it predicts no label")
    is_best = (scores == scores.max(axis=1, keepdims=True)) & (places >= 0)
    return np.asarray(np.where(is_best, places, places.shape[1]).argmin(axis=1))


def _spread(batch: Batch, name: str, classes: Sequence[Label], omitted: float) -> Floats:
    """Arrange {label: score} rows in the order of `classes`."""
    given = dict(
        zip(batch.columns[name].keys or (), filled_scores(batch, name, omitted).T, strict=True)
    )
    scores = np.full((batch.size, len(classes)), omitted)
    for position, label in enumerate(classes):
        if label in given:
            scores[:, position] = given[label]
    return scores


def check_keys(name: str, keys: Sequence[Label], classes: Sequence[Label]) -> None:
    """Refuse a mapping with a score for something that is no class."""
    if strangers := [key for key in keys if key not in classes]:
        advice = remedy("list every class in " + keyword("classes="))
        raise refusal(name, f"has a score for {strangers[0]!r}" + advice)


def score_columns(
    batch: Batch, name: str, classes: Classes, omitted: float
) -> tuple[Array, Sequence[Label]]:
    """Return per-class scores, and the classes that their columns stand for."""
    keys = batch.columns[name].keys
    scores = raw_numbers(batch, name)
    named: Sequence[Label] = range(width_of(scores)) if classes is None else classes
    if keys is not None:
        check_keys(name, keys, named)
        scores = _spread(batch, name, named, omitted)
    if width_of(scores) != len(named):
        raise unlike_classes(name, f"{width_of(scores)} column(s)", named)
    check_titles(name, batch.columns[name].titles, named)
    batch.settle("scores", len(named))
    return scores, named


@shared
def class_scores(batch: Batch, name: str, classes: Classes, omitted: float) -> ClassScores:
    """Return per-class scores whose columns mean the same in every batch."""
    scores, named = score_columns(batch, name, classes, omitted)
    if batch.columns["y_true"].values.shape[1:] == (len(named),):
        check_titles(name, batch.columns[name].titles, tuple(batch.columns["y_true"].titles))
        return ClassScores(scores, named, one_hot_positions(batch, named))
    truth = true_labels(batch).positions_in(named)
    if truth.min() < 0:
        numbered = keyword(name) + f" scores the classes 0 to {len(named) - 1}, unless "
        given = keyword("classes=")
        problem = "it is not in " + given if classes else numbered + given + " names them"
        batch.refuse("y_true", truth < 0, problem)
    return ClassScores(scores, named, truth)


@shared
def row_scores(batch: Batch, classes: Classes, omitted: float) -> ClassScores:
    """Return per-class scores for a term of each row alone, so mappings may bring any classes."""
    name = score_name(batch)
    keys = batch.columns[name].keys
    if keys is None or classes is not None:
        return class_scores(batch, name, classes, omitted)
    truth = true_labels(batch)
    if keys:
        batch.settle("labels", Labels.chosen(keys, np.zeros(1, np.int64)).kind)
    met = np.unique(truth.codes).tolist()
    named = sorted({*keys, *(met if truth.names is None else (truth.names[code] for code in met))})
    return ClassScores(_spread(batch, name, named, omitted), named, truth.positions_in(named))


@shared
def predicted_labels(batch: Batch, classes: Classes, are_clusters: bool) -> Labels:
    """Return y_pred as labels, or the first highest-scoring class of each row."""
    name = "y_pred" if "y_pred" in batch.columns else "y_score"
    column = batch.columns[name]
    if column.values.ndim == 1:
        if name == "y_score":
            advice = remedy("to turn it into labels, pass " + keyword("threshold="))
            raise refusal(name, "has one score a row" + advice)
        predicted = labels(batch, name)
    else:
        named: Sequence[Label]
        if column.keys == ():
            raise refusal(name, "is an empty mapping, so it predicts no label")
        if column.keys is not None and classes is None:
            best, named = _first_best(batch, name), column.keys
        elif are_clusters:
            best, named = _first_best(batch, name), range(column.values.shape[1])
        else:
            scores, named, _ = class_scores(batch, name, classes, -np.inf)
            best = first_highest(scores)
        best = np.asarray(best, np.int64)
        predicted = Labels(best) if isinstance(named, range) else Labels.chosen(named, best)
    aspect = "clusters" if are_clusters else "labels"
    if not are_clusters and (truth_kind := true_labels(batch).kind) != predicted.kind:
        other = subject(name) + " holds " + fact(predicted.kind)
        raise refusal("y_true", "holds " + fact(truth_kind) + " and " + other)
    batch.settle(aspect, predicted.kind)
    return predicted


@shared
def indicator_scores(batch: Batch) -> Floats:
    """Return the scores of a multilabel problem, of shape (n, k)."""
    settle_indicators(batch, score_name(batch))
    return numbers(batch, score_name(batch))
