"""`--require`: conditions on the results over all rows."""

import math
import operator
import re
from collections.abc import Iterable
from typing import NamedTuple

from streameval.cli.metric_options import plain
from streameval.errors import InputError
from streameval.results.names import number_name, parse_name, path_of
from streameval.results.reading import Reading
from streameval.sources.columns import listing

_RELATIONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_CONDITION = re.compile(rf"\s*(.+?)\s*(>=|<=|==|>|<)\s*({NUMBER})\s*")


class Condition(NamedTuple):
    """A number of the results, such as f1 or recall[spam], compared with a limit."""

    text: str
    metric: str
    part: str | None
    relation: str
    limit: float


def parse_conditions(options: Iterable[str] | None, reading: Reading) -> list[Condition]:
    """Read the conditions, which must be about this accumulator's metrics."""
    names = [metric.name for metric in reading.metrics()]
    conditions = []
    for option in options or ():
        if not (match := _CONDITION.fullmatch(option)):
            raise InputError(
                f'--require takes a condition in quotes, such as "f1>=0.8", not {option!r}'
            )
        wanted, relation, limit = match.groups()
        loose = re.sub(r"^[^/\[]+", lambda name: plain(name[0]), wanted)
        spellings = [wanted, loose, path_of(reading.path, wanted), path_of(reading.path, loose)]
        found = next(filter(None, (parse_name(name, names) for name in spellings)), None)
        if not found:
            raise InputError(f"--require names {wanted!r}, but the metrics are {listing(names)}")
        conditions.append(Condition(option, *found, relation, float(limit)))
    return conditions


def unmet(conditions: list[Condition], reading: Reading) -> list[str]:
    """Describe each condition that fails. An undefined number fails every condition."""
    metrics, failures = {metric.name: metric for metric in reading.metrics()}, []
    for text, metric, part, relation, limit in conditions:
        name = number_name(metric, part)
        values = {number.name: number.value for number in metrics[metric].numbers()}
        if part is None and values and name not in values:
            raise InputError(f"--require needs one number; choose among {listing(list(values))}")
        value = values.get(name, math.nan)
        if not _RELATIONS[relation](value, limit):
            found = "undefined" if math.isnan(value) else repr(value)
            failures.append(f"not met: {text} ({name} is {found})")
    return failures
