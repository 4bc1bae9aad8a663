"""Exact first moments of each cluster, and the second moment of all rows."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.inputs.batch import Batch
from streameval.inputs.column import Label, kind_of
from streameval.inputs.form import Form
from streameval.inputs.needs import Need
from streameval.kernels import exact
from streameval.kernels.grouping import sort_by_code
from streameval.states.base import Rows, Spec, State
from streameval.states.journal import remember_items
from streameval.states.sampled_rows import CLUSTERED, clustered_rows, saved_width
from streameval.states.sums.exact import ExactSums, Sum, sum_products
from streameval.states.sums.terms import TRUTH
from streameval.storage import fields
from streameval.storage.fields import Tree

_SUMS_A_CALL = 2**13  # the kernel sets memory aside for each


def _runs(labels: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the distinct labels, the rows in their order, and the bounds of each one's run."""
    low, high = int(labels.min()), int(labels.max())
    if high - low >= len(labels):
        distinct, positions = np.unique(labels, return_inverse=True)
        return distinct, *sort_by_code(positions, len(distinct))
    order, bounds = sort_by_code(labels - low, high - low + 1)
    occupied = np.flatnonzero(np.diff(bounds))
    return low + occupied, order, np.append(bounds[occupied], len(labels))


class ClusterSums(State):
    """Each cluster's weight and sums of features, and the sum of all squared features."""

    __slots__ = ("sizes", "squares", "sums")

    def __init__(self) -> None:
        self.sizes: dict[Label, int] = {}
        self.sums: dict[Label, ExactSums] = {}
        self.squares = ExactSums()

    def _include(self, label: Label, size: int, values: list[int], exponent: int) -> None:
        remember_items(self.sizes, label)
        remember_items(self.sums, label)
        self.sizes[label] = self.sizes.get(label, 0) + size
        self.sums.setdefault(label, ExactSums()).add_scaled(values, exponent)
        if not self.sizes[label]:
            del self.sizes[label], self.sums[label]

    def add(self, rows: Rows, sign: int = 1) -> None:
        features, labels, counts = rows
        codes, order, bounds = _runs(labels.codes)
        names = [code if labels.names is None else labels.names[code] for code in codes.tolist()]
        features, width = features.take(order, axis=0), features.shape[1]
        sizes = np.diff(bounds) if counts is None else np.add.reduceat(counts[order], bounds[:-1])
        factors: list[Floats] = [] if counts is None else [counts[order].astype(np.float64)]
        step = max(1, _SUMS_A_CALL // width)
        for first in range(0, len(names), step):
            ends = bounds[first : first + step + 1]
            part = slice(ends[0], ends[-1])
            sums = sum_products(
                exact.PLAIN, features[part], None, [f[part] for f in factors], ends - ends[0]
            )
            for place, (values, exponent) in enumerate(sums, first):
                signed = [sign * value for value in values]
                self._include(names[place], sign * int(sizes[place]), signed, exponent)
        flat = features.ravel()
        factors = [flat, *(factor.repeat(width) for factor in factors)]
        [([total], exponent)] = sum_products(
            exact.PLAIN, flat, None, factors, np.array([0, flat.size])
        )
        self.squares.add_scaled([sign * total], exponent)

    def remove(self, rows: Rows) -> bool:
        self.add(rows, -1)
        return True

    def merge(self, other: Self) -> None:
        for label, sums in other.sums.items():
            self._include(label, other.sizes[label], sums.values, sums.exponent)
        self.squares.merge(other.squares)

    def scatter(self) -> tuple[Fraction, Fraction]:
        """Return the sums of squared distances between clusters and within them."""
        if not self.sizes:
            return Fraction(0), Fraction(0)
        # By size, because fractions with many denominators are slow to add.
        by_size: defaultdict[int, ExactSums] = defaultdict(ExactSums)
        overall = ExactSums()
        for label, sums in self.sums.items():
            squared = sum(value * value for value in sums.values)
            by_size[self.sizes[label]].add_scaled([squared], 2 * sums.exponent)
            overall.merge(sums)
        of_centres = sum((sums.totals()[0] / size for size, sums in by_size.items()), Fraction(0))
        of_centre = sum((x * x for x in overall.totals()), Fraction(0)) / sum(self.sizes.values())
        return of_centres - of_centre, sum(self.squares.totals()) - of_centres

    def centres(self, labels: Iterable[Label]) -> tuple[Floats, Floats]:
        """Return these clusters' means as the nearest floats, and what those leave over."""
        means = [[x / self.sizes[label] for x in self.sums[label].totals()] for label in labels]
        rests = [[float(x - Fraction(float(x))) for x in mean] for mean in means]
        return np.array(means, np.float64), np.array(rests)

    def dump(self) -> Tree:
        clusters = [
            {"label": label, "size": self.sizes[label], **self.sums[label].dump()}
            for label in sorted(self.sizes)
        ]
        return {"clusters": clusters, "squares": self.squares.dump()}

    def could_hold(self, count: int) -> bool:
        return len(self.sizes) <= count and self.squares.could_hold(count)


def _load_sums(tree: Tree, width: int) -> ExactSums:
    """Sums of features are saved and checked as those of a regression's outputs are."""
    return Sum((TRUTH,)).load(tree, {"outputs": width})


@dataclass(frozen=True)
class ClusterMoments(Spec[ClusterSums]):
    """The moments of the features, by cluster."""

    kind = "moments"

    @property
    def needs(self) -> frozenset[Need]:
        return CLUSTERED

    def read(self, batch: Batch) -> Rows:
        return clustered_rows(batch)

    def empty(self) -> ClusterSums:
        return ClusterSums()

    def load(self, tree: Tree, form: Form) -> ClusterSums:
        state, width = ClusterSums(), saved_width(form, "features")
        for cluster in fields.field(tree, "clusters", list):
            sums, label = _load_sums(cluster, width), cluster.get("label")
            fields.require(sums.values, "a cluster has no sums")
            fields.require(
                type(label) in (int, str) and kind_of(label) == form.get("clusters"),
                "the labels are of the wrong kind",
            )
            fields.require(label not in state.sizes, "a cluster is repeated")
            state.sizes[label], state.sums[label] = fields.integer(cluster, "size", 1), sums
        state.squares = _load_sums(fields.field(tree, "squares", dict), 1)
        fields.require(state.scatter()[1] >= 0, "the moments imply a negative variance")
        return state
