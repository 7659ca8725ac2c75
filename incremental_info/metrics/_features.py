"""The metric for a clusterer that has no labels."""

from collections.abc import Hashable
from contextlib import AbstractContextManager
from typing import Any

from river.metrics.base import ClusteringMetric

from incremental_info._cluster_profiles import ClusterProfiles
from incremental_info._data.types import Time
from incremental_info._profiling.encoder import FEATURE_BINS
from incremental_info._river import GuardedSettings
from incremental_info._state.saving import PickledByAttributes
from incremental_info._windows import Window


class FeatureAMI(GuardedSettings, PickledByAttributes, ClusteringMetric):
    """How much the cluster tells about the features: the score of a `ClusterProfiles`.

    It takes the place of River's `Silhouette`, and needs no centres. An update costs
    O(features), and a read O(features x bins x clusters).

    >>> metric = FeatureAMI()
    >>> for price in [10, 20, 30] * 20:
    ...     metric.update({"price": price}, price // 10)
    >>> metric.get()
    1.0
    """

    def __init__(self, n_bins: int = FEATURE_BINS, window: Window = None) -> None:
        self.n_bins, self.window = n_bins, window
        self._profiles = ClusterProfiles(window, n_bins)

    def update(
        self, x: Any, y_pred: Hashable, centers: Any = None, w: float = 1.0, t: Time | None = None
    ) -> None:
        """Count one row, in O(features). `centers` is not used."""
        self._profiles.update(x, y_pred, w, t)

    def revert(self, x: Any, y_pred: Hashable, centers: Any = None, w: float = 1.0) -> None:
        """Is refused, since a row may have had a say in the bins."""
        raise ValueError("FeatureAMI cannot take a row back: give it window=Sliding(...) instead")

    def get(self) -> float:
        """The current value."""
        return self._profiles.score()

    @property
    def bigger_is_better(self) -> bool:
        """It is."""
        return True

    def works_with(self, model: Any) -> bool:
        """River's `evaluate` never updates a metric for a clusterer that has no `centers`."""
        last = list(model.steps.values())[-1] if hasattr(model, "steps") else model
        return bool(super().works_with(model)) and hasattr(last, "centers")

    def _exclusive(self) -> AbstractContextManager[object]:
        return self._profiles._learner.guard
