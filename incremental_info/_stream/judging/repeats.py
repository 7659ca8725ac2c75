"""Finds the rows of a flood of one embedding, such as that of an empty text.

They all fall in one cluster and in one bin of every dimension, which raises the score. Without this
case, a healthy model was below its baseline for good once such a flood had ended.
"""

import numpy as np
from msgspec import Struct, field

from incremental_info._data.types import Array
from incremental_info._stream.samples import Coded

# A row is a repeat if its vector has come twice among this many rows before it.
_ROWS = 100
# Unless under this share of those were new: then the stream simply has few distinct vectors.
_LEAST_NEW = 0.05
# The bins of this many dimensions tell any two different vectors apart.
_FACTORS = np.random.default_rng(0).integers(1, 2**62, 32)


class Repeats(Struct):
    """Remembers the latest embeddings by their hashes."""

    hashes: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    def among(self, rows: Coded, slots: Array) -> Array:
        """`slots` are those of the embedding's dimensions."""
        codes = rows.matrix(slots[:: -(-len(slots) // len(_FACTORS))])
        hashes = np.append(self.hashes, codes @ _FACTORS[: codes.shape[1]])
        self.hashes, order = hashes[-2 * _ROWS :], np.argsort(hashes, kind="stable")
        has_come = np.zeros((2, len(hashes)), bool)
        for times in (1, 2):
            later, earlier = order[times:], order[:-times]
            has_come[times - 1, later] = (hashes[later] == hashes[earlier]) & (
                later - earlier <= _ROWS
            )
        new = np.cumsum(~has_come[0])
        new[_ROWS:] = new[_ROWS:] - new[:-_ROWS]
        is_repeat = has_come[1] & (new >= _LEAST_NEW * _ROWS)
        return np.asarray(is_repeat[len(hashes) - len(codes) :])
