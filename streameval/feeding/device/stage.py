"""A bounded buffer of updates whose values are still on a device."""

import contextlib
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from streameval.errors import InputError, MetricWarning, StreamEvalError, warn
from streameval.feeding.intake import Intake
from streameval.messages import Message, aside, message_of
from streameval.states.journal import afterwards, atomically, remember

if TYPE_CHECKING:
    from streameval.feeding.device.planner import Planner
    from streameval.feeding.device.plans import Plan

MAX_UPDATES = 1024
MAX_BYTES = 2**26


class _Update(NamedTuple):
    number: int
    plan: "Plan"
    staged: dict[str, Any]


class Stage:
    """The updates that wait, and the faults found in earlier ones. Use it under the lock.

    An update enters by one append, and leaves when `_settled` passes its number, in the same
    atomic change that adds its rows. So an interrupt neither loses nor repeats one.
    """

    __slots__ = (
        "_bytes",
        "_first_fault",
        "_intake",
        "_last_number",
        "_left_out",
        "_planner",
        "_settled",
        "_waiting",
    )

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._planner: Planner | None = None
        self._waiting: list[_Update] = []
        self._bytes = self._last_number = self._settled = 0
        self._first_fault: list[Exception] = []  # empty once reported
        self._left_out: set[int] = set()  # the numbers of that update and of later bad ones

    def take(self, given: dict[str, Any]) -> None:
        """Check an update's shapes and let it wait. If that fills the buffer, flush."""
        if self._planner is None:
            from streameval.feeding.device.planner import Planner

            self._planner = Planner()
        plan = self._planner.plan(given, self._intake)
        if plan.is_copy and plan.size_of(given) > MAX_BYTES:
            # A copy would double the memory only to be flushed at once.
            self._last_number += 1
            self.flush()
            self._intake.add(self._intake.open(given))
        else:
            staged = plan.stage(given)
            self._last_number += 1
            self._waiting.append(_Update(self._last_number, plan, staged))
            self._bytes += plan.size_of(staged)
            if len(self._waiting) < MAX_UPDATES and self._bytes < MAX_BYTES:
                return
            self.flush()
        self.raise_faults()

    def flush(self) -> None:
        """Add every sound update to the contents, and note the others."""
        if not self._waiting:
            return
        for plan, updates in itertools.groupby(self._unsettled(), lambda update: update.plan):
            run = list(updates)
            fetched = plan.fetch([update.staged for update in run])
            if len(run) > 1 and plan.can_join and self._attempt(run, fetched, slice(None)) is None:
                continue
            for place, update in enumerate(run):
                if error := self._attempt(run, fetched, slice(place, place + 1)):
                    self._leave_out(update.number, error)
        afterwards(self._release)

    def _leave_out(self, number: int, error: Exception) -> None:
        if not self._first_fault:
            self._left_out.clear()
            self._first_fault.append(error)
        self._left_out.add(number)
        remember(self)
        self._settled = max(self._settled, number)

    def _unsettled(self) -> list[_Update]:
        return [update for update in self._waiting if update.number > self._settled]

    def _release(self) -> None:
        self._bytes = 0
        self._waiting[:] = self._unsettled()

    def _attempt(
        self, run: list[_Update], fetched: dict[str, Any], part: slice
    ) -> Exception | None:
        """Add a part of consecutive updates of one plan, or return what is wrong with it."""
        last = run[part][-1]

        def add() -> None:
            if last.number > self._settled:  # or else a signal's handler has flushed meanwhile
                last.plan.add({name: stack[part] for name, stack in fetched.items()}, self._intake)
                remember(self)
                self._settled = last.number

        return _fault_of(add)

    def raise_faults(self) -> None:
        """Report, once, the updates that were left out."""
        if self._first_fault:
            raise InputError(self._fault_message()) from self._first_fault.pop()

    def warn_of_faults(self) -> bool:
        """Tell whether updates were left out, and warn. They stay for `raise_faults`."""
        if self._first_fault:
            with contextlib.suppress(MetricWarning):  # even if warnings are made errors
                warn(str(self._fault_message()))
        return bool(self._first_fault)

    def _fault_message(self) -> Message:
        first, *later = sorted(self._left_out)
        message = aside(f"update {first:,} with CUDA tensors was left out: ")
        message += message_of(self._first_fault[0])
        if later:
            listed = ", ".join(map(str, later[:5])) + ", ..." * (len(later) > 5)
            message += aside(f". So were {len(later):,} more: {listed}")
        return message


def _fault_of(change: Callable[[], None]) -> Exception | None:
    """Make a change, or return the error that its rows cause. An interruption is raised."""
    try:
        atomically(change)
    except StreamEvalError as refusal:
        return refusal
    except MemoryError:
        raise
    except Exception as error:
        # A user's metric raises the same again, and must not cost other updates. A signal does not.
        try:
            atomically(change)
        except StreamEvalError:
            pass
        except type(error):
            return error
        raise
    return None
