"""`Contingency` and `Counts`: the public faces of the engine's table."""

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self, Unpack

import numpy as np

from incremental_info._core.base.labels import canonical
from incremental_info._core.tables import bulk
from incremental_info._core.tables.table import PairTable, Reader, SingleTable, Table
from incremental_info._data.cells import Cells, count_in_parts
from incremental_info._data.columns import Column
from incremental_info._data.samples import Samples
from incremental_info._data.shortening import shortened
from incremental_info._data.types import (
    Array,
    Floats,
    Integers,
    Options,
    State,
    Times,
    Values,
    Weights,
)
from incremental_info._measures import blame
from incremental_info._measures.dependence import inflation_of_sum
from incremental_info._measures.error_bars import Estimate, check_size, checked_level, estimate
from incremental_info._measures.registry import (
    PAIR_MEASURES,
    SINGLE_MEASURES,
    Measure,
    check_options,
    checked_choice,
    find_measures,
    make_readers,
)
from incremental_info._state import saving
from incremental_info._state.table_state import (
    add_cells,
    cells_of,
    export_table,
    import_table,
    samples_of,
    weighed_cells,
)
from incremental_info._windows import (
    Sliding,
    Window,
    check_mergeable,
    set_window,
    window_from_state,
    window_state,
)

# Counting a batch apart from the table pays from about this many samples.
WORTH_COUNTING = 1024


class BaseTable(Table, saving.SavedTable):
    """What does not depend on the number of variables."""

    _MEASURES: ClassVar[Mapping[str, Measure]]
    _VARIABLES: ClassVar[int]

    def __init__(self, window: Window = None) -> None:
        set_window(self, window)
        self._window = window

    @property
    def window(self) -> Window:
        """The `Sliding` or `Fading` that the table was made with, or None."""
        return self._window

    def _readers(self, names: Iterable[str], options: Mapping[str, object]) -> dict[str, Reader]:
        measures = find_measures(self._MEASURES, names)
        check_options(measures, options)
        return make_readers(measures, options)

    def _reader(self, name: str, options: Mapping[str, object]) -> Reader:
        return self._readers([name], options)[name]

    def scores(
        self, measures: Iterable[str] | None = None, **options: Unpack[Options]
    ) -> dict[str, float]:
        """Several measures at one moment: by default, all that the counts allow.

        Each option goes to the measures that take it. The cost is that of their `score`s.

        >>> table = Contingency()
        >>> table.update_many([0, 0, 1, 1], [0, 0, 1, 2])
        >>> table.scores(["nmi", "purity"], average_method="min")
        {'nmi': 1.0, 'purity': 1.0}
        """
        if measures is not None:
            return self._read_each(self._readers(measures, options))
        with self._guard:
            whole = self._is_whole()
            usual = find_measures(self._MEASURES, None)
            allowed = [m.name for m in usual if whole or not m.needs_whole]
            return self._read_each(self._readers(allowed, options))

    def _update_many(self, variables: Sequence[Values], w: Weights, t: Times) -> None:
        self._add_samples(Samples.of(variables, w, t, timed=self._timed))

    def _add_samples(self, samples: Samples) -> None:
        if self._window is None and samples.length >= WORTH_COUNTING:
            add_cells(self, count_in_parts(samples))
            return
        with self._guard:
            if (window := window_state(self._window)) and not samples.may_overflow(self.total):
                samples = shortened(samples, window, self._clock)
            self._feed(samples, [], None)

    def _feed(
        self,
        samples: Samples,
        readers: list[Reader],
        stops: Integers | None,
        wanted: Array | None = None,
    ) -> Floats:
        arguments = (samples.columns(), samples.weights, samples.times, readers, stops, wanted)
        with self._guard:
            # Where a step might be refused midway, a copy goes first.
            if samples.may_overflow(self.total) or self._may_turn_fractional(samples, readers):
                bulk.feed(copy.copy(self), *arguments)
            return bulk.feed(self, *arguments)

    def _may_turn_fractional(self, samples: Samples, readers: list[Reader]) -> bool:
        if not any(getattr(reader, "needs_whole", False) for reader in readers):
            return False
        if samples.weights is not None and (samples.weights % 1).any():
            return True
        return not self._is_whole() or self._fractional_samples > 0

    def _trace(
        self,
        variables: Sequence[Values],
        readers: dict[str, Reader],
        every: int,
        w: Weights,
        t: Times,
    ) -> dict[str, Floats]:
        samples = Samples.of(variables, w, t, timed=self._timed)
        curves = self._feed(samples, list(readers.values()), samples.stops(every))
        return dict(zip(readers, curves, strict=True))

    def _cell_weights(self) -> dict[Any, float]:
        cells, unit = weighed_cells(self)
        weights = (cells.weights() * unit).tolist()
        return {key: weight for key, weight in zip(cells.keys(), weights, strict=True) if weight}

    def snapshot(self) -> Self:
        """The current counts as a new table without a window, in O(cells log cells).

        Such a table holds weights to 2**-64, so it loses the digits of fading counts that
        have idled for dozens of half-lives, and in the end the counts themselves.

        >>> counts = Counts(window=Sliding(2))
        >>> counts.update_many(["a", "b", "b"])
        >>> counts.snapshot()
        <Counts: 1 label, total 2>
        """
        return self._holding(*weighed_cells(self))

    @classmethod
    def _holding(cls, cells: Cells, unit: float) -> Self:
        table = cls()
        if unit == 1:
            add_cells(table, [cells])
        else:
            bulk.feed(table, cells.variables, cells.weights() * unit, None)
        return table

    def merge(self, other: Self) -> None:
        """Add the other table's samples to this one, in time near linear in what it holds.

        Both must have no window, or the same window by time; the later clock is kept.

        >>> left, right = Counts(), Counts()
        >>> left.update("a")
        >>> right.update_many(["a", "b"])
        >>> left.merge(right)
        >>> left.cells()
        {'a': 2.0, 'b': 1.0}
        """
        if not isinstance(other, BaseTable) or other._KIND != self._KIND:
            raise TypeError(f"cannot merge a {type(other).__name__} into a {self._KIND}")
        check_mergeable(self._window, other._window)
        if self._window is None:
            add_cells(self, [cells_of(other)])
        else:
            self._merge_by_time(other)

    def _merge_by_time(self, other: Self) -> None:
        # One guard at a time, so that merges in opposite directions cannot deadlock.
        with other._guard:
            clock, late = other._clock, other._late
            if isinstance(other._window, Sliding):
                samples = samples_of(other)
            else:
                cells = cells_of(other)
                times = np.full(len(cells.wholes), other._origin)
                samples = Samples(cells.variables, cells.weights() / other._scale, times)
        with self._guard:
            late += self._late
            for table in [copy.copy(self), self] if samples.may_overflow(self.total) else [self]:
                table._move_clock(clock)
                bulk.feed(table, samples.columns(), samples.weights, samples.times)
            self._late = late

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, BaseTable):
            return NotImplemented
        result = copy.copy(self)
        result.merge(other)
        return result

    def _state(self) -> State:
        return export_table(self, self._window)

    def _restore(self, state: State) -> None:
        BaseTable.__init__(self, window_from_state(state["window"]))
        import_table(self, self._window, state, self._VARIABLES)

    def __repr__(self) -> str:
        with self._guard:
            shape, total = self._shape()[: self._VARIABLES], self.total
        labels = " x ".join(map(str, shape)) + (" label" if shape == (1,) else " labels")
        window = f", {self._window}" if self._window else ""
        return f"<{type(self).__name__}: {labels}, total {total:.12g}{window}>"


