"""The base of the metrics that are a windowed mean of something."""

from river.metrics.base import ClassificationMetric

from incremental_info._core.guard import Guard
from incremental_info._means import WindowedMean
from incremental_info._saving import PickledByAttributes
from incremental_info._types import Time
from incremental_info._windows import Window


class Averaged(PickledByAttributes, ClassificationMetric):
    def __init__(self, *, window: Window = None) -> None:
        self.window = window
        self._mean = WindowedMean(window)

    def advance(self, t: Time) -> None:
        """Move event time on to `t` without a sample, in O(1) for each sample that leaves."""
        self._mean.advance(t)

    @property
    def late(self) -> int:
        """How many samples arrived too old for the window, and were left out."""
        return self._mean.late

    def _exclusive(self) -> Guard:
        return self._mean._guard
