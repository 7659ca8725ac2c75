"""Rows that have been accepted, and wait to be counted together."""

import threading
import time
from collections.abc import Iterator

import numpy as np

from incremental_info._core.base.waiting_rows import WaitingRows
from incremental_info._data.columns import as_column
from incremental_info._data.mixed_column import ABSENT
from incremental_info._data.rows import Rows
from incremental_info._stream.intake.values import ValueCheck
from incremental_info._stream.settings import Settings

# Rows that wait together share one time of arrival, so they may span only so many seconds.
_LONGEST_WAIT = 0.25
_MOST_ROWS, _MOST_VALUES = 1 << 15, 1 << 21
# A batch that would take this share of the queue gains little from it.
LARGEST_SHARE = 1 / 2


def _layout(rows: Rows) -> list[tuple[str, bool | None]]:
    """Batches can be chained only if the same features are vectors, of the same kind."""
    return [(name, x.vectors and not x.vectors.keys) for name, x in rows.features.items()]


class RowQueue:
    """Spreads the pipeline's fixed cost over many single rows and short batches, in order."""

    def __init__(self, settings: Settings, values: ValueCheck) -> None:
        self._values = values
        self._columns = tuple(dict.fromkeys([*settings.extra_columns, *settings.features]))
        # These come after all the batches.
        self.singles = WaitingRows(
            self._columns, ABSENT, values.frozen, bool(settings.period), _MOST_ROWS, _LONGEST_WAIT
        )
        self._lock, self._batches = threading.Lock(), list[Rows]()
        self._share_used = self._first_at = self._last_at = 0.0
        self._layout: list[tuple[str, bool | None]] = []

    def __bool__(self) -> bool:
        return bool(self._batches or self.singles)

    @staticmethod
    def share_of(rows: Rows) -> float:
        """How much of the queue they would take."""
        values = rows.values_a_row if rows.features else 0
        return rows.length * max(1 / _MOST_ROWS, values / _MOST_VALUES)

    def add(self, rows: Rows, share: float) -> bool:
        """Keeps a copy, as the caller may reuse its arrays. False if it must be emptied first."""
        moment, layout = time.monotonic(), _layout(rows)
        with self._lock:
            if self.singles:
                return False
            if not self._batches:
                self._share_used, self._first_at, self._layout = 0, moment, layout
            elif (
                self._share_used + share > 1
                or moment > self._first_at + _LONGEST_WAIT
                or layout != self._layout
            ):
                return False
            self._batches.append(rows.take(np.arange(rows.length)))
            self._share_used, self._last_at = self._share_used + share, moment
        return True

    def take(self) -> Iterator[tuple[Rows, float]]:
        """All that waits, with the time of the last arrival in each part."""
        with self._lock:
            batches, self._batches, last_at = self._batches, [], self._last_at
            singles = self.singles.take() if self.singles else None
        if batches:
            yield batches[0] if len(batches) == 1 else Rows.chained(batches), last_at
        if singles:
            (true, pred, ids, weights, times, values), last_at = singles
            features = self._values.columns(dict(zip(self._columns, values, strict=True)))
            ids = ids and as_column(ids)
            yield Rows(as_column(true), as_column(pred), ids, weights, times, features), last_at
