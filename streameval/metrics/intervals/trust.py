"""When an interval cannot be trusted: the rules, and the reason that each one gives.

A reason quotes no figure of the data, so a thousand groups share one warning and one footnote.
`benchmarks/trust.py` measures the limits below against hard and easy cases.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from streameval.arrays import Floats

FEWEST_ROWS = 30
FEWEST_OF_CLASS = 5
FEWEST_MISPLACED = 3
FEWEST_MISTAKES = 5
SMALL_COUNT = 3  # beside which Wilson's limit lies too far from zero
_MOST_BEND, _MOST_LIGHT_BEND = 0.42, 0.6
# Skewness this high, where squared normal errors have 2.8, is itself much understated.
_HEAVY_SKEWNESS, _MOST_HEAVY_BEND = 8.0, 0.22
_BIAS_OF_ABSENT = 3.0  # a class with no rows, against one with a single row

FEW_ROWS = f"it rests on fewer than {FEWEST_ROWS} rows"
NO_SPREAD = "the rows show no variation, so nothing tells how far others could differ"
HEAVY_TAIL = "a few extreme rows carry much of it, and rarer ones may not have come yet"
FEW_MISTAKES = "the rows hold almost no loss, so one confident mistake would outweigh them"
SCARCE_CLASSES = f"too many classes have fewer than {FEWEST_OF_CLASS} rows to score them by"
RARE_SIDE = f"the positives or the negatives are fewer than {FEWEST_OF_CLASS} rows"
FEW_HITS = f"it rests on fewer than {FEWEST_OF_CLASS} positives that rank high"
NARROW_PART = f"fewer than {FEWEST_OF_CLASS} positives or negatives rank within max_fpr"
FEW_MISPLACED = f"fewer than {FEWEST_MISPLACED} rows are misplaced, too few to tell their rate"
SMALL_SAMPLE = "max_samples keeps too few rows to measure their spread"


def by_part(reasons: Iterable[tuple[Any, str | None]]) -> dict[Any, str]:
    """Keep the parts of a result that have a reason."""
    return {part: reason for part, reason in reasons if reason}


def of_whole(reason: str | None) -> dict[Any, str]:
    """Return the doubts of a result that is one number."""
    return by_part([(None, reason)])


def warnings_for(name: str, limits: Any, doubts: Mapping[Any, str]) -> list[str]:
    """Return a warning for each reason to doubt limits that are defined."""
    is_by_part = isinstance(limits, Mapping)
    parts = limits if is_by_part else {None: limits}
    reasons = (doubts.get(part) for part, (low, _) in parts.items() if not math.isnan(low))
    which, advice = ("an", "; to_rows(level=0.95) says which") if is_by_part else ("the", "")
    return [
        f"{which} interval of {name} cannot be trusted: {reason}{advice}"
        for reason in dict.fromkeys(filter(None, reasons))
    ]


class Tail(NamedTuple):
    """How lopsided the terms of a mean are, over so many rows.

    A light tail is one that is known to fall off fast, as a forecast's losses do.
    """

    skewness: float
    size: float
    is_light: bool = False

    @property
    def bend(self) -> float:
        """The skewness of the mean: about 1 / √k if k rows make up all its variance."""
        return min(1.0, abs(self.skewness) / math.sqrt(self.size))

    @property
    def stretch(self) -> float:
        """How many plain margins the tail's side takes, since a tail that shows goes on unseen."""
        return 0.0 if self.is_light else 1 + 13 * (self.bend - 0.18)

    @property
    def doubt(self) -> str | None:
        """Why limits from these terms cannot be trusted, if that is so."""
        most = _MOST_HEAVY_BEND if abs(self.skewness) > _HEAVY_SKEWNESS else _MOST_BEND
        is_bent = self.bend > (_MOST_LIGHT_BEND if self.is_light else most)
        return of_rows(self.size) or (HEAVY_TAIL if is_bent else None)


