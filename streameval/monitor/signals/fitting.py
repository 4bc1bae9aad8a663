"""Making a reference, from a span of the store or from rows that are given."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streameval.errors import InputError, warn
from streameval.inputs import times
from streameval.inputs.arguments import Arguments, select_arguments
from streameval.inputs.batch import Batch
from streameval.inputs.column import Column, Label
from streameval.inputs.containers import open_source
from streameval.inputs.form import Form, check_agreement
from streameval.inputs.groups import Key
from streameval.inputs.labels import labels
from streameval.inputs.models import by_model, spread
from streameval.inputs.needs import TRUTH, Need
from streameval.inputs.screening import screen
from streameval.messages import keyword
from streameval.monitor.kept.metrics import evidence_for, evidence_of, predictions_for
from streameval.monitor.kept.predictions import Output
from streameval.monitor.layouts import Layouts
from streameval.monitor.settings import Settings
from streameval.monitor.signals.calibration import MIN_ROWS_OF_A_CLASS, Calibration
from streameval.monitor.signals.distributions import Distribution, coarsened
from streameval.monitor.signals.estimates import BinaryTask
from streameval.monitor.signals.names import catalogue_of
from streameval.monitor.signals.reference import Baseline, Reference, Split, slice_name
from streameval.monitor.store.view import MonitorStore
from streameval.results.text import counted
from streameval.states.base import Spec
from streameval.states.bundle import Bundle, Layout
from streameval.states.histogram import Bins
from streameval.states.tally import ROWS

MIN_ROWS = 50
MAX_GROUPS = 1000  # of each split, the largest
_BINS_OF_A_GROUP = 256


@dataclass
class Sample:
    """One model's rows of reference: by key, the states of all predictions and of the labelled."""

    output: Output
    labelled_scores: Spec[Any] | None
    predicted: Mapping[Key, Bundle] = field(default_factory=dict)
    labelled: Mapping[Key, Bundle] = field(default_factory=dict)
    task: BinaryTask | None = None

    def baselines(self, form: Form) -> Iterator[tuple[str, Baseline]]:
        """Yield those of all rows, of the groups, and of each column of their key."""
        width = form.get("group_width")
        columns = [(place,) for place in range(width)] if isinstance(width, int) else []
        splits: list[Split] = [None, *[()] * bool(width), *columns]
        for split in splits:
            groups: dict[Key, list[Key]] = {}
            for key in self.predicted:
                own: Any = key[split[0]] if split and isinstance(key, tuple) else key
                groups.setdefault(None if split is None else own, []).append(key)
            sizes = {g: sum(self.predicted[k][ROWS].count for k in groups[g]) for g in groups}
            for group in sorted(groups, key=sizes.__getitem__, reverse=True)[:MAX_GROUPS]:
                if sizes[group] >= MIN_ROWS and (found := self._distribution(groups[group], split)):
                    yield slice_name(split, group), Baseline(found, self._fit(groups[group]))

    def _distribution(self, keys: Sequence[Key], split: Split) -> Distribution | None:
        parts = [self.predicted[key] for key in keys]
        found = Distribution.of(parts[0].layout.merged(parts), self.output)
        if found is None or split is None:
            return found
        return Distribution(found.size, coarsened(found.bins, _BINS_OF_A_GROUP), found.labels)

    def _fit(self, keys: Sequence[Key]) -> Calibration | None:
        if not (self.task and (spec := self.labelled_scores)):
            return None
        states = Layout((ROWS, spec)).merged(self.labelled[k] for k in keys if k in self.labelled)
        columns = states[spec].columns() or [Bins()]
        place = self.task.columns.index(self.task.labels[1]) if len(columns) > 1 else 0
        return Calibration.fit(columns[place], states[ROWS].count)


def _reference(
    settings: Settings, samples: Mapping[str | None, Sample], form: Form, wants_estimates: bool
) -> Reference:
    baselines = {
        (model or "", name): baseline
        for model, sample in samples.items()
        for name, baseline in sample.baselines(form)
    }
    if not baselines:
        raise InputError(f"a reference needs at least {MIN_ROWS} predictions")
    has_estimates = any(each.metric is not None for each in catalogue_of(settings).signals.values())
    is_binary = any(sample.task for sample in samples.values())
    is_fitted = any(each.calibration for each in baselines.values())
    if wants_estimates and has_estimates and is_binary and not is_fitted:
        warn(
            "this reference gives psi but no estimates, which need "
            f"{counted(MIN_ROWS_OF_A_CLASS, 'labelled row')} of each class"
        )
    return Reference({model or "": sample.task for model, sample in samples.items()}, baselines)


def _task(settings: Settings, columns: Mapping[str, Column], known: Sequence[Label]) -> Any:
    scores = columns["y_score" if "y_score" in columns else "y_pred"]
    return BinaryTask.of(catalogue_of(settings).output, scores, known)


def _check_predictions(settings: Settings) -> None:
    if not catalogue_of(settings).output.is_read:
        raise InputError("these metrics read no prediction, so a reference has no use")


