"""Statistics of two variables."""

import math
from typing import TypeAlias

from river.stats.base import Bivariate

from incremental_info._bins import Bins, bins_for_each, labelled
from incremental_info._core.tables.scorers import BivariateScorer
from incremental_info._data.types import Floats, Times, Values, Weights
from incremental_info._river import TableBacked
from incremental_info._tables import BaseTable, Contingency
from incremental_info._windows import Window

PairOfBins: TypeAlias = Bins | tuple[Bins | None, Bins | None] | None


class TwoVariables(BivariateScorer, TableBacked, Bivariate[float]):
    def __init__(
        self, *, bins: PairOfBins = None, window: Window = None, base: float = math.e
    ) -> None:
        self.bins = bins
        self.base = base
        self.window = window
        self._start(Contingency(window))

    def _start(self, table: BaseTable) -> None:
        self._x_binner, self._y_binner = (
            None if bins is None else bins._label for bins in bins_for_each(self.bins, 2)
        )
        super()._start(table)

    def update_many(self, x: Values, y: Values, w: Weights = None, t: Times = None) -> None:
        """`update` for each sample, all or none, in O(samples)."""
        self._table._update_many(labelled([x, y], self.bins), w, t)

    def trace(
        self, x: Values, y: Values, *, every: int = 1, w: Weights = None, t: Times = None
    ) -> Floats:
        """`update_many`, giving the value after every `every`-th sample."""
        return self._table._trace(labelled([x, y], self.bins), {"": self._reader}, every, w, t)[""]


class JointEntropy(TwoVariables):
    """H(X, Y), at O(1) a sample. `bins` is as for `MutualInfo`.

    >>> stat = JointEntropy(base=2)
    >>> stat.update_many([0, 0, 1, 1], [0, 1, 0, 1])
    >>> stat.get()
    2.0
    """

    _MEASURE = "joint_entropy"


class ConditionalEntropy(TwoVariables):
    """H(X given Y), at O(1) a sample. `bins` is as for `MutualInfo`.

    >>> stat = ConditionalEntropy(base=2)
    >>> stat.update_many([0, 1, 2, 3], [0, 0, 1, 1])
    >>> stat.get()
    1.0
    """

    _MEASURE = "entropy_true_given_pred"


class MutualInfo(TwoVariables):
    """I(X; Y), at O(1) a sample. Fits River's `SelectKBest(similarity=...)`.

    `bins` turns numbers into labels: one `Bins` for both variables, or a pair with one
    for each, where None leaves a variable's values as they are.

    >>> stat = MutualInfo(bins=(Bins([0.0]), None), base=2)
    >>> stat.update_many([-1.5, -0.2, 0.3, 2.0], ["low", "low", "high", "high"])
    >>> stat.get()
    1.0
    """

    _MEASURE = "mutual_info"
