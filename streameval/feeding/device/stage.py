"""A bounded buffer of updates whose values are still on a device."""

from collections import deque
from typing import TYPE_CHECKING, Any, NamedTuple

from streameval.errors import InputError
from streameval.feeding.intake import Intake
from streameval.messages import aside, message_of

if TYPE_CHECKING:
    from streameval.feeding.device.planner import Planner
    from streameval.feeding.device.plans import Plan

MAX_UPDATES = 1024
MAX_BYTES = 2**26


class _Run(NamedTuple):
    """Consecutive updates of one plan, which go to the host together."""

    plan: "Plan"
    first_number: int
    updates: list[dict[str, Any]]


class Stage:
    """The updates that wait, and the faults found in earlier ones. Use it under the lock."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._planner: Planner | None = None
        self._runs: deque[_Run] = deque()
        self._updates = self._bytes = 0
        self._last_number = 0
        self._first_fault: tuple[int, Exception] | None = None
        self._later_faults: list[int] = []

    def take(self, given: dict[str, Any]) -> None:
        """Check an update's shapes and let it wait. If that fills the buffer, flush."""
        if self._planner is None:
            from streameval.feeding.device.planner import Planner

            self._planner = Planner()
        plan = self._planner.plan(given, self._intake)
        number = self._last_number + 1
        if plan.is_copy and plan.size_of(given) > MAX_BYTES:
            # A copy would double the memory only to be flushed at once.
            self._last_number = number
            self.flush()
            self._intake.add(self._intake.open(given))
        else:
            staged = plan.stage(given)
            if not self._runs or self._runs[-1].plan is not plan:
                self._runs.append(_Run(plan, number, []))
            self._runs[-1].updates.append(staged)
            self._last_number = number
            self._updates += 1
            self._bytes += plan.size_of(staged)
            if self._updates < MAX_UPDATES and self._bytes < MAX_BYTES:
                return
            self.flush()
        self.raise_faults()

    def flush(self) -> None:
        """Add every sound update to the contents, and note the others."""
        while self._runs:
            plan, first_number, updates = self._runs[0]
            fetched = plan.fetch(updates)
            self._runs.popleft()
            together = len(updates) > 1 and plan.can_join
            if together and _attempt(plan, fetched, slice(None), self._intake) is None:
                continue
            for place in range(len(updates)):
                if error := _attempt(plan, fetched, slice(place, place + 1), self._intake):
                    self._note(first_number + place, error)
        self._updates = self._bytes = 0

    def _note(self, number: int, error: Exception) -> None:
        if self._first_fault is None:
            self._first_fault = number, error
        else:
            self._later_faults.append(number)

    def raise_faults(self) -> None:
        """Report, once, the updates that were left out."""
        if self._first_fault is None:
            return
        (number, error), later = self._first_fault, self._later_faults
        self._first_fault, self._later_faults = None, []
        message = aside(f"update {number:,} with CUDA tensors was left out: ") + message_of(error)
        if later:
            listed = ", ".join(map(str, later[:5])) + ", ..." * (len(later) > 5)
            message += aside(f". So were {len(later):,} more: {listed}")
        raise InputError(message) from error


def _attempt(
    plan: "Plan", fetched: dict[str, Any], part: slice, intake: Intake
) -> Exception | None:
    try:
        plan.add({name: values[part] for name, values in fetched.items()}, intake)
    except Exception as error:  # whatever a user's metric raises must not cost other updates
        return error
    return None
