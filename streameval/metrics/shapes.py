"""Tells type checkers how one parameter decides between a number and several.

Such a metric is generic in that parameter: `F1(average=None)` is an `F1[None]`. Each type
variable's bound is the parameter's choices, and its default is those that give one number.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, Never, TypeAlias, overload

from streameval.arrays import Floats
from streameval.inputs.column import Label
from streameval.metrics.base import Interval, Metric

if TYPE_CHECKING:
    from typing_extensions import TypeVar
else:
    import typing

    def TypeVar(name, *, default, **options):
        """Drop the default, which `typing` takes only from Python 3.13."""
        return typing.TypeVar(name, **options)


ClassAverages: TypeAlias = Literal["micro", "macro", "weighted"]
Averages: TypeAlias = Literal["binary", "micro", "macro", "weighted", "samples"]
Mixed: TypeAlias = Literal["uniform_average"] | Sequence[float]
R2Mixed: TypeAlias = Mixed | Literal["variance_weighted"]
Raw: TypeAlias = Literal["raw_values"]
OneNumber: TypeAlias = Averages | R2Mixed | Literal[False]

Choice = TypeVar("Choice", default=OneNumber, covariant=True)
Flag = TypeVar("Flag", bound=Literal[True, False], default=Literal[False], covariant=True)
Average = TypeVar("Average", bound=Averages | None, default=Averages, covariant=True)
ClassAverage = TypeVar(
    "ClassAverage", bound=ClassAverages | None, default=ClassAverages, covariant=True
)
Classes = TypeVar("Classes", bound=Sequence[Label] | None, default=None, covariant=True)
Multioutput = TypeVar("Multioutput", bound=Mixed | Raw, default=Mixed, covariant=True)
AnyMultioutput = TypeVar("AnyMultioutput", bound=R2Mixed | Raw, default=R2Mixed, covariant=True)


class ShapedMetric(Metric[Any], Generic[Choice]):
    """A metric whose result is a number, unless a parameter asks for one a label or an output."""

    if TYPE_CHECKING:  # Never catches a subclass of F1[Any], which would pass for a number

        @overload
        def result(self: "ShapedMetric[Never]") -> Any: ...
        @overload
        def result(self: "ShapedMetric[OneNumber]") -> float: ...
        @overload
        def result(self: "ShapedMetric[Literal[True] | None]") -> dict[Any, float]: ...
        @overload
        def result(self: "ShapedMetric[Raw]") -> Floats: ...
        @overload
        def result(self) -> Any: ...
        def result(self) -> Any: ...

        @overload
        def interval(self: "ShapedMetric[Never]", level: float = ...) -> Any: ...
        @overload
        def interval(self: "ShapedMetric[OneNumber]", level: float = ...) -> Interval: ...
        @overload
        def interval(
            self: "ShapedMetric[Literal[True] | Raw | None]", level: float = ...
        ) -> dict[Any, Interval]: ...
        @overload
        def interval(self, level: float = ...) -> Any: ...
        def interval(self, level: float = ...) -> Any: ...
