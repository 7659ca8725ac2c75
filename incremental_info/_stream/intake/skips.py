"""The rows that were skipped or had an odd time, and why."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct, field

_LOG = logging.getLogger("incremental_info.monitor")
MOST_SHOWN, _MOST_NAMED = 20, 5

# Says where in its source a row of a batch stands, as in "line 12".
PlaceOf = Callable[[int], str]


class Problem(NamedTuple):
    """Why a row is skipped."""

    code: str
    text: str


class SkipState(Struct):
    """The counts of skipped rows, and the latest reasons."""

    by_code: dict[str, int] = field(default_factory=dict)
    odd_times: int = 0
    # What was wrong with the latest few.
    problems: list[str] = field(default_factory=list)


class Skips:
    """Counts and logs the skipped rows."""

    def __init__(self) -> None:
        self.state = SkipState()
        self._logged, self._logged_at = 0, 0.0

    def _name(self, texts: Sequence[str], what: str) -> None:
        """Every bad row is counted, but a flood of them is logged only once a second."""
        self.state.problems = [*self.state.problems, *texts[-_MOST_NAMED:]][-_MOST_NAMED:]
        for text in texts:
            if self._logged >= MOST_SHOWN and time.monotonic() < self._logged_at + 1:
                break
            self._logged, self._logged_at = self._logged + 1, time.monotonic()
            _LOG.warning("%s: %s.", what, text)

    def add(self, problems: Sequence[Problem]) -> None:
        by_code = self.state.by_code
        for code, count in Counter(code for code, _ in problems).items():
            by_code[code] = by_code.get(code, 0) + count
        self._name(
            [text for _, text in problems], f"Skipped a row ({sum(by_code.values())} so far)"
        )

    def add_odd_times(self, rows: int, text: str) -> None:
        """These rows count all the same."""
        self.state.odd_times += rows
        self._name([text], "Note")

    def summary(self) -> dict[str, Any]:
        return {
            "skipped": sum(self.state.by_code.values()),
            "skipped_by": dict(sorted(self.state.by_code.items())),
            "odd_times": self.state.odd_times,
            "problems": list(self.state.problems),
        }
