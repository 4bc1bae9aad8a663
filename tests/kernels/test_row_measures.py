"""Kernels that stand in for NumPy along short rows give NumPy's answers."""

from collections import Counter

import numpy as np
import pytest

import streameval as se
from streameval.arrays import NO_FLOATS
from streameval.kernels import tiles
from streameval.kernels.forecasts import calibration_cells
from streameval.kernels.outcomes import column_outcomes, row_outcomes
from streameval.kernels.pairs import count_pairs
from streameval.kernels.rows import largest_gap_from_one, row_sums

SHAPES = [(1, 2), (13, 3), (20_001, 4), (700, 31), (70, 1100)]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
@pytest.mark.parametrize("order", "CF")
def test_the_first_highest_score_wins(random, shape, dtype, order):
    scores = random.choice([-np.inf, -np.inf, -1, 0, 0.5], shape).astype(dtype, order=order)
    assert tiles.first_highest(scores).tolist() == scores.argmax(axis=1).tolist()


@pytest.mark.parametrize("shape", SHAPES)
def test_totals_do_not_depend_on_the_tile(random, shape):
    table = random.lognormal(0, 20, shape)
    [totals] = tiles.by_tiles(lambda part: (tiles.totals(tiles.tile_of(part)),), table)
    assert totals.tolist() == row_sums(table).tolist()


@pytest.mark.parametrize("bins", [1, 2, 3, 10, 15, 49, 9_999, 10_000])
def test_a_probability_on_an_edge_is_in_the_lower_bin(random, bins):
    edges = np.linspace(0, 1, bins + 1)
    scores = np.r_[edges, np.nextafter(edges, 0), np.nextafter(edges, 1), random.random(99)]
    hits = random.random(len(scores)) < 0.5
    expected = 2 * np.searchsorted(edges[1:-1], scores) + hits
    assert calibration_cells(scores, hits, bins).tolist() == expected.tolist()


@pytest.mark.parametrize("shape", SHAPES)
def test_outcomes_are_counted_along_either_axis(random, shape):
    y, p = random.random((2, *shape)) < 0.4
    marks = np.array([y & p, ~y & p, y & ~p, ~y & ~p])
    np.testing.assert_array_equal(column_outcomes(y, p), marks.sum(axis=1))
    for columns in [], [1], [shape[1] - 1, 0]:
        positives, negatives = row_outcomes(y, p, np.array(columns, np.int64), 2000)
        counts = [*np.divmod(positives, 2000), *np.divmod(negatives, 2000)]
        np.testing.assert_array_equal(counts, marks[..., columns or slice(None)].sum(axis=2))


@pytest.mark.parametrize("rows", [1, 2, 7])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
def test_any_row_may_have_the_total_furthest_from_one(rows, dtype):
    for row in range(rows):
        table = np.full((rows, 4), 0.25, dtype)
        table[row, 3] += (-1) ** row / 8
        assert largest_gap_from_one(table) == 1 / 8


@pytest.mark.parametrize("labels", [3, 90])
def test_scattered_pairs_keep_their_counts(random, labels):
    first, second = random.integers(-labels, labels, (2, 20_000)) * 10**9
    counted = Counter()
    for a, b, rows in count_pairs(first, second, NO_FLOATS)[0].tolist():
        counted[a, b] += rows
    assert counted == Counter(zip(first.tolist(), second.tolist(), strict=True))


@pytest.mark.parametrize(
    "metric",
    [se.MAPE(), se.SMAPE(), se.MSLE(), se.PinballLoss(alpha=0), se.MaxError()]
    + [se.TweedieDeviance(power=power) for power in (-1, 1, 1.5, 2, 3)],
    ids=lambda metric: metric._signature(),
)
def test_a_large_call_names_its_bad_row_without_a_scan(metric):
    for bad in (np.nan, np.inf, -np.inf):
        for side in (0, 1):
            columns = np.ones((2, 140_000))
            columns[side, 135_000] = bad
            with pytest.raises(se.InputError, match=r"135,?000.*(skip|finite)"):
                metric.fresh().update(*columns)
