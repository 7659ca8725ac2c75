"""Whether a share of the rows has clearly risen, by the chart that watches the scores."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from incremental_info._data.types import Integers
from incremental_info._stream.judging.chart import Allowance, Baseline, Chart, Sensitivity, onset

BLOCK_ROWS = 250
# A share may rise by a third, and by 2.5% of the rows in any case.
_SENSITIVITY = Sensitivity((Allowance(share=1 / 3, blocks=3),), 0.025, is_of_the_rest=True)
_BLOCKS_HELD, _BLOCKS_KEPT_AT_RESET = 200, 4


class Rise(NamedTuple):
    """Since when a share has been raised, and from what."""

    began: int
    share: float
    baseline: float


class ShareTest(Struct):
    """A block's score is the share of its rows that are not flagged."""

    baseline: Baseline = field(default_factory=Baseline)
    chart: Chart = field(default_factory=Chart)
    scores: np.ndarray = field(default_factory=lambda: np.empty(0))
    last_rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    # The rows that are in no block yet, and how many of them are flagged.
    open_rows: int = 0
    open_flagged: int = 0
    # The row after which the share has last been steady.
    steady_after: int = 0

    def _add_blocks(self, flagged: Integers, rows: Integers) -> None:
        ends = np.arange(BLOCK_ROWS - self.open_rows, len(rows) + 1, BLOCK_ROWS)
        so_far = self.open_flagged + flagged.searchsorted(ends)
        counts = [after - before for before, after in pairwise([0, *so_far.tolist()])]
        self.open_flagged += len(flagged) - int(so_far[-1])
        self.open_rows = (self.open_rows + len(rows)) % BLOCK_ROWS
        self.scores = np.append(self.scores[-_BLOCKS_HELD:], 1 - np.array(counts) / BLOCK_ROWS)
        self.last_rows = np.append(self.last_rows[-_BLOCKS_HELD:], rows[ends - 1])

    def _rise(self, block: int, baseline: float) -> Rise:
        start = max(
            block + 2 - _BLOCKS_HELD, int(self.last_rows.searchsorted(self.steady_after)) + 1
        )
        first = start + onset(self.scores[start : block + 1], baseline)
        level = float(self.scores[min(first + 1, block) : block + 1].mean())
        return Rise(int(self.last_rows[first - 1]) + 1, 1 - level, 1 - baseline)

    def add(self, flagged: Integers, rows: Integers) -> Iterator[tuple[int, Rise | None]]:
        """`flagged` are places among the rows. Gives the rows at which a rise is found or ends."""
        if self.open_rows + len(rows) < BLOCK_ROWS:
            self.open_rows += len(rows)
            self.open_flagged += len(flagged)
            return
        first = done = min(len(self.scores), _BLOCKS_HELD)
        self._add_blocks(flagged, rows)
        baselines = self.baseline.learn(self.scores, first)
        while done < len(self.scores):
            ahead = baselines.take(slice(done - first, None))
            taken, signal = self.chart.next_signal(self.scores[done:], ahead, _SENSITIVITY)
            done += taken
            if signal == "recovery":
                self.chart.restart(None)
                self.steady_after = int(self.last_rows[done - 1])
                yield self.steady_after, None
            elif signal:
                rise = self._rise(done - 1, float(ahead.means[taken - 1]))
                self.chart.restart(1 - rise.share)
                yield int(self.last_rows[done - 1]), rise

    def reset(self) -> None:
        self.baseline.restart(_BLOCKS_KEPT_AT_RESET)
        self.chart.restart(None)
