"""An accumulator's configuration as a value: to compare, to print, to save and to rebuild."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Set
from typing import Any, ClassVar, Self, TypeVar

from streameval.errors import FormatError, InputError, StreamEvalError
from streameval.storage import fields
from streameval.storage.fields import Tree

C = TypeVar("C", bound="Configured")

KINDS: dict[str, type["Configured"]] = {}
MAX_DEPTH = 16


def is_ours(cls: type) -> bool:
    """Tell whether a class is built in."""
    return cls.__module__.partition(".")[0] == "streameval"


class Configured(ABC):
    """An object that its kind and its constructor's arguments describe in full.

    Defining a subclass registers its kind, which is the only way a loader finds a class.
    """

    _kind: ClassVar[str]
    # Parameters that change no state or result. Files keep them; `==` and `to_bytes()` do not.
    _descriptive: ClassVar[Set[str]] = frozenset()

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._kind = kind or (
            cls.__name__ if is_ours(cls) else f"{cls.__module__}.{cls.__qualname__}"
        )
        if cls._kind in KINDS and is_ours(KINDS[cls._kind]) and not is_ours(cls):
            raise InputError(f"the kind {cls._kind!r} belongs to a built-in accumulator")
        KINDS[cls._kind] = cls

    @abstractmethod
    def _config(self) -> dict[str, Any]:
        """Return the constructor's arguments."""

    def _essentials(self) -> dict[str, Any]:
        """Return the arguments that are not merely descriptive."""
        return {name: v for name, v in self._config().items() if name not in self._descriptive}

    @classmethod
    def _from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


def describe(value: Any, classes: dict[str, type] | None = None, bare: bool = False) -> Any:
    """Return a configuration as JSON values, and note in `classes` the kinds that it uses.

    A `bare` one has no descriptive parameters. Those that are None are always left out.
    """
    if isinstance(value, Configured):
        if classes is not None:
            classes[value._kind] = type(value)
        config = {
            name: describe(item, classes, bare)
            for name, item in value._config().items()
            if name not in value._descriptive or not (bare or item is None)
        }
        return {"kind": value._kind, "config": config}
    if isinstance(value, Mapping):
        return {"items": [[describe(k), describe(v, classes, bare)] for k, v in value.items()]}
    if isinstance(value, tuple):
        return [describe(item, classes, bare) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    raise StreamEvalError(f"a parameter of type {type(value).__name__} cannot be saved")


def without_defaults(tree: Any) -> Any:
    """Drop from a description what built-in constructors assume, for releases that lack it."""
    if type(tree) is list:
        return list(map(without_defaults, tree))
    if type(tree) is not dict:
        return tree
    if "items" in tree:
        return {"items": without_defaults(tree["items"])}
    if "kind" not in tree:
        return tree
    cls = KINDS[tree["kind"]]
    declared = inspect.signature(cls).parameters.values() if is_ours(cls) else ()
    defaults = [(each.name, repr(each.default)) for each in declared]
    config = {n: v for n, v in tree["config"].items() if (n, repr(v)) not in defaults}
    return tree | {"config": {name: without_defaults(item) for name, item in config.items()}}


def rebuild(tree: Any, classes: Mapping[str, type], depth: int = 0) -> Any:
    """Invert `describe`. Constructors check the arguments as they would a user's."""
    fields.require(depth <= 3 * MAX_DEPTH, "the configuration is nested too deeply")
    if type(tree) is list:
        return tuple(rebuild(item, classes, depth + 1) for item in tree)
    if type(tree) is not dict:
        fields.require(
            tree is None or type(tree) in (str, int, float, bool), "a parameter is an array"
        )
        return tree
    if "float" in tree:
        fields.require(
            fields.field(tree, "float", str) in ("nan", "inf", "-inf"), "a float is unknown"
        )
        return float(tree["float"])
    if "items" in tree:
        items = rebuild(fields.field(tree, "items", list), classes, depth)
        pairs = all(
            type(item) is tuple and len(item) == 2 and _is_hashable(item[0]) for item in items
        )
        fields.require(pairs, "a mapping is malformed")
        return dict(items)
    return _construct(tree, classes, depth)


def _is_hashable(key: Any) -> bool:
    return all(map(_is_hashable, key)) if type(key) is tuple else isinstance(key, Hashable)


def _construct(tree: Tree, classes: Mapping[str, type], depth: int) -> Configured:
    kind = fields.field(tree, "kind", str)
    cls: Any = classes.get(kind) or KINDS.get(kind)
    if cls is None:
        raise FormatError(
            f"the state holds the unknown kind {kind[:200]!r}; "
            "import the module that defines it first, or upgrade streameval"
        )
    saved = fields.field(tree, "config", dict)
    config = {name: rebuild(item, classes, depth + 1) for name, item in saved.items()}
    try:
        built: Configured = cls._from_config(config)
    except (TypeError, ValueError) as error:
        hint = "; a later release may have saved it" * isinstance(error, TypeError)
        raise FormatError(
            f"the state's configuration of {kind} is invalid: {error}{hint}"
        ) from None
    return built


def with_each_inner(config: Mapping[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """Return a constructor's arguments with `change` applied to each accumulator among them."""

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return with_each_inner(value, change)
        return change(value) if isinstance(value, Configured) else value

    return {name: changed(value) for name, value in config.items()}


def reconfigured(value: C, changes: Callable[[Any], Mapping[str, Any]]) -> C:
    """Build an accumulator again, in which it and each one inside have `changes(that one)`."""
    config = with_each_inner(value._config(), lambda inner: reconfigured(inner, changes))
    return value._from_config(config | dict(changes(value)))


def difference(a: Any, b: Any, path: str = "") -> str | None:
    """Say where two configurations first differ. The order of a mapping does not count."""
    where = f"{path} is " if path else ""
    if isinstance(a, Configured) and isinstance(b, Configured):
        if a._kind != b._kind:
            return f"{where}{a._kind} in one and {b._kind} in the other"
        a, b = a._essentials(), b._essentials()
        # A parameter that came after the first release may be left out at its default.
        a, b = dict.fromkeys(b) | a, dict.fromkeys(a) | b
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        if a.keys() != b.keys():
            return f"{where}{list(a)} in one and {list(b)} in the other"
        found = (difference(a[name], b[name], f"{path}.{name}".lstrip(".")) for name in a)
        return next(filter(None, found), None)
    if a == b or (a != a and b != b):
        return None
    if (short := abridged(a)) == abridged(b) != repr(a):
        return f"{where}{short} in both, with other values in between"
    return f"{where}{short} in one and {abridged(b)} in the other"


def abridged(value: Any) -> str:
    """Write a parameter, without the middle of a long list."""
    if isinstance(value, tuple) and len(value) > 8:
        return f"({', '.join(map(repr, value[:3]))}, ..., {value[-1]!r})"
    return repr(value)


def class_name(accumulator: object) -> str:
    """Return the name of an accumulator's class, or of the metric that it stands for."""
    return type(getattr(accumulator, "_named_after", accumulator)).__name__


def default_name(accumulator: object) -> str:
    """Return the name that an accumulator has in results unless it is given one."""
    return class_name(accumulator).lower()
