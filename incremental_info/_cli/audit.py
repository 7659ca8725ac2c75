"""`--check`: the final scores again, by `batch`, from rows kept apart from the engine."""

from collections.abc import Hashable, Mapping
from typing import Any

import click
import numpy as np

from incremental_info import batch
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array
from incremental_info._measures.registry import PAIR_MEASURES
from incremental_info._windows import Window, window_state

TOLERANCE = 1e-9
_ROW = np.dtype([("group", np.int64), ("cell", np.int64), ("time", np.int64), ("weight", float)])


class Audit:
    """Keeps a sliding window's rows, or else one row for each cell of each group."""

    def __init__(self, window: Window) -> None:
        self._window = window_state(window) or {"kind": None, "timed": False}
        self._ids: dict[object, int] = {None: 0}
        self._rows = np.empty(0, _ROW)
        self._rows_seen = np.zeros(1, np.int64)  # By the id of the group.

    def _new_rows(self, samples: Samples) -> Array:
        *keys, true, pred = (
            np.array([self._ids.setdefault(x, len(self._ids)) for x in labels])[codes]
            for codes, labels in samples.columns()
        )
        rows = np.zeros(samples.length, _ROW)
        rows["group"], rows["cell"] = keys[0] if keys else 0, true << 32 | pred
        rows["weight"] = 1 if samples.weights is None else samples.weights
        seen = np.pad(self._rows_seen, (0, len(self._ids) - len(self._rows_seen)))
        if self._window["timed"]:
            rows["time"] = samples.times
        else:
            rows = rows[np.argsort(rows["group"], kind="stable")]
            groups = rows["group"]
            rows["time"] = seen[groups] + np.arange(len(rows)) - groups.searchsorted(groups)
        self._rows_seen = seen + np.bincount(rows["group"], minlength=len(seen))
        return rows

    def add(self, samples: Samples) -> None:
        """The variables are the keys, if there are groups, and then the two labels."""
        if not samples.length:
            return
        rows = np.append(self._rows, self._new_rows(samples))
        groups, times, weights = rows["group"], rows["time"], rows["weight"]
        if self._window["kind"] == "sliding":
            clocks = times.max() if self._window["timed"] else self._rows_seen[groups] - 1
            self._rows = rows[times > clocks - self._window["length"]]
            return
        newest = np.full(len(self._ids), times.min())
        np.maximum.at(newest, groups[weights > 0], times[weights > 0])
        if self._window["kind"] == "fading":
            weights *= np.exp2(np.minimum(times - newest[groups], 0) / self._window["length"])
        cells = np.unique(rows["cell"], return_inverse=True)[1]
        _, firsts, places = np.unique(groups << 32 | cells, return_index=True, return_inverse=True)
        self._rows = rows[firsts]
        self._rows["weight"] = np.bincount(places, weights)
        self._rows["time"] = newest[self._rows["group"]]

    def move_clock(self, time: int) -> None:
        if self._window["kind"] == "sliding" and self._window["timed"]:
            self._rows = self._rows[self._rows["time"] > time - self._window["length"]]

    def check(
        self, scores: Mapping[Hashable, Mapping[str, float | None]], options: Mapping[str, Any]
    ) -> float:
        """The largest difference from the batch values; too large a one ends the command.

        `scores` are by group, or all under None.
        """
        rows = self._rows[np.argsort(self._rows["group"], kind="stable")]
        groups, ids = rows["group"].copy(), [self._ids[key] for key in scores]
        lacking = set(groups[rows["weight"] > 0].tolist()) - set(ids)
        if lacking and self._window["kind"] != "fading":
            raise click.ClickException(
                "the check failed, as a group is missing: please report this"
            )
        parts = (rows[slice(*groups.searchsorted([id, id + 1]))] for id in ids)
        pairs = zip(parts, scores.values(), strict=True)
        return max((self._difference(part, each, options) for part, each in pairs), default=0.0)

    def _difference(
        self, rows: Array, scores: Mapping[str, float | None], options: Mapping[str, Any]
    ) -> float:
        cells, places = np.unique(rows["cell"], return_inverse=True)
        weights = np.bincount(places, rows["weight"])
        if self._window["kind"] == "fading" and weights.any():
            weights = np.where(weights > 1e-19 * weights.max(), weights / weights.max(), 0)
        if any(PAIR_MEASURES[name].needs_whole for name in scores):
            weights = np.rint(weights)
        names = [*scores, "entropy_true", "entropy_pred"]
        expected = batch.scores(cells >> 32, cells % 2**32, names, sample_weight=weights, **options)
        # A ratio is only as accurate as its denominator allows.
        least = min(expected["entropy_true"] or 1, expected["entropy_pred"] or 1)
        largest = 0.0
        # The weights here are relative to the newest row, so they never fade out altogether.
        may_be_empty = not weights.any() or (
            self._window["kind"] == "fading" and self._window["timed"]
        )
        for name, value in scores.items():
            if value is None and may_be_empty:
                continue
            difference = np.inf if value is None else abs(value - expected[name])
            if not difference <= TOLERANCE + 1e-12 / least:
                raise click.ClickException(
                    f"the check failed, as {name} is {value} by streaming and {expected[name]} "
                    "by batch: please report this"
                )
            largest = max(largest, difference)
        return largest
