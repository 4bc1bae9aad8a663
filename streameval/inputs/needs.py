"""The arguments of `update`, what an accumulator reads of them, and which rows it leaves out."""

from collections.abc import Collection, Set
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import ClassVar

from streameval.inputs.column import Label


class Need(StrEnum):
    """One way of reading an argument."""

    TRUE_LABELS = auto()  # y_true, as labels or indicators
    INDICATORS = auto()  # beside TRUE_LABELS: a row has any number of labels
    TRUE_VALUES = auto()  # y_true, as numbers
    PREDICTED_LABELS = auto()  # y_pred, or the argmax of per-class scores
    PREDICTED_VALUES = auto()  # y_pred, as numbers
    SCORES = auto()  # y_score, or else y_pred
    CANDIDATES = auto()  # beside TRUE_VALUES and SCORES: a row is a query, with a list of each
    FEATURES = auto()
    OPTIONAL_FEATURES = auto()  # beside FEATURES: X may be left out
    GROUP = auto()
    TRAITS = auto()  # beside GROUP: its columns describe the rows, and may be continuous
    TIME = auto()
    UNIT = auto()
    ID = auto()


TRUTH = frozenset({Need.TRUE_LABELS, Need.TRUE_VALUES})
PREDICTION = frozenset({Need.PREDICTED_LABELS, Need.PREDICTED_VALUES})  # as opposed to scores


class Role(StrEnum):
    """What an argument's values are."""

    NUMBER = auto()
    LABEL = auto()
    KEY = auto()  # a missing one is a key too, and several columns make a tuple
    TRAIT = auto()  # numbers, times or words, whichever the column holds
    TIME = auto()


@dataclass(frozen=True)
class Argument:
    """All that any layer knows of one argument."""

    flag: str  # names its columns on the command line
    needs: Set[Need]  # any of these may read it
    role: Role = Role.NUMBER
    as_labels: Need | None = None  # the need that makes its role LABEL
    consumer: str = ""  # in messages, if it is required by its need and refused without
    is_per_example: bool = False  # one value serves all the rows that an example flattens to
    has_classes: bool = False  # it may hold a score for each class, also as {label: score}

    @property
    def places_rows(self) -> bool:
        """Whether it says where rows belong, so that one value may serve a whole call."""
        return self.role in (Role.KEY, Role.TIME)

    def role_for(self, needs: Collection[Need], columns: int = 1) -> Role:
        """Say what its values are to an accumulator with these needs."""
        if Need.TRAITS in needs and self.needs == {Need.GROUP}:
            return Role.TRAIT
        return Role.LABEL if self.as_labels in needs and columns == 1 else self.role


ARGUMENTS = {
    "y_true": Argument("--true", TRUTH, as_labels=Need.TRUE_LABELS),
    "y_pred": Argument(
        "--pred", PREDICTION | {Need.SCORES}, as_labels=Need.PREDICTED_LABELS, has_classes=True
    ),
    "y_score": Argument("--score", {Need.PREDICTED_LABELS, Need.SCORES}, has_classes=True),
    "X": Argument("--features", {Need.FEATURES}, consumer="a metric on features"),
    "sample_weight": Argument("--weight", set(Need), is_per_example=True),
    "group": Argument("--by", {Need.GROUP}, Role.KEY, consumer="GroupBy", is_per_example=True),
    "time": Argument("--time", {Need.TIME}, Role.TIME, consumer="Windowed", is_per_example=True),
    "unit": Argument("--unit", {Need.UNIT}, Role.KEY, consumer="ByUnit", is_per_example=True),
    "id": Argument("--id", {Need.ID}, Role.KEY, consumer="WorstRows", is_per_example=True),
}


def argument_of(column: str) -> Argument:
    """Return the argument of a batch's column. Those of a tuple key are "group:0", "group:1"."""
    return ARGUMENTS[column.partition(":")[0]]


def is_key(column: str) -> bool:
    """Tell whether a batch's column holds keys."""
    return argument_of(column).role is Role.KEY


@dataclass(frozen=True)
class RowOptions:
    """The options that decide what a row is. All members of a suite share them."""

    missing: str = "raise"
    ignore_label: Label | None = None
    flatten: bool = False
    class_axis: int | None = None
    rule: ClassVar[str] = ""  # the parameter that a subclass stands for


# These add no field, so the options of any metric are parameters of any other.
class ShiftedTokens(RowOptions):
    """Rows that pair each token with the scores of the position before it."""

    rule = "shift=True"


class RelevantQueries(RowOptions):
    """Rows that are queries, of which those with nothing relevant are left out."""

    rule = 'if_none_relevant="skip"'
