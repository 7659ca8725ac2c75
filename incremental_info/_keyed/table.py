"""The one live table of classes by clusters, by group and by version of the model."""

from collections.abc import Hashable, Mapping
from datetime import timedelta
from typing import Self

import numpy as np

from incremental_info._core.tables.table import Reader
from incremental_info._data.columns import (
    Column,
    constant,
    joined,
    parts_of_labels,
    places_by_label,
)
from incremental_info._data.recent_labels import RecentLabels
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array, Floats, Integers, State
from incremental_info._groups import Grouped
from incremental_info._keyed.cube import Cube
from incremental_info._measures.dependence import ROWS_JUDGED
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._state.group_state import weighed_group_cells
from incremental_info._state.table_state import weighed_cells
from incremental_info._tables import Contingency
from incremental_info._windows import Fading, Sliding, Window, goes_by_time

MOST_VERSIONS = 1000
_MOST_WITHOUT_A_WINDOW = 100_000
POOL = "(other versions)"
# Groups share a window only by time, so each row stands for so many microseconds.
_TICKS = {Sliding: 1, Fading: 1000}
_LONGEST = 2**58

Storage = Contingency | Grouped


def _in_time(window: Sliding | Fading) -> Sliding | Fading:
    rows = window.size if isinstance(window, Sliding) else window.half_life
    ticks = min(max(1, rows * _TICKS[type(window)]), _LONGEST)
    return type(window)(timedelta(microseconds=ticks))  # type: ignore[arg-type]


