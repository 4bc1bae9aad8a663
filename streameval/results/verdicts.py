"""The verdict on each difference between models, over all rows and in each segment."""

from collections import Counter
from typing import NamedTuple

from streameval.results.changes import Change
from streameval.results.places import is_segment
from streameval.results.reading import LEVEL, Reading


class Verdict(NamedTuple):
    """A difference, and what can be said of it.

    Attributes
    ----------
    tests : int
        How many segments share the risk of a false verdict. Over all rows it is 1.
    word : str
        Such as "better" or "cannot tell".
    """

    change: Change
    tests: int
    word: str


def verdicts(reading: Reading) -> list[Verdict]:
    """Judge every difference over all rows, then in each group, then in each window.

    Among many segments some would differ by chance, so for each challenger and number, the
    segments that can have a verdict share one risk (Bonferroni's correction).
    """
    metrics = reading.sections() if reading.wrappers("models") else ()
    changes = [change for metric in metrics for change in metric.differences()]
    tested = Counter(
        change.new.name
        for change in changes
        if is_segment(change.new.metric) and change.interval() and not change.doubt
    )

    def judged(change: Change) -> Verdict:
        tests = max(tested[change.new.name], 1) if is_segment(change.new.metric) else 1
        return Verdict(change, tests, change.verdict(LEVEL, tests))

    return list(map(judged, changes))
