"""The laws that every accumulator keeps, as a check to run on your own."""

import dataclasses
import math
import pickle
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from streameval.accumulator import Accumulator
from streameval.errors import InputError, MergeError
from streameval.functions import from_bytes, merge
from streameval.inputs.models import gathered, spread
from streameval.metrics.classification.matrix import Matrix
from streameval.metrics.classification.report import Report

__all__ = ["check_accumulator"]

_TOLERANCE = 1e-12
_SINGLE_ROWS = 50


def check_accumulator(
    accumulator: Accumulator[Any],
    y_true: Any = None,
    y_pred: Any = None,
    *,
    seed: int = 0,
    **columns: Any,
) -> None:
    """Check that an accumulator gives one answer however these rows are split.

    The laws are: any split equals the whole, rows equal batches, identity, commutativity,
    associativity, no aliasing, a refused call changes nothing, and saving loses nothing.
    Results must have the same bits, or agree to 1e-12 if a weight is fractional.

    Parameters
    ----------
    accumulator : Accumulator
        Only its configuration is used.
    y_true, y_pred, **columns : array-like
        Arguments for `update`, each with a value for every row.
    seed : int
        Chooses the splits and the order.

    Raises
    ------
    AssertionError
        Naming the first law that is broken.

    Examples
    --------
    >>> check_accumulator(MAE(), [1.0, 2.0, 4.0], [1.5, 2.0, 3.0])
    """
    given = {"y_true": y_true, "y_pred": y_pred, **columns}
    if models := accumulator._layout.models:
        given = spread(given, models)
    data = {name: np.array(values) for name, values in given.items() if values is not None}
    if not data or any(not values.ndim or not len(values) for values in data.values()):
        raise InputError("check_accumulator needs at least one row, and a column for each argument")
    laws = _Laws(accumulator, data, np.random.default_rng(seed))
    laws.check_splits()
    laws.check_merges()
    laws.check_aliasing()
    laws.check_refusals()
    laws.check_saving()


