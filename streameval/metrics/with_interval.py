"""Confidence intervals for the metrics on sums, at the cost of a few more sums."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, Literal

from streameval.errors import InputError
from streameval.inputs.column import Label
from streameval.inputs.form import Form
from streameval.inputs.needs import RowOptions
from streameval.metrics.arithmetic import rounded
from streameval.metrics.base import Interval, Metric
from streameval.metrics.intervals import trust
from streameval.metrics.intervals.delta import UNDEFINED_LIMITS, Moments
from streameval.metrics.means import SumMetric, total_weight
from streameval.metrics.outputs import OutputMetric
from streameval.metrics.shapes import Choice, ShapedMetric
from streameval.results.spread import Pairing
from streameval.states.base import Spec
from streameval.states.bundle import Bundle


class WithInterval(ShapedMetric[Choice]):
    """A metric built on sums, such as MAE, R² or log loss, that also has `interval()`.

    It keeps exact sums of the products of the metric's per-row terms, in constant memory. Only
    the metric's configuration is taken, never its rows.

    Parameters
    ----------
    metric : Metric
        A metric built on sums. Its parameters decide what counts as a row.

    Returns
    -------
    float or ndarray
        `result()` is the metric's own.

    Examples
    --------
    >>> errors = np.arange(1000) % 5
    >>> mae = WithInterval(MAE()).update(errors, np.zeros(1000))
    >>> mae.result()
    2.0
    >>> [round(limit, 3) for limit in mae.interval(0.95)]
    [1.912, 2.088]
    """

    metric: SumMetric[Choice] = dataclasses.field(kw_only=False)
    # The wrapped metric decides what a row is.
    missing: Literal["raise", "skip"] = dataclasses.field(default="raise", init=False)
    ignore_label: Label | None = dataclasses.field(default=None, init=False)
    flatten: bool = dataclasses.field(default=False, init=False)
    class_axis: int | None = dataclasses.field(default=None, init=False)

    @property
    def higher_is_better(self) -> bool | None:  # type: ignore[override]
        """That of the wrapped metric."""
        return self.metric.higher_is_better

    @property
    def _title(self) -> str:  # type: ignore[override]
        return self.metric._title

    @property
    def _meaning(self) -> str:  # type: ignore[override]
        return self.metric._meaning

    def _check_parameters(self) -> None:
        if not isinstance(self.metric, SumMetric):
            raise InputError(
                f"WithInterval takes a metric built on sums, such as MAE() or LogLoss(), not "
                f"{self.metric!r}{_advice(self.metric)}"
            )
        self._set(metric=self.metric.fresh(), **dataclasses.asdict(self.metric._options))

    def _row_options(self) -> RowOptions:
        return self.metric._options

    def _specs(self) -> Iterable[Spec[Any]]:
        return *self.metric._specs(), *self.metric._moments()

    def _doubts(self, form: Form, pieces: Callable[[], Iterable[Bundle]]) -> Iterable[str | None]:
        return self.metric._doubts(form, pieces)

    def _compute(self, states: Bundle) -> Any:
        return self.metric._compute(states)

    def _reader(self, states: Bundle) -> Callable[[], Any]:
        return self.metric._reader(states)

    def _numbers(self, states: Bundle) -> Mapping[Any, float] | float:
        return self.metric._numbers(states)

    @property
    def _named_after(self) -> Metric[Any]:
        return self.metric

    def _each_output(self, states: Bundle, level: float = 0.95) -> Iterator[Moments | None]:
        """Yield each output's moments, or None while the rows are too few for any."""
        size, sums = total_weight(states), self.metric._moments()
        for totals in zip(*(states[spec].totals() for spec in sums), strict=True):
            if size < 2 or self._count(states) < self.metric._fewest_rows:
                yield None
                continue
            means = {spec: total / size for spec, total in zip(sums, totals, strict=True)}
            yield Moments(means, size, level)

    def _interval(self, states: Bundle, level: float) -> Any:
        intervals = []
        for moments in self._each_output(states, level):
            limits = self.metric._limits(moments) if moments else UNDEFINED_LIMITS
            low, high = (rounded(self.metric._rescaled(limit, states)) for limit in limits)
            is_defined = not (math.isnan(low) or math.isnan(high))
            intervals.append((min(low, high), max(low, high)) if is_defined else UNDEFINED_LIMITS)
        if isinstance(self.metric, OutputMetric):
            return self.metric._interval_by_output(intervals)
        return intervals[0] if intervals else UNDEFINED_LIMITS

    def _interval_doubts(self, states: Bundle) -> Mapping[Any, str]:
        reasons = [
            self.metric._doubt_of_limits(each) if each else None
            for each in self._each_output(states)
        ]
        if isinstance(self.metric, OutputMetric) and self.metric.multioutput == "raw_values":
            return trust.by_part(enumerate(reasons))
        return trust.of_whole(reasons[0] if reasons else None)

    @property
    def _range(self) -> Interval:  # type: ignore[override]
        return self.metric._range

    def _pairing(self, old: str, new: str) -> Pairing:
        return self.metric._pairing(old, new)

    def _config(self) -> dict[str, Any]:
        return {"metric": self.metric}

    def _signature(self) -> str:
        return f"{type(self).__name__}({self.metric._signature()})"


class OwnIntervalMetric(SumMetric, kind="streameval.OwnIntervalMetric"):
    """A metric on sums that needs no wrapper, since those of its interval cost little more."""

    def _specs(self) -> Iterable[Spec[Any]]:
        return *super()._specs(), *self._moments()

    @cached_property
    def _with_interval(self) -> WithInterval[Any]:
        return WithInterval(self)

    def _interval(self, states: Bundle, level: float) -> Any:
        return self._with_interval._interval(states, level)

    def _interval_doubts(self, states: Bundle) -> Mapping[Any, str]:
        return self._with_interval._interval_doubts(states)


def keeping_interval(metric: Metric[Any]) -> Metric[Any]:
    """Return a metric with the same result that keeps whatever its interval needs."""
    return WithInterval(metric) if isinstance(metric, SumMetric) else metric


def _advice(metric: object) -> str:
    if isinstance(metric, type):
        return f"; write {metric.__name__}()"
    if isinstance(metric, Metric):
        return "; other metrics that have an interval() need no wrapper"
    return "; wrap each metric before it goes into a suite, a group or a window"
