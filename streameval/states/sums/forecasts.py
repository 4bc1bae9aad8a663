"""Reading scores as probabilities, and the per-row terms of those."""

import functools
import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from streameval.arrays import Array, Floats, Ints, Mask
from streameval.errors import warn
from streameval.inputs.batch import Batch, raw_numbers, shared
from streameval.inputs.column import Column, Label
from streameval.inputs.form import Form
from streameval.inputs.labels import is_positive
from streameval.inputs.needs import Need, argument_of
from streameval.inputs.scores import (
    ScoreMeaning,
    filled_scores,
    positive_scores,
    row_scores,
    score_name,
)
from streameval.kernels import forecasts as steps
from streameval.kernels import tiles
from streameval.kernels.forecasts import CLIPPED_LOSS as CLIPPED_LOSS
from streameval.kernels.formulas import BATCHES, ROWS, Step, Way
from streameval.kernels.rows import largest_gap_from_one
from streameval.kernels.scans import count_outside
from streameval.messages import keyword, remedy
from streameval.states.base import ANY_NUMBER, Range
from streameval.states.sums.forecast_rows import BinaryRows, ClassRows, forecast_rows
from streameval.states.sums.softmax import Softmax, probability_tile
from streameval.states.sums.terms import RowReader, Term

TOTAL_TOLERANCE = 0.02  # passes bfloat16, and a few classes rounded to two digits


def safe_range(reading: ScoreMeaning, argument: str) -> Range:
    """Return numbers that `forecast` always accepts for an argument."""
    is_probability = argument_of(argument).has_classes and not reading.from_logits
    return (0.0, 1.0) if is_probability else ANY_NUMBER


class Binary(NamedTuple):
    """The probability or the logit of the positive class, and whether it came true."""

    scores: Floats
    positive: Mask


class PerClass(NamedTuple):
    """Every class's probability or logit in its own type, and the true class's column."""

    scores: Array
    truth: Ints


def _picked(table: Array, columns: Ints) -> Floats:
    if not table.flags.c_contiguous:
        return np.asarray(table[np.arange(len(table)), columns], np.float64)
    return np.asarray(table.take(np.arange(0, table.size, table.shape[1]) + columns), np.float64)


def _are_probabilities(values: Array) -> bool:
    if values.dtype == np.float64 and values.flags.c_contiguous:
        return not count_outside(values.ravel(), 0.0, 1.0)
    return not values.size or bool(0 <= values.min() <= values.max() <= 1)


def check_scores(batch: Batch, from_logits: bool) -> None:
    """Refuse scores that are no probabilities, or rows of logits that rule out every class."""
    name = score_name(batch)
    values = raw_numbers(batch, name)
    if not from_logits and not _are_probabilities(values):
        problem = "probabilities lie in [0, 1]" + remedy("for logits, pass from_logits=True")
        batch.refuse(name, (values < 0) | (values > 1), problem)
    if values.ndim > 1 and values.size and from_logits and values.min() == -math.inf:
        impossible = np.isneginf(filled_scores(batch, name, -math.inf)).all(axis=1)
        if impossible.any():
            batch.refuse(name, np.c_[impossible], "a row needs at least one finite logit")


@shared
def forecast(batch: Batch, reading: ScoreMeaning) -> Binary | PerClass:
    """Return checked scores. Per-class scores with `pos_label` are that class against the rest."""
    name = score_name(batch)
    values = raw_numbers(batch, name)
    omitted = -math.inf if reading.from_logits else 0.0
    check_scores(batch, reading.from_logits)
    if values.ndim > 1 and reading.pos_label is None:
        scores, _, truth = row_scores(batch, reading.classes, omitted)
        if not reading.from_logits:
            check_totals(batch, name, scores)
        return PerClass(scores, truth)
    positive = is_positive(batch, reading.pos_label)
    scores = positive_scores(batch, reading.classes, reading.pos_label, omitted)
    if reading.pos_label is None:
        batch.settle("scores", 1)
    elif values.ndim > 1 and reading.from_logits:
        scores = _against_the_rest(batch, reading, scores)
    return Binary(scores, positive)