class Contingency(PairTable, BaseTable):
    """Counts of (true, predicted) label pairs, with every measure always ready to read.

    An update costs O(1), and memory follows the non-empty cells.

    >>> table = Contingency()
    >>> for y_true, y_pred in zip([0, 0, 1, 1, 2, 2], [0, 0, 0, 1, 1, 2]):
    ...     table.update(y_true, y_pred)
    >>> table.score("v_measure")
    0.520665
    """

    _KIND = "Contingency"
    _MEASURES = PAIR_MEASURES
    _VARIABLES = 2

    def update_many(
        self, y_true: Values, y_pred: Values, w: Weights = None, t: Times = None
    ) -> None:
        """`update` for each sample, all or none, in O(samples).

        >>> table = Contingency()
        >>> table.update_many(["a", "a", "b"], [0, 0, 1], w=[1, 2, 0.5])
        >>> table.cells()
        {('a', 0): 3.0, ('b', 1): 0.5}
        """
        self._update_many([y_true, y_pred], w, t)

    def trace(
        self,
        y_true: Values,
        y_pred: Values,
        measures: Iterable[str],
        every: int = 1,
        w: Weights = None,
        t: Times = None,
        **options: Unpack[Options],
    ) -> dict[str, Floats]:
        """`update_many`, giving each measure after every `every`-th sample, in O(samples).

        >>> Contingency().trace([0, 1, 1, 0], [0, 1, 0, 1], ["purity"], every=2)
        {'purity': array([1. , 0.5])}
        """
        return self._trace([y_true, y_pred], self._readers(measures, options), every, w, t)

    def cells(self) -> dict[tuple[Any, Any], float]:
        """The weight of each non-empty (true, predicted) cell, in O(cells log cells)."""
        return self._cell_weights()

    def _repr_html_(self) -> str:
        from incremental_info._reports.notebook import as_html

        return as_html(self, repr(self)[1:-1])

    def estimate(
        self, measure: str, *, level: float = 0.95, **options: Unpack[Options]
    ) -> Estimate:
        """A score with an interval, for the cost of a read for each cell. Needs whole counts.

        It takes the rows to be independent. `compare` does not, and is far sharper for two models.

        >>> table = Contingency()
        >>> table.update_many("a a b b".split(), [0, 1, 0, 1], w=[900, 100, 200, 800])
        >>> estimate = table.estimate("ari")
        >>> estimate.low, estimate.high
        (0.45, 0.53)
        """
        return self._estimate(measure, checked_level(level), options)[0]

    def _estimate(
        self, name: str, level: float, options: Mapping[str, object], recent: Column | None = None
    ) -> tuple[Estimate, str | None]:
        """Also gives why it is not reliable, if it is not.

        `recent` has the latest pairs in order. Without them, rows are taken to be independent.
        """
        reader = self._reader(name, options)
        with self._guard:
            if not self._is_whole():
                raise ValueError(
                    "an interval needs whole counts, and these are fractional or fading: "
                    "use whole weights and a Sliding window"
                )
            cells = cells_of(self)
        check_size(PAIR_MEASURES[name], len(cells.wholes))
        scratch, without_one = Contingency._holding(cells, 1), {}
        score = reader(scratch)
        for pair in zip(*(side.listed() for side in cells.variables), strict=True):
            scratch.revert(*pair)
            without_one[pair] = reader(scratch)
            scratch.update(*pair)
        inflation = 1.0
        if recent is not None:
            moves = np.array([without_one.get(x, score) - score for x in recent.labels])
            inflation = inflation_of_sum(recent.codes, moves)
        scores = np.array([*without_one.values()])
        return estimate(PAIR_MEASURES[name], cells, score, scores, level, inflation)

    def breakdown(self, side: str = "true") -> list[dict[str, Any]]:
        """Each class, or for "pred" each cluster, worst first, in O(cells log cells).

        `partner` is the label on the other side that holds most of it, and `overlap` the share
        there. `split` and `mixed` are its parts, in nats, of H(clusters | classes) and
        H(classes | clusters).

        >>> table = Contingency()
        >>> table.update_many(["cat", "dog", "dog"], [0, 1, 2], w=[40, 30, 10])
        >>> worst = table.breakdown()[0]
        >>> worst["label"], worst["partner"], worst["overlap"]
        ('dog', 1, 0.75)
        """
        return blame.breakdown(*weighed_cells(self), checked_choice("side", side, blame.SIDES))

    def matching(self) -> dict[Any, Any]:
        """A class for each cluster, one to one, so that the most weight is matched.

        Clusters that are left over are absent. It solves an assignment problem on the cells.

        >>> table = Contingency()
        >>> table.update_many(["cat", "dog", "dog", "dog"], [0, 1, 1, 2])
        >>> table.matching()
        {0: 'cat', 1: 'dog'}
        """
        return blame.matching(cells_of(self))

    def without(self, true: Iterable[Hashable] = (), pred: Iterable[Hashable] = ()) -> Self:
        """A `snapshot` less these classes and clusters, in O(cells log cells).

        >>> table = Contingency()
        >>> table.update_many(["cat", "dog", "dog"], [0, 1, -1])
        >>> table.without(pred=[-1]).cells()
        {('cat', 0): 1.0, ('dog', 1): 1.0}
        """
        cells, unit = weighed_cells(self)
        kept = np.ones(len(cells.wholes), bool)
        for (codes, labels), given in zip(cells.variables, (true, pred), strict=True):
            is_one = isinstance(given, str | bytes) or not isinstance(given, Iterable)
            unwanted = set(map(canonical, [given] if is_one else given))
            kept &= np.array([label not in unwanted for label in labels], bool)[codes]
        return self._holding(cells.take(kept), unit)


