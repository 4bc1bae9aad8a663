"""Finding the much-repeated rows that a sample of distinct rows has let go.

Such a sample is as likely to miss a row that is half of the data as any other row, and
the usual heavy-hitter summaries depend on the order of arrival. This one is a sum: each
row votes on every bit of its record, in one bucket of each of two tables. A row whose
count outweighs the noise of its bucket wins every vote, and its hash confirms it.
"""

import numpy as np

from streameval.arrays import Floats, Ints, Mask
from streameval.kernels.grouping import sort_by_code
from streameval.kernels.row_hashes import cast_votes, make_records, masked

_MAX_ROUNDS = 32
_CONTENT = slice(64, None)  # the rows of a bucket share bits of their hashes, which do not cancel
_CHUNK_ROWS = 2**14  # voting jumps between rows, so they should be in cache


def values_of(records: Ints) -> Floats:
    """Return a copy of the numbers in these records."""
    return records[:, 2:].copy().view(np.float64)


def are_genuine(records: Ints) -> Mask:
    """Mark the records that some row could have made."""
    values = values_of(records)
    remade = make_records(records[:, 1].copy(), values)
    return np.asarray((remade == records).all(axis=1) & np.isfinite(values).all(axis=1))


def votes_shape(sample_size: int, words: int) -> tuple[int, int]:
    """Return the shape of the votes, which take at most twice the memory of a large sample."""
    return 2 * min(128, max(4, sample_size // 64)), 64 * words


def _buckets(records: Ints, votes: Ints, table: int) -> Ints:
    # The low bits of the hash, because its high bits decide what the sample keeps.
    return (records[:, 0] >> 16 * table & 0xFFFF) % (len(votes) // 2)


def vote(votes: Ints, records: Ints, counts: Ints) -> None:
    """Add rows, each `counts` times."""
    size = len(votes) // 2
    for start in range(0, len(records), _CHUNK_ROWS):
        words, times = masked(records[start : start + _CHUNK_ROWS]), counts[start:][:_CHUNK_ROWS]
        by_count = np.argsort(times, kind="stable")  # runs of one count are tallied together
        for table in range(2):
            order, ends = sort_by_code(_buckets(words, votes, table)[by_count], size)
            cast_votes(votes, table * size, words, times, by_count[order], ends)


def squared_counts(votes: Ints) -> float:
    """Estimate the sum of the squared counts of the distinct rows that have voted."""
    return float(np.square(votes[:, _CONTENT], dtype=np.float64).mean(axis=1).sum() / 2)


def recover(votes: Ints) -> tuple[Ints, Ints]:
    """Return the records that can be read back and their estimated counts, and remove them.

    Taking one row out of its buckets uncovers the next, and sharpens the counts of the rest.
    """
    found: dict[bytes, int] = {}
    for _ in range(_MAX_ROUNDS):
        winners = masked(np.packbits(votes > 0, axis=1, bitorder="little").view("<i8"))
        for record in winners[are_genuine(winners)]:
            found.setdefault(record.tobytes(), 0)
        records = np.frombuffer(b"".join(found), np.int64).reshape(-1, winners.shape[1])
        has_changed = False
        for name, record in zip(found, records[:, None], strict=True):
            bits = np.unpackbits(masked(record).view(np.uint8), bitorder="little")
            signs = 2 * bits.astype(np.int64) - 1
            buckets = [t * len(votes) // 2 + _buckets(record, votes, t)[0] for t in range(2)]
            agreement = (votes[buckets] * signs)[:, _CONTENT].astype(np.float64)
            # Trust the quieter bucket more.
            trust = 1 / (agreement.var(axis=1) + 1e-3)
            step = round(np.average(agreement.mean(axis=1), weights=trust))
            step = min(max(step, -found[name]), 2**62 - found[name])
            votes[buckets] -= step * signs
            found[name] += step
            has_changed |= step != 0
        if not has_changed:
            break
    counts = np.array(list(found.values()), np.int64)
    return records[counts > 0], counts[counts > 0]
