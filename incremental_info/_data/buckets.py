"""Readings of some curves, in buckets that keep the lowest, the highest and the last."""

import zlib
from typing import NamedTuple, Self

import numpy as np

from incremental_info._data.types import Array, Floats, Integers, State

LOW, HIGH, LAST = range(3)


class Buckets(NamedTuple):
    """In order. A single reading is a bucket too."""

    positions: Integers
    # The rows so far, at the last reading.
    rows: Integers
    # By bucket, LOW to LAST, and curve. NaN stands for no value.
    values: Array

    @classmethod
    def of_readings(cls, positions: Integers, rows: Integers, values: Floats) -> Self:
        """`values` has a row for each reading."""
        return cls(positions, rows, np.repeat(values.astype(np.float32)[:, None], 3, axis=1))

    def take(self, places: Array | slice) -> Self:
        return type(self)(self.positions[places], self.rows[places], self.values[places])

    def then(self, *later: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(self, *later, strict=True)))

    def merged(self, lasts: Integers) -> Self:
        """Each bucket joins the next of those at `lasts`."""
        values = self.values[lasts]
        if len(lasts) < len(self.rows):
            firsts = np.concatenate([[0], lasts[:-1] + 1])
            values[:, LOW] = np.fmin.reduceat(self.values[:, LOW], firsts)
            values[:, HIGH] = np.fmax.reduceat(self.values[:, HIGH], firsts)
        return type(self)(self.positions[lasts], self.rows[lasts], values)

    def widened(self, width: int, origin: int = 0) -> Self:
        starts = self.positions - (self.positions - origin) % width
        (is_last := np.ones(len(starts), bool))[:-1] = starts[1:] != starts[:-1]
        return type(self)(starts, self.rows, self.values).merged(is_last.nonzero()[0])

    def extended(self, readings: Self, width: int) -> Self:
        """For buckets that have this width already."""
        newest = self.take(slice(-1, None)).then(readings).widened(width)
        return self.take(slice(-1)).then(newest)

    def to_state(self) -> State:
        # Byte by byte and curve by curve, neighbours are alike and so compress.
        planes = np.ascontiguousarray(self.values.T, "<f4").view(np.uint8).reshape(-1, 4).T
        places = np.array(self[:2], "<i8")
        return {"places": places.tobytes(), "values": zlib.compress(planes.tobytes(), 1)}

    @classmethod
    def from_state(cls, state: State, curves: int) -> Self:
        positions, rows = np.frombuffer(state["places"], "<i8").astype(np.int64).reshape(2, -1)
        try:
            data = zlib.decompressobj().decompress(state["values"], 12 * curves * len(rows) + 1)
        except zlib.error as error:
            raise ValueError(str(error)) from None
        words = np.frombuffer(data, np.uint8).reshape(4, -1).T.copy().view("<f4")
        return cls(positions, rows, words.reshape(curves, 3, len(rows)).T.astype(np.float32))