class _Laws:
    def __init__(
        self, template: Accumulator[Any], data: dict[str, Any], random: np.random.Generator
    ) -> None:
        self.template, self.data, self.random = template, data, random
        self.rows = np.arange(len(next(iter(data.values()))))
        self.whole = self.update(template.fresh(), data)
        self.is_exact = not (data.get("sample_weight", np.zeros(1)) % 1 > 0).any()

    def update(self, accumulator: Accumulator[Any], data: dict[str, Any]) -> Accumulator[Any]:
        return accumulator.update(**gathered(data, self.template._layout.models))

    def part(self, rows: Any) -> dict[str, Any]:
        return {name: values[rows] for name, values in self.data.items()}

    def fed(self, *batches: Any) -> Accumulator[Any]:
        accumulator = self.template.fresh()
        for rows in batches:
            self.update(accumulator, self.part(rows))
        return accumulator

    def split(self, rows: Any, parts: int) -> list[Any]:
        cuts = [0, *sorted(self.random.integers(0, len(rows) + 1, parts - 1)), len(rows)]
        return [rows[start:stop] for start, stop in pairwise(cuts)]

    def expect(
        self, law: str, got: Accumulator[Any], wanted: Accumulator[Any] | None = None
    ) -> None:
        wanted = self.whole if wanted is None else wanted
        _require(
            (got.count, got.skipped) == (wanted.count, wanted.skipped),
            f"{law}: {got!r} is not {wanted!r}",
        )
        outcomes = _outcome(got), _outcome(wanted)
        tolerance = 0.0 if self.is_exact else _TOLERANCE
        _require(_same(*outcomes, tolerance), f"{law}: got {outcomes[0]!r}, not {outcomes[1]!r}")
        _require(
            not self.is_exact or got == wanted, f"{law}: the results agree but the states differ"
        )

    def check_splits(self) -> None:
        self.expect("any split equals the whole", self.fed(*self.split(self.rows, 4)))
        self.expect("an empty batch changes nothing", self.fed(self.rows, self.rows[:0]))
        by_row = self.template.fresh()
        for row in self.rows[:_SINGLE_ROWS]:
            are_scalars = all(values.ndim == 1 for values in self.data.values())
            self.update(by_row, self.part(row if are_scalars else [row]))
            if row % 7 == 3:
                _outcome(by_row)  # reading must change nothing
        self.expect("rows equal batches", self.update(by_row, self.part(self.rows[_SINGLE_ROWS:])))

    def check_merges(self) -> None:
        if self.template._layout.is_ordered:
            _require(_refuses(MergeError, self.whole.merge, self.fed()), "a rolling window merged")
            return
        shards = self.split(self.random.permutation(self.rows), 3)
        a, b, c = map(self.fed, shards)
        self.expect("identity", self.whole + self.fed())
        self.expect("identity", self.fed() + self.whole)
        self.expect("commutativity", a + b, b + a)
        self.expect("associativity", (a + b) + c, a + (b + c))
        self.expect("merged shards equal the whole", merge([c, a, b]))
        self.update(self.fed().merge(a, b), self.data)
        for shard, rows in zip((a, b, c), shards, strict=True):
            self.expect("a merge leaves its arguments alone", shard, self.fed(rows))

    def check_aliasing(self) -> None:
        data = self.part(self.rows)
        accumulator = self.update(self.template.fresh(), data)
        _require(_same(data, self.data, 0.0), "update changed the caller's arrays")
        for values in data.values():
            values[:] = values[0] if values.dtype.kind in "OU" else np.zeros(1, values.dtype)
        self.update(accumulator.copy(), self.data)
        self.expect("no aliasing", accumulator)
        self.expect("reset empties", accumulator.reset(), self.fed())

    def check_refusals(self) -> None:
        accumulator = self.fed(self.rows)
        too_long = {**self.data, "sample_weight": np.ones(len(self.rows) + 1)}
        negative = {
            **self.data,
            "sample_weight": np.where(self.rows, -1.0, 1.0 if self.rows[-1] else -1.0),
        }
        for bad in [too_long] + [negative] * (not self.whole.skipped):
            _require(
                _refuses(InputError, self.update, accumulator, bad), "bad weights were accepted"
            )
        _require(_refuses(MergeError, accumulator.merge, self.whole, object()), "an object merged")
        self.expect("a refused call changes nothing", accumulator)

    def check_saving(self) -> None:
        first, rest = self.split(self.rows, 2)
        resumed = self.update(from_bytes(self.fed(first).to_bytes()), self.part(rest))
        self.expect("loading and carrying on equals never stopping", resumed)
        _require(
            not self.is_exact or resumed.to_bytes() == self.whole.to_bytes(),
            "equal states, other bytes",
        )
        if "<locals>" not in str(self.whole.__getstate__()[1]):
            self.expect("pickling loses nothing", pickle.loads(pickle.dumps(self.whole)))


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def _refuses(error: type[Exception], call: Any, *arguments: Any, **named: Any) -> bool:
    try:
        call(*arguments, **named)
    except error:
        return True
    return False


def _outcome(accumulator: Accumulator[Any]) -> Any:
    """Return the result, or the refusal that the label set so far calls for."""
    try:
        return accumulator.result()
    except InputError as error:
        return f"InputError: {error}"


def _same(a: Any, b: Any, tolerance: float) -> bool:
    if isinstance(a, Matrix | Report) and isinstance(b, Matrix | Report):
        a, b = a.to_dict(), b.to_dict()
    elif dataclasses.is_dataclass(a) and type(a) is type(b):
        a, b = vars(a), vars(b)
    elif isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        a, b = a.tolist(), b.tolist()
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        a, b = list(a.items()), list(b.items())
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(_same(x, y, tolerance) for x, y in zip(a, b, strict=True))
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance) or (a != a and b != b)
    return bool(a == b)
