"""`--check`: the final scores again, by `batch`, from rows kept apart from the engine."""

from collections.abc import Mapping
from typing import Any

import click
import numpy as np

from incremental_info import batch
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array
from incremental_info._measures import PAIR_MEASURES
from incremental_info._windows import Window, window_state

TOLERANCE = 1e-9


class Audit:
    """Keeps a sliding window's rows, or else one row for each cell."""

    def __init__(self, window: Window) -> None:
        self._window = window_state(window) or {"kind": None, "timed": False}
        self._ids: dict[object, int] = {}
        self._rows_seen = 0
        self._cells = self._times = np.empty(0, np.int64)
        self._weights: Array = np.empty(0)

    def add(self, samples: Samples) -> None:
        if not samples.length:
            return
        true, pred = (
            np.array([self._ids.setdefault(x, len(self._ids)) for x in labels])[codes]
            for codes, labels in samples.columns()
        )
        steps = self._rows_seen + np.arange(samples.length)
        self._rows_seen += samples.length
        cells = np.append(self._cells, true << 32 | pred)
        times = np.append(self._times, steps if samples.times is None else samples.times)
        new_weights = np.ones(samples.length) if samples.weights is None else samples.weights
        weights = np.append(self._weights, new_weights)
        if self._window["kind"] == "sliding":
            kept = times > times.max() - self._window["length"]
            self._cells, self._times, self._weights = cells[kept], times[kept], weights[kept]
            return
        newest = times[weights > 0].max(initial=times.min())
        if self._window["kind"] == "fading":
            weights *= np.exp2(np.minimum(times - newest, 0) / self._window["length"])
        self._cells, groups = np.unique(cells, return_inverse=True)
        self._weights = np.bincount(groups, weights)
        self._times = np.full(len(self._cells), newest)

    def check(self, scores: Mapping[str, float | None], options: Mapping[str, Any]) -> float:
        """The largest difference from the batch values; too large a one ends the command."""
        cells, groups = np.unique(self._cells, return_inverse=True)
        weights = np.bincount(groups, self._weights)
        if self._window["kind"] == "fading" and weights.any():
            weights = np.where(weights > 1e-19 * weights.max(), weights / weights.max(), 0)
        if any(PAIR_MEASURES[name].needs_whole for name in scores):
            weights = np.rint(weights)
        names = [*scores, "entropy_true", "entropy_pred"]
        expected = batch.scores(cells >> 32, cells % 2**32, names, sample_weight=weights, **options)
        # A ratio is only as accurate as its denominator allows.
        least = min(expected["entropy_true"] or 1, expected["entropy_pred"] or 1)
        largest = 0.0
        for name, value in scores.items():
            if value is None and not weights.any():
                continue
            difference = np.inf if value is None else abs(value - expected[name])
            if not difference <= TOLERANCE + 1e-12 / least:
                raise click.ClickException(
                    f"the check failed, as {name} is {value} by streaming and {expected[name]} "
                    "by batch: please report this"
                )
            largest = max(largest, difference)
        return largest