def check_totals(batch: Batch, name: str, scores: Array) -> None:
    """Warn of rows whose probabilities do not sum to 1."""
    if largest_gap_from_one(scores) < 0.99 * TOTAL_TOLERANCE:
        return  # only totals near the tolerance need every bit
    [totals] = tiles.by_tiles(lambda part: (tiles.totals(tiles.tile_of(part)),), scores)
    # Online models give every class 0 until they have learned something.
    if ((np.abs(totals - 1) > TOTAL_TOLERANCE) & (totals > 0)).any():
        problem = keyword(name) + " do not sum to 1, and are scored as they are"
        advice = "pass every class's probability, or pick one class with " + keyword("pos_label=")
        warn("some rows of " + problem + remedy(advice))


def _against_the_rest(batch: Batch, reading: ScoreMeaning, own: Floats) -> Floats:
    """Return the logit of the positive class, given its column of per-class logits."""
    logits, classes, _ = row_scores(batch, reading.classes, -math.inf)
    top, best_surprise = _top_and_surprise(
        np.where([label != reading.pos_label for label in classes], logits, -np.inf)
    )
    return np.where(np.isinf(own), own, own - top - best_surprise)


def _top_and_surprise(logits: Array) -> tuple[Floats, Floats]:
    """Return each row's largest logit, and -ln of that class's probability."""

    def measure(part: Array) -> tuple[Floats, Floats]:
        _, top, _, rest = Softmax.of(part)
        return top, BATCHES.numpy(np.log1p)(rest)

    top, surprise = tiles.by_tiles(measure, logits)
    return top, surprise


def sigmoid_of(way: Way) -> Step:
    """Return the function from a logit to its probability."""
    lesser, exp = way.step(steps.lesser_log_odds), way.numpy(np.exp)
    sigmoid = way.step(steps.sigmoid)
    return lambda logit: sigmoid(logit, exp(lesser(logit)))


@shared
def probabilities(batch: Batch, reading: ScoreMeaning) -> Binary:
    """Return the forecast of one class against the rest, with a logit turned into a probability."""
    scores, positive = cast(Binary, forecast(batch, reading))
    return Binary(sigmoid_of(BATCHES)(scores) if reading.from_logits else scores, positive)


def confidences(batch: Batch, reading: ScoreMeaning) -> Binary:
    """Return the positive class's probability, or each row's highest and whether it is right."""
    with np.errstate(all="ignore"):
        found = forecast(batch, reading)
        if isinstance(found, Binary):
            return Binary(probabilities(batch, reading).scores, found.positive)
        best, highest = tiles.by_tiles(
            lambda part: tiles.highest(probability_tile(part, reading.from_logits)), found.scores
        )
    return Binary(highest, (best == found.truth) & (highest > 0))


@dataclass(frozen=True)
class ForecastTerm(Term):
    """One number a row, never negative, from its label and its probabilities."""

    reading: ScoreMeaning

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({Need.TRUE_LABELS, Need.SCORES})

    @property
    def meanings(self) -> list[ScoreMeaning]:
        return [self.reading]

    @property
    def is_signed(self) -> bool:
        return False

    def safe_range(self, argument: str) -> Range:
        return safe_range(self.reading, argument)

    def width(self, form: Form) -> int:
        return 1

    @abstractmethod
    def binary(self, way: Way) -> Step:
        """Return the term as a function of the positive class's score and whether it is true."""

    @abstractmethod
    def per_class(self, batch: Batch, found: PerClass) -> Floats:
        """Return the terms of per-class scores."""

    @abstractmethod
    def per_class_reader(self, rows: ClassRows) -> RowReader:
        """Return the same for one row of probabilities at a time."""

    def compute(self, batch: Batch) -> Floats:
        found = forecast(batch, self.reading)
        if isinstance(found, PerClass):
            return self.per_class(batch, found)
        values: Floats = self.binary(BATCHES)(*found)
        return values

    def row_reader(self, columns: dict[str, Column]) -> RowReader | None:
        rows = forecast_rows(columns, self.reading)
        if not isinstance(rows, BinaryRows):
            return rows and self.per_class_reader(rows)
        term, (score, is_true) = self.binary(ROWS), rows
        return lambda row: term(score(row), is_true(row))


