"""Whether rows are coming, and how fast, by the wall clock."""

import time
from collections import deque
from typing import Any

from msgspec import Struct, field

from incremental_info._reports.text import duration_in_words

# All in seconds.
_RATE_OVER = 5.0
_STALLED_AFTER, _SILENT_AFTER = 10.0, 60.0
# A silence is unusual at so many times the longest recent gap, or the mean step of the times.
_TIMES_A_GAP, _TIMES_A_STEP = 3, 20
# A gap that has not come again in so many times its length was an outage, and is forgotten.
_LENGTHS_REMEMBERED = 50


class ThroughputState(Struct):
    """When rows last came, and the longest recent gaps."""

    # In epoch seconds.
    last_row_at: float | None = None
    # When each recent gap ended and how long it was, longest first.
    gaps: list[tuple[float, float]] = field(default_factory=list)


class Throughput:
    """Measures the rate of rows, and notices an unusual silence."""

    def __init__(self) -> None:
        self.state, self.ended = ThroughputState(), False
        self._started = time.monotonic()
        self._epoch = time.time() - self._started
        # The last row of this run.
        self._last: float | None = None
        # The rows of each tenth of a second.
        self._counts: deque[list[int]] = deque(maxlen=int(10 * _RATE_OVER) + 1)

    def beat(self, rows: int, moment: float) -> None:
        state, at = self.state, self._epoch + moment
        if self._last is not None and (gap := moment - self._last) > _SILENT_AFTER / _TIMES_A_GAP:
            state.gaps = [*(each for each in state.gaps if each[1] > gap), (at, gap)]
        self._last, state.last_row_at, tenth = moment, at, int(10 * moment)
        if not self._counts or self._counts[-1][0] != tenth:
            self._counts.append([tenth, 0])
        self._counts[-1][1] += rows

    def silence(self) -> float:
        """Seconds since the last row of this run, or since its start."""
        return time.monotonic() - (self._last or self._started)

    def age(self) -> float | None:
        """Seconds since the last row of any run."""
        at = self.state.last_row_at
        return None if at is None else max(0.0, self._epoch + time.monotonic() - at)

    def unusual_silence(self, mean_step: float) -> str | None:
        """`mean_step` is the seconds from one row's time to the next."""
        last = self.state.last_row_at or 0
        gaps = (gap for at, gap in self.state.gaps if last < at + _LENGTHS_REMEMBERED * gap)
        usual = max(_SILENT_AFTER, _TIMES_A_GAP * next(gaps, 0), _TIMES_A_STEP * mean_step)
        if self.ended or self.silence() < usual:
            return None
        return f"no row has arrived for {duration_in_words(self.age() or self.silence())}"

    def summary(self) -> dict[str, Any]:
        now, age = time.monotonic(), self.age()
        lately = sum(rows for tenth, rows in self._counts if tenth / 10 > now - _RATE_OVER)
        status = "waiting" if self._last is None else "live"
        if self.silence() > _STALLED_AFTER and age is not None:
            status = "stalled"
        return {
            "status": "ended" if self.ended else status,
            "rate": lately / min(_RATE_OVER, max(1.0, now - self._started)),
            "age": age,
            "silence": self.silence() if age is None else age,
        }
