"""Warnings about the rows as a whole, which no single batch or group could justify."""

from collections.abc import Iterable, Iterator, Sequence

from streameval.inputs import negatives
from streameval.inputs.column import Label
from streameval.inputs.form import Form
from streameval.inputs.scores import ScoreMeaning
from streameval.inputs.twins import near_twins
from streameval.messages import keyword, remedy, subject
from streameval.states.pairs import PairCounts

_ENOUGH_ROWS = 10


def of_binary_truth(meaning: ScoreMeaning, form: Form) -> Iterator[str]:
    """Doubt a positive label that has not come, or a third kind of truth that counts as 0."""
    positive = meaning.pos_label
    met = negatives.labels_of(form.get(negatives.key_of(positive), negatives.CAME))
    if positive is None and len(met) > 1:
        advice = "if -1 marks rows with no label, pass " + keyword("ignore_label=", -1)
        yield subject("y_true") + " has both 0 and -1, and both count as negative" + remedy(advice)
    # A stream may well begin with nothing but its one negative label.
    is_unlikely = len(met) > 1 or near_twins([*met, positive])
    if positive is not None and is_unlikely and positive not in (meaning.classes or ()):
        came = " and ".join(map(repr, met))
        problem = " never came in " + subject("y_true") + f", which has {came}"
        yield keyword("pos_label=", repr(positive)) + problem + ", so every row counts as negative"


def of_label_sets(tables: Iterable[PairCounts], known: Sequence[Label]) -> Iterator[str | None]:
    """Doubt true and predicted labels that have none in common, as if named in two ways."""
    true: set[Label] = set()
    predicted: set[Label] = set()
    rows = 0
    for table in tables:
        cells = table.cells()
        true.update(cells.true_labels)
        predicted.update(cells.predicted_labels)
        if not (
            predicted.isdisjoint(cells.true_labels) and true.isdisjoint(cells.predicted_labels)
        ):
            return
        rows += int(cells.rows.sum())
    both = true | predicted
    is_telling = min(len(true), len(predicted)) > 1 or (rows >= _ENOUGH_ROWS and len(both) > 2)
    if not (is_telling or near_twins(both)) or all(label in known for label in both):
        yield None
        return
    first, second = (", ".join(map(repr, sorted(side)[:2])) for side in (true, predicted))
    sides = subject("y_true") + f" ({first}) and " + subject("y_pred") + f" ({second})"
    yield sides + " have no label in common, so every row is wrong" + remedy("name them alike")
