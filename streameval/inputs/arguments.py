"""From the arguments of one `update` call to batches of bounded size."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from streameval.errors import InputError, RaggedRows, refusal
from streameval.inputs.batch import Batch
from streameval.inputs.candidates import open_candidates
from streameval.inputs.column import MAX_COLUMNS, Column
from streameval.inputs.containers import Source, open_source
from streameval.inputs.form import Form
from streameval.inputs.groups import split_keys
from streameval.inputs.labels import ONE_HOT
from streameval.inputs.lists import lists_of
from streameval.inputs.mappings import with_integer_keys
from streameval.inputs.models import PREDICTIONS, by_model, is_of_a_model
from streameval.inputs.needs import (
    ARGUMENTS,
    PREDICTION,
    TRUTH,
    Need,
    RowOptions,
    argument_of,
    is_key,
)
from streameval.inputs.order import check_order
from streameval.inputs.scores import ScoreMeaning
from streameval.inputs.sequences import flattening, open_with_tags
from streameval.messages import keyword, message_of, remedy, subject

CHUNK_ROWS = 2**17  # a few columns of this length stay in cache between passes
SCORED_CHUNK_ROWS = 2**19  # a histogram passes over all its bins for each chunk
GROUPED_CHUNK_ROWS = 2**20  # each group costs a Python call a chunk
CHUNK_VALUES = 2**22

_WITH_CONSUMERS = {name: argument for name, argument in ARGUMENTS.items() if argument.consumer}


class Keywords(TypedDict, total=False):
    """The arguments of `update` that go by name only."""

    y_score: Any
    sample_weight: Any
    X: Any
    group: Any
    time: Any
    unit: Any
    id: Any
    labels: Any


def add_keywords(given: dict[str, Any], keywords: Keywords, needs: Set[Need]) -> None:
    """Add the arguments that came by name. None means not given, or a missing key or time."""
    for name, value in keywords.items():
        if name not in Keywords.__optional_keys__ or (
            name == "labels" and Need.FEATURES not in needs
        ):
            raise InputError("update() has no argument " + keyword(f"{name}="))
        if value is None:
            if name != "labels" and ARGUMENTS[name].places_rows and ARGUMENTS[name].needs & needs:
                given[name] = math.nan
        elif name != "labels":
            given[name] = value
        elif given.setdefault("y_pred", value) is not value:
            raise InputError(subject("labels", "the labels") + " are given twice")


def select_arguments(given: dict[str, Any], needs: Set[Need]) -> dict[str, Any]:
    """Keep the arguments that will be read. None stands for a missing value in those."""
    if of_models := {name: name.partition(":")[0] for name in given if is_of_a_model(name)}:
        others = {name: value for name, value in given.items() if name not in of_models}
        chosen = select_arguments(others | dict.fromkeys(of_models.values(), True), needs)
        own = {name: given[name] for name, argument in of_models.items() if argument in chosen}
        return {name: v for name, v in chosen.items() if name not in of_models.values()} | own
    given = {name: value for name, value in given.items() if value is not None}
    if Need.FEATURES in needs and not needs & TRUTH and "y_true" in given:
        # update(X, labels) or update(labels, X=X)
        given.setdefault("y_pred" if "X" in given else "X", given["y_true"])
        if given["y_true"] is given["X"] or given["y_true"] is given.get("y_pred"):
            del given["y_true"]
    wanted = ["y_true"] if needs & TRUTH else []
    has_scores = "y_score" in given
    if Need.SCORES in needs:
        wanted.append("y_score" if has_scores else "y_pred")
        if has_scores and not needs & PREDICTION:
            given.pop("y_pred", None)
    if Need.PREDICTED_VALUES in needs:
        wanted.append("y_pred")
    if Need.PREDICTED_LABELS in needs:
        wanted.append("y_score" if has_scores and "y_pred" not in given else "y_pred")
    for name, argument in _WITH_CONSUMERS.items():
        if name == "X" and name not in given and Need.OPTIONAL_FEATURES in needs:
            continue
        if argument.needs & needs:
            if name not in given:
                raise InputError(keyword(f"{name}=") + f" is required, for {argument.consumer}")
            wanted.append(name)
        elif name in given:
            raise InputError(
                "nothing here reads " + keyword(f"{name}=") + f"; it is for {argument.consumer}"
            )
    if "sample_weight" in given:
        wanted.append("sample_weight")
    for name in given:
        if name not in wanted:
            hint = remedy("a label metric reads scores with " + keyword("threshold="))
            raise InputError(
                "nothing here reads " + keyword(name) + (hint if name == "y_score" else "")
            )
    return {name: given.get(name) for name in wanted}


class Arguments:
    """The arguments of one call, with their shapes checked against each other."""

    def __init__(
        self,
        selected: dict[str, Any],
        needs: Set[Need],
        options: RowOptions,
        meanings: Sequence[ScoreMeaning] = (),
    ) -> None:
        self.form: Form = {}
        self._options = options
        lead = "y_true" if "y_true" in selected else "X"
        flattens = lead == "y_true" and (options.flatten or options.class_axis is not None)
        opened: Callable[[str, Any], Source] = open_source
        if Need.INDICATORS in needs and not flattens:
            opened = functools.partial(open_with_tags, meanings=meanings)
        if Need.CANDIDATES in needs:
            opened = open_candidates
        try:
            sources = {lead: opened(lead, selected[lead])}
        except RaggedRows as error:
            if lead != "y_true" or not (lists := lists_of(selected[lead])):
                raise
            if not flattens:
                advice = (
                    "for a row an item, pass flatten=True; for lists of tag names, multilabel=True"
                )
                if Need.INDICATORS in needs:
                    advice = "pass integer tags as sets, since lists of numbers are indicators"
                raise InputError(message_of(error) + remedy(advice)) from None
            opened = flattening(lists, selected, options.missing == "skip")
            sources = {lead: opened(lead, selected[lead])}
            if (options.class_axis or 0) > 1:  # two axes have become one
                self._options = replace(options, class_axis=(options.class_axis or 0) - 1)
        shape = sources[lead].shape
        self._length = shape[0] if shape else 1
        self._inner = shape[1:] if flattens else ()  # the axes of one example
        for name, value in selected.items():
            if value is None and shape:
                raise refusal(name, "is required")
            if is_key(name):
                for part, keys in split_keys(name, value, not shape, self.form).items():
                    sources[part] = opened(part, keys)
            elif name != lead:
                sources[name] = opened(name, value)
        self._sources = sources
        self.names = frozenset(sources)
        self.size = self._length * math.prod(self._inner)
        try:
            self._class_axes = {name: self._check(name, lead) for name in sources}
            for own, values in zip(*map(by_model, (sources, selected)), strict=True):
                if self.size and all(values.get(name, 0) is not None for name in PREDICTIONS):
                    self._check_shared_scores(own, needs)
        except InputError:
            if Need.TRUE_LABELS in needs:
                self._check_order()
            raise
        widest = max(math.prod(source.shape[1:]) for source in sources.values())
        self.most_values = self._length * max(1, widest)  # in any one argument
        rows = SCORED_CHUNK_ROWS if Need.SCORES in needs else CHUNK_ROWS
        rows = GROUPED_CHUNK_ROWS if Need.GROUP in needs else rows
        self._step = max(
            1, min(rows // max(1, math.prod(self._inner)), CHUNK_VALUES // max(1, widest))
        )

    @property
    def is_one_batch(self) -> bool:
        """Whether all rows fit in one batch."""
        return self._length <= self._step

    def batches(self) -> Iterator[Batch]:
        """Convert the rows a chunk at a time."""
        rows_each = math.prod(self._inner)
        for start in range(0, self._length if self.size else 0, self._step):
            stop = min(start + self._step, self._length)
            columns = {name: self._read(name, start, stop) for name in self._sources}
            if "y_true" in columns and columns["y_true"].names is None:
                columns = {name: with_integer_keys(each) for name, each in columns.items()}
            yield Batch(columns, self.form, range(start * rows_each, stop * rows_each))

    def _check(self, name: str, lead: str) -> int | None:
        """Check one argument's shape, and return its class axis if it has one."""
        source = self._sources[name]
        shape, lead_shape = source.shape, self._sources[lead].shape
        argument = argument_of(name)
        per_example = argument.is_per_example
        if source.is_mapping and not argument.has_classes:
            raise refusal(name, "cannot be a mapping")
        if not shape and argument.places_rows:
            return None
        axis = self._options.class_axis
        has_classes = argument.has_classes and len(shape) == len(self._inner) + 2
        if has_classes and axis is not None and not source.is_mapping:
            if not -len(shape) <= axis < len(shape) or axis % len(shape) == 0:
                raise InputError(
                    f"class_axis={axis} is no class axis of "
                    + keyword(name)
                    + f", of shape {shape}"
                )
            axis %= len(shape)
            row_shape, width = shape[:axis] + shape[axis + 1 :], shape[axis]
        elif self._inner and not (per_example and len(shape) == 1):
            axis, row_shape, width = None, shape, 1
        elif len(shape) > 2:
            advice = (
                "with more than two axes, pass class_axis= for per-class scores or flatten=True"
            )
            raise refusal(name, f"has the shape {shape}" + remedy(advice))
        else:
            axis, row_shape, width = None, shape[:1] or (1,), math.prod(shape[1:])
        expected = (self._length, *self._inner)
        if row_shape != expected and not (per_example and row_shape == expected[:1]):
            hint = (
                remedy("per-class scores need class_axis=") if has_classes and self._inner else ""
            )
            raise refusal(
                lead, f"has the shape {lead_shape} and " + subject(name) + f" has {shape}" + hint
            )
        if self._length and not source.is_mapping and not 1 <= width <= MAX_COLUMNS:
            raise refusal(name, f"has {width} columns; it may have 1 to {MAX_COLUMNS:,}")
        if per_example and width != 1:
            raise refusal(name, f"must have one value a row, but has the shape {shape}")
        return axis

    def _check_order(self) -> None:
        sources = by_model(self._sources)[0]
        name = "y_pred" if "y_pred" in sources else "y_score"
        pair = [sources.get(each) for each in ("y_true", name)]
        if firsts := [s.read(0, min(8, (s.shape or (1,))[0])) for s in pair if s and all(s.shape)]:
            check_order(firsts[0], name, firsts[-1])

    def _check_shared_scores(self, sources: dict[str, Source], needs: Set[Need]) -> None:
        """One argument serves as both labels and scores only if it has a score a class."""
        if Need.SCORES not in needs or Need.PREDICTED_LABELS not in needs:
            return
        if "y_pred" in sources and "y_score" in sources:
            return
        scores = sources.get("y_pred") or sources["y_score"]
        values_a_row = math.prod(scores.shape) // self.size
        single_truth = "y_true" not in sources or math.prod(sources["y_true"].shape) == self.size
        if not scores.is_mapping and not (values_a_row > 1 and single_truth):
            if values_a_row > 1 and Need.INDICATORS not in needs:
                problem = "has several columns where one label a row is expected"
                raise refusal("y_true", problem + remedy(ONE_HOT))
            both = "pass " + keyword("y_pred") + " and " + keyword("y_score")
            advice = remedy(both + ", or give the label metrics a " + keyword("threshold="), ": ")
            raise InputError("these metrics need both labels and scores" + advice)

    def _read(self, name: str, start: int, stop: int) -> Column:
        source, axis = self._sources[name], self._class_axes[name]
        rows = (stop - start) * math.prod(self._inner)
        column = source.read(start, stop) if source.shape else source.read(0, 1)
        if axis is not None:
            column = column.rearranged(
                lambda values: np.moveaxis(values, axis, -1).reshape(rows, -1)
            )
        elif self._inner:
            column = column.rearranged(np.ravel)
        if len(column) < rows:
            repeats = rows // len(column)
            column = column.rearranged(lambda values: np.repeat(values, repeats, axis=0))
        if column.values.shape[1:] == (1,) and not source.is_mapping:
            column = column.rearranged(np.ravel)
        return column
