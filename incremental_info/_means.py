"""A windowed mean that can be copied and fed in bulk, for the metrics that average."""

import copy
from typing import Any

import numpy as np

from incremental_info._core.tables.means import Mean
from incremental_info._data.samples import Samples, checked_times, checked_weights
from incremental_info._data.types import Floats, State, Times, Weights
from incremental_info._state import saving
from incremental_info._state.table_state import clock_state
from incremental_info._windows import Sliding, Window, set_window, window_from_state


class WindowedMean(Mean):
    def __init__(self, window: Window) -> None:
        set_window(self, window)
        self.window = window

    def add_many(self, values: list[float], w: Weights, t: Times, every: int) -> Floats:
        """Add all or none; give the mean, or 0 for none, after every `every`-th value."""
        count = len(values)
        weights = checked_weights(1.0 if w is None else w, count)
        assert weights is not None
        times = checked_times(t, count).tolist() if self._timed else None
        with self._guard:
            steps = times or range(self._clock + 1, self._clock + 1 + count)
            samples = list(zip(values, weights.tolist(), steps, strict=True))
            if Samples([weights], weights).may_overflow(self.total):
                copy.copy(self)._feed(samples, every)
            return self._feed(samples, every)

    def _feed(self, samples: list[tuple[float, float, int]], every: int) -> Floats:
        means = []
        for seen, sample in enumerate(samples, 1):
            self.add_at(*sample)
            if seen % every == 0:
                means.append(self.get() or 0.0)
        return np.array(means, np.float64)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._guard:
            contents = {"sums": self._export_sums(), "samples": self._export_samples()}
            return saving.reduced(self, {**clock_state(self, self.window), **contents})

    def __setstate__(self, state: State) -> None:
        state = saving.unpickled("Mean", state)
        WindowedMean.__init__(self, window_from_state(state["window"]))
        self._restore_clock(state)
        if isinstance(self.window, Sliding):
            for sample in state["samples"]:
                self.add_at(*sample)
        else:
            self._import_sums(*state["sums"])
