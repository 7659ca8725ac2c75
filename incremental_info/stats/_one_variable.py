"""Statistics of one variable."""

import math
from collections import Counter
from typing import Any

from river.stats.base import Univariate

from incremental_info._bins import Bins, checked_bins
from incremental_info._core.measures.reference import Density
from incremental_info._core.tables.scorers import UnivariateScorer
from incremental_info._core.tables.table import Reader
from incremental_info._data.types import Floats, Times, Values, Weights
from incremental_info._measures.registry import nats_per_unit
from incremental_info._river import TableBacked
from incremental_info._state.table_state import cells_of
from incremental_info._tables import BaseTable, Counts
from incremental_info._windows import Fading, Window


class OneVariable(UnivariateScorer, TableBacked, Univariate[float]):
    def _labels(self, x: Values) -> Values:
        return x

    def update_many(self, x: Values, w: Weights = None, t: Times = None) -> None:
        """`update` for each sample, all or none, in O(samples)."""
        self._table._update_many([self._labels(x)], w, t)

    def trace(self, x: Values, *, every: int = 1, w: Weights = None, t: Times = None) -> Floats:
        """`update_many`, giving the value after every `every`-th sample."""
        return self._table._trace([self._labels(x)], {"": self._reader}, every, w, t)[""]


class Entropy(OneVariable):
    """The entropy of a stream of labels, at O(1) a sample.

    A `fading_factor` below 1 multiplies all earlier weights at each sample; it is another
    way to write `window=Fading(...)`. `eps` is taken as River takes it, and has no effect.

    >>> entropy = Entropy(base=2)
    >>> for label in "aabc":
    ...     entropy.update(label)
    >>> entropy.get()
    1.5
    """

    _MEASURE = "entropy"

    def __init__(
        self,
        fading_factor: float = 1,
        eps: float = 1e-8,
        *,
        window: Window = None,
        base: float = math.e,
    ) -> None:
        if not 0 < fading_factor <= 1:
            raise ValueError(f"fading_factor must be above 0 and at most 1, not {fading_factor}")
        if fading_factor < 1 and window is not None:
            raise ValueError("give either fading_factor or window, not both")
        self.fading_factor = fading_factor
        self.eps = eps
        self.base = base
        self.window = window
        self._start(Counts(Fading(-1 / math.log2(fading_factor)) if fading_factor < 1 else window))

    @property
    def counter(self) -> Counter[Any]:
        """A copy of each label's weight, as an int where it is whole, in O(labels log labels)."""
        weights = self._table._cell_weights().items()
        return Counter({label: int(w) if w.is_integer() else w for label, w in weights})


class DifferentialEntropy(OneVariable):
    """The differential entropy of numbers, from their histogram, at O(1) a sample.

    It is that of the values between the first and the last edge; `outside` tells how
    many that leaves out. Missing values are ignored. With nothing inside, it is 0.

    >>> entropy = DifferentialEntropy(Bins([0, 1, 2, 4]), base=2)
    >>> entropy.update_many([0.5, 1.5, 2.5, 3.5, 99.0])
    >>> entropy.get(), entropy.outside
    (2.0, 0.2)
    """

    def __init__(self, bins: Bins, *, window: Window = None, base: float = math.e) -> None:
        self.bins = checked_bins(bins)
        self.base = base
        self.window = window
        self._start(Counts(window))

    def _make_reader(self, table: BaseTable) -> Reader:
        self._binner = self.bins._label
        return Density(dict(enumerate(self.bins._widths(), 1)), nats_per_unit(self.base))

    def _labels(self, x: Values) -> Values:
        return self.bins._column(x)

    @property
    def outside(self) -> float:
        """The share of the numbers that lie beyond the edges, in O(bins log bins)."""
        cells = cells_of(self._table)
        weights = dict(zip(cells.keys(), cells.weights().tolist(), strict=True))
        weights.pop(None, None)
        beyond = weights.get(0, 0.0) + weights.get(len(self.bins.edges), 0.0)
        return beyond / math.fsum(weights.values()) if beyond else 0.0
