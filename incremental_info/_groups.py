"""`Grouped`: a contingency table for each key."""

import copy
import math
from collections.abc import Hashable, Iterable, Iterator
from numbers import Real
from typing import Any, Self, Unpack

import numpy as np

from incremental_info._core.base.counting import in_order_of_appearance
from incremental_info._core.tables.groups import Groups
from incremental_info._core.tables.readers import OrNan, Total
from incremental_info._data.cells import MAX_TOTAL, TOTAL_TOO_LARGE, Cells, count_cells
from incremental_info._data.columns import Column
from incremental_info._data.samples import Samples
from incremental_info._data.types import Options, State, Times, Values, Weights
from incremental_info._measures.registry import (
    PAIR_MEASURES,
    check_options,
    find_measures,
    make_readers,
)
from incremental_info._state import saving
from incremental_info._state.group_state import (
    add_group_cells,
    contents_of,
    export_groups,
    import_groups,
)
from incremental_info._state.table_state import weighed_cells
from incremental_info._tables import WORTH_COUNTING, Contingency
from incremental_info._windows import (
    Fading,
    Sliding,
    Window,
    check_mergeable,
    set_window,
    window_from_state,
)


def _count_triples(keys: Column, true: Column, pred: Column, samples: Samples) -> Cells:
    width = len(pred.labels)
    pairs = true.codes.astype(np.int64) * width
    pairs += pred.codes.astype(np.int64, copy=False)
    cells = count_cells(
        samples._replace(sources=[keys, Column(pairs, range(len(true.labels) * width))])
    )
    rows, columns = np.divmod(cells.variables[1].codes, width)
    variables = [cells.variables[0], Column(rows, true.labels), Column(columns, pred.labels)]
    return cells._replace(variables=variables)


