"""The full path of a call: every check, and then the states."""

import contextlib
from typing import Any

from streameval.errors import InputError
from streameval.feeding.contents import Contents
from streameval.inputs.arguments import Arguments, select_arguments
from streameval.inputs.form import check_agreement
from streameval.inputs.needs import RowOptions
from streameval.inputs.screening import screen
from streameval.states.bundle import Layout


class Intake:
    """Adds calls to contents, each one whole or not at all. Its owner holds the lock."""

    def __init__(self, layout: Layout, options: RowOptions, contents: Contents | None) -> None:
        self.layout = layout
        self.options = options
        self.contents = contents or Contents(layout.empty())
        self._is_limited = layout.is_limited

    def open(self, given: dict[str, Any]) -> Arguments:
        needs = self.layout.needs
        return Arguments(select_arguments(given, needs), needs, self.options)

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

    def _add_batches(self, arguments: Arguments, unscanned: frozenset[str]) -> int:
        # One batch is checked in full before any state changes. Several go to a draft first.
        is_direct = arguments.is_one_batch and not self._is_limited
        contents = self.contents
        target = contents if is_direct else Contents(self.layout.empty())
        taken = 0
        for unscreened in arguments.batches():
            batch = screen(unscreened, self.options, self.layout.needs, unscanned)
            if batch.size:
                rows = self.layout.read(batch)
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
            self.contents = Contents(target.states, target.form, contents.skipped + target.skipped)
        return taken
