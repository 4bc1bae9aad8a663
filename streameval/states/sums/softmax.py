"""Per-class logits as probabilities, with bits that depend on each row alone."""

from typing import NamedTuple

import numpy as np

from streameval.arrays import Array, Floats, Ints
from streameval.kernels import tiles


class Softmax(NamedTuple):
    """Logits as ratios to each row's largest, whose own ratio of 1 is kept apart."""

    best: Ints
    top: Floats
    ratios: Floats  # 0 in the best column
    rest: Floats  # their sum

    @staticmethod
    def of(logits: Array) -> "Softmax":
        """A row of nothing but -inf has the top -inf and the ratios 0."""
        tile = tiles.tile_of(logits)
        best, top = tiles.highest(tile)
        tile -= np.where(np.isinf(top), 0.0, top)
        np.exp(tile, out=tile)
        tile.ravel()[tiles.spots(best)] = 0.0
        return Softmax(best, top, tile.T, tiles.totals(tile))


def probability_tile(scores: Array, from_logits: bool) -> Floats:
    """Return a new tile of the probabilities."""
    if not from_logits:
        return tiles.tile_of(scores)
    best, top, ratios, rest = Softmax.of(scores)
    tile = ratios.T
    tile.ravel()[tiles.spots(best)] = np.isfinite(top)
    tile /= 1 + rest
    return tile
