"""The full path of a call: every check, and then the states."""

import contextlib
from collections.abc import Callable, Set
from typing import Any

from streameval.errors import InputError
from streameval.feeding.contents import Contents
from streameval.inputs.arguments import Arguments, select_arguments
from streameval.inputs.batch import Batch
from streameval.inputs.form import check_agreement
from streameval.inputs.needs import Need, RowOptions
from streameval.inputs.screening import screen
from streameval.kernels.memory import keep_scratch_memory
from streameval.states.base import Rows
from streameval.states.bundle import Layout
from streameval.states.journal import remember


class Intake:
    """Adds calls to contents, each one whole or not at all. Its owner holds the lock."""

    __slots__ = ("contents", "layout", "options")

    def __init__(self, layout: Layout, options: RowOptions, contents: Contents | None) -> None:
        self.layout = layout
        self.options = options
        self.contents = contents or Contents(layout.empty())

    def open(self, given: dict[str, Any]) -> Arguments:
        needs = self.layout.needs
        return Arguments(select_arguments(given, needs), needs, self.options, self.layout.meanings)

    def add(self, arguments: Arguments) -> int:
        """Add rows under the lock, and return how many were taken."""
        # Every spec takes its weights through one range check, which NaN fails.
        vetted = (self.layout.vetted_arguments or frozenset()) | {"sample_weight"}
        if (
            not arguments.is_one_batch
            and self.options.missing == "raise"
            and vetted & arguments.names
        ):
            # A scan for NaN takes as long as a sum, which finds it anyway. A draft can be
            # thrown away, so only a refused call is read again, to name its row.
            with contextlib.suppress(InputError):
                return self._add_batches(arguments, vetted)
        return self._add_batches(arguments, frozenset())

    def _surely_fit(self, rows: int) -> bool:
        if not self.layout.is_limited:
            return True
        # To ask every pane for its room would take longer than a draft.
        return Need.TIME not in self.layout.needs and self.contents.states.room() >= rows

    def _add_batches(self, arguments: Arguments, unscanned: frozenset[str]) -> int:
        # One batch is checked in full before any state changes. Several go to a draft first.
        if arguments.is_one_batch and self._surely_fit(arguments.size):
            return sum(self.add_batch(batch, self.layout.read) for batch in arguments.batches())
        if not arguments.is_one_batch:
            keep_scratch_memory()
        contents, draft = self.contents, Contents(self.layout.empty())
        for unscreened in arguments.batches():
            batch = screen(unscreened, self.options, self.layout.needs, unscanned)
            if batch.size:
                rows = self.layout.read(batch)
                check_agreement(contents.form, arguments.form)
                draft.form |= arguments.form
                draft.states.add(rows)
                if self.layout.is_limited:
                    contents.states.check_merge(draft.states, InputError)
            draft.skipped += unscreened.size - batch.size
        if contents.form:
            contents.absorb(draft, InputError)
        else:  # no rows yet, so the draft can stand as it is
            remember(self)
            self.contents = Contents(draft.states, draft.form, contents.skipped + draft.skipped)
        return arguments.size - draft.skipped

    def add_batch(
        self, unscreened: Batch, read: Callable[[Batch], Rows], finite: Set[str] = frozenset()
    ) -> int:
        """Add the rows that count, as `read` gives them, and return their number."""
        batch = screen(unscreened, self.options, self.layout.needs, finite)
        self.contents.add(
            read(batch) if batch.size else None, batch.form, unscreened.size - batch.size
        )
        return batch.size
