"""Choosing the plan that leaves the least on the device, from shapes and types alone."""

from collections.abc import Hashable
from typing import Any

import torch

from streameval.feeding.device.dense import counted
from streameval.feeding.device.plans import Copied, Plan, Reduced
from streameval.feeding.device.reductions import Reduction, as_it_is, reduction_of
from streameval.feeding.intake import Intake
from streameval.inputs.arguments import select_arguments
from streameval.inputs.needs import ARGUMENTS, Need

_MAX_PLANS = 256
_SCORE_TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_ROW_ARGUMENTS = {name for name, argument in ARGUMENTS.items() if not argument.consumer}


class Planner:
    """Remembers plans, so that shapes seen before are not checked again."""

    def __init__(self) -> None:
        self._plans: dict[Hashable, Plan] = {}

    def plan(self, given: dict[str, Any], intake: Intake) -> Plan:
        """Return the plan for an update, or raise if its arguments or shapes are wrong."""
        signature = tuple(
            [
                (name, type(value), value.shape, value.dtype, value.device, value.layout)
                if isinstance(value, torch.Tensor)
                else name
                for name, value in given.items()
            ]
        )
        plan = self._plans.get(signature)
        if plan is None or not plan.takes_tensors_only:
            rows = intake.open(given).size
        if plan is None:
            if len(self._plans) >= _MAX_PLANS:
                self._plans.clear()
            reduced = _reduced(given, rows, intake)
            plan = self._plans[signature] = reduced or Copied(given)
        return plan


def _reduced(given: dict[str, Any], rows: int, intake: Intake) -> Plan | None:
    """Return a plan that keeps less than the arguments, if every spec can do with that."""
    layout = intake.layout
    if not rows or Need.TRUE_LABELS not in layout.needs or layout.is_limited:
        return None
    if not all(isinstance(value, torch.Tensor) for value in given.values()):
        return None
    used = select_arguments(given, layout.needs)
    name = "y_score" if "y_score" in used else "y_pred"
    if name not in used or not used.keys() <= _ROW_ARGUMENTS & given.keys():
        return None
    scores = used[name]
    others_are_narrow = all(used[other].numel() <= rows for other in used.keys() - {name})
    if scores.dtype not in _SCORE_TYPES or not others_are_narrow:
        return None
    if scores.is_cpu and not used["y_true"].is_cpu:
        return None  # bringing the truth to the scores would wait
    width = scores.numel() // rows
    if width == 1:
        return counted(Reduced(used, name, None, [as_it_is(spec) for spec in layout.specs]), intake)
    reductions: list[Reduction] = []
    for spec in layout.specs:
        reduction = reduction_of(spec, has_labels=name == "y_score" and "y_pred" in used)
        if reduction is None:
            return None
        reductions.append(reduction)
    plan = Reduced(used, name, intake.options.class_axis or 1, reductions)
    return counted(plan, intake) or plan
