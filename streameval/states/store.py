"""The mutable half of an accumulator: its states, behind one lock."""

import contextlib
import threading
from dataclasses import dataclass, field
from typing import Any

from streameval.errors import InputError, MergeError, StreamEvalError
from streameval.inputs.arguments import Arguments, select_arguments
from streameval.inputs.containers import is_on_gpu
from streameval.inputs.form import ASPECTS, Form, check_agreement
from streameval.inputs.needs import RowOptions
from streameval.inputs.screening import screen
from streameval.states.bundle import Bundle, Layout
from streameval.states.device.stage import Stage
from streameval.states.lanes import Lanes
from streameval.storage import fields
from streameval.storage.fields import Tree


@dataclass
class Contents:
    """Everything that rows leave behind."""

    states: Bundle
    form: Form = field(default_factory=dict)
    skipped: int = 0

    def absorb(self, other: "Contents", error: type[StreamEvalError]) -> None:
        """Merge in all of `other`, or raise `error` and change nothing."""
        check_agreement(self.form, other.form, error)
        self.states.check_merge(other.states, error)
        self.states.merge(other.states)
        self.form |= other.form
        self.skipped += other.skipped

    def dump(self) -> Tree:
        """Return the tree to save."""
        return {**self.states.dump(), "form": self.form, "skipped": self.skipped}

    @staticmethod
    def load(tree: Tree, layout: Layout) -> "Contents":
        """Rebuild saved contents."""
        form = fields.field(tree, "form", dict)
        for key, value in form.items():
            known = key.partition(":")[0] in ASPECTS and type(value) in (int, str)
            fields.require(known, "the form of the input is unknown")
        return Contents(layout.load(tree, form), form, fields.integer(tree, "skipped"))


class Store:
    """Takes calls of `update` from any thread, each one whole or not at all."""

    def __init__(
        self, layout: Layout, options: RowOptions, contents: Contents | None = None
    ) -> None:
        self.lock = threading.RLock()
        self.lanes = Lanes(layout)
        # What `RunningMean` knows of the contents. Any change to them clears it.
        self.running: tuple[int, int, int] | None = None
        self._stage = Stage()
        self._layout = layout
        self._options = options
        self._contents = contents or Contents(layout.empty())
        self._is_limited = layout.is_limited

    def contents(self) -> Contents:
        """Return the contents with every waiting row in them. Hold the lock while using them."""
        with self.lock:
            self._stage.flush(self)
            self._drain_lanes()
            self._stage.raise_faults()
            return self._contents

    def _drain_lanes(self) -> None:
        for given in self.lanes.drain():
            self._stage.flush(self)  # whatever is staged came first
            self._add(self._open(given))

    def reset(self, contents: Contents | None = None) -> None:
        """Forget every row, and start from `contents` if given."""
        with self.lock:
            self.running = None
            self.lanes.close()
            self._stage = Stage()
            self._contents = contents or Contents(self._layout.empty())

    def merge(self, other: Contents) -> None:
        """Take the rows of a shard."""
        with self.lock:
            self.running = None
            self.contents().absorb(other, MergeError)

    def update(self, given: dict[str, Any]) -> None:
        """Take the arguments of one call that are not None."""
        if lane := self.lanes.offer(given):
            if lane.is_full():
                self.contents()
            return
        if any(map(is_on_gpu, given.values())):
            with self.lock:
                self.running = None
                self._drain_lanes()
                self._stage.take(given, self)
            return
        arguments = self._open(given)
        with self.lock:
            self._stage.flush(self)
            self._drain_lanes()
            if self._add(arguments) == arguments.size:
                self.lanes.learn(given)

    def _open(self, given: dict[str, Any]) -> Arguments:
        needs = self._layout.needs
        return Arguments(select_arguments(given, needs), needs, self._options)

    def _add(self, arguments: Arguments) -> int:
        """Add rows under the lock, and return how many were taken."""
        self.running = None
        # Every spec takes its weights through one range check, which NaN fails.
        vetted = (self._layout.vetted_arguments or frozenset()) | {"sample_weight"}
        if (
            not arguments.is_one_batch
            and self._options.missing == "raise"
            and vetted & arguments.names
        ):
            # A scan for NaN takes as long as a sum, which finds it anyway. A draft can be
            # thrown away, so only a refused call is read again, to name its row.
            with contextlib.suppress(InputError):
                return self._add_batches(arguments, vetted)
        return self._add_batches(arguments, frozenset())

    def _add_batches(self, arguments: Arguments, unscanned: frozenset[str]) -> int:
        # One batch is checked in full before any state changes. Several go to a draft first.
        is_direct = arguments.is_one_batch and not self._is_limited
        contents = self._contents
        target = contents if is_direct else Contents(self._layout.empty())
        taken = 0
        for unscreened in arguments.batches():
            batch = screen(unscreened, self._options, self._layout.needs, unscanned)
            if batch.size:
                rows = self._layout.read(batch)
                check_agreement(contents.form, arguments.form)
                target.form |= arguments.form
                target.states.add(rows)
                taken += batch.size
                if self._is_limited and not arguments.is_one_batch:
                    contents.states.check_merge(target.states, InputError)
        target.skipped += arguments.size - taken
        if is_direct:
            return taken
        if contents.form:
            contents.absorb(target, InputError)
        else:  # no rows yet, so the draft can stand as it is
            contents.states.check_merge(target.states, InputError)
            self._contents = Contents(target.states, target.form, contents.skipped + target.skipped)
        return taken
