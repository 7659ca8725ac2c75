"""A metric that starts afresh with every block of samples."""

import copy
from typing import Any

import numpy as np
from river.base import Estimator
from river.metrics.base import ClassificationMetric, MultiClassMetric

from incremental_info._core.base.arguments import checked_weight, microseconds
from incremental_info._data.samples import checked_every, checked_times, checked_weights, is_count
from incremental_info._data.types import Floats, Time, Times, Values, Weights
from incremental_info._windows import Window
from incremental_info.metrics._averaged import Averaged
from incremental_info.metrics._report import Report


class BlockMean(Averaged, MultiClassMetric):
    """The mean of a metric over consecutive blocks of `size` samples.

    A clusterer that renumbers its clusters wrecks a cumulative score, but spoils only
    the blocks in which it does so. Finished blocks count equally; until there is one,
    the value is that of the block in progress. In a `window`, a block is as old as its
    newest sample. A sample costs one update of the metric, and a block one read.

    >>> from incremental_info.metrics import NormalizedMutualInfo
    >>> metric = BlockMean(NormalizedMutualInfo(), size=4)
    >>> metric.update_many("a a b b a a b b".split(), [0, 0, 1, 1, 1, 1, 0, 0])
    >>> metric.get()
    1.0
    """

    _newest = 0  # The latest time in the block in progress, if that has any.

    def __init__(self, metric: ClassificationMetric, size: int, *, window: Window = None) -> None:
        if not isinstance(metric, ClassificationMetric) or isinstance(metric, Report):
            raise TypeError(f"BlockMean needs a metric that gives one number, not {metric!r}")
        if not is_count(size):
            raise ValueError(f"size must be a whole number of samples, 1 or more, not {size!r}")
        super().__init__(window=window)
        self.metric = metric
        self.size = size
        self._block: Any = metric.clone()
        self._filled = 0

    @property
    def _fmt(self) -> str:  # type: ignore[override]
        return self.metric._fmt

    @property
    def bigger_is_better(self) -> bool:
        """Whether a higher score means a better model."""
        return bool(self.metric.bigger_is_better)

    @property
    def requires_labels(self) -> bool:
        """Whether predictions must be labels, and not probabilities."""
        return bool(self.metric.requires_labels)

    def works_with(self, model: Estimator) -> bool:
        """Whether it can score this River model."""
        return self.metric.works_with(model)

    def update(self, y_true: Any, y_pred: Any, w: float = 1.0, t: Time | None = None) -> None:
        """Count one sample with weight `w`, at time `t`."""
        checked_weight(w)
        with self._mean._guard:
            self._step(y_true, y_pred, w, microseconds(t) if self._mean._timed else None)

    def _step(self, y_true: Any, y_pred: Any, w: float, time: int | None) -> None:
        mean = self._mean
        time = mean._clock + 1 if time is None else time
        if mean.has_left(time, mean._clock):
            mean._late += 1
            return
        block, filled = self._block, self._filled + 1
        newest = max(self._newest, time) if self._filled else time
        if self._filled and mean.has_left(self._newest, max(mean._clock, time)):
            block, filled = self.metric.clone(), 1
        needs_whole = getattr(getattr(block, "_reader", None), "needs_whole", False)
        if filled == self.size or (needs_whole and w % 1):
            # The read may be refused, and then the block has to stay as it was.
            block = copy.deepcopy(block)
            block.update(y_true, y_pred, w)
            value = block.get()
        else:
            block.update(y_true, y_pred, w)
        if filled == self.size:
            mean.add_at(value, 1.0, newest)
            block, filled = self.metric.clone(), 0
        mean._move_clock(time)
        self._block, self._filled, self._newest = block, filled, newest

    def revert(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        """Always refused: a finished block keeps its score and not its samples."""
        raise ValueError("BlockMean cannot revert a sample: give it a window= instead")

    def get(self) -> float:
        """The mean over the finished blocks."""
        with self._mean._guard:
            if (mean := self._mean.get()) is not None:
                return mean
            expired = self._mean.has_left(self._newest, self._mean._clock)
            return float((self.metric.clone() if expired else self._block).get())

    def trace(
        self, y_true: Values, y_pred: Values, *, every: int = 1, w: Weights = None, t: Times = None
    ) -> Floats:
        """`update_many`, giving the value after every `every`-th sample."""
        every = checked_every(every)
        labels, predictions = self._listed(y_true, y_pred)
        count = len(labels)
        weights = checked_weights(w, count)
        samples = zip(
            labels,
            predictions,
            [1.0] * count if weights is None else weights.tolist(),
            checked_times(t, count).tolist() if self._mean._timed else [None] * count,
            strict=True,
        )
        samples_in_order = list(samples)
        with self._mean._guard:
            # Any step may be refused by a metric that we know nothing of, so a copy goes first.
            copy.deepcopy(self)._feed(samples_in_order, every)
            return self._feed(samples_in_order, every)

    def _feed(self, samples: list[tuple[Any, Any, float, int | None]], every: int) -> Floats:
        values = []
        for seen, sample in enumerate(samples, 1):
            self._step(*sample)
            if seen % every == 0:
                values.append(self.get())
        return np.array(values, np.float64)

    def __repr__(self) -> str:
        return f"BlockMean({type(self.metric).__name__}): {self.get():{self._fmt}}"
