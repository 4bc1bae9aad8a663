"""The short path: small calls wait in a lane, and later take the full path as one batch.

The full path decides once, for each signature, what its gate may take: only what it is certain
to accept itself. So emptying a lane cannot fail, and a bad row still raises in its own call.
"""

import contextlib
import itertools
import threading
from collections.abc import Mapping
from functools import partial
from typing import Any

from streameval.feeding.intake import Intake
from streameval.feeding.lane import Lane, Offer
from streameval.feeding.signature import MAX_VALUES, Signature, Unsuited, signature_of
from streameval.inputs.arguments import Arguments
from streameval.inputs.needs import Need, RowOptions
from streameval.inputs.screening import screen
from streameval.kernels.gate import COUNT
from streameval.states.journal import atomically, open_change, remember

_MAX_LANES = 8
_CALLS_BEFORE_A_LANE = 2
_CALLS_BEFORE_ANY_LANE = 100  # so that a short script never waits for the gate to compile
_calls_of_all = itertools.count(1)
# A gate needs the GIL, and objects that begin with a count and a type, as they do with it.
_HAS_GATES = object.__basicsize__ == 16


def decline(_y_true: Any, _y_pred: Any, _keywords: Any) -> bool:
    """Take no call."""
    return False


class Lanes:
    """A lane for each recent signature, of which at most one is open. Use it under the lock."""

    __slots__ = ("_intake", "_lanes", "_lock", "_small_calls", "open_lane")

    def __init__(self, intake: Intake, lock: threading.RLock) -> None:
        self._intake, self._lock = intake, lock
        self._lanes: dict[Signature, Lane] = {}
        self._small_calls = 0
        self.open_lane: Lane | None = None

    def take(self, y_true: Any, y_pred: Any, keywords: Any) -> Offer | None:
        """Let a call wait, and return what takes its like from now on. None if no lane took it."""
        for lane in sorted(self._lanes.values(), key=lambda lane: lane is not self.open_lane):
            self.open(lane)
            if lane.offer(y_true, y_pred, keywords):
                return lane.offer
            if rows := lane.wanted:
                self.drain()
                lane.grow(rows)
                self.open(lane)
                if lane.offer(y_true, y_pred, keywords):
                    return lane.offer
        return None

    @property
    def are_in_turn(self) -> bool:
        """Whether rows in two buffers would lose their order, or might take the same room."""
        return self._intake.layout.is_ordered or self._intake.layout.is_limited

    def open(self, lane: Lane) -> None:
        """Open a lane in place of the one that is."""
        if lane is not self.open_lane:
            self.shut()
            if self.are_in_turn and self.waiting() not in ([], [lane]):
                self.drain()
            if not lane.head[COUNT]:
                self._allow_new_keys(lane)
            self.open_lane = lane
        lane.open()

    def _allow_new_keys(self, lane: Lane) -> None:
        layout, states = self._intake.layout, self._intake.contents.states
        room = states.room() if layout.is_limited else 0
        # A key that has passed has its group, unless its row was left out or there are panes.
        may_be_new = self._intake.options != RowOptions() or Need.TIME in layout.needs
        for slot in lane.slots:
            if not (slot.is_key and layout.is_limited):
                slot.allow_a_few()
                continue
            if may_be_new and len(slot.known) > room:
                slot.forget()
            slot.allow(room - may_be_new * len(slot.known))

    def _trying(self, lane: Lane) -> Offer:
        """Have the specs read each call after the gate, where no range tells what they accept."""
        doubtful = [spec for spec in self._intake.layout.specs if not spec.checks_arguments_apart]
        lock, through_gate = self._lock, lane.offer

        def attempt(*call: Any) -> None:
            start = lane.remembered_count()
            if not through_gate(*call):
                raise Unsuited
            batch = lane.rows_from(start)
            for spec in doubtful:
                spec.read(batch)
            lane.keep_users_terms(start, batch)

        def offer(y_true: Any, y_pred: Any, keywords: Any) -> bool:
            if open_change():
                return False
            with lock:
                try:
                    atomically(partial(attempt, y_true, y_pred, keywords))
                except MemoryError:
                    raise
                except Exception:  # the full path raises it again, with the row's number
                    return False
                return True

        return offer

    def shut(self) -> None:
        """Have every call come through `take`."""
        self.open_lane = None
        for lane in self._lanes.values():
            lane.shut()

    def waiting(self) -> list[Lane]:
        """Return the lanes that hold rows."""
        return [lane for lane in self._lanes.values() if lane.head[COUNT]]

    def drain(self) -> None:
        """Add the rows that wait to the contents."""
        self.shut()
        for lane in self.waiting():
            atomically(partial(self._empty, lane))

    def _empty(self, lane: Lane) -> None:
        if lane.remembered_count():
            batch = lane.batch()
            self._intake.add_batch(batch, self._intake.layout.read, finite=batch.columns.keys())
            lane.head[COUNT] = 0

    def learn(self, passed: Mapping[str, Any], arguments: Arguments) -> None:
        """Prepare for calls like one that the full path has just taken."""
        layout, options = self._intake.layout, self._intake.options
        if not (
            arguments.is_one_batch
            and 0 < arguments.most_values <= MAX_VALUES
            and arguments.size
            and _HAS_GATES
        ):
            return
        self._small_calls += 1
        if (
            self._small_calls <= _CALLS_BEFORE_A_LANE
            or next(_calls_of_all) <= _CALLS_BEFORE_ANY_LANE
        ):
            return
        [batch] = arguments.batches()
        with contextlib.suppress(Unsuited):
            signature = signature_of(passed, batch, layout.needs, layout.takes_whole_weights)
            batch = screen(batch, options, layout.needs)
            if not batch.size or not (
                layout.checks_arguments_apart
                or (options.ignore_label is None and not layout.models)
            ):
                return
            if not (lane := self._lanes.get(signature)):
                lane = Lane(signature, batch.form, layout)
                if not layout.checks_arguments_apart:
                    lane.offer = self._trying(lane)
            for slot in lane.slots:
                slot.learn(batch, options)
            self._lanes = dict(list((self._lanes | {signature: lane}).items())[-_MAX_LANES:])

    def forget(self) -> None:
        """Drop every lane, with any rows in it."""
        self.shut()
        remember(self)
        self._lanes = {}