class Grouped(Groups, saving.SavedTable):
    """A `Contingency` for each key, such as a country. A key is any label.

    A window by samples is each group's own, and windows by time share one clock. A group
    that empties or fades out is dropped. An update costs O(1), and a small group under 2 KB.

    >>> groups = Grouped()
    >>> groups.update_many("fr fr de de".split(), [0, 1, 0, 1], [5, 6, 5, 5])
    >>> groups.scores(["nmi"])
    {'group': ['fr', 'de'], 'total': array([2., 2.]), 'nmi': array([1., 0.])}
    >>> groups["de"]
    <Contingency: 2 x 1 labels, total 2>
    """

    _KIND = "Grouped"

    def __init__(self, window: Window = None) -> None:
        if len(self):
            raise RuntimeError("the window of an object that holds samples cannot be changed")
        set_window(self, window)
        self._window = window

    @property
    def window(self) -> Window:
        """The `Sliding` or `Fading` that the groups were made with, or None."""
        return self._window

    @property
    def total(self) -> float:
        """The weight counted now in all groups together, in O(groups)."""
        return math.fsum(self._read([Total()], 0)[1][0].tolist())

    def update_many(
        self, keys: Values, y_true: Values, y_pred: Values, w: Weights = None, t: Times = None
    ) -> None:
        """`update` for each sample, all or none, in O(samples).

        >>> groups = Grouped(window=Sliding(1))
        >>> groups.update_many(["a", "b", "a"], [0, 0, 1], [0, 0, 1])
        >>> groups["a"].cells(), groups["b"].cells()
        ({(1, 1): 1.0}, {(0, 0): 1.0})
        """
        self._add_samples(Samples.of([keys, y_true, y_pred], w, t, timed=self._timed))

    def _add_samples(self, samples: Samples) -> None:
        keys, true, pred = columns = samples.columns()
        possible_cells = math.prod(len(column.labels) for column in columns)
        with self._guard:
            if samples.may_overflow(self._heaviest):
                # A step might be refused midway, so a copy goes first.
                copy.copy(self)._feed(columns, samples.weights, samples.times)
            elif not self._window and samples.length >= WORTH_COUNTING and possible_cells < 2**62:
                codes = np.ascontiguousarray(keys.codes, np.int64)
                codes = codes if samples.weights is None else codes[samples.weights > 0]
                order = in_order_of_appearance(codes, len(keys.labels))
                add_group_cells(self, _count_triples(keys, true, pred, samples), order)
                return
            self._feed(columns, samples.weights, samples.times)

    def scores(
        self,
        measures: Iterable[str] | None = None,
        *,
        min_total: float = 0,
        **options: Unpack[Options],
    ) -> dict[str, Any]:
        """Columns for a dataframe: `group`, `total` and each measure, at a read for each group.

        The groups come in order of first appearance, less those that weigh under `min_total`.
        By default the measures are all that every group's counts allow.

        >>> groups = Grouped()
        >>> groups.update_many(["a", "a", "b"], [0, 1, 0], [0, 0, 0])
        >>> groups.scores(["purity"], min_total=2)
        {'group': ['a'], 'total': array([2.]), 'purity': array([0.5])}
        """
        if not (isinstance(min_total, Real) and float(min_total) >= 0):
            raise ValueError(f"min_total must be a weight of zero or more, not {min_total!r}")
        chosen = find_measures(PAIR_MEASURES, measures)
        check_options(chosen, options)
        if measures is None and isinstance(self._window, Fading):
            chosen = [measure for measure in chosen if not measure.needs_whole]
        readers = make_readers(chosen, options)
        if measures is None:
            readers = {name: OrNan(reader) for name, reader in readers.items()}
        keys, (totals, *values) = self._read([Total(), *readers.values()], min_total)
        columns = zip(readers, values, strict=True)
        allowed = {name: column for name, column in columns if not np.isnan(column).any()}
        return {"group": keys, "total": totals, **allowed}

    def __getitem__(self, key: Hashable) -> Contingency:
        """A snapshot of the group's counts, in O(cells log cells)."""
        with self._guard:
            if (table := self._table(key)) is None:
                raise KeyError(key)
            return Contingency._holding(*weighed_cells(table))

    def __contains__(self, key: Hashable) -> bool:
        with self._guard:
            return self._table(key) is not None

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys())

    def merge(self, other: Self) -> None:
        """Add the other's samples to these, key by key, in time near linear in what it holds.

        Both must have no window, or the same window by time; the later clock is kept.

        >>> left, right = Grouped(), Grouped()
        >>> left.update("fr", 0, 0)
        >>> right.update("de", 0, 0)
        >>> left.merge(right)
        >>> list(left)
        ['fr', 'de']
        """
        if not isinstance(other, Grouped):
            raise TypeError(f"cannot merge a {type(other).__name__} into a Grouped")
        check_mergeable(self._window, other._window)
        state = other._state()
        with self._guard:
            if self._heaviest + other._heaviest > 2.0**52:
                copy.copy(self)._take_in(state)
            self._take_in(state)

    def _take_in(self, state: State) -> None:
        heads, variables, records = contents_of(state, self._window)
        late, owners = self._late + state["late"], variables[0].codes
        if isinstance(self._window, Sliding):
            self._move_clock(state["clock"])
            self._feed(variables, records["weight"].copy(), records["time"].copy())
        elif isinstance(self._window, Fading):
            self._move_clock(state["clock"])
            half_lives = (self._clock - heads["origin"]) / state["window"]["length"]
            units = np.exp2(-half_lives) / heads["scale"]
            weights = (records["whole"] + records["fraction"] * 2.0**-64) * units[owners]
            self._feed(variables, weights, np.full(len(weights), self._clock))
        else:
            cells = Cells(variables, records["whole"].astype(np.int64), records["fraction"].copy())
            add_group_cells(self, cells, np.arange(len(heads)))
            if self._heaviest > MAX_TOTAL:
                raise ValueError(TOTAL_TOO_LARGE)
        self._late = late

    def _state(self) -> State:
        return export_groups(self, self._window)

    def _restore(self, state: State) -> None:
        Grouped.__init__(self, window_from_state(state["window"]))
        import_groups(self, self._window, state)

    def __repr__(self) -> str:
        count, window = len(self), f", {self._window}" if self._window else ""
        return f"<Grouped: {count:,} group{'s' * (count != 1)}, total {self.total:.12g}{window}>"
