"""Distances between all pairs of rows, a block at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from streameval.arrays import Array, Floats, Ints
from streameval.kernels import distances
from streameval.kernels.distances import BLOCK, STEP

KINDS = {
    "euclidean": distances.EUCLIDEAN,
    "manhattan": distances.MANHATTAN,
    "cosine": distances.SQUARED,  # between unit vectors, this is twice the cosine distance
    "sqeuclidean": distances.SQUARED,
}
_WORTH_THREADS = 2**24  # pairs times features


def _near_one(values: Floats, axis: int | None) -> Floats:
    """Scale by a power of two, which rounds nothing, so that squares stay in range."""
    _, exponent = np.frexp(np.abs(values).max(axis=axis, keepdims=True))
    return np.asarray(np.ldexp(values, -exponent))


class Distances:
    """The distances among some rows, up to one common factor."""

    def __init__(self, values: Floats, metric: str) -> None:
        self._kind, self._size = KINDS[metric], len(values)
        values = _near_one(values, 1 if metric == "cosine" else None)
        # As in scikit-learn, a zero vector is at right angles to all rows, even its copies.
        self._is_zero = np.zeros(len(values))
        if metric == "cosine":
            norms = np.sqrt((values * values).sum(axis=1))
            self._is_zero[norms == 0] = 1.0
            values = values / (norms + self._is_zero)[:, None]
        self._points = np.pad(values, [(0, -length % STEP) for length in values.shape])
        self.to_copy = 2 * self._is_zero

    def reduce(
        self, weights: Floats, codes: Ints, size: int, reducer: Callable[[slice, Floats], Array]
    ) -> Array:
        """Join `reducer(rows, sums)` over blocks of rows, along its last axis.

        `sums[code, row]` is the weighted sum of distances to the rows with that code.
        """
        has_zeros = self._is_zero.any()
        totals = np.bincount(codes, weights, size)[:, None]
        zero_totals = np.bincount(codes, weights * self._is_zero, size)[:, None]

        def block(first: int) -> Array:
            rows = slice(first, min(first + BLOCK, self._size))
            sums = distances.sum_distances(self._points, first, weights, codes, size, self._kind)
            sums = sums[:, : rows.stop - first]
            if has_zeros:
                sums += zero_totals + totals * self._is_zero[rows]
            return reducer(rows, sums)

        # The first block compiles the kernel, which the threads then share.
        head, rest = block(0), range(BLOCK, self._size, BLOCK)
        threads = numba.config.NUMBA_NUM_THREADS
        if threads == 1 or self._size * self._points.size < _WORTH_THREADS:
            return np.concatenate([head, *map(block, rest)], axis=-1)
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate([head, *pool.map(block, rest)], axis=-1)
