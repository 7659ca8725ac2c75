"""How many rows are to pass between false alarms."""

from msgspec import Struct

from incremental_info._stream.settings import Settings
from incremental_info._stream.timeline import Timeline

# A million rows is a quarter of an hour for one stream and ten years for another, so one with
# times gets a false alarm in so many seconds, within these bounds in rows.
_SECONDS, _FEWEST_ROWS, _MOST_ROWS = 30 * 86_400, 1e4, 1e13
_ROWS_WITHOUT_TIMES = 1e6
# The rate is taken after so many rows, and then at each multiple of the last.
_REVIEWS = (256, 4096, 32_768)


class FalseAlarmBudget(Struct):
    """Sets each detector's mean run length from the rate of the stream."""

    # The first row that has counted towards the rate, and its monotonic time.
    first: tuple[int, int] | None = None
    seconds_a_row: float = 0.0

    def rows_until_review(self, rows: int) -> int:
        return (
            next((x for x in _REVIEWS if x > rows), rows - rows % _REVIEWS[-1] + _REVIEWS[-1])
            - rows
        )

    def see(self, timeline: Timeline) -> None:
        row, time = self.first = self.first or (timeline.rows_before + 1, int(timeline.clocks[0]))
        if self.rows_until_review(timeline.last_row - 1) == 1 and timeline.last_row > row:
            self.seconds_a_row = (int(timeline.clocks[-1]) - time) / 1e6 / (timeline.last_row - row)

    def start_over(self) -> None:
        self.first = None

    def run_length(self, settings: Settings) -> float:
        """For each detector. Unless the user has given one, they all share the budget."""
        rows = _SECONDS / self.seconds_a_row if self.seconds_a_row else _ROWS_WITHOUT_TIMES
        detectors = len(settings.watched) + settings.labelled
        return settings.mean_run_length or min(max(rows, _FEWEST_ROWS), _MOST_ROWS) * detectors