class Counts(SingleTable, BaseTable):
    """Counts of one variable's labels, with their entropy always ready to read.

    An update costs O(1), and memory follows the labels present.

    >>> counts = Counts()
    >>> for label in "aabc":
    ...     counts.update(label)
    >>> counts.score("entropy", base=2)
    1.5
    """

    _KIND = "Counts"
    _MEASURES = SINGLE_MEASURES
    _VARIABLES = 1

    def update_many(self, x: Values, w: Weights = None, t: Times = None) -> None:
        """`update` for each sample, all or none, in O(samples).

        >>> counts = Counts()
        >>> counts.update_many([1, 1.0, "1", float("nan")])
        >>> counts.cells()
        {1: 2.0, '1': 1.0, None: 1.0}
        """
        self._update_many([x], w, t)

    def trace(
        self,
        x: Values,
        measures: Iterable[str] = ("entropy",),
        every: int = 1,
        w: Weights = None,
        t: Times = None,
        **options: Unpack[Options],
    ) -> dict[str, Floats]:
        """`update_many`, giving the entropy after every `every`-th sample, in O(samples).

        >>> Counts().trace(["a", "b"], ["entropy"], base=2)
        {'entropy': array([0., 1.])}
        """
        return self._trace([x], self._readers(measures, options), every, w, t)

    def cells(self) -> dict[Any, float]:
        """The weight of each label present, in O(labels log labels)."""
        return self._cell_weights()
