"""A two-class model's choice of thresholds, and whether its scores are probabilities."""

from dataclasses import replace
from decimal import ROUND_FLOOR, Context

import numpy as np

from streameval.metrics.intervals.counts import wilson
from streameval.metrics.probability.calibration import BinnedMetric
from streameval.metrics.ranking.roc import OperatingPoints
from streameval.report.known import Decisions, Known
from streameval.report.plots.curves import CALIBRATION, Trace, traces_picture
from streameval.report.plots.style import Mark
from streameval.report.sections.base import Finding, Section, amount, percent
from streameval.results.markup import Cell, Table
from streameval.results.reading import LEVEL
from streameval.results.text import UNDEFINED, number_text
from streameval.states.histogram import Bins

_TENTHS = np.arange(1, 10) / 10
_RECALLS = (0.25, 0.5, 0.75, 0.9, 0.99)
_CALIBRATION_BINS = 10
_MAX_BLUR = 0.01  # the mean width of a bin, past which its rows' scores are not known well enough
_NOTABLE_GAP = 0.05


class _Ladder:
    """The points at which the histogram is exact, from the highest threshold down."""

    def __init__(self, bins: Bins) -> None:
        self._lows, self._false, self._true = OperatingPoints.of(bins, None)
        self._next_highs = np.append(bins.high[-2::-1], -np.inf)

    def at(self, step: int) -> Decisions:
        false, true = self._false, self._true
        return Decisions(*map(float, (true[step], false[step], true[-1], false[-1])))

    def step_of(self, threshold: float) -> int:
        """Return the last step whose scores all reach a threshold, or -1."""
        return int(np.count_nonzero(self._lows >= threshold)) - 1

    def threshold(self, step: int, preferred: float = 0.5) -> float:
        """Return a number of few digits that flags just the rows down to a step."""
        lowest, below = float(self._lows[step]), self._next_highs[step]
        cut = (float(Context(n, ROUND_FLOOR).create_decimal(repr(lowest))) for n in range(1, 17))
        return next((value for value in (preferred, *cut) if below < value <= lowest), lowest)

    def reaching(self, recall: float) -> int:
        return int(np.searchsorted(self._true, recall * self._true[-1]))

    def best_f1(self) -> int:
        return int(np.argmax(self._true / (self._true + self._false + self._true[-1])))

    def giving(self, decisions: Decisions) -> int | None:
        """Return the step that has these counts, if any has."""
        is_same = np.isclose(self._true, decisions.found, 1e-12, 0)
        is_same &= np.isclose(self._false, decisions.false_alarms, 1e-12, 0)
        return next(iter(np.flatnonzero(is_same).tolist()), None)


def _current_threshold(known: Known) -> float | None:
    """Return the threshold given, or else one that has the counts of the predicted labels."""
    if known.threshold is not None or known.scores is None or known.decisions is None:
        return known.threshold
    ladder = _Ladder(known.scores)
    step = ladder.giving(known.decisions)
    return None if step is None else ladder.threshold(step)


def current_marks(known: Known) -> list[Mark]:
    """Return the point to mark on the curves, if there is one."""
    if known.decisions is None:
        return []
    threshold = _current_threshold(known)
    name = "Current predictions" if threshold is None else f"Current threshold, {threshold!r}"
    return [Mark(name, known.decisions)]


