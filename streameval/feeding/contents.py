"""What rows leave behind: states, the form of the input, and a count of those left out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from streameval.errors import StreamEvalError
from streameval.inputs.form import ASPECTS, Form, check_agreement, joined
from streameval.inputs.negatives import loaded_notes
from streameval.states.base import Rows
from streameval.states.bundle import Bundle, Layout
from streameval.states.journal import atomically, remember
from streameval.storage import fields
from streameval.storage.fields import Tree


@dataclass(slots=True)
class Contents:
    """Everything that rows leave behind."""

    states: Bundle
    form: Form = field(default_factory=dict)
    skipped: int = 0

    def absorb(self, other: "Contents", error: type[StreamEvalError]) -> None:
        """Merge in all of `other`, or raise `error` and change nothing."""
        check_agreement(self.form, other.form, error)
        self.states.check_merge(other.states, error)
        atomically(lambda: self._take(self.states.merge, other.states, other.form, other.skipped))

    def add(self, rows: Rows | None, form: Form, skipped: int) -> None:
        """Add rows that the specs have read, if any, and count those left out."""
        if rows is not None:
            check_agreement(self.form, form)
        atomically(lambda: self._take(self.states.add, rows, form, skipped))

    def _take(self, change: Callable[[Any], None], rows: Any, form: Form, skipped: int) -> None:
        """The one place at which rows enter states."""
        remember(self)
        if rows is not None:
            change(rows)
            self.form = joined(self.form, form)
        self.skipped += skipped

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
        form = form | loaded_notes(form, (meaning.pos_label for meaning in layout.meanings))
        return Contents(layout.load(tree, form), form, fields.integer(tree, "skipped"))
