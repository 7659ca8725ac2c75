"""Threshold triggers that do not depend on batch boundaries."""

from typing import ClassVar

import numpy as np
from msgspec import Struct

from incremental_info._data.types import Array, Integers

# A share is taken over so many rows. It is high from the first figure, until under the second.
_SHARE_OF, _HIGH, _LOW = 200, 0.25, 0.1
_FEWEST_BAD = 20
_FEWEST_SCARCE, _MOST_SCARCE, _STEPS_REMEMBERED = 1, 30, 200


def turns(was_on: bool, is_on: Array) -> list[int]:
    """The places where the flag changes."""
    return np.flatnonzero(np.diff(is_on, prepend=was_on)).tolist()


def run_lengths(length: int, adds: Array, ends: Array) -> Integers:
    """After each row. One lengthens the run, which has `length` so far, or ends it, or neither."""
    counts = np.cumsum(adds & ~ends)
    lengths: Integers = counts - np.maximum.accumulate(np.where(ends, counts, -length))
    return lengths


class RunTrigger(Struct):
    """Is on while enough consecutive rows have been bad."""

    length: int = 0
    is_on: bool = False

    def see(self, adds: Array, ends: Array, limits: Integers | int) -> list[tuple[int, int]]:
        """Each place where it turns, with the run's length there: 0 where it has ended."""
        if not len(ends) or (not self.length and not adds.any()):
            return []
        lengths = run_lengths(self.length, adds, ends)
        is_on = run_lengths(self.is_on, (lengths > 0) & (lengths >= limits), ends) > 0
        found = [(place, int(lengths[place])) for place in turns(self.is_on, is_on)]
        self.length, self.is_on = int(lengths[-1]), bool(is_on[-1])
        return found


class ShareTrigger(Struct):
    """Is on while a high share of the latest rows are bad."""

    # A byte for each.
    latest: bytes = b""
    is_on: bool = False

    @property
    def text(self) -> str:
        return f"{sum(self.latest):,} of the last {len(self.latest):,}"

    def see(self, is_bad: Array) -> list[tuple[int, str | None]]:
        """Each place where it turns, with its `text` there, or None where it has ended."""
        earlier = np.frombuffer(self.latest, bool)
        self.latest = np.append(earlier, is_bad[-_SHARE_OF:])[-_SHARE_OF:].tobytes()
        if not len(is_bad) or not (self.is_on or is_bad.any()):
            return []
        totals = np.cumsum(np.concatenate([[False], earlier, is_bad]))
        ends = np.arange(len(earlier), len(totals) - 1) + 1
        rows = ends.clip(max=_SHARE_OF)
        bad = totals[ends] - totals[ends - rows]
        is_high = is_bad & (bad >= np.maximum(_FEWEST_BAD, _HIGH * rows))
        is_on = run_lengths(self.is_on, is_high, bad < _LOW * rows) > 0
        found = turns(self.is_on, is_on)
        self.is_on = bool(is_on[-1])
        return [(x, f"{bad[x]:,} of the last {rows[x]:,}" if is_on[x] else None) for x in found]


class LabelSupply(Struct):
    """Whether far fewer predictions get a label than used to, judged in steps of so many."""

    STEP: ClassVar = 1000

    steps: int = 0
    # The pairs so far when the last step ended; those of that step; and their usual number.
    pairs: int = 0
    latest: int = 0
    usual: float = 0.0
    # The consecutive steps with few labels, and the longest such run that has ended.
    scarce: int = 0
    longest: int = 0

    @property
    def is_on(self) -> bool:
        return self.scarce > max(_FEWEST_SCARCE, min(2 * self.longest, _MOST_SCARCE))

    def step(self, pairs: int) -> None:
        """A step without any pair is no evidence, as labels may come in batches."""
        found, self.pairs, self.steps = pairs - self.pairs, pairs, self.steps + 1
        if found >= _LOW * self.usual:
            self.scarce, self.longest = 0, max(self.longest, self.scarce)
        elif found:
            self.scarce, self.latest = self.scarce + 1, found
        self.usual += (found - self.usual) / min(self.steps, _STEPS_REMEMBERED)
