"""Rules that watch each row's loss with one of river's change detectors.

A detector is never stored, since that would take a pickle. The newest losses are, and a
process that has not seen them replays them through a new detector.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from streameval.arrays import Floats
from streameval.errors import FormatError, InputError
from streameval.extras import needs_extra
from streameval.inputs import labels, scores
from streameval.inputs.batch import Batch, numbers, outputs
from streameval.inputs.needs import Need
from streameval.messages import keyword
from streameval.monitor.alerts.events import Change
from streameval.monitor.settings import Settings
from streameval.monitor.store import records
from streameval.monitor.store.shape import screened
from streameval.monitor.store.view import MonitorStore
from streameval.results.text import counted, number_text
from streameval.states.sums.forecasts import probabilities

MEMORY = 20_000  # the losses that a detector is warmed with, and a change is placed within
MAX_BACKLOG = 2**20
_MIN_RECOVERY = 500
_STEP = 100  # recovery is tested at these multiples, so batching cannot change the outcome


def _detectors() -> dict[str, Any]:
    with needs_extra("monitor"):
        from river import base, drift
    found = {n: getattr(module, n) for module in (drift, drift.binary) for n in module.__all__}
    kinds = (base.DriftDetector, base.BinaryDriftDetector)
    return {n: cls for n, cls in found.items() if isinstance(cls, type) and issubclass(cls, kinds)}


@dataclass
class Watcher:
    """A detector in this process, the next loss that it needs, and where it saw changes."""

    detector: Any = None
    position: int = -1
    changes: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Drift:
    """A rule as stored: the detector's class and its parameters."""

    detector: str
    parameters: dict[str, Any]

    @staticmethod
    def checked(settings: Settings, detector: Any) -> "Drift":
        """Make a rule from a user's detector, taking only its configuration."""
        if settings.default_label is not None:
            raise InputError(
                "with " + keyword("default_label=") + " a detector would see only the rows "
                "that are reported, and no false positive; hold a metric to a limit instead"
            )
        known = _detectors()
        detector = known["ADWIN"]() if detector is None else detector
        name = type(detector).__name__
        if known.get(name) is not type(detector):
            raise InputError(
                f"the detector must be one of river's {sorted(known)}, such as ADWIN()"
            )
        is_error = not {Need.PREDICTED_VALUES} & settings.needs and (
            Need.PREDICTED_LABELS in settings.needs or _meaning(settings).threshold is not None
        )
        if ".binary." in type(detector).__module__ and not is_error:
            raise InputError(f"{name} reads right and wrong, and these metrics predict no label")
        given = detector._get_params().items()
        return Drift(name, {k: v for k, v in given if isinstance(v, int | float | str | None)})

    def start(self, store: MonitorStore) -> dict[str, Any]:
        """Return the progress of a new rule, which reads the losses from now on."""
        position = store.ledger.losses or 0
        return {"first": position, "seen": position, "since": position, "rise": None}

    def judge(
        self, store: MonitorStore, progress: dict[str, Any], watcher: Watcher
    ) -> Iterator[Change]:
        """Update the progress with the losses that it has not seen, and yield what changed."""
        seen = progress["seen"]
        start, kept = _read(store, max(progress["first"], seen - MEMORY))
        panes, losses = kept.T
        stop = progress["seen"] = start + len(losses)
        changes = self._detect(watcher, start, losses, seen)
        steps = range(max(seen, start) // _STEP * _STEP + _STEP, stop + 1, _STEP)
        for position in sorted({*changes, *steps}):
            first = max(progress["since"], position - MEMORY, start)
            moment = store.settings.grid.start(int(panes[position - start - 1]) + 1)
            recent = losses[first - start : position - start]
            if progress["rise"]:
                before, after, needed = progress["rise"]
                if position % _STEP or len(recent) < needed:
                    continue
                if (mean := float(recent[-needed:].mean())) <= before + (after - before) / 4:
                    progress.update(rise=None, since=position - needed)
                    message = f"the mean loss is back to {number_text(mean)}"
                    yield Change(False, None, mean, moment, message)
            elif position in changes and len(recent) > 1:
                split = _likeliest_change(recent)
                before, after = float(recent[:split].mean()), float(recent[split:].mean())
                progress["since"] = first + split
                if after > before:
                    # Enough rows that the rise is eight standard errors of their mean.
                    needed = math.ceil(min(MEMORY, (8 * recent.std() / (after - before)) ** 2))
                    progress["rise"] = [before, after, max(_MIN_RECOVERY, needed)]
                    message = (
                        f"{self.detector} found that the mean loss rose from {number_text(before)} "
                        f"to {number_text(after)} in {counted(len(recent) - split, 'row')}"
                    )
                    yield Change(True, None, after, moment, message)

    def _detect(self, watcher: Watcher, start: int, losses: Floats, seen: int) -> set[int]:
        if watcher.position < start or watcher.detector is None:
            if (cls := _detectors().get(self.detector)) is None:
                raise FormatError(f"this version of river has no detector {self.detector!r}")
            watcher.detector, watcher.position, watcher.changes = cls(**self.parameters), start, []
        detector = watcher.detector
        reads_successes = self.detector == "FHDDM"  # it looks for a fall in the share of ones
        for loss in losses[watcher.position - start :].tolist():
            detector.update(1 - loss if reads_successes else loss)
            watcher.position += 1
            if detector.drift_detected:
                watcher.changes.append(watcher.position)
        watcher.changes = [position for position in watcher.changes if position > seen]
        return set(watcher.changes)


def _likeliest_change(losses: Floats) -> int:
    """Return the split between two means that leaves the least squared error."""
    sizes = np.arange(1, len(losses))
    sums = np.cumsum(losses - losses.mean())[:-1]
    return int(np.argmax(np.abs(sums) / np.sqrt(sizes * (len(losses) - sizes)))) + 1


def _read(store: MonitorStore, start: int) -> tuple[int, Floats]:
    """Return (pane, loss) rows from a position on, and that position: later, if some are gone."""
    pieces = store.tables.pieces("losses", start + 1)
    losses = np.frombuffer(b"".join(piece for *_, piece in pieces), "<f8").reshape(-1, 2)
    first = (store.ledger.losses or 0) - len(losses)
    return max(first, start), losses[max(0, start - first) :]


def keep_losses(store: MonitorStore, rows: Floats) -> None:
    """Append the losses of newly matched rows, if a rule reads them."""
    ledger = store.ledger
    if ledger.losses is None or not len(rows) or not store.shape:
        return
    columns = store.settings.columns_of(store.settings.models[0], store.columns(rows))
    batch = screened(store.settings, columns, store.form)
    if batch.size:
        ledger.losses += batch.size
        losses = _losses(store.settings, batch).reshape(batch.size, -1).mean(axis=1)
        piece = np.column_stack([rows[batch.origin, records.PANE], losses]).astype("<f8").tobytes()
        store.tables.put_piece("losses", ledger.losses, 0, piece)
        forgotten = max(ledger.losses_seen, ledger.losses - MAX_BACKLOG) - MEMORY
        store.tables.delete_pieces("losses", last=forgotten)


def _meaning(settings: Settings) -> scores.ScoreMeaning:
    """Ask the first spec that predicts labels, or else the first of all."""
    on_scores = sorted(settings.meanings(Need.SCORES), key=lambda each: each.threshold is None)
    return [*settings.meanings(Need.PREDICTED_LABELS), *on_scores, scores.ScoreMeaning()][0]


def _losses(settings: Settings, batch: Batch) -> Any:
    """Return the absolute error, whether the label is wrong, or the squared error of a score."""
    meaning, has_labels = _meaning(settings), Need.PREDICTED_LABELS in settings.needs
    classes, positive = meaning.classes, meaning.pos_label
    if Need.PREDICTED_VALUES in settings.needs:
        return np.abs(outputs(batch, "y_true") - outputs(batch, "y_pred")).clip(max=1e100)
    if meaning.multilabel:
        truth = labels.indicators(batch, "y_true")
        score = numbers(batch, "y_pred" if has_labels else scores.score_name(batch))
    elif has_labels or not scores.is_binary(batch, classes, positive):
        true, predicted = labels.true_labels(batch), scores.predicted_labels(batch, classes, False)
        if true.names is None:
            return true.codes != predicted.codes
        return true.codes != predicted.positions_in(true.names)
    else:
        truth = labels.is_positive(batch, positive)
        score = scores.positive_scores(batch, classes, positive, 0.0)
        if meaning.from_logits:
            as_binary = replace(meaning, pos_label=1 if positive is None else positive)
            with np.errstate(all="ignore"):
                score = probabilities(batch, as_binary).scores
    if meaning.threshold is not None:
        return truth != (score.reshape(truth.shape) >= meaning.threshold)
    return (truth - score.reshape(truth.shape).clip(0, 1)) ** 2
