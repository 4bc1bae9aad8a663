"""What rows leave behind: states, the form of the input, and a count of those left out."""

from dataclasses import dataclass, field

from streameval.errors import StreamEvalError
from streameval.inputs.form import ASPECTS, Form, check_agreement
from streameval.states.bundle import Bundle, Layout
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
