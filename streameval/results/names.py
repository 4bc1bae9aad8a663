"""The names of numbers, such as "f1", "by_country/f1" and "recall[cat]"."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

_UNSAFE = re.compile(r"[^\w.-]+|^\.\.+|^\.?$")  # MLflow takes each level for the name of a file
_MAX_FLAT_NAME = 240  # MLflow allows 250 characters, and a file system 255 bytes


def path_of(outer: str, inner: str) -> str:
    """Name a member of a member. Either name may be empty."""
    return f"{outer}/{inner}" if outer and inner else outer or inner


def number_name(metric: str, part: Any) -> str:
    """Name a metric's one number, whose part is None, or that of a class or an output."""
    return metric if part is None else f"{metric}[{part}]"


def parse_name(name: str, metrics: Iterable[str]) -> tuple[str, str | None] | None:
    """Invert `number_name`, if the name belongs to one of these metrics."""
    for metric in sorted(metrics, key=len, reverse=True):
        if name == metric:
            return metric, None
        if name.startswith(f"{metric}[") and name.endswith("]"):
            return metric, name[len(metric) + 1 : -1]
    return None


def flat_names(prefix: str, paths: Sequence[Sequence[Any]]) -> list[str]:
    """Join each path's levels into a name that experiment trackers take, and no two alike."""
    prefix = "/".join(_UNSAFE.sub("_", level) for level in f"{prefix}x".split("/"))[:-1]
    names = [prefix + "/".join(_UNSAFE.sub("_", str(level)) for level in path) for path in paths]
    uses, met = Counter(names), Counter[str]()

    def apart(name: str, path: Sequence[Any]) -> str:
        if uses[name] == 1 and len(name.encode()) <= _MAX_FLAT_NAME:
            return name
        start = name.encode()[:_MAX_FLAT_NAME].decode(errors="ignore")
        # A member "a/b" and the member "b" of a member "a" have the same path.
        met[original := ascii(path)] += 1
        return f"{start}-{hashlib.sha256(original.encode() * met[original]).hexdigest()[:8]}"

    return list(map(apart, names, paths))
