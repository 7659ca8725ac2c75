"""Many measures from one table."""

import math
from collections.abc import Iterable
from typing import Any

from incremental_info._core.tables.scorers import ReportScorer
from incremental_info._core.tables.table import Reader
from incremental_info._data.types import Floats, Times, Values, Weights
from incremental_info._measures.registry import PAIR_MEASURES, find_measures, make_readers
from incremental_info._tables import BaseTable
from incremental_info._windows import Window
from incremental_info.metrics._base import ClusteringScore


class Report(ReportScorer, ClusteringScore):  # type: ignore[misc]
    """Several measures for the price of one update. The first decides comparisons.

    Each option goes to the measures that take it. A read costs the sum of theirs.

    >>> report = Report(["nmi", "purity"])
    >>> report.update_many([0, 0, 1, 1], [0, 0, 1, 2])
    >>> report.get()
    {'nmi': 0.8, 'purity': 1.0}
    """

    def __init__(
        self,
        measures: Iterable[str],
        *,
        window: Window = None,
        base: float = math.e,
        beta: float = 1.0,
        average_method: str = "arithmetic",
    ) -> None:
        self.measures: list[str] = measures  # type: ignore[assignment]
        self.base = base
        self.beta = beta
        self.average_method = average_method
        super().__init__(window=window)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "measures":
            value = [measure.name for measure in find_measures(PAIR_MEASURES, value)]
            if not value:
                raise ValueError("a Report needs at least one measure")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        # What is read is what is saved, even if the list has been changed in place.
        make, arguments, state = super().__reduce__()
        if list(dict.fromkeys(self.measures)) != list(self._readers):
            state["attributes"] = {**state["attributes"], "measures": list(self._readers)}
        return make, arguments, state

    def _make_reader(self, table: BaseTable) -> Reader:
        measures = find_measures(PAIR_MEASURES, self.measures)
        self._bind_all(make_readers(measures, self._options()))
        return self._readers[self.measures[0]]

    def _deciding_measure(self) -> str:
        return next(iter(self._readers))

    def trace(  # type: ignore[override]
        self, y_true: Values, y_pred: Values, *, every: int = 1, w: Weights = None, t: Times = None
    ) -> dict[str, Floats]:
        """`update_many`, giving each measure after every `every`-th sample."""
        return self._table._trace([y_true, y_pred], self._readers, every, w, t)

    def __repr__(self) -> str:
        return "Report: " + ", ".join(f"{name} {value:.6g}" for name, value in self.get().items())
