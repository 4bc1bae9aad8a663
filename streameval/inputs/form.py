"""The form of an accumulator's input: what its first rows settle for all later ones."""

from collections.abc import Set
from typing import TypeAlias

from streameval.errors import InputError, StreamEvalError
from streameval.inputs import negatives
from streameval.inputs.needs import ARGUMENTS, Need, is_key
from streameval.messages import fact

Form: TypeAlias = dict[str, int | str]

# Each key, up to any colon, with its name in messages and the needs that settle it.
ASPECTS = {
    "labels": ("the labels are", {Need.TRUE_LABELS, Need.PREDICTED_LABELS}),
    "clusters": ("the cluster labels are", {Need.PREDICTED_LABELS}),
    "outputs": ("the number of outputs is", {Need.TRUE_VALUES, Need.PREDICTED_VALUES}),
    "predicted": ("the number of predicted columns is", {Need.PREDICTED_VALUES}),
    "indicators": ("the number of indicator columns is", {Need.TRUE_LABELS}),
    "scores": ("the number of score columns is", {Need.SCORES, Need.PREDICTED_LABELS}),
    "features": ("the number of features is", {Need.FEATURES}),
    negatives.ASPECT: ("", {Need.SCORES}),
} | {
    name + aspect: (subject.format(name), set(argument.needs))
    for name, argument in ARGUMENTS.items()
    if is_key(name)
    for aspect, subject in (
        ("", "the {} keys are"),
        ("_width", "the number of {} columns is"),
        ("_names", "the {} columns are"),
    )
}


def check_agreement(old: Form, new: Form, error: type[StreamEvalError] = InputError) -> None:
    """Raise `error` if the two forms say different things about one aspect."""
    for key, value in new.items():
        if old.get(key, value) != value and not negatives.is_note(key):
            subject = ASPECTS[key.partition(":")[0]][0]
            raise error(
                f"{subject} " + fact(old[key]) + " in some rows and " + fact(value) + " in others"
            )


def joined(old: Form, new: Form) -> Form:
    """Return the form of the rows of two that agree. If that is `old`, it is the same object."""
    if new.items() <= old.items():
        return old
    notes = (key for key in old.keys() & new.keys() if negatives.is_note(key))
    form = old | new | {key: negatives.joined_note(old[key], new[key]) for key in notes}
    return old if form == old else form


def without_notes(form: Form) -> Form:
    """Leave out what is kept only for warnings."""
    return {key: value for key, value in form.items() if not negatives.is_note(key)}


def part_of(form: Form, needs: Set[Need]) -> Form:
    """Keep the aspects that an accumulator with these needs can settle."""
    return {key: value for key, value in form.items() if ASPECTS[key.partition(":")[0]][1] & needs}
