"""Checking one half of a row before the other half is known.

The first predictions leave an example of a whole row. From then on, each half is put to the
metric beside the example's other half, so the monitor refuses exactly what the metric would.
"""

import dataclasses
import functools
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from streameval.accumulator import Accumulator
from streameval.errors import InputError, MetricWarning, refusal
from streameval.inputs import labels
from streameval.inputs.batch import Batch, raw_numbers, width_of
from streameval.inputs.column import MAX_EXACT_FLOAT, Column, Label
from streameval.inputs.form import Form, check_agreement, without_notes
from streameval.inputs.mappings import with_own_keys
from streameval.inputs.models import by_model, gathered
from streameval.inputs.needs import Need
from streameval.inputs.screening import missing_values
from streameval.messages import keyword, message_of, remedy, subject
from streameval.monitor.arguments import Columns, read_labels, repeated
from streameval.monitor.join.mappings import named_labels
from streameval.monitor.settings import Settings
from streameval.monitor.store.shape import Shape, as_call, check_rows, screened

_TRIALS = 1000  # rows before the accumulator that tries them is emptied
_REMEMBERED = 256  # sets of labels that have passed, and labels in each
_MULTICLASS = 3  # a metric that takes this many labels takes any number


def probed(settings: Settings, rows: Iterable[dict[str, Any]]) -> Accumulator[Any]:
    """Return the metric with these whole rows."""
    probe = settings.metric.fresh()
    for row in rows:
        probe.update(**_as_arguments(settings, as_call(row)))
    return probe


def form_of(probe: Accumulator[Any]) -> Form:
    """Return what a probe's rows settle. Its units were hashes, and say nothing of the real."""
    form = without_notes(probe._snapshot().form)
    return {aspect: value for aspect, value in form.items() if not aspect.startswith("unit")}


def _as_arguments(settings: Settings, row: dict[str, Any]) -> dict[str, Any]:
    """Rows keep their scores when the last metric that read them is dropped."""
    given = gathered(row, models) if (models := settings.metric._layout.models) else row
    if Need.SCORES in settings.needs or "y_pred" not in given:
        return given
    return {name: value for name, value in given.items() if name != "y_score"}


def _predicted_labels(columns: Iterable[str]) -> list[str]:
    """Name each model's column of y_pred."""
    return [name for name in columns if name.startswith("y_pred")]


def first_shape(settings: Settings, columns: Columns) -> Shape:
    """Make the example from the first complete prediction and any truth that suits it."""
    batch = screened(settings, columns, {})
    if not batch.size:
        raise InputError(
            subject(next(iter(columns)), "the first predictions")
            + " set the shape of all, so one must be complete"
        )
    example = {}
    for name, column in batch[:1].columns.items():
        if name != "sample_weight":
            value = column.item(0) if column.names else np.nan_to_num(column.item(0)).tolist()
            example[name] = (
                value if column.keys is None else dict(zip(column.keys, value, strict=True))
            )
    errors = []
    for truth in _possible_truths(settings, by_model(example)[0]):
        row = {**example, "y_true": np.asarray(truth).tolist()}
        try:
            probe = probed(settings, [row])
        except InputError as error:
            errors.append(error)
            continue
        if probe.count:
            return Shape(row, form_of(probe), [])
    raise errors[0]


def _possible_truths(settings: Settings, example: dict[str, Any]) -> Iterator[Any]:
    prediction = next((value for name, value in example.items() if name != "unit"), 0)
    meanings = settings.meanings(Need.TRUE_LABELS)
    if Need.TRUE_VALUES in settings.needs or any(meaning.multilabel for meaning in meanings):
        ones = np.ones(len(prediction) if isinstance(prediction, dict) else np.shape(prediction))
        yield from (ones, ones / ones.size)  # the latter for soft labels
    yield from named_labels(settings)
    yield from (label for value in example.values() if isinstance(value, dict) for label in value)
    if isinstance(example.get("y_pred"), str):
        yield from (example["y_pred"], "")
    yield from (1, 0)


