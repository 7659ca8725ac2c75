"""The clock at past rows: exact for the latest, and between ever fewer notes for older ones."""

import numpy as np
from msgspec import Struct, field

from incremental_info._data.types import Integers

# Each level has so many notes, and these are so many times as far apart as those of the last.
_NOTES, _STEP, _LEVELS = 2048, 8, 7


class RowTimes(Struct):
    """Gives the time of a past row, in bounded memory."""

    # The row before the first that is noted, and the last.
    start: int = 0
    end: int = 0
    levels: list[np.ndarray] = field(default_factory=list)

    def add(self, rows_before: int, clocks: Integers) -> None:
        """All of these are kept until `trim`, so that an answer does not depend on the cuts."""
        if not self.levels:
            self.start, self.levels = rows_before, [clocks[:0]] * _LEVELS
        for level, notes in enumerate(self.levels):
            if len(new := clocks[(self.start - rows_before) % _STEP**level :: _STEP**level]):
                self.levels[level] = np.concatenate([notes, new])
        self.end = rows_before + len(clocks)

    def trim(self) -> None:
        self.levels = [
            notes[-_NOTES:].copy() if len(notes) > _NOTES else notes for notes in self.levels
        ]

    def _note(self, place: int, level: int) -> int:
        notes, last = self.levels[level], (self.end - self.start - 1) // _STEP**level
        return int(notes[max(0, len(notes) - 1 - (last - place // _STEP**level))])

    def time_of(self, row: int, now: int) -> float | None:
        """In epoch seconds, as it was known at the row `now`; None if it has no note."""
        if not self.levels or not self.start < row <= now <= self.end:
            return None
        fits = (x for x in range(_LEVELS) if now - row < (_NOTES - 1) * _STEP**x)
        level, place = next(fits, _LEVELS - 1), row - self.start - 1
        before = place - place % _STEP**level
        after = before + _STEP**level if place > before else before
        times = self._note(before, level), self._note(after, level)
        return round(np.interp(place, (before, after), times)) / 1e6