def from_span(store: MonitorStore, start: Any, end: Any) -> Reference:
    """Take the panes that hold any moment from `start` up to `end`. None leaves an end open."""
    settings, grid = store.settings, store.settings.grid
    _check_predictions(settings)
    ends = {}
    if start is not None:
        ends["first"] = grid.pane_at(times.as_moment("start", start))
    if end is not None:
        ends["last"] = grid.pane_at(times.as_moment("end", end) - 1)
    if not ((panes := store.panes(**ends)) and store.shape):
        raise InputError("the store has no predictions from that span of time")
    first, last = panes[0].number, panes[-1].number
    predicted = store.predictions_by_group(first, last)
    # Until a pane has settled, the labels that have come may all be of one class.
    shown = zip(panes, map(store.is_shown, store.settled(panes)), strict=True)
    stop = next((pane.number for pane, is_shown in shown if not is_shown), last + 1)
    labelled = store.segments(stop - 1, stop - first) if stop > first else {}
    catalogue, samples = catalogue_of(settings), {}
    for model, columns in zip(settings.models, by_model(store.shape.columns), strict=True):
        samples[model] = Sample(
            catalogue.output,
            evidence_for(catalogue.metrics).labelled_scores,
            {key: states[model] for key, states in predicted.items()},
            {k: evidence_of(settings.evidence, rows.states, model) for k, rows in labelled.items()},
            _task(settings, columns, store.shape.labels),
        )
    return _reference(
        settings, samples, store.form, wants_estimates=any(pane.matched for pane in panes)
    )


def from_rows(settings: Settings, known: Form, calls: Sequence[dict[str, Any]]) -> Reference:
    """Take the arguments of calls of `update`, of which the truth may be left out."""
    _check_predictions(settings)
    given = {name for call in calls for name, value in call.items() if value is not None}
    if not given & {"y_pred", "y_score"}:
        raise InputError(
            "a reference needs predictions: " + keyword("y_pred") + " or " + keyword("y_score")
        )
    models, form, samples = [model for model in settings.models if model], Form(), {}
    each_model = zip(
        *(by_model(spread(call, models) if models else call) for call in calls), strict=True
    )
    for model, own in zip(settings.models, each_model, strict=True):
        samples[model] = _sample_of(settings, own, given, form)
    check_agreement(known, form)
    return _reference(settings, samples, form, wants_estimates="y_true" in given)


def _sample_of(
    settings: Settings, calls: Sequence[dict[str, Any]], given: set[str], form: Form
) -> Sample:
    metrics, has_truth, by_group = (
        catalogue_of(settings).metrics,
        "y_true" in given,
        "group" in given,
    )
    if "y_pred" not in given:  # predicted labels add nothing to scores
        metrics = [each for each in metrics if Need.SCORES in each._layout.needs] or metrics
    predictions, evidence = predictions_for(metrics), evidence_for(metrics)
    needs = predictions.output.needs | {*[Need.GROUP] * by_group}
    kept = [Layouts(predictions), *[Layouts(evidence)] * has_truth]
    states, seen = [layouts.of(by_group).empty() for layouts in kept], set[Label]()
    sample = Sample(predictions.output, evidence.labelled_scores)
    for batch in _batches(settings, calls, needs if has_truth else needs - TRUTH, form):
        for metric in metrics if has_truth else ():  # they refuse what they would in a window
            metric._layout.read(batch)
        for bundle in states:
            bundle.add(bundle.layout.read(batch))
        if has_truth and sample.labelled_scores and batch.columns["y_true"].values.ndim == 1:
            seen |= _labels_in(batch)
            sample.task = _task(settings, batch.columns, sorted(seen))
    parts: list[dict[Key, Bundle]] = [
        dict(bundle[layouts.groups].in_order()) if by_group else {None: bundle}
        for layouts, bundle in zip(kept, states, strict=True)
    ]
    sample.predicted, sample.labelled = parts[0], parts[-1] if has_truth else {}
    return sample


def _batches(
    settings: Settings, calls: Sequence[dict[str, Any]], needs: frozenset[Need], form: Form
) -> Iterator[Batch]:
    """Yield the rows that count, and add their form to that of the others."""
    options, meanings = settings.metric._options, settings.metric._layout.meanings
    for call in calls:
        selected = select_arguments(call, needs)
        if not needs & TRUTH:  # `Arguments` counts the rows by the truth
            first = next(name for name in ("y_pred", "y_score") if name in selected)
            size = (open_source(first, selected[first]).shape or (1,))[0]
            selected = {"y_true": np.zeros(size, bool)} | selected
        for batch in Arguments(selected, needs, options, meanings).batches():
            if not needs & TRUTH:
                del batch.columns["y_true"]
            if (batch := screen(batch, options, needs | TRUTH)).size:
                yield batch
                check_agreement(form, batch.form)
                form |= batch.form


def _labels_in(batch: Batch) -> set[Label]:
    truth = labels(batch, "y_true")
    codes = np.unique(truth.codes).tolist()
    return {code if truth.names is None else truth.names[code] for code in codes}
