"""The points behind the curves, in bounded memory."""

from collections import deque
from collections.abc import Hashable, Mapping
from typing import TypeAlias

import numpy as np

from incremental_info._data.types import Floats, Integers, State

# The rows so far, the time in seconds, then each curve's value.
Point: TypeAlias = tuple[int, float, *tuple[float | None, ...]]

_MOST_POINTS = 400


def points_of(rows: Integers, clocks: Integers, curves: list[Floats]) -> list[Point]:
    """A curve is NaN where it has no value."""
    if not len(rows):
        return []
    values = np.array(curves).T.round(5)
    lists = np.where(np.isnan(values), None, values).tolist()  # type: ignore[call-overload]
    places = zip(rows.tolist(), (clocks / 1e6).tolist(), lists, strict=True)
    return [(row, time, *each) for row, time, each in places]


class History:
    """Points spread evenly over all the rows, and one for each of the latest seconds."""

    def __init__(self) -> None:
        self.step = 10
        self.overall: list[Point] = []
        self.recent: deque[Point] = deque(maxlen=_MOST_POINTS)

    def stops(self, rows_before: int, rows: int) -> Integers:
        """After how many of the coming rows a point is due. Makes room for those points."""
        while rows_before + rows > self.step * _MOST_POINTS:
            self.step *= 2
            self.overall = [point for point in self.overall if point[0] % self.step == 0]
        return np.arange(self.step - rows_before % self.step, rows + 1, self.step)

    def points(self, latest: Point) -> list[Point]:
        merged = {point[:2]: point for point in (*self.overall, *self.recent, latest)}
        return [merged[key] for key in sorted(merged) if key[0]]

    def carry_over(self, old: Mapping[Hashable, float], new: Mapping[Hashable, float]) -> None:
        """Each curve comes with the nats in its unit. One that is new has no past."""
        if list(old.items()) == list(new.items()):
            return
        places = {curve: place for place, curve in enumerate(old, 2)}

        def carried(point: Point) -> Point:
            values = ((curve, point[places[curve]] if curve in old else None) for curve in new)
            return (point[0], point[1], *(x and x * old[curve] / new[curve] for curve, x in values))

        self.overall = [carried(point) for point in self.overall]
        self.recent = deque(map(carried, self.recent), _MOST_POINTS)

    def state(self) -> State:
        return {"step": self.step, "overall": list(self.overall), "recent": list(self.recent)}

    def restore(self, state: State) -> None:
        self.step, self.overall = max(1, int(state["step"])), list(state["overall"])
        self.recent.extend(state["recent"])
