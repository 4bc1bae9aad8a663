"""A gate's conditions, such as "f1>=0.8", "recall[spam].low>0.5" and "f1.change>=-0.01"."""

import operator
import re
from typing import Literal, NamedTuple

from streameval.errors import InputError
from streameval.messages import keyword
from streameval.results.names import number_name, parse_name, path_of
from streameval.results.reading import Reading

_RELATIONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_CONDITION = re.compile(rf"\s*(.+?)\s*(>=|<=|==|>|<)\s*({NUMBER})\s*")
_ENDINGS = re.compile(r"(.+?)(?:\.(change))?(?:\.(low|high))?", re.DOTALL)


class Condition(NamedTuple):
    """One number of the results, compared with a limit.

    Attributes
    ----------
    measure : {"value", "change"}
        The number itself, or its change since a saved state.
    end : {"low", "high"} or None
        The end of the confidence interval that stands in for it.
    """

    text: str
    metric: str
    part: str | None
    measure: Literal["value", "change"]
    end: str | None
    relation: str
    limit: float

    @property
    def name(self) -> str:
        """The number's name, without the endings."""
        return number_name(self.metric, self.part)

    def holds(self, value: float) -> bool:
        """Tell whether a value meets it. NaN never does."""
        return bool(_RELATIONS[self.relation](value, self.limit))


def plain(name: str) -> str:
    """Return a metric's name as results have it, so that ROC_AUC is rocauc."""
    return re.sub(r"[-_\s]", "", name.lower())


def parse_condition(text: str, reading: Reading, given_as: str) -> list[Condition]:
    """Read a condition, once for each metric that it is about. There need be no rows yet."""
    source = keyword(f"{given_as}=")
    if not (match := _CONDITION.fullmatch(text)):
        raise InputError(source + f' takes a condition in quotes, such as "f1>=0.8", not {text!r}')
    wanted, relation, limit = match.groups()
    meanings = _meanings(reading)
    names = list(meanings)
    # A member's own name may end as an ending does.
    endings = None if _find(wanted, reading.path, names) else _ENDINGS.fullmatch(wanted)
    name, measure, end = endings.groups() if endings else (wanted, None, None)
    if not (found := _find(name, reading.path, names)):
        known = ", ".join(map(repr, names))
        hint = "; a name may end in .low, .high or .change" * ("." in wanted)
        if reading.wrappers("models"):
            hint += "; a condition is about a challenger's difference from the first model"
        raise InputError(source + f" names {wanted!r}, but the metrics are {known}{hint}")
    if measure and end:
        raise InputError(
            f"{wanted!r} cannot be known: two states do not say which rows they share, so a "
            "change has no interval; compare the models on the same rows instead"
        )
    return [
        Condition(
            text, metric, found[1], "change" if measure else "value", end, relation, float(limit)
        )
        for metric in meanings[found[0]]
    ]


def _meanings(reading: Reading) -> dict[str, list[str]]:
    """Return the metrics that each name stands for. Without a model, it is every challenger's."""
    found: dict[str, list[str]] = {}
    for metric in reading.metrics():
        if metric.rival:
            found.setdefault(metric.own_name, []).append(metric.name)
    for metric in reading.metrics():
        if metric.model is None:
            found[metric.name] = [metric.name]
        elif metric.rival:
            found.setdefault(path_of(metric.model, metric.own_name), [metric.name])
    return found


def _find(wanted: str, outer: str, names: list[str]) -> tuple[str, str | None] | None:
    loose = re.sub(r"^[^/\[]+", lambda name: plain(name[0]), wanted)
    spellings = [wanted, loose, path_of(outer, wanted), path_of(outer, loose)]
    return next(filter(None, (parse_name(name, names) for name in spellings)), None)
