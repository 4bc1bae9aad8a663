"""Counting the confusion table on the device, for updates with far more rows than cells."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from streameval.errors import InputError
from streameval.feeding.contents import Contents
from streameval.feeding.device.plans import Plan, Reduced, Staged
from streameval.feeding.intake import Intake
from streameval.inputs import negatives
from streameval.inputs.form import Form
from streameval.states.label_pairs import LabelPairs, ThresholdPairs
from streameval.states.pairs import PairCounts
from streameval.states.tally import ROWS

MIN_ROWS = 2**16  # below this, the extra kernel launches cost more than the transfer saves
_MAX_TABLES = 1024
_MAX_COUNTERS = 2**20


def counted(plan: Reduced, intake: Intake) -> Plan | None:
    """Return a plan that stages counts, if one table of unweighted rows is all there is."""
    specs = [spec for spec in intake.layout.specs if spec != ROWS]
    is_plain = len(plan.arguments) == 2 and not isinstance(intake.options.ignore_label, str)
    is_dense = plan.rows >= max(MIN_ROWS, plan.width**2)
    if not (len(specs) == 1 and is_plain and is_dense and plan.is_on_one_device):
        return None
    [spec] = specs
    if plan.axis is None:
        suits = type(spec) is ThresholdPairs and spec == ThresholdPairs(spec.threshold)
    else:
        suits = spec == LabelPairs()
    return Counted(plan, spec, intake) if suits else None


class Counted(Plan):
    """Keep a count for each cell, and the first bad row, from which the host words the error."""

    can_join = False

    def __init__(self, by_row: Reduced, spec: Any, intake: Intake) -> None:
        self._by_row = by_row
        self._spec = spec
        self._options = intake.options
        self._side = max(by_row.width, 2)
        # Beside one score, the truth -1 is counted apart from 0, so that a mixture can be noted.
        self._cells = 6 if by_row.axis is None else self._side**2
        self._form: Form = {"labels": "numbers"}
        if by_row.axis is not None:
            self._form["scores"] = by_row.width

    def stage(self, given: dict[str, Any]) -> Staged:
        columns = {
            name: values.detach().reshape(-1)
            for name, values in self._by_row.measure(given).items()
        }
        truth, scores = columns["y_true"], columns[self._by_row.name]
        # Widened, since torch would wrap ignore_label=-100 around to compare it with uint8,
        # and has few kernels for uint16.
        truth = columns["y_true"] = truth.double() if truth.is_floating_point() else truth.long()
        if self._by_row.axis is None:
            cells = (scores.double() >= self._spec.threshold).long()
            cells.add_(truth.long().remainder(3), alpha=2)
            sound = scores.isfinite() & (truth == truth.sign())
        else:
            position = truth.long().clamp(0, self._side - 1)
            cells = columns["best"].add(position, alpha=self._side)
            sound = (scores < math.inf) & (truth == position)
        bad = sound.logical_not()
        if self._options.ignore_label is not None:
            wanted = truth != self._options.ignore_label
            sound, bad = sound & wanted, bad & wanted
        if self._options.missing == "skip":
            bad &= (scores.isnan() | truth.isnan()).logical_not_()
        has_bad, row = bad.view(torch.uint8).max(0, keepdim=True)
        spare = self._cells  # the cell of the rows that do not count
        return {
            **{name: values.index_select(0, row) for name, values in columns.items()},
            "has_bad": has_bad,
            "row": row,
            "counts": _histogram(cells.where(sound, spare), spare + 1),
        }

    def add(self, fetched: Staged, intake: Intake) -> None:
        has_bad, row, [counts] = (fetched.pop(key) for key in ("has_bad", "row", "counts"))
        if has_bad.item():
            self._by_row.add(fetched, intake, row.item())
            raise AssertionError("the host accepted a row that the device refused")
        table, form = counts[:-1], self._form
        if self._by_row.axis is None:
            zeros, ones, minus_ones = table.reshape(3, 2)
            table = np.concatenate([zeros + minus_ones, ones])
            if met := [label for label, row in ((-1, minus_ones), (0, zeros)) if row.any()]:
                form = form | {negatives.key_of(None): negatives.note_of(met[0], met[-1])}
        cells, counted = np.flatnonzero(table), intake.layout.empty()
        true, predicted = np.divmod(cells, self._side)
        tree = {"true": true, "predicted": predicted, "rows": table[cells]}
        counted[self._spec].merge(PairCounts.load(tree, ("numbers", "numbers")))
        counted[ROWS].count = int(table.sum())
        form = form if len(cells) else {}
        intake.contents.absorb(Contents(counted, form, int(counts[-1])), InputError)


def _histogram(cells: Tensor, size: int) -> Tensor:
    """Count values below `size`. `torch.bincount` would read their maximum on the host.

    Neighbouring pixels mostly share a cell, and atomic additions to one address take turns.
    So consecutive rows go to separate tables, which are summed afterwards. With deterministic
    algorithms on, CUDA's `scatter_add_` sorts and may wait; adding a scalar does neither.
    """
    tables = max(1, min(_MAX_TABLES, _MAX_COUNTERS // size))
    counts = cells.new_zeros((size, tables))
    whole = len(cells) - len(cells) % tables
    head, tail = cells.tensor_split([whole])
    for part in head.view(-1, tables), tail.unsqueeze(0):
        counts.scatter_(0, part, 1, reduce="add")
    return counts.sum(1)
