"""Scored rows, cut into blocks that each have their own AMI.

A block's score ignores the window and is corrected for chance, and a renumbering spoils only one.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from incremental_info._data.types import Integers
from incremental_info._stream.samples import Sample

# Enough blocks to date a slow decay.
_MOST_HELD = 2048
_BLOCKS_FOR_A_LENGTH = 20


class Bounds(NamedTuple):
    """Where each of some blocks lies. Rows are the stream's; samples count the scored ones only."""

    first_samples: Integers
    last_samples: Integers
    # The rows after which it began and at which it was complete.
    rows_before: Integers
    last_rows: Integers
    # The latest prediction that had been scored before it, as labels may come late.
    predicted_before: Integers


class Blocks(Struct):
    """A batch is added, judged block by block, and then trimmed to what later batches need."""

    recent: Sample | None = None
    # All samples so far, and those of them that are in no block yet.
    samples: int = 0
    open_samples: int = 0
    # As of the last complete block: its last row, and the latest prediction in any block.
    last_row: int = 0
    last_predicted: int = 0
    # The number of blocks that are no longer held.
    forgotten: int = 0
    scores: np.ndarray = field(default_factory=lambda: np.empty(0))
    table: np.ndarray = field(default_factory=lambda: np.empty((len(Bounds._fields), 0), np.int64))

    @property
    def bounds(self) -> Bounds:
        return Bounds(*self.table)

    def add(self, new: Sample, rows: Integers, *, by_version: bool) -> int:
        """Gives the place of the first new block. `rows` say when each sample was scored."""
        first, waiting = len(self.scores), self.open_samples
        self.recent, self.samples = new.after(self.recent), self.samples + len(new)
        pending = self.latest(waiting + len(new), self.samples)
        ends, scores = (pending if by_version else pending.without_versions()).blocks()
        self.open_samples = len(pending) - int(ends.max(initial=0))
        if len(ends):
            starts, last_rows = np.concatenate([[0], ends[:-1]]), rows[ends - waiting - 1]
            predicted = np.maximum.reduceat(pending.predicted_at[: ends[-1]], starts)
            predicted = np.maximum.accumulate(np.concatenate([[self.last_predicted], predicted]))
            before = self.samples - len(pending)
            rows_before = np.concatenate([[self.last_row], last_rows])
            bounds = Bounds(
                before + starts, before + ends, rows_before[:-1], last_rows, predicted[:-1]
            )
            self.last_row, self.last_predicted = int(last_rows[-1]), int(predicted[-1])
            is_scored = ~np.isnan(scores)
            self.scores = np.concatenate([self.scores, scores[is_scored]])
            self.table = np.concatenate([self.table, np.array(bounds)[:, is_scored]], axis=1)
        return first

    def latest(self, count: int, up_to: int) -> Sample:
        """The last `count` of the first `up_to` samples."""
        assert self.recent is not None
        end = len(self.recent) - (self.samples - up_to)
        return self.recent.take(slice(max(0, end - count), end))

    def since(self, block: int, last_block: int) -> Sample:
        """The samples from one block to another, as far as they are kept between batches."""
        assert self.recent is not None
        start, end = self.bounds.first_samples[block], int(self.bounds.last_samples[last_block])
        return self.latest(min(end - int(start), self.recent.MOST), end)

    def start_of(self, sample: int, up_to: int) -> tuple[int, int]:
        """About the rows at which a sample was predicted and scored, as known `up_to` another."""
        starts, ends, rows_before, _, predicted_before = self.bounds
        if (last := int(ends.searchsorted(up_to, "right")) - 1) < 0:
            return 1, 1
        block = int(
            np.clip(starts.searchsorted(sample, "right") - 1, self.earliest_for(last), last)
        )
        later = max(0, sample - int(starts[block]))
        return int(predicted_before[block]) + later + 1, int(rows_before[block]) + later + 1

    def earliest_for(self, block: int) -> int:
        """The first block that is held when this one is complete, however the rows were cut."""
        return max(0, block + 1 - _MOST_HELD)

    def typical_length(self, last_block: int) -> int:
        start, end = self.table[:2, max(0, last_block + 1 - _BLOCKS_FOR_A_LENGTH) : last_block + 1]
        return int(np.median(end - start))

    def trim(self) -> None:
        if self.recent is not None:
            self.recent = self.recent.latest(max(self.recent.MOST, self.open_samples))
        if surplus := self.earliest_for(len(self.scores) - 1):
            self.forgotten += surplus
            self.scores, self.table = self.scores[surplus:], self.table[:, surplus:]