class KeyedTable:
    """It is fed as a table is, with the variables that `variables` gives.

    A window by rows is each group's own, and is shared by the versions. So the storage has a
    table for each group, in which a cluster is a pair of a version and a number. Only where the
    scores are traced row by row, which needs running sums, each version has a table instead.
    """

    def __init__(self, storage: Storage, *, has_versions: bool, is_traced: bool = False) -> None:
        self.storage, self.has_versions, self._timed = storage, has_versions, storage._timed
        self._is_by_version = has_versions and is_traced
        self.has_groups = isinstance(storage, Grouped) and not self._is_by_version
        if self._is_by_version and isinstance(storage, Grouped):
            # Twice the limit on names, as fading outlasts that.
            storage._most_groups = 2 * MOST_VERSIONS if storage.window else _MOST_WITHOUT_A_WINDOW
            storage._pool = POOL
        # For intervals: the latest rows, and the sums of all weights and of their squares.
        self._recent: RecentLabels | None = None
        self._weights = np.zeros(2)

    @classmethod
    def empty(
        cls,
        window: Window,
        *,
        has_groups: bool = False,
        has_versions: bool = False,
        rows_in_order: int = 0,
    ) -> Self:
        table = cls((Grouped if has_groups else Contingency)(window), has_versions=has_versions)
        table._recent = RecentLabels(rows_in_order) if rows_in_order else None
        return table

    @classmethod
    def traced(cls, window: Window, *, has_versions: bool) -> Self:
        """Its readings during a batch are the means of the versions' own, by weight."""
        if not has_versions:
            return cls.empty(window)
        shared = window if window is None or goes_by_time(window) else _in_time(window)
        table = cls(Grouped(shared), has_versions=True, is_traced=True)
        table._timed = goes_by_time(window)
        return table

    def variables(
        self, true: Column, pred: Column, versions: Column | None, groups: Column | None = None
    ) -> list[Column]:
        keys = [groups] * self.has_groups + [versions] * self.has_versions
        return [*(each or constant(None, len(pred.codes)) for each in keys), true, pred]

    def as_stored(self, samples: Samples) -> Samples:
        times = samples.times if self._timed else None
        if self._is_by_version and self.storage.window and not self._timed:
            steps = np.arange(1, samples.length + 1) * _TICKS[type(self.storage.window)]
            times = max(0, self.storage._clock) + steps
        if self.has_versions and not self._is_by_version:
            *groups, versions, true, pred = samples.columns()
            return Samples([*groups, true, joined([versions, pred])], samples.weights, times)
        return samples._replace(times=times)

    def _note_order(self, samples: Samples) -> None:
        if self._recent is not None:
            weights = np.ones(samples.length) if samples.weights is None else samples.weights
            self._weights += weights.sum(), weights @ weights
            columns = samples.take(np.flatnonzero(weights)[-ROWS_JUDGED:]).columns()
            groups, own = columns[: self.has_groups], columns[self.has_groups :]
            versions = [constant(None, len(own[0].codes))] * (not self.has_versions)
            self._recent.add(joined([*versions, *own, *groups]))

    def add(self, samples: Samples) -> None:
        self._note_order(samples)
        self.storage._add_samples(self.as_stored(samples))

    def _feed(
        self, samples: Samples, readers: list[Reader], stops: Integers, wanted: Array | None
    ) -> Floats:
        self._note_order(samples)
        storage, own = self.storage, self.as_stored(samples)
        if isinstance(storage, Grouped):
            return storage._feed(own.columns(), own.weights, own.times, readers, stops, wanted)
        return storage._feed(own, readers, stops, wanted)

    def _move_clock(self, time: int) -> None:
        if self._timed:
            self.storage._move_clock(time)

    @property
    def total(self) -> float:
        return self.storage.total

    @property
    def late(self) -> int:
        return self.storage.late

    def read_each(self, reader: Reader) -> dict[Hashable, float]:
        """Of each stored table. Without groups or versions, the key is None."""
        if isinstance(self.storage, Contingency):
            return {None: reader(self.storage)}
        keys, (values,) = self.storage._read([reader], 0)
        return dict(zip(keys, values.tolist(), strict=True))

    def mean(self, reader: Reader) -> float:
        """Over the versions of a table that is traced."""
        nothing = Samples([np.empty(0, np.int64)] * (2 + self.has_versions))
        return float(self._feed(nothing, [reader], np.zeros(1, np.int64), None)[0, 0])

    def cube(self) -> Cube:
        if isinstance(self.storage, Grouped):
            (keys, true, pred), weights = weighed_group_cells(self.storage)
            cube = Cube.of_rows(true, pred, weights)
            cube = (
                cube._replace(versions=keys) if self._is_by_version else cube._replace(groups=keys)
            )
        else:
            cells, unit = weighed_cells(self.storage)
            cube = Cube.of_rows(cells.variables[0], cells.variables[1], cells.weights() * unit)
        if self.has_versions and not self._is_by_version:
            versions, pred = parts_of_labels(cube.pred, 2)
            cube = cube._replace(versions=versions, pred=pred)
        return cube.where(cube.weights > 0)

    def group_scores(
        self, board: Scoreboard
    ) -> dict[Hashable, tuple[float, Mapping[str, float | None]]]:
        """Each group's weight and scores, worst first. Without groups, the key is None."""
        if self.has_versions:
            found = self.cube().group_scores(board).items()
            empty = {} if self.has_groups else {None: (0.0, dict.fromkeys(board.names))}
            return dict(sorted(found, key=lambda each: board.badness(each[1][1]))) or empty  # type: ignore[return-value]
        if isinstance(self.storage, Grouped):
            return {key: (total, x) for key, total, x in board.read_groups(self.storage)}
        return {None: (self.total, board.read(self.storage))}

    def scores(self, board: Scoreboard) -> Mapping[str, float | None]:
        """Of a table without groups."""
        return self.group_scores(board)[None][1]

    def lone_table(self) -> Contingency | None:
        """Of a table without groups. None while it holds several versions."""
        if isinstance(self.storage, Contingency) and not self.has_versions:
            return self.storage
        return cube.table() if len((cube := self.cube()).versions.counts()) < 2 else None

    def in_order(self) -> dict[Hashable, Column]:
        """Each group's latest rows, as tuples of the version, the class and the cluster."""
        if self._recent is None:
            return {}
        rows = self._recent.contents()[0]
        if not self.has_groups:
            return {None: rows}
        *own, groups = parts_of_labels(rows, 4)
        places = places_by_label(groups).items()
        return {key: joined([each.take(at) for each in own]) for key, at in places}

    def independent_rows(self, weight: float) -> float:
        """How many rows of equal weight would tell as much as this weight of the table's."""
        weights, squares = self._weights.tolist()
        faded = 2 if isinstance(self.storage.window, Fading) else 1
        return faded * weight * weights / squares if squares else 0

    def _state(self) -> State:
        return {
            "is_grouped": isinstance(self.storage, Grouped),
            "storage": self.storage._state(),
            "has_versions": self.has_versions,
            "is_by_version": self._is_by_version,
            "timed": self._timed,
            "recent": None if self._recent is None else self._recent._state(),
            "weights": self._weights.tolist(),
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        storage = (Grouped if state["is_grouped"] else Contingency)._from_state(state["storage"])
        table = cls(storage, has_versions=state["has_versions"], is_traced=state["is_by_version"])
        table._timed, table._weights = bool(state["timed"]), np.array(state["weights"], float)
        table._recent = state["recent"] and RecentLabels._from_state(state["recent"])
        return table
