"""From `--metric f1:average=macro` to a metric. The metrics are found in the registry."""

import contextlib
import dataclasses
import difflib
import inspect
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from streameval.compose.suite import Suite
from streameval.configuration import KINDS, default_name, is_ours
from streameval.errors import InputError, located
from streameval.messages import keyword
from streameval.metrics.base import Metric
from streameval.results.conditions import plain

_CONSTANTS = {"none": None, "null": None, "true": True, "false": False}
_NEXT_PARAMETER = re.compile(r"[,:]\s*(?=[A-Za-z_][\w-]*\s*=)")


def catalogue() -> dict[str, type[Metric[Any]]]:
    """Return every built-in metric by its lower-case name, in alphabetical order."""
    found = {
        cls.__name__.lower(): cls
        for kind, cls in KINDS.items()
        if issubclass(cls, Metric) and is_ours(cls)
        if not inspect.isabstract(cls) and not kind.endswith("Metric")  # as bases are named
        if not isinstance(cls.higher_is_better, property)  # it wraps a metric, and takes that one's
    }
    return dict(sorted(found.items()))


def metric_class(name: str) -> type[Metric[Any]]:
    """Find a metric by name."""
    known = catalogue()
    if plain(name) in known:
        return known[plain(name)]
    close = difflib.get_close_matches(plain(name), known, 3)
    hint = f"did you mean {' or '.join(close)}? " if close else ""
    raise InputError(f"there is no metric {name!r}; {hint}`streameval metrics` lists them")


def parameters_of(cls: type[Metric[Any]]) -> dict[str, dataclasses.Field[Any]]:
    """Return a metric's parameters by name."""
    return {field.name: field for field in dataclasses.fields(cls)}


def parse_value(text: str) -> Any:
    """Read none, a boolean, a number, or else a word. Quotes keep a number a word."""
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1]
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return _CONSTANTS.get(text.lower(), text)


def parse_label(text: str, as_text: bool = False) -> Any:
    """Read a label as a text file's cell is read: 1 and True are numbers, 007 and None words."""
    value = parse_value(text)
    is_word = as_text or value is None or re.match(r"\s*[+-]?0\d|.*\d_", text)
    return text.strip() if is_word and not isinstance(value, str) else value


def shared_parameters(
    pos_label: str | None,
    threshold: float | None,
    classes: str | None,
    skip_missing: bool,
    text_labels: bool = False,
) -> dict[str, Any]:
    """Read the flags that set a parameter on every metric that has it."""
    shared: dict[str, Any] = {"missing": "skip"} if skip_missing else {}
    if pos_label is not None:
        shared["pos_label"] = parse_label(pos_label, text_labels)
    if threshold is not None:
        shared["threshold"] = threshold
    if classes is not None:
        shared["classes"] = [parse_label(label, text_labels) for label in classes.split(",")]
    return shared


def _parse_parameter(field: dataclasses.Field[Any], text: str) -> Any:
    is_list = "," in text or text.lstrip().startswith(("[", "("))
    if is_list or field.name in ("labels", "classes", "thresholds"):
        return [parse_label(item) for item in text.strip().strip("[]()").split(",") if item.strip()]
    return parse_label(text) if field.name.endswith("_label") else parse_value(text)


def parse_metric(option: str, shared: Mapping[str, Any] | None = None) -> Metric[Any]:
    """Build the metric of one option. It also takes those of `shared` that it has and lacks."""
    name, _, settings = option.partition(":")
    cls = metric_class(name)
    fields = parameters_of(cls)
    given = {key: value for key, value in (shared or {}).items() if key in fields}
    for setting in _NEXT_PARAMETER.split(settings) if settings else ():
        key, equals, text = setting.partition("=")
        key = key.strip().replace("-", "_")
        if not equals:
            raise InputError(f"in {option!r}, write each parameter as name=value")
        if key not in fields:
            raise InputError(f"{name} has no parameter {key!r}; it has {', '.join(fields)}")
        given[key] = _parse_parameter(fields[key], text)
    for key, field in fields.items():
        if key not in given and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"{name} needs a parameter; write {name}:{key}=VALUE")
    try:
        return cls(**given)
    except InputError as error:
        raise located(option, error) from None


def parse_suite(options: Sequence[str], shared: Mapping[str, Any] | None = None) -> Suite:
    """Build a suite from metric options, with the `shared` parameters wherever they apply.

    A member goes by its lower-case name. If that would be another's too, one that has
    parameters goes by the whole option. `NAME=METRIC` chooses a name.
    """
    parsed = []
    for option in dict.fromkeys(options):
        alias = re.match(r"([^:=]+)=", option)
        metric = parse_metric(option[alias.end() :] if alias else option, shared)
        parsed.append((option, alias[1] if alias else default_name(metric), metric))
    uses = Counter(name for _, name, _ in parsed)
    members = {
        option if uses[name] > 1 and (":" in option or "=" in option) else name: metric
        for option, name, metric in parsed
    }
    for key in shared or ():
        if not any(key in parameters_of(type(metric)) for metric in members.values()):
            raise InputError("none of these metrics takes " + keyword(f"{key}="))
    return Suite(members)