@dataclass(frozen=True)
class Surprise(ForecastTerm):
    """-ln of the true class's probability."""

    def binary(self, way: Way) -> Step:
        if not self.reading.from_logits:
            likelihood, log = way.step(steps.likelihood), way.numpy(np.log)
            return lambda score, is_true: -log(likelihood(score, is_true))
        lesser, surprise = way.step(steps.lesser_log_odds), way.step(steps.binary_logit_surprise)
        exp, log1p = way.numpy(np.exp), way.numpy(np.log1p)
        return lambda logit, is_true: surprise(logit, is_true, log1p(exp(lesser(logit))))

    def per_class(self, batch: Batch, found: PerClass) -> Floats:
        own = _picked(found.scores, found.truth)
        if self.reading.from_logits:
            top, best_surprise = _top_and_surprise(found.scores)
            values = BATCHES.step(steps.logit_surprise)(top - own, best_surprise)
        else:
            values = self.binary(BATCHES)(own, np.ones(batch.size, bool))
        return np.asarray(values)

    def per_class_reader(self, rows: ClassRows) -> RowReader:
        surprise, table, label, column_of = self.binary(ROWS), *rows[:2], rows.columns.get

        def read(row: int) -> float:
            column = column_of(label(row))
            return surprise(0.0 if column is None else table[row, column], True)  # type: ignore[no-any-return]

        return read


@dataclass(frozen=True)
class SquaredDistance(ForecastTerm):
    """The sum over the classes of (probability - whether true)²."""

    def binary(self, way: Way) -> Step:
        distance = way.step(steps.binary_distance)
        if not self.reading.from_logits:
            return distance
        sigmoid = sigmoid_of(way)
        return lambda logit, is_true: distance(sigmoid(logit), is_true)

    def per_class(self, batch: Batch, found: PerClass) -> Floats:
        def measure(scores: Array, truth: Ints) -> tuple[Floats]:
            tile = probability_tile(scores, self.reading.from_logits)
            tiles.square_gaps(tile, truth)
            return (tiles.totals(tile),)

        return np.asarray(tiles.by_tiles(measure, *found)[0])

    def per_class_reader(self, rows: ClassRows) -> RowReader:
        table, label = rows[:2]

        @functools.lru_cache(maxsize=256)
        def arrangement(truth: Label) -> tuple[list[int | None], int]:
            classes = rows.classes_beside(truth)
            return [rows.columns.get(name) for name in classes], classes.index(truth)

        def read(row: int) -> float:
            columns, place = arrangement(label(row))
            scores = [0.0 if column is None else table[row, column] for column in columns]
            return steps.class_distance(scores, place)

        return read


@dataclass(frozen=True)
class IsMulticlass(ForecastTerm):
    """1 for a row that involves more than two classes, and 0 otherwise."""

    def binary(self, way: Way) -> Step:
        return lambda _score, is_true: 0.0 * is_true

    def per_class(self, batch: Batch, found: PerClass) -> Floats:
        keys = batch.columns[score_name(batch)].keys
        if keys is None or self.reading.classes is not None:
            return np.full(batch.size, float(found.scores.shape[1] > 2))
        # The columns include the truths of other rows, which must not count for this one.
        _, classes, truth = row_scores(batch, None, 0.0)
        places = batch.columns[score_name(batch)].places
        given = np.ones((batch.size, len(keys) + 1), bool)
        given[:, :-1], given[:, -1] = True if places is None else places >= 0, False
        position = {key: place for place, key in enumerate(keys)}
        own = np.array([position.get(label, -1) for label in classes])[truth]
        is_new = ~given[np.arange(batch.size), own]
        return np.asarray(given.sum(axis=1) + is_new > 2, np.float64)

    def per_class_reader(self, rows: ClassRows) -> RowReader:
        _, label, keys, classes = rows
        if classes is not None:
            is_multiclass = float(len(classes) > 2)
            return lambda _row: is_multiclass
        return lambda row: 1.0 if len(keys) + (label(row) not in keys) > 2 else 0.0
