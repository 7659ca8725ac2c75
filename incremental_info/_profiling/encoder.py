"""The one encoder of features: it decides each one's bins, and whether it counts.

The selectors and `ClusterProfiles` count its codes as they come, in a `Learner`. The monitor and
the command line take the codes themselves, from a `RowEncoder`. What runs for each value is in
`_core/selection/variable.pyx`.
"""

from collections.abc import Container, Hashable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from incremental_info._core.selection import features_bulk
from incremental_info._core.selection.features import TARGET, FeatureCounts
from incremental_info._core.selection.profiles import Eligibility
from incremental_info._core.selection.variable import Binning
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.types import State
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.dates import LABELS_TRIED, labels_are_times
from incremental_info._profiling.survey import FEW_CLASSES, FEW_VALUES, ColumnType, Survey
from incremental_info._state.table_state import clock_state
from incremental_info._windows import Window, set_window

FEATURE_BINS = 5
# The rows that set the bins. A feature that most of them lack collects as many values instead.
FIRST_ROWS = 200


class BinningRules(NamedTuple):
    """How many bins to make, and the kinds that the user has named."""

    n_bins: int
    kinds: Mapping[Hashable, str]
    # Whether a number counts as present while its feature has too few for bins, as in sparse rows.
    counts_presence: bool = False
    # Whether codes or grades get new bins if they later turn out to be measurements.
    may_rebin: bool = True

    @property
    def warm_up_rows(self) -> int:
        return max(FIRST_ROWS, 10 * self.n_bins)

    def most_codes(self, name: Hashable) -> int:
        return -1 if name in self.kinds else FEW_CLASSES if name == TARGET else FEW_VALUES

    def column_type(self, name: Hashable, values: MixedColumn) -> ColumnType:
        """The user's word on a feature overrules any objection to it."""
        (survey := Survey(name)).see(values)
        found = survey.column_type(self.n_bins, self.kinds.get(name), self.most_codes(name))
        return found._replace(objection=None) if name in self.kinds or name == TARGET else found

    def binner(self, name: Hashable, values: MixedColumn) -> Binner | None:
        """For a whole column. None for ids and times."""
        found = self.column_type(name, values)
        return None if found.objection else found.binner


class _Binnings(NamedTuple):
    """Makes the core's `Binning`s. It is apart from its encoder, so that they form no cycle."""

    rules: BinningRules
    left_out: dict[Hashable, str]

    def column_type(self, name: Hashable, values: MixedColumn) -> ColumnType:
        if (found := self.rules.column_type(name, values)).is_hopeless:
            self.left_out[name] = str(found.objection)
        return found

    def _edges(self, name: Hashable, values: list[float]) -> Any:
        edges = self.column_type(name, MixedColumn(np.array(values))).binner.edges
        return [0.0] if edges is None else edges

    def restored(self, name: Hashable, saved: tuple[Any, ...] | None) -> Binning | None:
        if saved is None:
            return None
        binning = Binning(partial(self._edges, name), self.rules.warm_up_rows, *saved)
        binning.counts_presence = self.rules.counts_presence
        return binning

    def new(self, name: Hashable, found: ColumnType | None = None) -> Binning | None:
        """None for labels. Without a type, or for codes, the edges wait for more values."""
        rules = self.rules
        if rules.kinds.get(name) == "labels" or (found and found.binner.edges is None):
            return None
        is_open = found is None or (found.has_codes and rules.may_rebin and name not in rules.kinds)
        edges = None if is_open or found is None else found.binner.edges
        return self.restored(name, (rules.most_codes(name) if rules.may_rebin else -1, edges))


class Encoder:
    """Without rules, every value is a label."""

    def __init__(
        self, supervised: bool, depth: int, window: Window, rules: BinningRules | None
    ) -> None:
        if depth not in (0, 1, 2):
            raise ValueError(f"impossible depth {depth!r}")
        # `depth` is how many joint tables are kept for each pair of features.
        self._supervised, self.depth = supervised, depth
        self._window, self._rules = window, rules
        # Why some features are neither measurements nor labels.
        self.left_out: dict[Hashable, str] = {}
        self._binnings = rules and _Binnings(rules, self.left_out)
        # What the first rows showed each of their features to be.
        self.types: dict[Hashable, ColumnType] = {}
        self.counts = self._new_counts({})

    def _new_counts(self, binnings: dict[Hashable, Binning | None]) -> FeatureCounts:
        new_binning = self._binnings.new if self._binnings else None
        counts = FeatureCounts(self._supervised, self.depth, binnings, new_binning)
        set_window(counts, self._window)
        return counts

    def _counts_for(
        self, columns: Iterable[tuple[Hashable, MixedColumn]], fewest_values: int = 1
    ) -> FeatureCounts:
        """Empty counts, with bins for each of these columns that has enough values."""
        binnings = self._binnings
        assert binnings is not None
        self.left_out.clear()
        self.types = {
            name: binnings.column_type(name, values)
            for name, values in columns
            if values.has_value().sum() >= max(1, fewest_values)
        }
        return self._new_counts({name: binnings.new(name, x) for name, x in self.types.items()})

    def eligibility(self, trusted: Container[Hashable]) -> Eligibility:
        return Eligibility(trusted, self.left_out, labels_are_times, LABELS_TRIED)

    def export(self) -> State:
        """Plain values only, so that a pickle names no private class."""
        return {
            **clock_state(self.counts, self._window),
            "depth": self.depth,
            "bins": {name: each and each.export() for name, each in self.counts._binnings.items()},
            "left_out": dict(self.left_out),
            "counts": features_bulk.export_counts(self.counts),
        }

    def restore(self, state: State) -> None:
        self.left_out.update(state["left_out"])
        binnings, saved = self._binnings, state["bins"].items()
        self.counts = self._new_counts(
            {name: binnings.restored(name, each) for name, each in saved} if binnings else {}
        )
        self.counts._restore_clock(state)
        features_bulk.import_counts(self.counts, state["counts"])
