"""What a metric gives on random segments, drawn from the states of other rows."""

import numpy as np

from streameval.arrays import Floats
from streameval.kernels.histogram import NEGATIVES, PLAIN_WIDTH, POSITIVES
from streameval.sources.segments.effects import labels_of
from streameval.sources.segments.subject import Subject
from streameval.states.bundle import Bundle
from streameval.states.histogram import Bins, Histogram
from streameval.states.pairs import PairCounts
from streameval.states.tally import Tally

DRAWS = 64


def _drawn_bins(random: np.random.Generator, rest: Bins, like: Bins, rows: int) -> Bins:
    """Draw as many of each class as the segment has, since those decide how many pairs it has."""
    table = rest.table[:, :PLAIN_WIDTH].copy()
    for side in (NEGATIVES, POSITIVES):
        share = like.table[:, side].sum() / (like.negatives.sum() + like.positives.sum())
        if total := table[:, side].sum():
            size = max(round(rows * share), share > 0)
            table[:, side] = random.multinomial(size, table[:, side] / total)
    return Bins(table[table[:, NEGATIVES] + table[:, POSITIVES] > 0], rest.level)


def random_values(subject: Subject, segment: Bundle, rest: Bundle) -> Floats | None:
    """Return the metric of random segments of this one's size, if its states can be drawn from."""
    if not all(isinstance(state, Tally | PairCounts | Histogram) for state in rest.states):
        return None
    random, values = np.random.default_rng(0), np.empty(DRAWS)
    rows = subject.count([segment])
    for draw in range(DRAWS):
        drawn = subject.metric._layout.empty()
        for new, own, others in zip(drawn.states, segment.states, rest.states, strict=True):
            if isinstance(new, Tally):
                new.merge(own)
            elif isinstance(new, Histogram):
                columns = zip(others.columns(), own.columns(), strict=True)
                new._columns = [_drawn_bins(random, *pair, rows) for pair in columns]
            else:
                cells = others.cells()
                counts = random.multinomial(
                    own.cells().rows.sum(), cells.weights / cells.weights.sum()
                )
                chosen = np.flatnonzero(counts)
                PairCounts.add(new, (*labels_of(cells, chosen), counts[chosen].astype(np.float64)))
        values[draw] = subject.value_of(drawn)
    return values[np.isfinite(values)]


def judged_share(states: Bundle) -> float:
    """Return the pairs that a ranking has, as a share of the most that so many rows can have."""
    columns = [bins for s in states.states if isinstance(s, Histogram) for bins in s.columns()]
    shares = np.array([b.positives.sum() / (b.positives + b.negatives).sum() for b in columns])
    return float(np.mean(4 * shares * (1 - shares)))
