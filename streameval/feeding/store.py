"""The mutable half of an accumulator: its contents and buffers, behind one lock."""

from collections.abc import Callable
from typing import Any

from streameval.errors import MergeError, StreamEvalError
from streameval.feeding.contents import Contents
from streameval.feeding.device.stage import Stage
from streameval.feeding.follower import MAX_BEHIND, follow, lost
from streameval.feeding.intake import Intake
from streameval.feeding.lane import Lane, Offer
from streameval.feeding.lanes import Lanes, decline
from streameval.inputs.arguments import Keywords, add_keywords
from streameval.inputs.containers import is_on_gpu
from streameval.inputs.models import spread
from streameval.inputs.needs import RowOptions, ShiftedTokens
from streameval.inputs.tokens import shifted
from streameval.kernels.gate import COUNT
from streameval.locks import new_lock
from streameval.states import journal
from streameval.states.bundle import Bundle, Layout
from streameval.storage import container
from streameval.storage.about import NOTHING, About

_READS_BEFORE_FOLLOWING = 2
_READS_AFTER_A_FAILURE = 64


class Store:
    """Takes calls of `update` from any thread, each one whole or not at all.

    Attributes
    ----------
    offer : callable
        The gate of the last lane that took a call. What it declines goes to `update`.
    follow : callable
        Returns the result if a follower has it, and otherwise LOST.
    """

    __slots__ = (
        "_born_in",
        "_intake",
        "_lanes",
        "_patience",
        "_stage",
        "about",
        "follow",
        "lock",
        "offer",
    )

    def __init__(
        self, layout: Layout, options: RowOptions, contents: Contents | None = None
    ) -> None:
        self.lock = new_lock()
        self.about = NOTHING  # what a saved file said of the rows; the accumulator keeps it up
        self.offer: Offer = decline
        self.follow: Callable[[], Any] = lost
        self._born_in = journal.open_change()
        self._patience = _READS_BEFORE_FOLLOWING
        self._intake = Intake(layout, options, contents)
        self._lanes = Lanes(self._intake, self.lock)
        self._stage = Stage(self._intake)

    def contents(self) -> Contents:
        """Return the contents with every waiting row in them. Hold the lock while using them."""
        with self.lock:
            if self._is_interrupted():
                saved = journal.as_before(lambda: container.encode(self._copy_with_lanes().dump()))
                return Contents.load(container.decode(saved), self._intake.layout)
            self._settle()
            self._stage.raise_faults()
            return self._intake.contents

    def for_checkpoint(self) -> "Store":
        """Return a store of these rows that reports no staged fault, so that saving succeeds."""
        with self.lock:
            if self._is_interrupted():
                return self
            self._settle()
            if not self._stage.warn_of_faults():
                return self
            return Store(self._intake.layout, self._intake.options, self._copy_with_lanes())

    def _copy_with_lanes(self) -> Contents:
        own, layout = self._intake.contents, self._intake.layout
        copy = Contents(layout.copy(own.states), own.form, own.skipped)
        intake = Intake(layout, self._intake.options, copy)
        for lane in self._lanes.waiting():
            intake.add_batch(lane.batch(), layout.read)
        return copy

    def _is_interrupted(self) -> bool:
        """Tell whether a signal handler has found this thread in the middle of a change."""
        return journal.open_change() not in (None, self._born_in)

    def _begin_change(self) -> None:
        if self._is_interrupted():
            raise StreamEvalError(
                "a signal handler may read or save an accumulator, not change one"
            )
        self.follow = lost

    def _settle(self) -> None:
        self._begin_change()
        self._lanes.shut()
        self._stage.flush()  # whatever is staged came first
        self._lanes.drain()

    def reset(self, contents: Contents | None = None, about: About = NOTHING) -> None:
        """Forget every row, and start from `contents` if given."""

        def start_anew() -> None:
            self._lanes.forget()
            journal.remember(self)
            journal.remember(self._intake)
            self._intake.contents = contents or Contents(self._intake.layout.empty())
            self._stage, self.about = Stage(self._intake), about

        with self.lock:
            self._begin_change()
            self._lanes.shut()
            journal.atomically(start_anew)

    def merge(self, other: Contents, about: About | None = None) -> None:
        """Take the rows of a shard, and any new description of the whole."""

        def take() -> None:
            contents.absorb(other, MergeError)
            journal.remember(self)
            self.about = self.about if about is None else about

        with self.lock:
            self._begin_change()
            contents = self.contents()
            journal.atomically(take)

    def update(self, y_true: Any, y_pred: Any, keywords: Keywords) -> None:
        """Take a call that `offer` has declined."""
        with self.lock:
            self._begin_change()
            if offer := self._lanes.take(y_true, y_pred, keywords):
                self.offer = offer
                if self._lanes.are_in_turn:
                    self._stage.flush()
                return
        given = {} if y_true is None else {"y_true": y_true}
        if y_pred is not None:
            given["y_pred"] = y_pred
        add_keywords(given, keywords, self._intake.layout.needs)
        if models := self._intake.layout.models:
            given = spread(given, models)
        if isinstance(options := self._intake.options, ShiftedTokens):
            given = shifted(given, options.class_axis)
        if any(map(is_on_gpu, given.values())):
            with self.lock:
                self._begin_change()
                self._lanes.shut()
                if self._lanes.waiting():
                    self._settle()
                self._stage.take(given)
            return
        with self.lock:
            self._settle()
            try:
                self._intake.add(arguments := self._intake.open(given))
            except BaseException:
                if self._intake.layout.is_limited:
                    self._lanes.forget()  # a gate may have met keys that now have no group
                raise
            named = {"y_pred": y_pred, **keywords}
            named = {"y_pred": None, **spread(named, models)} if models else named
            self._lanes.learn({"y_true": y_true, **named}, arguments)

    def lane_to_follow(self) -> Lane | None:
        """Return the open lane, if results are being read every few rows. Hold the lock."""
        lane = self._lanes.open_lane
        if not (lane and lane.head[COUNT] <= MAX_BEHIND) or journal.open_change():
            self._patience = max(self._patience, _READS_BEFORE_FOLLOWING)
            return None
        self._patience = max(0, self._patience - 1)
        return None if self._patience or self._intake.options.ignore_label is not None else lane

    def start_following(self, lane: Lane, reader: Callable[[Bundle], Callable[[], Any]]) -> None:
        """Have `follow` give the results of a lane's next rows. Hold the lock."""
        states = self.contents().states
        self._lanes.open(lane)
        try:
            self.follow = follow(lane, states, reader, self.lock)
        except ArithmeticError:
            self._patience = _READS_AFTER_A_FAILURE
            return
        self.offer = lane.offer
