"""Reading the units that rows belong to, as stable hashes."""

import hashlib
from typing import Any

import numpy as np

from streameval.arrays import Ints
from streameval.inputs.batch import Batch, common
from streameval.inputs.groups import key_columns, keys_of
from streameval.kernels.row_hashes import hash_words


def word_of(key: Any) -> int:
    """Return 64 bits for a label or a key, the same in every process. Saved states rely on them."""
    if isinstance(key, int):
        return (key + 2**63) % 2**64 - 2**63
    text = "\0" if key is None else str(key)
    digest = hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _words(batch: Batch, name: str) -> Ints:
    column = batch.columns[name]
    if column.names is None and column.absent is None and column.values.dtype.kind in "biu":
        batch.settle(name, column.kind)
        return np.ascontiguousarray(column.values, np.int64)
    keys = keys_of(batch, name)
    used = np.flatnonzero(np.bincount(keys.codes))  # a column may know far more names
    words = np.zeros(len(keys.choices), np.int64)
    words[used] = [word_of(keys.choices[code]) for code in used.tolist()]
    return words[keys.codes]


@common
def unit_hashes(batch: Batch) -> Ints:
    """Return a hash of each row's unit, below 2**53. Rows whose unit is missing share one."""
    first, *others = (_words(batch, name) for name in key_columns(batch, "unit"))
    hashes = hash_words(first)
    for words in others:
        hashes = hash_words(hashes ^ words)
    return hashes
