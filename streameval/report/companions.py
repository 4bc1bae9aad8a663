"""What to accumulate beside a task's metrics, so that its page has intervals and plots."""

import dataclasses
from collections.abc import Callable
from typing import Any

from streameval.accumulator import Accumulator
from streameval.compose.compare import Compare
from streameval.compose.suite import Suite
from streameval.inputs.needs import Need
from streameval.metrics.regression.sample import Sample
from streameval.metrics.with_interval import keeping_interval


def illustrated(suite: Suite, wrapped: Callable[[Suite], Accumulator[Any]]) -> Accumulator[Any]:
    """Return the accumulator for the page of `wrapped(suite)`.

    Matrices, thresholds and calibration need nothing more: the page reads them from the
    metrics' own states. A regression's sample stays outside the groups and windows, which
    would multiply it.
    """
    members = {name: keeping_interval(suite[name]) for name in suite}
    page = wrapped(Suite(members))
    has_sample = any(isinstance(member, Sample) for member in members.values())
    if has_sample or Need.PREDICTED_VALUES not in suite._layout.needs:
        return page
    sample, models = Sample(**dataclasses.asdict(suite._options)), page._layout.models
    return Suite({"": page, "sample": Compare(sample, models) if models else sample})
