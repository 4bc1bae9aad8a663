"""The mutable half of an accumulator: its states, behind one lock."""

import threading
from typing import Any

from streameval.errors import MergeError
from streameval.feeding.contents import Contents
from streameval.feeding.device.stage import Stage
from streameval.feeding.intake import Intake
from streameval.feeding.lanes import Lanes
from streameval.inputs.containers import is_on_gpu
from streameval.inputs.needs import RowOptions
from streameval.states.bundle import Layout
from streameval.storage.about import NOTHING


class Store:
    """Takes calls of `update` from any thread, each one whole or not at all."""

    about = NOTHING  # what a saved file said of the rows; the accumulator keeps it up

    def __init__(
        self, layout: Layout, options: RowOptions, contents: Contents | None = None
    ) -> None:
        self.lock = threading.RLock()
        self.lanes = Lanes(layout)
        self._intake = Intake(layout, options, contents)
        self._stage = Stage(self._intake)

    def contents(self) -> Contents:
        """Return the contents with every waiting row in them. Hold the lock while using them."""
        with self.lock:
            self._stage.flush()
            self._drain_lanes()
            self._stage.raise_faults()
            return self._intake.contents

    def for_checkpoint(self) -> "Store":
        """Return a store of these rows that reports no staged fault, so that saving succeeds."""
        with self.lock:
            self._stage.flush()
            if not self._stage.warn_of_faults():
                return self
            self._drain_lanes()
            intake, held = self._intake, self._intake.contents
            copy = Contents(intake.layout.copy(held.states), held.form, held.skipped)
            return Store(intake.layout, intake.options, copy)

    def _drain_lanes(self) -> None:
        for given in self.lanes.drain():
            self._stage.flush()  # whatever is staged came first
            self._intake.add(self._intake.open(given))

    def reset(self, contents: Contents | None = None) -> None:
        """Forget every row, and start from `contents` if given."""
        with self.lock:
            self.lanes.close()
            self._intake.contents = contents or Contents(self._intake.layout.empty())
            self._stage = Stage(self._intake)

    def merge(self, other: Contents) -> None:
        """Take the rows of a shard."""
        with self.lock:
            self.contents().absorb(other, MergeError)

    def update(self, given: dict[str, Any]) -> None:
        """Take the arguments of one call that are not None."""
        if lane := self.lanes.offer(given):
            if lane.is_full():
                self.contents()
            return
        if any(map(is_on_gpu, given.values())):
            with self.lock:
                self._drain_lanes()
                self._stage.take(given)
            return
        arguments = self._intake.open(given)
        with self.lock:
            self._stage.flush()
            self._drain_lanes()
            if self._intake.add(arguments) == arguments.size:
                self.lanes.learn(given)
