"""What all metrics share: parameters as frozen fields, and a result as numbers."""

import dataclasses
import inspect
import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar, dataclass_transform, overload

import numpy as np

from streameval.accumulator import Accumulator
from streameval.configuration import abridged, class_name, difference, is_ours
from streameval.errors import InputError, NoInterval, warn, warning_once
from streameval.inputs import parameters
from streameval.inputs.column import Label
from streameval.inputs.form import Form
from streameval.inputs.needs import Need, RowOptions
from streameval.messages import keyword, message_of, remedy
from streameval.metrics import by_unit, docstrings, doubts
from streameval.metrics.foreign_parameters import advise_in_constructor
from streameval.metrics.intervals import trust
from streameval.metrics.paired.apart import Unpaired
from streameval.results.spread import Pairing, Spread
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.tally import ROWS
from streameval.states.units import UnitStates

R_co = TypeVar("R_co", covariant=True)
Interval: TypeAlias = tuple[float, float]
# Marks a parameter that is not saved at its default, so that earlier releases can read the rest.
ADDED_LATER = {"added_later": True}
_BY_UNIT = keyword("ByUnit") + " gives any number one"
# Methods that came after the first release. A user's parameter of that name takes their place.
_YIELDING = {"score", "to_flat_dict"}


@dataclass_transform(
    kw_only_default=True,
    eq_default=False,
    frozen_default=True,
    field_specifiers=(dataclasses.field,),
)
class _Fields:
    """Makes every subclass a frozen dataclass, so annotated attributes are its parameters."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__init__" in vars(cls):
            raise TypeError(f"{cls.__name__} must declare its parameters as annotated attributes")
        for name in inspect.get_annotations(cls):
            if name in _YIELDING:
                if getattr(cls, name) is getattr(Accumulator, name):
                    setattr(cls, name, dataclasses.field())  # or the method would be its default
            elif hasattr(Accumulator, name):
                raise TypeError(
                    f"{cls.__name__} cannot call a parameter {name}: accumulators use it"
                )
        owner = next((base for base in cls.__mro__ if "result" in vars(base)), _Fields)
        if not is_ours(owner) and (owner is cls or not issubclass(owner, _Fields)):
            warn(
                f"{cls.__name__} overrides result(), which suites, groups, windows, intervals and "
                "reports do not call; subclass MeanMetric and write finish(), or ConfusionMetric "
                "and write formula()"
            )
        # Before the dataclass is made, which gives a class with no docstring its signature for one.
        for name, text in zip(("_title", "_meaning"), docstrings.headline(cls), strict=True):
            if name not in vars(cls):
                setattr(cls, name, text)
        dataclasses.dataclass(cls, frozen=True, kw_only=True, eq=False, repr=False)
        advise_in_constructor(cls)
        docstrings.complete(cls)


class Metric(_Fields, Accumulator[R_co]):
    """Base class of every metric: an accumulator for one measure, such as `F1` or `MAE`.

    Parameters
    ----------
    missing : {"raise", "skip"}
        What to do with a row that has NaN, None, a null or a masked value.
    ignore_label : int or str, optional
        Leave out the rows with this truth.
    flatten : bool
        Treat each element of an array of any shape as a row.
    class_axis : int, optional
        The axis of the scores that runs over the classes. The other axes are flattened.

    Returns
    -------
    float
        `result()` is one number, which is NaN with no rows.

    Attributes
    ----------
    higher_is_better : bool or None
        None for a result with no better direction, such as a curve.
    """

    higher_is_better: ClassVar[bool | None] = True
    # A name for people and one line on what it means. Private, so that no parameter can clash.
    _title: ClassVar[str]
    _meaning: ClassVar[str]
    _is_tabular: ClassVar[bool] = False  # whether the result has `_as_table`
    _range: ClassVar[Interval] = (-math.inf, math.inf)  # of each number of the result

    missing: Literal["raise", "skip"] = "raise"
    ignore_label: Label | None = None
    flatten: bool = False
    class_axis: int | None = None

    def __post_init__(self) -> None:
        self._check_parameters()
        self._set(**{name: _frozen(value) for name, value in self._config().items()})
        self._declare((ROWS, *self._specs()), self._row_options())

    def _row_options(self) -> RowOptions:
        return RowOptions(self.missing, self.ignore_label, self.flatten, self.class_axis)

    def _check_parameters(self) -> None:
        """Refuse bad parameters and `_set` the canonical form of the rest. Call super()."""
        axis = self.class_axis
        self._set(
            missing=parameters.choice("missing", self.missing, "raise", "skip"),
            ignore_label=parameters.optional_label("ignore_label", self.ignore_label),
            flatten=parameters.flag("flatten", self.flatten),
            class_axis=None if axis is None else parameters.integer("class_axis", axis, -32, 32),
        )
        if axis == 0:
            raise InputError("class_axis cannot be 0: the first axis runs over the examples")

    def _set(self, **values: Any) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    @abstractmethod
    def _specs(self) -> Iterable[Spec[Any]]:
        """Declare the states that the formula reads. Their order is part of the saved format."""

    @overload
    def interval(self: "Metric[float]", level: float = ...) -> Interval: ...
    @overload
    def interval(self, level: float = ...) -> Any: ...
    def interval(self, level: float = 0.95) -> Any:
        """Return (low, high), a confidence interval for the metric on the rows' population.

        An integer weight counts as that many rows. A per-class result gives
        {label: (low, high)}, and an undefined one gives NaN. A `MetricWarning` says when the
        rows show that the interval cannot be trusted, and why.

        Raises
        ------
        InputError
            If the metric has no interval, or a weight was fractional.
        """
        level = parameters.level(level)
        return warning_once(lambda: self._read(lambda states: self._warned_interval(states, level)))

    def _warned_interval(self, states: Bundle, level: float) -> Any:
        limits = self._checked_interval(states, level)
        for warning in trust.warnings_for(class_name(self), limits, self._checked_doubts(states)):
            warn(warning)
        return limits

    def _checked_interval(self, states: Bundle, level: float) -> Any:
        if isinstance(states, UnitStates):
            return by_unit.limits(self, states, level)
        _refuse_fractions(states)
        return self._interval(states, level)

    def _checked_doubts(self, states: Bundle) -> Mapping[Any, str]:
        if isinstance(states, UnitStates):
            return by_unit.doubts(self, states)
        return self._interval_doubts(states)

    def _pairing(self, old: str, new: str) -> Pairing:
        """Return what tells how two models' results vary together."""
        return Unpaired(self)

    def _spreads(
        self, pairing: Pairing, old: Bundle, new: Bundle, joint: Bundle
    ) -> Mapping[Any, Spread]:
        """Return, by part of the result, how far the difference of two models could be chance."""
        if isinstance(old, UnitStates) and isinstance(new, UnitStates):
            return by_unit.spreads(self, old, new)
        try:
            _refuse_fractions(new)
            return pairing.spreads(old, new, joint)
        except NoInterval as error:
            wrapper = keyword("ByUnit inside the Compare")
            advice = wrapper + " gives any number one, with a row's id as its unit"
            raise NoInterval(message_of(error).without_remedy() + remedy(advice)) from None

    def _interval_or_none(self, states: Bundle, level: float) -> Any:
        try:
            return self._warned_interval(states, level)
        except NoInterval:
            return None

    def _interval(self, states: Bundle, level: float) -> Any:
        raise NoInterval(f"{type(self).__name__} has no interval" + remedy(_BY_UNIT))

    def _interval_doubts(self, states: Bundle) -> Mapping[Any, str]:
        """Return, by part of the result, why its interval cannot be trusted."""
        return {}

    def _numbers(self, states: Bundle) -> Mapping[Any, float] | float:
        """Return the result as one number, or as numbers by name."""
        result: Any = self._compute(states)
        return dict(enumerate(result.tolist())) if isinstance(result, np.ndarray) else result

    def _defined_numbers(self, states: Bundle) -> Mapping[Any, float] | float | None:
        """Return `_numbers` with NaN for each stand-in, or None if the result never has one."""
        return None

    def _is_setting(self, part: Any) -> bool:
        """Tell whether a part of the result is meant to be used as a parameter."""
        return False

    def _doubts(self, form: Form, pieces: Callable[[], Iterable[Bundle]]) -> Iterable[str | None]:
        for spec in self._layout.specs:
            for meaning in spec.meanings if Need.SCORES in spec.needs else ():
                yield from doubts.of_binary_truth(meaning, form)

    def _count(self, states: Bundle) -> int:
        return states[ROWS].count

    def _config(self) -> dict[str, Any]:
        return {
            field.name: getattr(self, field.name)
            for field in dataclasses.fields(self)
            if not (field.metadata == ADDED_LATER and getattr(self, field.name) == field.default)
        }

    def _signature(self) -> str:
        changed = (
            f"{field.name}={abridged(getattr(self, field.name))}"
            for field in dataclasses.fields(self)
            if difference(getattr(self, field.name), field.default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"


def _refuse_fractions(states: Bundle) -> None:
    if states[ROWS].fractional:
        raise NoInterval(
            "an interval counts a weight as that many rows, so it has no meaning "
            "with fractional weights" + remedy(_BY_UNIT)
        )


def _frozen(value: Any) -> Any:
    """Return a parameter as it will be after saving and loading, and safe from its owner."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {_frozen(key): _frozen(item) for key, item in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
