"""Several metrics over the same rows."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, Self, TypeAlias, overload

from streameval.accumulator import Accumulator
from streameval.compose.wrapper import Composite, template_of
from streameval.configuration import default_name, reconfigured
from streameval.errors import InputError
from streameval.inputs.column import Label
from streameval.inputs.form import Form
from streameval.inputs.needs import PREDICTION, Need, RowOptions
from streameval.messages import remedy, subject
from streameval.states.bundle import Bundle

_PREDICTIONS = PREDICTION | {Need.SCORES}
_DEFAULTS = dataclasses.asdict(RowOptions())

_Members: TypeAlias = Mapping[str, Accumulator[Any]] | Iterable[Accumulator[Any]]


class Suite(Composite[dict[str, Any]]):
    """Named accumulators that take the same rows in one call and share equal states.

    A dozen classification metrics cost one confusion table. Only the members'
    configuration is taken, never their rows.

    Parameters
    ----------
    metrics : mapping or iterable, optional
        Members by name, or a list of them, named by their lower-case class names.
    missing, ignore_label, flatten, class_axis : optional
        Set these parameters of `Metric` on every member. An accumulator that is passed under
        one of these names is a member.
    **named
        More members by name.

    Examples
    --------
    >>> suite = Suite(f1=F1(), auc=ROCAUC())
    >>> suite.update([0, 1, 1], [0, 1, 1], y_score=[0.2, 0.7, 0.9]).result()
    {'f1': 1.0, 'auc': 1.0}
    >>> suite["auc"].bounds()
    (1.0, 1.0)
    """

    _division = "members"

    @overload
    def __init__(self, metrics: _Members = ..., /, **named: Accumulator[Any]) -> None: ...
    @overload
    def __init__(
        self,
        metrics: _Members = ...,
        /,
        *,
        missing: Literal["raise", "skip"] = ...,
        ignore_label: Label | None = ...,
        flatten: bool = ...,
        class_axis: int | None = ...,
        **named: Accumulator[Any],
    ) -> None: ...
    def __init__(self, metrics: _Members = (), /, **named: Any) -> None:
        options = {
            name: named.pop(name)
            for name in _DEFAULTS
            if name in named and not isinstance(named[name], Accumulator | type)
        }
        if isinstance(metrics, Accumulator) or not isinstance(metrics, Iterable):
            raise InputError("Suite takes a dict or a list of accumulators, or keywords")
        if isinstance(metrics, Mapping):
            given = list(metrics.items())
        else:
            given = [(default_name(metric), metric) for metric in metrics]
        self._members: dict[str, Accumulator[Any]] = {}
        for name, metric in [*given, *named.items()]:
            member = template_of(metric, "Suite")
            if not isinstance(name, str):
                raise InputError(f"a member's name must be a string, not {name!r}")
            if name in self._members:
                raise InputError(
                    f"two members are named {name!r}; name them with a dict or keywords"
                )
            self._members[name] = _with_options(name, member, options) if options else member
        if not self._members:
            raise InputError("a suite needs at least one member")
        self._check_same_rows()
        # By name, so that suites which list their members in another order can merge.
        members = [self._members[name] for name in sorted(self._members)]
        self._declare(
            (spec for member in members for spec in member._layout.specs), members[0]._options
        )

    def _check_same_rows(self) -> None:
        (first, leader), *others = self._members.items()
        for name, member in others:
            is_clock = member._layout.needs == {Need.TIME}  # which suits any kind of row
            if not is_clock and Need.CANDIDATES in leader._layout.needs ^ member._layout.needs:
                problem = f"a row is a query to only one of {first!r} and {name!r}"
                raise InputError(problem + remedy("keep retrieval metrics in a suite of their own"))
            if not is_clock and leader._layout.models != member._layout.models:
                problem = f"{first!r} and {name!r} do not compare the same models"
                raise InputError(problem + remedy("put the suite inside one Compare"))
            if (rule := leader._options.rule) != member._options.rule:
                problem = f"only one of {first!r} and {name!r} has {rule or member._options.rule}"
                raise InputError("a suite's members see the same rows, but " + problem)
            for option, value in dataclasses.asdict(member._options).items():
                if value != (expected := getattr(leader._options, option)):
                    raise InputError(
                        f"a suite's members see the same rows, so {option}= must agree: "
                        f"{first!r} has {expected!r} and {name!r} has {value!r}"
                        + remedy(f"give it once, as Suite(..., {option}=)")
                    )

    def __getitem__(self, name: str) -> Any:
        """Return a member as a live, read-only accumulator. `copy()` detaches it."""
        if name not in self._members:
            raise KeyError(f"{name!r} is not among the members {list(self._members)}")
        return self._view(self._members[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def _gather(self, states: Bundle, read: Callable[[Any, Bundle], Any]) -> Any:
        return {name: member._gather(states, read) for name, member in self._members.items()}

    def _reader(self, states: Bundle) -> Callable[[], dict[str, Any]]:
        readers = [(name, member._reader(states)) for name, member in self._members.items()]
        return lambda: {name: read() for name, read in readers}

    def _count(self, states: Bundle) -> int:
        return max(member._count(states) for member in self._members.values())

    def _doubts(self, form: Form, pieces: Callable[[], Iterable[Bundle]]) -> Iterable[str | None]:
        yield from super()._doubts(form, pieces)
        for name, member in self._members.items():
            needs, words = member._layout.needs, name.lower()
            reads_truth_alone = Need.TRUE_VALUES in needs and not needs & _PREDICTIONS
            is_out_of_place = Need.TRUE_LABELS in self._layout.needs or "loss" in words
            is_known = "true" in words or "truth" in words or not self._layout.needs & _PREDICTIONS
            if form and reads_truth_alone and is_out_of_place and not is_known:
                advice = (
                    'keep a mean loss outside the suite, or put "true" in the name if this is meant'
                )
                yield (
                    f"the member {name!r} reads "
                    + subject("y_true")
                    + ", so it is a mean of the truth"
                    + remedy(advice)
                )

    def _children(self) -> dict[str, Accumulator[Any]]:
        return self._members

    def _config(self) -> dict[str, Any]:
        return {"metrics": self._members}

    @classmethod
    def _from_config(cls, config: dict[str, Any]) -> Self:
        return cls(config.get("metrics", ()))

    def _signature(self) -> str:
        members = (
            f"{name if name.isidentifier() else repr(name)}={member._signature()}"
            for name, member in self._members.items()
        )
        return f"{type(self).__name__}({', '.join(members)})"


def _with_options(name: str, member: Accumulator[Any], options: dict[str, Any]) -> Accumulator[Any]:
    """Set row options on each metric in a member, unless one has chosen otherwise."""
    changed = reconfigured(
        member, lambda inner: options if options.keys() <= inner._config().keys() else {}
    )
    for option in options:
        own, given = getattr(member._options, option), getattr(changed._options, option)
        if own not in (_DEFAULTS[option], given):
            raise InputError(
                f"a suite's members see the same rows, so {option}= must agree: "
                f"the suite has {given!r} and {name!r} has {own!r}"
            )
    return changed
