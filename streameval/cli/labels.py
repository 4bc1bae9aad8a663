"""What the labels that came say about a job, once its rows are read."""

from typing import Any

from streameval.cli.failures import say
from streameval.cli.job import Job
from streameval.cli.metric_options import parse_label
from streameval.cli.tasks import AVERAGED, Task
from streameval.compose.suite import Suite
from streameval.errors import InputError
from streameval.inputs.twins import near_twins
from streameval.messages import message_of
from streameval.metrics.classification.confusion import LabelMetric
from streameval.results.reading import Reading
from streameval.sources.columns import listing


def suite_for_labels(job: Job, reading: Reading) -> Suite | None:
    """Return the task with macro averages, if no flag chose and the labels are not binary.

    An average belongs to the formula, so the states of `job.suite()` serve it too.
    """
    labels = {*_labels(reading)}
    is_open = job.task is Task.CLASSIFICATION and job.average is None and job.pos_label is None
    is_binary = labels <= {0, 1} or labels <= {-1, 1}
    if not is_open or is_binary or (macro := job.suite("macro")) == job.suite():
        return None
    say(
        f"the labels are not 0 and 1, so {', '.join(AVERAGED)} are macro averages; "
        "see --average and --pos-label"
    )
    return macro


def check_labels(job: Job, reading: Reading) -> None:
    """Point out labels that look mistyped, and name them all if a metric refuses them."""
    labels = _labels(reading)
    # Spam and spam are two labels, which is seldom what whoever typed them meant.
    for twins in near_twins(labels)[:1]:
        say(f"warning: {listing(list(twins))} count as different labels")
    doubt = "" if job.text_labels else _numbers_as_text(labels)
    try:
        for metric in reading.metrics():
            metric.numbers()
    except InputError as error:  # such as a binary average of three labels
        is_listed = not labels or "labels" in message_of(error).references("fact")
        note = doubt or ("" if is_listed else f"the labels are {listing(labels)}")
        raise InputError(message_of(error) + (f"; {note}" if note else "")) from None
    if doubt:
        say(f"warning: {doubt}")


def _numbers_as_text(labels: list[Any]) -> str:
    """Point out labels such as "1", from a column of strings or a stray word such as "Total"."""
    words = [label for label in labels if isinstance(label, str)]
    numbers = [word for word in words if isinstance(parse_label(word), int)]
    if not numbers:
        return ""
    others = sorted({*words} - {*numbers})
    beside = f", beside {listing(others[:3])}" if others else ""
    return f"labels such as {numbers[0]!r} are text here{beside}; if so meant, pass --text-labels"


def _labels(reading: Reading) -> list[Any]:
    """Return every label that the metrics on labels have met, of whichever model."""
    labels: dict[Any, None] = {}
    for metric in reading.metrics():
        if isinstance(metric.source, LabelMetric) and not getattr(metric.source, "multilabel", 0):
            labels |= dict.fromkeys(metric.source._table(metric.states).labels)
    return list(labels)
