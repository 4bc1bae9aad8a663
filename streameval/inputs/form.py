"""The form of an accumulator's input: what its first rows settle for all later ones."""

from collections.abc import Set
from typing import TypeAlias

from streameval.errors import InputError, StreamEvalError
from streameval.inputs.needs import ARGUMENTS, Need, is_key
from streameval.messages import fact

Form: TypeAlias = dict[str, int | str]

# Each key, up to any colon, with its name in messages and the needs that settle it.
ASPECTS = {
    "labels": ("the labels are", {Need.TRUE_LABELS, Need.PREDICTED_LABELS}),
    "clusters": ("the cluster labels are", {Need.PREDICTED_LABELS}),
    "outputs": ("the number of outputs is", {Need.TRUE_VALUES, Need.PREDICTED_VALUES}),
    "indicators": ("the number of indicator columns is", {Need.TRUE_LABELS}),
    "scores": ("the number of score columns is", {Need.SCORES, Need.PREDICTED_LABELS}),
    "features": ("the number of features is", {Need.FEATURES}),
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
        if old.get(key, value) != value:
            subject = ASPECTS[key.partition(":")[0]][0]
            raise error(
                f"{subject} " + fact(old[key]) + " in some rows and " + fact(value) + " in others"
            )


def part_of(form: Form, needs: Set[Need]) -> Form:
    """Keep the aspects that an accumulator with these needs can settle."""
    return {key: value for key, value in form.items() if ASPECTS[key.partition(":")[0]][1] & needs}
