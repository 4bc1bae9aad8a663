"""`--require`: conditions on the results over all rows."""

import math
import operator
import re
from collections.abc import Iterable
from typing import NamedTuple

from streameval.cli.metric_options import plain
from streameval.cli.summary import Summary
from streameval.errors import InputError
from streameval.sources.columns import listing

_RELATIONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_CONDITION = re.compile(
    r"\s*(?P<name>[^\[]+?)(?P<part>\[.*\])?\s*(?P<relation>>=|<=|==|>|<)"
    rf"\s*(?P<limit>{NUMBER})\s*"
)


class Condition(NamedTuple):
    """A number of the results, such as f1 or recall[spam], compared with a limit."""

    text: str
    number: str
    relation: str
    limit: float


def parse_conditions(options: Iterable[str] | None, names: Iterable[str]) -> list[Condition]:
    """Read the conditions, which must be about these metrics."""
    names = list(names)
    conditions = []
    for option in options or ():
        match = _CONDITION.fullmatch(option)
        if not match:
            raise InputError(
                f'--require takes a condition in quotes, such as "f1>=0.8", not {option!r}'
            )
        wanted, slash, inner = match["name"].partition("/")
        name = wanted if wanted in names else plain(wanted)
        if name not in names:
            raise InputError(f"--require names {wanted!r}, but the metrics are {listing(names)}")
        number = name + slash + inner + (match["part"] or "")
        conditions.append(Condition(option, number, match["relation"], float(match["limit"])))
    return conditions


def unmet(conditions: list[Condition], summary: Summary) -> list[str]:
    """Describe each condition that fails. An undefined number fails every condition."""
    if not conditions:
        return []
    values = {r.metric: r.value for r in summary.records() if r.group is None and r.window is None}
    failures = []
    for text, number, relation, limit in conditions:
        parts = [name for name in values if name.startswith((f"{number}[", f"{number}/"))]
        if number not in values and parts:
            raise InputError(f"--require needs one number; choose among {listing(parts)}")
        value = values.get(number, math.nan)
        if not _RELATIONS[relation](value, limit):
            found = "undefined" if math.isnan(value) else repr(value)
            failures.append(f"not met: {text} ({number} is {found})")
    return failures
