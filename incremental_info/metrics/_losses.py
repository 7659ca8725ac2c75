"""The losses of predicted probabilities."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

from river.metrics.base import BinaryMetric, MultiClassMetric

from incremental_info._core.base.labels import canonical
from incremental_info._data.samples import checked_every
from incremental_info._data.types import Floats, Time, Times, Values, Weights
from incremental_info._windows import Window
from incremental_info.metrics._averaged import Averaged

_CLIP = 1e-15


def _checked(probability: Any) -> float:
    try:
        if 0 <= probability <= 1:
            return float(probability)
    except TypeError:
        raise TypeError(f"a probability must be a number, not {probability!r}") from None
    raise ValueError(f"a probability must be from 0 to 1, not {probability}")


def _probability_of(label: Hashable, probabilities: Mapping[Any, float]) -> float | None:
    for probability in probabilities.values():
        _checked(probability)
    label = canonical(label)
    if label in probabilities:
        return float(probabilities[label])
    return next((float(p) for key, p in probabilities.items() if canonical(key) == label), None)


class Loss(Averaged):
    """The mean of -log p(true label). A window holds each sample's loss, not its dict."""

    _fmt = ""

    def __init__(self, *, window: Window = None, base: float = math.e) -> None:
        super().__init__(window=window)
        self.base = base

    @property
    def bigger_is_better(self) -> bool:
        """Whether a higher score means a better model."""
        return False

    @property
    def requires_labels(self) -> bool:
        """Whether predictions must be labels, and not probabilities."""
        return False

    def _likelihood(self, y_true: Any, y_pred: Any) -> float:
        raise NotImplementedError

    def _loss(self, y_true: Any, y_pred: Any) -> float:
        return -math.log(min(max(self._likelihood(y_true, y_pred), _CLIP), 1 - _CLIP))

    def update(self, y_true: Any, y_pred: Any, w: float = 1.0, t: Time | None = None) -> None:
        """Count one prediction with weight `w`, at time `t`."""
        self._mean.add(self._loss(y_true, y_pred), w, t)

    def revert(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        """Take back an earlier `update` exactly. A window refuses this."""
        self._mean.remove(self._loss(y_true, y_pred), w)

    def get(self) -> float:
        """The mean loss; 0 while nothing counts."""
        return (self._mean.get() or 0.0) / math.log(self.base)

    def trace(
        self, y_true: Values, y_pred: Values, *, every: int = 1, w: Weights = None, t: Times = None
    ) -> Floats:
        """`update_many`, giving the value after every `every`-th sample.

        In both, a dataframe of predictions has a column for each label.
        """
        losses = list(map(self._loss, *self._listed(y_true, y_pred)))
        return self._mean.add_many(losses, w, t, checked_every(every)) / math.log(self.base)


class CrossEntropy(Loss, MultiClassMetric):
    """The log loss of dicts of probabilities, clipped at 1e-15, at O(labels in the dict) a sample.

    A label that the dict lacks has the probability 0.

    >>> metric = CrossEntropy(base=2)
    >>> metric.update("cat", {"cat": 0.25, "dog": 0.75})
    >>> metric.get()
    2.0
    """

    def _likelihood(self, y_true: Any, y_pred: Any) -> float:
        if not isinstance(y_pred, Mapping):
            raise TypeError(f"CrossEntropy needs a dict of probabilities by label, not {y_pred!r}")
        return _probability_of(y_true, y_pred) or 0.0


class LogLoss(Loss, BinaryMetric):
    """The log loss of a binary classifier, clipped at 1e-15, at O(1) a sample.

    A prediction is the probability of True, or a dict of probabilities.

    >>> metric = LogLoss(base=2)
    >>> metric.update(True, 0.5)
    >>> metric.update(False, {False: 0.25, True: 0.75})
    >>> metric.get()
    1.5
    """

    def _likelihood(self, y_true: Any, y_pred: Any) -> float:
        y_true = canonical(y_true)
        if y_true not in (0, 1):
            raise ValueError(
                f"LogLoss needs the labels True and False, or 1 and 0, not {y_true!r}: "
                "CrossEntropy takes any"
            )
        if not isinstance(y_pred, Mapping):
            return _checked(y_pred) if y_true else 1 - _checked(y_pred)
        if (probability := _probability_of(y_true, y_pred)) is not None:
            return probability
        if y_pred and True not in y_pred and False not in y_pred:
            raise ValueError(
                f"LogLoss needs the probability of True or False, not of {next(iter(y_pred))!r}"
            )
        return 1 - float(y_pred[True]) if True in y_pred else 0.0