def check_half(settings: Settings, shape: Shape, columns: Columns) -> list[Label]:
    """Raise unless the metric takes these predictions or labels. Return the labels now known."""
    size = len(next(iter(columns.values())))
    is_truth = "y_true" in columns
    expected = ["y_true"] if is_truth else [name for name in shape.example if name != "y_true"]
    if columns.keys() - {"sample_weight"} != set(expected):
        names = functools.reduce(lambda a, b: a + " and " + b, map(subject, expected))
        raise InputError("the first predictions had " + names + "; all must")
    for name in expected:
        _check_like(name, columns[name], shape.columns[name])
    if size == 1 and _is_routine(settings, shape, columns):
        return shape.labels
    others = {n: repeated(column, size) for n, column in shape.columns.items() if n not in columns}
    batch = check_rows(settings, others | columns, shape.form)
    known = shape.labels
    for name in ["y_true"] if is_truth else _predicted_labels(columns):
        if batch.size and _has_labels(settings, name, batch):
            known = _with_labels(settings, shape, known, batch, name)
    return known


def _with_labels(
    settings: Settings, shape: Shape, earlier: list[Label], batch: Batch, name: str
) -> list[Label]:
    found = labels.labels(batch, name)
    codes = set(found.codes.tolist())
    if max(map(abs, codes)) >= MAX_EXACT_FLOAT:
        large = np.abs(found.codes.astype(np.float64)) >= MAX_EXACT_FLOAT
        batch.refuse(
            name, large, "a monitor keeps integer labels below 2**53" + remedy("use strings")
        )
    if len(earlier) >= _MULTICLASS or Need.PREDICTED_LABELS not in settings.needs:
        return earlier
    known = sorted({*earlier, *(found.names[c] if found.names else c for c in codes)})
    if len(known) > len(earlier):
        check_label_set(settings, shape, name, known[: _MULTICLASS + 1])
    return known[:_MULTICLASS]


def check_labels(settings: Settings, shape: Shape, truth: Column) -> None:
    """Do the same for labels. Calls mostly bring the same few, which are checked once."""
    distinct = None
    if Need.TRUE_LABELS in settings.needs and truth.values.ndim == 1 and truth.absent is None:
        values = (truth.values if len(truth) == 1 else np.unique(truth.values)).tolist()
        distinct = (truth.values.dtype, *(truth.names[v] if truth.names else v for v in values))
    elif len(truth) == 1 and _is_routine_value(settings, shape, truth):
        return
    if distinct is None or settings.accepted_labels.get(distinct) is not shape:
        check_half(settings, shape, {"y_true": truth})
    if distinct and len(distinct) < _REMEMBERED > len(settings.accepted_labels):
        settings.accepted_labels[distinct] = shape


def _is_routine_value(settings: Settings, shape: Shape, truth: Column) -> bool:
    is_number = truth.kind == "numbers" and truth.values.ndim == 1 and truth.absent is None
    if Need.TRUE_LABELS in settings.needs or not is_number or shape.widths[1] > 1:
        return False
    others = {name: value for name, value in shape.example.items() if name != "y_true"}
    return _passes_trial(settings, truth.item(0), others)


def _is_routine(settings: Settings, shape: Shape, columns: Columns) -> bool:
    """Put a single prediction to an accumulator, whose short path for rows is far quicker."""
    if "y_true" in columns or any(
        (c.values.ndim > 1 and c.keys is None) or c.absent is not None for c in columns.values()
    ):
        return False
    if all(_is_safe_mapping(settings, name, column) for name, column in columns.items()):
        return True
    row = {name: _as_given(column) for name, column in next(with_own_keys(columns)).items()}
    for name in _predicted_labels(row) if Need.PREDICTED_LABELS in settings.needs else ():
        if type(label := row[name]) is not dict and label not in shape.labels:
            is_small = isinstance(label, str) or abs(label or 0) < MAX_EXACT_FLOAT
            if len(shape.labels) < _MULTICLASS or not is_small:
                return False
    return _passes_trial(settings, shape.example["y_true"], row)


