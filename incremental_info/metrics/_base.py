"""The base of every metric that reads a contingency table."""

import operator
from typing import Any

from river.metrics.base import MultiClassMetric

from incremental_info._core.tables.scorers import MetricScorer
from incremental_info._data.types import Floats, Times, Values, Weights
from incremental_info._measures.registry import PAIR_MEASURES
from incremental_info._river import TableBacked
from incremental_info._tables import Contingency
from incremental_info._windows import Window


class ClusteringScore(MetricScorer, TableBacked, MultiClassMetric):
    _fmt = ""

    def __init__(self, cm: None = None, *, window: Window = None) -> None:
        if cm is not None:
            raise ValueError(
                "cm= cannot give constant-time reads, as River's matrix does not report its "
                "changes: to share one table among measures, use Report(['nmi', 'ari'])"
            )
        self.cm = None
        self.window = window
        self._start(Contingency(window))

    def _deciding_measure(self) -> str:
        return self._MEASURE

    @property
    def bigger_is_better(self) -> bool:
        """Whether a higher score means a better model."""
        return PAIR_MEASURES[self._deciding_measure()].bigger_is_better is not False

    def is_better_than(self, other: Any) -> bool:
        """Whether this scores better than another metric, or than a `Report` on this measure."""
        theirs, measure = other.get(), self._deciding_measure()
        if isinstance(theirs, dict):
            if measure not in theirs:
                raise ValueError(f"the other report has no {measure} to compare")
            theirs = theirs[measure]
        better = operator.gt if self.bigger_is_better else operator.lt
        return bool(better(self._reader(self._table), theirs))

    def update_many(
        self, y_true: Values, y_pred: Values, w: Weights = None, t: Times = None
    ) -> None:
        """`update` for each sample, all or none, in O(samples)."""
        self._table._update_many([y_true, y_pred], w, t)

    def trace(
        self, y_true: Values, y_pred: Values, *, every: int = 1, w: Weights = None, t: Times = None
    ) -> Floats:
        """`update_many`, giving the value after every `every`-th sample."""
        return self._table._trace([y_true, y_pred], {"": self._reader}, every, w, t)[""]