def thresholds_section(known: Known) -> Section:
    """Tabulate round thresholds, those that reach round recalls, the current and the best."""
    if (bins := known.scores) is None or known.positive is None or not bins.positives.any():
        return Section("Thresholds")
    ladder, are_probabilities = _Ladder(bins), bins.low[0] >= 0 and bins.high[-1] <= 1
    steps = {}
    for tenth in _TENTHS.tolist() if are_probabilities else ():
        if (step := ladder.step_of(tenth)) >= 0:
            steps[step] = ladder.threshold(step, tenth)
    recalls = [ladder.at(step).found / ladder.at(step).positives for step in steps]
    for recall in _RECALLS:
        if all(abs(recall - other) > min(0.1, 1 - recall) / 2 for other in recalls):
            steps[ladder.reaching(recall)] = ladder.threshold(ladder.reaching(recall))
    best = ladder.best_f1()
    steps.setdefault(best, ladder.threshold(best))
    lines = [(steps[step], ladder.at(step), "best F1" * (step == best)) for step in sorted(steps)]
    rows = [(repr(threshold), counts, remark) for threshold, counts, remark in lines]
    if now := known.decisions:
        threshold, same = _current_threshold(known), ladder.giving(now)
        rows = [row for row, step in zip(rows, sorted(steps), strict=True) if step != same]
        name = "as predicted" if threshold is None else repr(threshold)
        rows.append((name, now, "current" + ", best F1" * (same == best)))
        rows.sort(key=lambda row: row[1].flagged)
    head = ["threshold", "precision", "recall", "F1", "share flagged", "missed", "false alarms"]
    table = Table(head, [(name, _cells(counts, remark)) for name, counts, remark in rows])
    intro = (
        "A row is flagged when its score reaches the threshold. The best F1 was chosen on these "
        "rows, and will be a little lower on others."
    )
    return Section("Thresholds", tables=[table], intro=intro)


def _cells(counts: Decisions, remark: str) -> list[Cell]:
    found, false_alarms, positives, negatives = counts
    precision = number_text(found / counts.flagged) if counts.flagged else UNDEFINED
    texts = [
        number_text(found / positives),
        number_text(2 * found / (positives + counts.flagged)),
        percent(counts.flagged, positives + negatives),
        amount(positives - found),
        amount(false_alarms),
    ]
    shade = 0.25 * remark.startswith("current")
    return [Cell(precision, shade=shade, verdict=remark), *(Cell(t, shade=shade) for t in texts)]


def calibration_section(known: Known) -> Section:
    """Draw calibration from the histogram, unless a metric of the suite draws its own."""
    bins, title, has_intervals = known.scores, "Calibration", known.counts_have_intervals
    if bins is None or known.positive is None or any(known.each(BinnedMetric)):
        return Section(title)
    if not (weights := bins.positives + bins.negatives).any():
        return Section(title)
    if bins.low[0] < 0 or bins.high[-1] > 1:
        return Section(title, intro="No calibration curve: the scores go beyond 0 to 1.")
    if np.average(bins.high - bins.low, weights=weights) > _MAX_BLUR:
        return Section(
            title, intro="No calibration curve: the scores were kept in bins too wide for it."
        )
    scores = (bins.low + bins.high) / 2
    places = np.searchsorted(np.linspace(0, 1, _CALIBRATION_BINS + 1)[1:-1], scores)
    sums = np.array([np.bincount(places, w) for w in (weights, bins.positives, weights * scores)])
    rows, positives, claimed = sums[:, sums[0] > 0]
    error = float(np.abs(positives - claimed).sum() / rows.sum())
    ranges = wilson(positives, rows - positives, LEVEL) if has_intervals else None
    trace = Trace(claimed / rows, positives / rows, error, ranges)
    mean, share = (percent(side.sum(), rows.sum()) for side in (claimed, positives))
    summary = f"the mean score is {mean}, and {share} of the rows are positive"
    picture = traces_picture(CALIBRATION, [("", trace)])
    note = summary + "; bars are 95% intervals" * has_intervals
    # The sums of so many rows' outcomes stray this far by chance.
    chance = 2 * np.sqrt(claimed * (1 - claimed / rows)).sum() / rows.sum()
    findings = [
        Finding(
            f"Read as probabilities, the scores are off by {100 * error:.0f} points on average: "
            f"{summary}."
        )
    ] * bool(error > max(_NOTABLE_GAP, chance))
    return Section(title, [replace(picture, note=note)], findings=findings)
