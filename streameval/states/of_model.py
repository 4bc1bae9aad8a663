"""A statistic of one among several models' predictions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from streameval.arrays import Ints
from streameval.errors import InputError
from streameval.inputs.batch import Batch
from streameval.inputs.form import Form
from streameval.inputs.models import batch_of, column_of, is_of_a_model
from streameval.inputs.needs import PREDICTION, Need
from streameval.messages import Part, message_of, subject
from streameval.states.base import ANY_NUMBER, Range, Rows, S, Spec
from streameval.storage.fields import Tree

T = TypeVar("T")


def reads_predictions(needs: frozenset[Need]) -> bool:
    """Tell whether something with these needs differs from model to model."""
    return bool(needs & (PREDICTION | {Need.SCORES}))


def read_for(model: str, batch: Batch, read: Callable[[Batch], T]) -> T:
    """Read one model's rows. A refusal names the model."""

    def word(part: Part) -> Part:
        if part.kind != "subject" or (column := column_of(part.refers_to, model)) == part.refers_to:
            return part
        return subject(column).parts[0]._replace(section=part.section)

    own = batch_of(batch, model)
    try:
        return read(own)
    except InputError as error:
        raise InputError(message_of(error).reworded(word)) from None


def range_for(model: str, column: str, range_of: Callable[[str], Range]) -> Range:
    """Return what one model's reader accepts in a column, which may be another model's."""
    argument = column.partition(":")[0]
    is_foreign = is_of_a_model(column) and column != column_of(argument, model)
    return ANY_NUMBER if is_foreign else range_of(argument)


def vetted_for(model: str, arguments: frozenset[str] | None) -> frozenset[str] | None:
    """Return the columns that stand for these arguments."""
    return arguments and frozenset(column_of(argument, model) for argument in arguments)


@dataclass(frozen=True)
class OfModel(Spec[S]):
    """Another spec, which sees only this model's columns. Its state is that spec's own."""

    spec: Spec[S]
    model: str

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.spec.kind

    @property
    def needs(self) -> frozenset[Need]:
        return self.spec.needs

    @property
    def parts(self) -> Sequence[Spec[Any]]:
        return (self.spec,)

    @property
    def models(self) -> tuple[str, ...]:
        return (self.model,)

    @property
    def vetted_arguments(self) -> frozenset[str] | None:
        return vetted_for(self.model, self.spec.vetted_arguments)

    def safe_range(self, argument: str) -> Range:
        return range_for(self.model, argument, self.spec.safe_range)

    def read(self, batch: Batch) -> Rows:
        if self not in batch.memo:  # a joint statistic reads the same
            batch.memo[self] = read_for(self.model, batch, self.spec.read)
        rows: Rows = batch.memo[self]
        return rows

    def empty(self) -> S:
        return self.spec.empty()

    def load(self, tree: Tree, form: Form) -> S:
        return self.spec.load(tree, form)

    def copy(self, state: S) -> S:
        return self.spec.copy(state)

    def add_segments(self, states: Sequence[S], rows: Rows, bounds: Ints) -> None:
        self.spec.add_segments(states, rows, bounds)


def of_model(spec: Spec[S], model: str) -> Spec[S]:
    """Return a model's version of a spec. Models share one that reads no prediction."""
    return OfModel(spec, model) if reads_predictions(spec.needs) else spec
