"""Statistics of one variable."""

import math

from river.stats.base import Univariate

from incremental_info._core.scorers import UnivariateScorer
from incremental_info._river import TableBacked
from incremental_info._tables import Counts
from incremental_info._types import Floats, Times, Values, Weights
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