class Squares(NamedTuple):
    """The variance over the squared mean, of a truth's squared deviations and of squared errors.

    Their third powers are not kept, so their skewness is taken to be a gamma distribution's.
    """

    of_truth: float
    of_errors: float
    size: float
    is_binary: bool

    def _tail(self, least_skewness: float = 0.0) -> Tail:
        skewness = 2 * math.sqrt(max(self.of_truth, self.of_errors))
        return Tail(max(skewness, least_skewness), self.size)

    @property
    def stretch(self) -> float:
        """How many plain margins a ratio of their means takes on each side."""
        return 1 + 3 * max(0.0, self._tail().bend - _MOST_BEND)

    @property
    def doubt(self) -> str | None:
        """Why limits for that ratio cannot be trusted, if that is so."""
        # This is the skewness of squared normal errors too, and near that of heavier ones.
        return self._tail(0.0 if self.is_binary else math.sqrt(2) * self.of_errors).doubt


def of_rows(size: float) -> str | None:
    """Doubt a variance that is estimated from very few rows."""
    return FEW_ROWS if size < FEWEST_ROWS else None


def of_proportion(hits: float, misses: float) -> str | None:
    """Doubt Wilson's interval on very few rows, if just a few differ from the rest."""
    return of_rows(hits + misses) if 0 < min(hits, misses) <= SMALL_COUNT else None


def of_proportions(labels: Iterable[Any], hits: Floats, misses: Floats) -> dict[Any, str]:
    """Return the doubts of a proportion for each label."""
    return by_part(zip(labels, map(of_proportion, hits.tolist(), misses.tolist()), strict=True))


def of_classes(sizes: Floats, weights: Floats | None = None) -> str | None:
    """Doubt an average of the scores of classes that have so many rows each.

    The score of m rows is biased by the order of 1 / m and varies by that of 1 / √m. Biases add
    up where the rest cancels, and that of a scarce class is past estimating.
    """
    weights = np.ones(len(sizes)) if weights is None else weights / max(weights.max(), 1.0)
    each = weights / np.maximum(sizes, 1)
    bias = (each * np.where(sizes, sizes < FEWEST_OF_CLASS, _BIAS_OF_ABSENT)).sum()
    return SCARCE_CLASSES if bias > math.sqrt((each * weights).sum()) else None


def of_ranking(rarer: float) -> str | None:
    """Doubt a ranking with so many rows on its rarer side."""
    return RARE_SIDE if rarer < FEWEST_OF_CLASS else None


def of_hits(hits: float) -> str | None:
    """Doubt a score to which the positives add so much in all, at most 1 each."""
    return FEW_HITS if hits < FEWEST_OF_CLASS else None


def of_partial_area(rarer: float) -> str | None:
    """Doubt a partial area within which so many rows of its rarer side lie."""
    return NARROW_PART if rarer < FEWEST_OF_CLASS else None


def of_agreement(size: float, misplaced: float) -> str | None:
    """Doubt the jackknife of so many rows, of which so many keep two partitions from agreeing."""
    return of_rows(size) or (FEW_MISPLACED if misplaced < FEWEST_MISPLACED else None)


def of_sample(drawn: int, strata: int) -> str | None:
    """Doubt an estimate from so many rows, if any, drawn by chance from so many strata."""
    return SMALL_SAMPLE if drawn and drawn - strata < FEWEST_ROWS else None


def with_unseen_classes(
    limits: tuple[float, float], sizes: Floats, *, are_all: bool = False
) -> tuple[float, float]:
    """Widen the limits of a plain mean over classes by those that no row has shown yet.

    They may score anything. Chao's estimator counts them from the classes of one and two rows.
    `are_all` says that the mean is over just these classes, some of which may have no rows.
    """
    once, twice, seen = (int(np.count_nonzero(has)) for has in (sizes == 1, sizes == 2, sizes))
    unseen = min(once * (once - 1) / (2 * twice + 2), len(sizes) - seen if are_all else math.inf)
    if not unseen or math.isnan(limits[0]):
        return limits
    share, (low, high) = unseen / (seen + unseen), limits
    return low - share * max(low, 0.0), min(high + share, 1.0)
