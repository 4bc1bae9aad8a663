"""A metric whose rows belong together in units."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from streameval.accumulator import A, T
from streameval.compose.wrapper import Wrapper, Wraps, template_of
from streameval.errors import InputError
from streameval.inputs.needs import Need
from streameval.messages import remedy
from streameval.states.bundle import Bundle
from streameval.states.tally import ROWS
from streameval.states.units import UNIT_SIZES, UnitStates, specs_by_unit


class ByUnit(Wrapper[A, Any], kind="streameval.ByUnit"):
    """A metric whose interval allows for rows that belong together, such as one user's visits.

    `unit=` names each row's unit, as `group=` does a group. The result is the metric's own. Any
    metric that gives numbers has an interval by unit, with fractional weights too. A hash deals
    the units to 64 buckets, so it takes at most 64 times the metric's memory.

    Parameters
    ----------
    metric : Accumulator
        Any metric or suite. Only its configuration is taken. `GroupBy`, the windows and
        `Compare` go around a `ByUnit`.

    Examples
    --------
    >>> users = np.arange(5000) // 50
    >>> errors = ByUnit(MAE()).update(users % 5, np.zeros(5000), unit=users)
    >>> errors.result()
    2.0
    >>> low, high = errors.interval(0.95)
    >>> high - low > 0.4  # with the rows taken one by one, it would be 0.08
    True
    """

    _division = "units"

    def __init__(self, metric: A) -> None:
        self._inner = template_of(metric, "ByUnit")
        layout = self._inner._layout
        if Need.UNIT in layout.needs:
            raise InputError("ByUnit cannot contain another")
        if layout.models or layout.is_ordered or layout.needs & {Need.GROUP, Need.TIME}:
            advice = "put it inside the others, as in Compare(GroupBy(ByUnit(metric)), ...)"
            raise InputError("ByUnit takes a metric or a suite of metrics" + remedy(advice))
        specs = (own for spec in layout.specs for own in specs_by_unit(spec))
        self._declare([ROWS, UNIT_SIZES, *specs], self._inner._options)

    if TYPE_CHECKING:

        def result(self: Wraps[T]) -> T: ...

    def snapshot(self) -> A:
        """Return the wrapped accumulator with all the rows, which no longer know their units."""
        layout = self._inner._layout
        return self._read(lambda s: self._detach(self._inner, layout.copy(self._pieces(s)[0])))

    def _gather(self, states: Bundle, read: Callable[[Any, Bundle], Any]) -> Any:
        return self._inner._gather(self._pieces(states)[0], read)

    def _count(self, states: Bundle) -> int:
        return states[ROWS].count

    def _pieces(self, states: Bundle) -> list[Bundle]:
        return [UnitStates(self._inner._layout, states)]

    def _config(self) -> dict[str, Any]:
        return {"metric": self._inner}
