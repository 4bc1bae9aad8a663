"""What the wrappers share."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, Self, TypeVar

from streameval.accumulator import A, Accumulator
from streameval.compose.key_names import Names, titles_in
from streameval.configuration import MAX_DEPTH, with_each_inner
from streameval.errors import InputError, warn, warning_once
from streameval.feeding.contents import Contents
from streameval.inputs import parameters
from streameval.inputs.form import Form
from streameval.inputs.needs import Need
from streameval.results.reading import Reading
from streameval.states.base import S, Spec
from streameval.states.bundle import Bundle, Layout

R_co = TypeVar("R_co", covariant=True)


class _Gives(Protocol[R_co]):
    def result(self) -> R_co: ...


class Wraps(Protocol[R_co]):
    """A wrapper as type checkers see it: by what its metric's `result()` returns."""

    @property
    def metric(self) -> _Gives[R_co]: ...


def template_of(metric: A, owner: str) -> A:
    """Return an empty accumulator of the argument's configuration."""
    if not isinstance(metric, Accumulator):
        hint = f"; write {metric.__name__}()" if isinstance(metric, type) else ""
        raise InputError(f"{owner} takes accumulators, not {metric!r}{hint}")
    if _depth(metric) >= MAX_DEPTH:
        raise InputError(f"accumulators nest at most {MAX_DEPTH} deep")
    return metric.fresh()


def _depth(value: Any) -> int:
    if isinstance(value, Accumulator):
        return 1 + _depth(value._config())
    return max(map(_depth, value.values()), default=0) if isinstance(value, dict) else 0


def refuse_window(metric: Accumulator[Any], owner: str) -> None:
    """Refuse a window inside a window."""
    if metric._layout.is_ordered or Need.TIME in metric._layout.needs:
        raise InputError(f"{owner} cannot contain another window")


@dataclass(frozen=True)
class WrapperSpec(Spec[S]):
    """A statistic made of the bundles of an inner layout."""

    inner: Layout

    @property
    def parts(self) -> Sequence[Spec[Any]]:
        return (self.inner,)


def result_of(metric: Accumulator[Any], states: Bundle) -> Any:
    """Return a metric's result for these states."""
    return metric._compute(states)


class Composite(Accumulator[R_co]):
    """An accumulator whose result is made of those of the metrics inside it."""

    @abstractmethod
    def _gather(self, states: Bundle, read: Callable[[Any, Bundle], Any]) -> Any: ...

    def _compute(self, states: Bundle) -> R_co:
        result: R_co = warning_once(lambda: self._gather(states, result_of))
        return result

    def _doubts(self, form: Form, pieces: Callable[[], Iterable[Bundle]]) -> Iterable[str | None]:
        def pieces_of(child: str) -> Iterable[Bundle]:
            inside = (piece for states in pieces() for piece in self._pieces(states))
            return (self._states_of(child, piece) for piece in inside)

        for name, child in self._children().items():
            yield from child._doubts(form, partial(pieces_of, name))

    def interval(self, level: float = 0.95) -> Any:
        """Return each metric's confidence interval, shaped like `result()`.

        A metric that has none gives None. So does one whose rows had a fractional weight,
        unless it is in a `ByUnit`.
        """
        level = parameters.level(level)
        return self._read(lambda states: Reading(self, [states]).interval(level))

    def merge(self, *others: Accumulator[Any]) -> Self:
        """Take the rows of accumulators of the same configuration, and return self.

        The others stay as they are. If they group by columns of other names, that warns.

        Raises
        ------
        MergeError
            If a configuration or the form of the input differs. Nothing is then merged.
        """
        sides = [side for side in (self, *others) if isinstance(side, Composite)]
        declared = next(filter(None, (side._key_names() for side in sides)), None)
        if declared is None:
            return super().merge(*others)
        for other in others:
            self._check_mergeable(other)
        for side in sides:
            names = side._key_names() or titles_in(side._store.contents().form) or declared
            if names != declared:
                warn(f"rows grouped by {list(declared)} merge with rows grouped by {list(names)}")
                break
        is_unnamed = not (self._key_names() or titles_in(self._store.contents().form))
        super().merge(*others)
        if is_unnamed:
            vars(self).update(vars(self._named(declared)._with(self._store)))
        return self

    def _key_names(self) -> Names | None:
        """Return the `names=` of a `GroupBy` inside. They all read the same keys."""
        inside = (child for child in self._children().values() if isinstance(child, Composite))
        return next(filter(None, (child._key_names() for child in inside)), None)

    def _named(self, names: Names) -> Self:
        """Return an empty one of these, in which each `GroupBy` that lacks names has these."""

        def named(inner: Any) -> Any:
            return inner._named(names) if isinstance(inner, Composite) else inner

        return self._from_config(with_each_inner(self._config(), named))


class Wrapper(Composite[R_co], Generic[A, R_co]):
    """An accumulator that decides which rows go to which copy of another."""

    _inner: A

    @property
    def metric(self) -> A:
        """An empty accumulator of the wrapped configuration."""
        return self._inner.fresh()

    @property
    def higher_is_better(self) -> bool | None:
        """That of the wrapped metric."""
        return getattr(self._inner, "higher_is_better", None)

    def _children(self) -> dict[str, A]:
        return {"": self._inner}

    def _filled(self, states: Bundle) -> A:
        """Return the wrapped accumulator with one window's states. Hold the lock.

        Rows are left out before they have a window, so it counts none as skipped.
        """
        return self._inner._holding(Contents(states, self._store.contents().form))

    def _signature(self) -> str:
        settings = [
            f"{name}={value!r}" for name, value in self._config().items() if name != "metric"
        ]
        return f"{type(self).__name__}({', '.join([self._inner._signature(), *settings])})"