def _passes_trial(settings: Settings, truth: Any, row: dict[str, Any]) -> bool:
    if next(settings.trials) % _TRIALS == 0:
        settings.trial.reset()
    try:
        settings.trial.update(
            [truth] if type(truth) is list else truth, **_as_arguments(settings, row)
        )
    except InputError:
        return False
    return True


def _is_safe_mapping(settings: Settings, name: str, column: Column) -> bool:
    """Tell whether a row has all the example's keys, with scores that every spec accepts."""
    layout = settings.metric._layout
    is_whole = column.keys and (column.places is None or column.places.min() >= 0)
    if not (is_whole and layout.checks_arguments_apart):
        return False
    low, high = layout.safe_range(name)
    return all(low <= score <= high for score in column.values[0].tolist())


def _as_given(column: Column) -> Any:
    value = column.item(0)
    return value if column.keys is None else dict(zip(column.keys, value, strict=True))


def _has_labels(settings: Settings, name: str, batch: Batch) -> bool:
    need = Need.TRUE_LABELS if name == "y_true" else Need.PREDICTED_LABELS
    return need in settings.needs and name in batch.columns and batch.columns[name].values.ndim == 1


def _check_like(name: str, column: Column, example: Column) -> None:
    if (width := width_of(column.values)) != (expected := width_of(example.values)):
        raise refusal(name, f"has {width} column(s), and this monitor's rows have {expected}")
    if column.keys != example.keys:
        raise refusal(name, "is no mapping, and this monitor's rows are {label: score}")
    if column.kind != example.kind and not missing_values(column).all():
        raise refusal(name, f"holds {column.kind}, and this monitor's rows have {example.kind}")


def check_label_set(settings: Settings, shape: Shape, name: str, known: list[Label]) -> None:
    """A binary metric objects to a third label only in `result()`, which would be too late."""
    predicted = _predicted_labels(shape.example)
    names = ["y_true", *(n for n in predicted if not isinstance(shape.example[n], list | dict))]
    try:
        with warnings.catch_warnings(action="ignore", category=MetricWarning):
            rows = (shape.example | dict.fromkeys(names, label) for label in known)
            probed(settings, rows).result()
    except InputError as error:
        raise refusal(name, f"would make the labels {known}: " + message_of(error)) from None


def with_predictions(settings: Settings, shape: Shape, columns: Columns, key_form: Form) -> Shape:
    """Check predictions, and return the shape with what they add to it.

    Labels add nothing, so a wrong one cannot make the monitor refuse right ones.
    """
    known = check_half(settings, shape, columns)
    check_agreement(shape.form, key_form)
    if known == shape.labels and key_form.keys() <= shape.form.keys():
        return shape
    return dataclasses.replace(shape, form=shape.form | key_form, labels=known)


def check_early_labels(settings: Settings, truth: Column) -> None:
    """Check what can be checked of labels that come before any prediction."""
    batch = screened(settings, {"y_true": truth}, {})
    if not batch.size:
        return
    if Need.TRUE_VALUES in settings.needs:
        raw_numbers(batch, "y_true")
    elif any(meaning.multilabel for meaning in settings.meanings(Need.TRUE_LABELS)):
        labels.indicators(batch, "y_true")
    elif labels.true_labels(batch).names:
        for meaning in settings.meanings(Need.SCORES):
            if not meaning.classes:
                labels.is_positive(batch, meaning.pos_label)


def check_default(settings: Settings, shape: Shape | None = None) -> None:
    """Check the default label as any other, by what the predictions have shown so far."""
    if settings.default_label is None:
        return
    try:
        truth = read_labels(settings, settings.default_label, 1, True)
        if shape:
            check_half(settings, shape, {"y_true": truth})
        else:
            check_early_labels(settings, truth)
    except InputError as error:
        default = keyword("default_label=", repr(settings.default_label))
        what = "these predictions" if shape else "the metrics"
        raise InputError(default + f" does not suit {what}: " + message_of(error)) from None
