"""What the profiler makes of a selector's features, as the core's `Binning`s."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from incremental_info._core.selection.features import TARGET
from incremental_info._core.selection.variable import Binning
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._profiling.survey import FEW_CLASSES, FEW_VALUES, ColumnType, Survey

FEATURE_BINS = 5


class BinningRules(NamedTuple):
    """How many bins to make, and the kinds that the user has named."""

    n_bins: int
    kinds: Mapping[Hashable, str]
    # Whether a number counts as present while its feature has too few for bins, as in sparse rows.
    counts_presence: bool = False

    @property
    def warm_up_rows(self) -> int:
        return max(200, 10 * self.n_bins)

    def _most_codes(self, name: Hashable) -> int:
        return -1 if name in self.kinds else FEW_CLASSES if name == TARGET else FEW_VALUES

    def column_type(self, name: Hashable, values: MixedColumn) -> ColumnType:
        (survey := Survey(name)).see(values)
        return survey.column_type(self.n_bins, self.kinds.get(name), self._most_codes(name))

    def _edges_when_ready(self, name: Hashable, values: list[float]) -> Any:
        if len(values) < self.warm_up_rows:
            return None
        edges = self.column_type(name, MixedColumn(np.array(values))).binner.edges
        return [0.0] if edges is None else edges

    def restored(self, name: Hashable, saved: tuple[Any, ...] | None) -> Binning | None:
        if saved is None:
            return None
        binning = Binning(partial(self._edges_when_ready, name), *saved)
        binning.counts_presence = self.counts_presence
        return binning

    def binning(self, name: Hashable, found: ColumnType | None = None) -> Binning | None:
        """None for labels. Without a type, or for codes, the edges wait for more values."""
        if self.kinds.get(name) == "labels" or (found and found.binner.edges is None):
            return None
        is_open = found is None or (found.has_codes and name not in self.kinds)
        edges = None if is_open or found is None else found.binner.edges
        return self.restored(name, (self._most_codes(name), edges))
