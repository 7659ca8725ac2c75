"""The points behind the curves, in bounded memory."""

from collections import deque
from typing import TypeAlias

from incremental_info._data.types import State

# The rows so far, the time in seconds, then each curve's value.
Point: TypeAlias = tuple[int, float, *tuple[float | None, ...]]

_MOST_POINTS = 400


class History:
    """Points spread evenly over all the rows, and one for each of the latest seconds."""

    def __init__(self) -> None:
        self.step = 10
        self.overall: list[Point] = []
        self.recent: deque[Point] = deque(maxlen=_MOST_POINTS)

    def make_room(self, rows: int) -> None:
        while rows > self.step * _MOST_POINTS:
            self.step *= 2
            self.overall = [point for point in self.overall if point[0] % self.step == 0]

    def points(self, latest: Point) -> list[Point]:
        merged = {point[:2]: point for point in (*self.overall, *self.recent, latest)}
        return [merged[key] for key in sorted(merged) if key[0]]

    def state(self) -> State:
        return {"step": self.step, "overall": list(self.overall), "recent": list(self.recent)}

    def restore(self, state: State) -> None:
        self.step, self.overall = max(1, int(state["step"])), list(state["overall"])
        self.recent.extend(state["recent"])
