"""From a column's profile to the conditions that a search tries on it."""

import datetime as dt
import itertools
import math
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_FLOOR, Context, Decimal
from typing import Any, Self

import numpy as np

from streameval.arrays import NO_FLOATS, Array, Floats, Ints, Mask
from streameval.inputs.column import Column
from streameval.inputs.screening import missing_values
from streameval.kernels.segments import FEWEST_ROWS, count_edges
from streameval.results.segments import Rare
from streameval.states.histogram import Binning, Bins, Histogram
from streameval.storage.fields import Tree

MAX_NAMES = 2**16
_BINNING = Binning(2048, 2048, NO_FLOATS)
_STEPS = 20  # of a numeric column, each with about as many rows
_TAILS = (0.002, 0.008)  # further cuts, as shares of the rows at either end
_MAX_WHOLE_NUMBERS = 256  # up to here they may be codes, so each is tried alone as well
_DAY = 86_400e6  # microseconds
_WRITTEN_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")
_ID_NAME = re.compile(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$")


def as_floats(column: Column) -> Floats:
    """Return numbers, or moments as microseconds, with NaN for what is missing."""
    values = column.values
    if values.dtype.kind == "M":
        return np.where(missing_values(column), np.nan, values.astype("M8[us]").view(np.int64))
    floats = np.ascontiguousarray(values, np.float64)
    return floats if column.absent is None else np.where(column.absent, np.nan, floats)


@dataclass
class Profile:
    """How a column's values are distributed. Names are forgotten once there are too many."""

    missing: int = 0
    is_float32: bool = True  # of all its numbers
    numbers: Histogram = field(default_factory=lambda: Histogram(_BINNING))
    names: Counter[str] | None = field(default_factory=Counter)

    def add(self, column: Column) -> None:
        """Take a batch's values."""
        if column.names is None:
            values = as_floats(column)
            if not (finite := np.isfinite(values)).all():
                self.missing += int(np.isnan(values).sum())
                values = values[finite]
            if len(values):
                self.is_float32 &= column.values.dtype == np.float32
                self.numbers.add((values, np.zeros(len(values), bool), None))
        elif self.names is not None:
            codes = column.values if column.absent is None else column.values[~column.absent]
            self.missing += len(column) - len(codes)
            counts = np.bincount(codes)
            for code in np.flatnonzero(counts)[: 2 * MAX_NAMES].tolist():
                self.names[str(column.names[code])] += int(counts[code])
            self._bound()

    def merge(self, other: Self) -> None:
        """Take the rows of another."""
        self.missing += other.missing
        self.is_float32 &= other.is_float32
        self.numbers.merge(other.numbers)
        self.names = None if self.names is None or other.names is None else self.names + other.names
        self._bound()

    def _bound(self) -> None:
        if self.names and len(self.names) > MAX_NAMES:
            self.names = None

    def dump(self) -> Tree:
        """Return what `load` takes."""
        names = self.names and list(self.names.items())
        own = {"missing": self.missing, "is_float32": self.is_float32, "names": names}
        return own | self.numbers.dump()

    @classmethod
    def load(cls, tree: Tree) -> Self:
        """Rebuild a worker's profile."""
        names = None if tree["names"] is None else Counter(dict(tree["names"]))
        return cls(tree["missing"], tree["is_float32"], Histogram.load(tree, _BINNING, 1), names)

    @property
    def bins(self) -> Bins:
        """The histogram of its numbers."""
        return next(iter(self.numbers.columns()), Bins())

    def common_names(self) -> int:
        """Count the names that have rows enough to be a segment."""
        return sum(count >= FEWEST_ROWS for count in (self.names or {}).values())

    def holds_written_dates(self) -> bool:
        """Tell whether its names are dates that nobody has parsed."""
        return bool(self.names) and all(map(_WRITTEN_DATE.fullmatch, self.names or ()))

    def fault(self, name: Hashable, rows: int) -> str | None:
        """Say why the column cannot describe a segment, if so."""
        if self.names is None:
            return f"has over {MAX_NAMES:,} different values, as an id does"
        if len(self.names) > max(FEWEST_ROWS, (rows - self.missing) / 2):
            return f"has {len(self.names):,} different values, as an id does"
        low, high, counts = self.bins.low, self.bins.high, self.bins.negatives
        if len(self.names) + len(low) + bool(self.missing) < 2:
            return "has the same value in every row"
        if len(low) > _STEPS and _are_whole(self.bins):
            numbers_rows = (counts <= high - low + 1).all() and counts.sum() > (
                high[-1] - low[0]
            ) / 2
            if numbers_rows or (len(low) > _MAX_WHOLE_NUMBERS and _ID_NAME.search(str(name))):
                return "holds numbers that look like ids"
        return None


def _are_whole(bins: Bins) -> bool:
    return not ((bins.low % 1).any() or (bins.high % 1).any())


class Axis:
    """A column as small codes, of which the last is "missing", and the runs of them to try.

    Attributes
    ----------
    spans : ndarray of shape (n, 2)
        Each condition's first code, and the one after its last.
    costs : ndarray
        -ln of each condition's share in the chance of a false finding. Values, open ranges and
        closed ranges get a third each, so simpler descriptions need less evidence.
    """

    def __init__(
        self,
        name: Hashable,
        size: int,
        families: Sequence[dict[tuple[int, int], Any]],
        edges: Floats = NO_FLOATS,
        names: Sequence[str] = (),
    ) -> None:
        self.name, self.size, self._edges = name, size, edges
        self._codes = {text: code for code, text in enumerate(names)}
        families = [family for family in families if family]
        self.conditions = [condition for family in families for condition in family.values()]
        spans = [span for family in families for span in family]
        self.spans: Ints = np.array(spans, np.int64).reshape(-1, 2)
        costs = [math.log(len(families) * len(family)) for family in families for _ in family]
        # Of ranges that differ only by rows that are accounted for, the widest wins.
        self.costs: Floats = np.array(costs) - 1e-6 * np.diff(self.spans).ravel()

    def code(self, column: Column, out: Array) -> None:
        """Write each row's code."""
        if column.names is None:
            count_edges(out, as_floats(column), self._edges, self.size - 1)
            return
        codes = [self._codes.get(str(name), self.size - 2) for name in column.names]
        np.array(codes, np.uint16).take(column.values, out=out, mode="clip")
        if column.absent is not None:
            out[column.absent] = self.size - 1

    def meets(self, column: Column, condition: int) -> Mask:
        """Mark the rows that meet a condition."""
        start, stop = self.spans[condition].tolist()
        if start == self.size - 1:
            return missing_values(column)
        if column.names is not None:
            self.code(column, codes := np.empty(len(column), np.uint16))
            return np.asarray(codes == start)
        values = as_floats(column)
        inside = values >= (self._edges[start - 1] if start else -np.inf)
        return inside if stop == self.size - 1 else inside & (values < self._edges[stop - 1])


def axis_of(name: Hashable, profile: Profile, are_dates: bool, most: int) -> Axis:
    """Choose a column's conditions, with about `most` codes at most."""
    if not profile.names:
        return _numeric_axis(name, profile, are_dates, most)
    ranked = sorted(profile.names.items(), key=lambda item: (-item[1], item[0]))
    common = [text for text, count in ranked[:most] if count >= FEWEST_ROWS]
    conditions = [*common, Rare(tuple(sorted(common))), None]
    occurs = [*[True] * len(common), len(common) < len(ranked), profile.missing]
    values = {(code, code + 1): each for code, each in enumerate(conditions) if occurs[code]}
    return Axis(name, len(conditions), [values], names=common)


def _numeric_axis(name: Hashable, profile: Profile, are_dates: bool, most: int) -> Axis:
    bins, counts = profile.bins, profile.bins.negatives
    windows = _windows(bins, min(_STEPS, most))
    found = itertools.starmap(_round_moment if are_dates else _round_number, windows)
    rounds = [cut for cut in found if cut is not None]
    are_days = are_dates and not (bins.low % _DAY).any()
    few = most if are_days else _MAX_WHOLE_NUMBERS if _are_whole(bins) and not are_dates else _STEPS
    are_few = len(counts) <= min(most, few)
    # A value with many rows, such as the zeros of an amount, is a segment and parts its sides.
    is_heavy = (counts * _STEPS >= counts.sum()) | (len(counts) <= min(most, _STEPS))
    is_single = (bins.low == bins.high) & (is_heavy | are_few)
    borders = (is_single & is_heavy)[1:] | (is_single & is_heavy)[:-1]
    beside = [
        high if are_dates or is_alone else _shortened(high, low)
        for low, high, is_alone in zip(
            bins.high[:-1][borders].tolist(),
            bins.low[1:][borders].tolist(),
            is_single[1:][borders].tolist(),
            strict=True,
        )
    ]
    kind = np.float32 if profile.is_float32 else np.float64  # whose 0.7 is below Python's
    cuts = np.unique(np.array(beside if borders.all() else beside + rounds, kind)).astype(float)
    edges = np.ascontiguousarray(bins.low[1:] if is_single.all() else cuts, np.float64)
    end = len(edges) + 1

    def shown(value: float) -> Any:
        return _moment(value) if are_dates else _number(float(str(kind(value))))

    values: dict[tuple[int, int], Any] = {(end, end + 1): None} if profile.missing else {}
    for value in bins.low[is_single & (is_heavy | is_single.all())].tolist():
        code = int(np.searchsorted(edges, value, "right"))
        values[code, code + 1] = shown(value)
    codes = np.searchsorted(edges, cuts) + 1
    ends = {0: None, **dict(zip(codes.tolist(), map(shown, cuts.tolist()), strict=True)), end: None}
    opened, closed = dict[tuple[int, int], Any](), dict[tuple[int, int], Any]()
    for span in itertools.combinations(ends, 2):
        if span not in values and (profile.missing or span != (0, end)):
            condition = ends[span[0]], ends[span[1]]
            (opened if None in condition else closed)[span] = condition
    return Axis(name, end + 1, [values, opened, closed], edges)


def _windows(bins: Bins, most: int) -> Iterator[tuple[float, float]]:
    """Yield neighbouring ranges of values, each of which should hold a cut."""
    reached = bins.negatives.cumsum()
    rows = float(reached[-1])
    steps = int(min(most, max(4, rows // (2 * FEWEST_ROWS))))
    tails = [share for share in _TAILS if share * rows >= FEWEST_ROWS and steps == _STEPS]
    shares = sorted([*(np.arange(steps) + 0.5) / steps, *tails, *(1 - share for share in tails)])
    values = bins.low[np.searchsorted(reached, np.array(shares) * rows)].tolist()
    return ((low, high) for low, high in itertools.pairwise(values) if low < high)


def _round_number(low: float, high: float) -> float | None:
    """Return the roundest number above `low` and up to `high`, if one is round for that width."""
    top = math.floor(math.log10(max(abs(low), abs(high))))
    for exponent in range(min(top + 1, 307), max(top - 16, -307), -1):
        for digit in (10, 5, 2):
            step = float(f"{digit}e{exponent}")
            cut = float(f"{math.floor(high / step + 1e-9) * digit}e{exponent}")
            if low < cut:
                # Beside 20 and 25, 22 would only add noise. In a wide window, any cut helps.
                return None if digit == 2 and 0.4 < step / (high - low) < 0.7 else cut
    return None


def _shortened(number: float, floor: float) -> float:
    """Drop as many digits as leave a number above the floor."""
    rounded = (Context(digits, ROUND_FLOOR).plus(Decimal(repr(number))) for digits in range(1, 7))
    margin = 1e-6 * abs(floor)  # so that a float32 tells them apart too
    return next((cut for cut in map(float, rounded) if cut > floor + margin), number)


def _round_moment(low: float, high: float) -> float | None:
    """Do the same by the calendar."""
    last = np.datetime64(int(high), "us")
    for unit in "YMDhms":
        first = last.astype(f"M8[{unit}]")
        start, end = np.array([first, first + 1]).astype("M8[us]").view(np.int64).tolist()
        if start > low:
            return float(start) if 12 * (end - start) >= high - low else None
    return None


def _number(value: float) -> int | float:
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _moment(value: float) -> dt.datetime:
    moment: dt.datetime = np.datetime64(int(value), "us").item()
    return moment
