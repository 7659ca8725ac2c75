"""`ClusterProfiles`: a table of cluster by bin, for each feature."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from incremental_info._bins import checked_bin_count
from incremental_info._core.base.labels import canonical
from incremental_info._core.selection.features import MOST_VALUES, TARGET, FeatureCounts
from incremental_info._core.selection.profiles import amis_of_counts, cells_of_variable
from incremental_info._core.selection.variable import Variable
from incremental_info._data.columns import as_column, library_of
from incremental_info._data.frames import (
    MOST_FEATURES,
    by_name,
    categorical_kinds,
    check_feature_count,
    features_of,
    with_elements,
)
from incremental_info._data.samples import is_count
from incremental_info._data.types import State, Time, Times, Values, Weights
from incremental_info._keyed.cube import Cube
from incremental_info._profiling.encoder import FEATURE_BINS, BinningRules
from incremental_info._profiling.learner import Learner
from incremental_info._profiling.survey import checked_kinds
from incremental_info._state import saving
from incremental_info._windows import Fading, Sliding, Window, checked_window, window_from_state

_MOST_BINS = 1000


class _Learner(Learner):
    def _new_counts(self, binnings: dict[Hashable, Any]) -> FeatureCounts:
        counts = super()._new_counts(binnings)
        # Until there are so many, a feature that has left the window scores 0, and stays.
        counts._sweep_at = MOST_FEATURES // 2
        return counts


def _as_row(x: Any) -> dict[Hashable, Any]:
    if library_of(x) == "scipy":
        return dict(zip(x.nonzero()[-1].tolist(), x.data[x.data != 0].tolist(), strict=True))
    if type(x) is not dict:
        if isinstance(x, str | bytes) or not isinstance(x, Iterable) or getattr(x, "ndim", 1) != 1:
            raise TypeError(f"x must be a mapping or a vector, not a {type(x).__name__}")
        vector = x.tolist() if isinstance(x, np.ndarray) else x
        x = dict(x.items() if hasattr(x, "items") else enumerate(vector))
    has_lists = not {list, tuple, np.ndarray, dict}.isdisjoint(map(type, x.values()))
    return with_elements(x) if has_lists else x


class ClusterProfiles(saving.SavedTable):
    """Judges a clusterer that has no labels, by how much its clusters tell about each feature.

    Numbers are cut into `n_bins` at the quantiles of the first 200 rows, or of a longer first
    batch. Other values are labels, and so is being missing. `kinds` says where a feature is
    "labels" or "numbers". An update costs O(features). It takes 10,000 features and as many
    clusters, and like AMI it needs whole weights and a window that does not fade.

    >>> profiles = ClusterProfiles()
    >>> for price in [10, 20, 30, 40, 50] * 20:
    ...     profiles.update({"price": price}, "dear" if price > 30 else "cheap")
    >>> profiles.by_feature()
    {'price': 0.58}
    >>> profiles.describe()["dear"]
    [{'feature': 'price', 'text': 'price at least 40', 'share': 1.0, 'overall': 0.4}]
    """

    _KIND = "ClusterProfiles"

    def __init__(
        self,
        window: Window = None,
        n_bins: int = FEATURE_BINS,
        kinds: Mapping[Any, str] | None = None,
    ) -> None:
        if isinstance(checked_window(window), Fading):
            raise ValueError(
                "feature_ami needs whole counts, and fading ones are fractional: "
                "use a Sliding window"
            )
        if checked_bin_count(n_bins) > _MOST_BINS:
            raise ValueError(f"n_bins must be {_MOST_BINS:,} at most, and 5 ranks models best")
        self._window, self._kinds = window, {**checked_kinds(kinds), TARGET: "labels"}
        self._n_bins = int(n_bins)
        self._learner = _Learner(True, 0, window, BinningRules(self._n_bins, self._kinds, True))
        self._learner.needs_target = False
        self._eligibility = self._learner.eligibility(self._kinds)

    @property
    def window(self) -> Window:
        """The `Sliding` that it was made with, or None."""
        return self._window

    @property
    def total(self) -> float:
        """The weight counted now."""
        with self._learner.guard:
            return self._learner.current_counts().total

    @property
    def late(self) -> int:
        """How many rows arrived too old for the window, and were left out."""
        with self._learner.guard:
            return self._learner.current_counts().late

    def _check_room(self, names: Collection[Hashable], clusters: Collection[Hashable]) -> None:
        counts = self._learner.counts
        if not counts._by_name.keys() >= set(names):
            check_feature_count(len({*counts._by_name, *names}))
        size = self._window.size if isinstance(self._window, Sliding) else None
        is_short = isinstance(size, int) and size < MOST_VALUES
        if counts._target.value_count + len(clusters) > MOST_VALUES and not is_short:  # noqa: SIM102
            if len({*counts._target.labels, *map(canonical, clusters)}) > MOST_VALUES:
                raise ValueError(
                    f"feature_ami takes up to {MOST_VALUES:,} clusters at a time: "
                    "check that these are not ids, or use a shorter window"
                )

    def update(self, x: Any, y_pred: Hashable, w: float = 1.0, t: Time | None = None) -> None:
        """Count one row, in O(features). `x` is a mapping or a vector."""
        with (learner := self._learner).guard:
            if not learner.counts._learn_if_plain(x, y_pred, w, t, MOST_FEATURES):
                self._check_room(row := _as_row(x), (y_pred,))
                learner.learn_one(row, y_pred, w, t)

    def update_many(self, X: Any, y_pred: Values, w: Weights = None, t: Times = None) -> None:
        """`update` for each row, all or none, in O(rows x features).

        `X` is a two-dimensional array, a dataframe, a mapping of columns, a SciPy sparse matrix
        or a list of dicts. The last two cost O(their values).

        >>> profiles = ClusterProfiles()
        >>> profiles.update_many({"site": list("aabb")}, [7, 7, 8, 8])
        >>> profiles.score()
        1.0
        """
        (columns, sparse), clusters = features_of(X), as_column(y_pred)
        names = [*columns, *(name for each in sparse for name in each.names)]
        with self._learner.guard:
            self._check_room(names, clusters.counts())
            if not self._learner.rows:
                self._kinds.update(categorical_kinds(columns) | self._kinds)
            self._learner.learn_many(columns, clusters, w, t, sparse)

    def advance(self, t: Time) -> None:
        """Move event time on to `t` without a row, in O(features) for each row that leaves."""
        with self._learner.guard:
            self._learner.counts.advance(t)

    def _judged(self, counts: FeatureCounts) -> list[Variable]:
        return self._eligibility.admitted(counts)

    def _amis(self) -> tuple[list[Variable], list[float]]:
        with self._learner.guard:
            variables = self._judged(counts := self._learner.current_counts())
            return variables, amis_of_counts(counts, variables)

    def score(self) -> float:
        """`feature_ami`: the mean of `by_feature`, or 0. Costs O(features x bins x clusters)."""
        amis = self._amis()[1]
        return math.fsum(amis) / len(amis) if amis else 0.0

    def by_feature(self) -> dict[Any, float]:
        """Each feature's AMI with the cluster, highest first, at the cost of `score`.

        Ids, times and features that have only ever had one value are left out.
        """
        pairs = ((each.name, ami) for each, ami in zip(*self._amis(), strict=True))
        return dict(sorted(pairs, key=lambda pair: (-pair[1], by_name(pair[0]))))

    def describe(self, top: int = 3) -> dict[Any, list[dict[str, Any]]]:
        """For each cluster, the `top` ranges or values that set it apart more than chance would.

        Each has its `feature`, a `text`, the `share` of the cluster that is there, and the share
        `overall`. The most telling come first. Costs O(features x bins^2 x clusters).
        """
        from incremental_info._profiling.describing import described

        if not is_count(top):
            raise ValueError(f"top must be a whole number, 1 or more, not {top!r}")
        with self._learner.guard:
            clusters = (counts := self._learner.current_counts())._target.labels
            cube = Cube.of_cells(
                ((each.name, value), cluster, weight)
                for each in self._judged(counts)
                for value, cluster, weight in cells_of_variable(counts, each)
            )
        found = described(cube, top)
        return found | {cluster: [] for cluster in clusters if cluster not in found}

    def _state(self) -> State:
        with self._learner.guard:
            counts = self._learner.counts
            variables = [counts._target, *counts._by_name.values()]
            return {
                "n_bins": self._n_bins,
                "kinds": dict(self._kinds),
                "learner": self._learner.export(),
                "past": {each.name: (each.has_varied, each.rows_ever) for each in variables},
            }

    def _restore(self, state: State) -> None:
        window = window_from_state(state["learner"]["window"])
        ClusterProfiles.__init__(self, window, state["n_bins"], state["kinds"])
        self._learner.restore(state["learner"])
        for each in (self._learner.counts._target, *self._learner.counts._by_name.values()):
            each.has_varied, each.rows_ever = state["past"][each.name]

    def __reduce__(self) -> tuple[Any, ...]:
        attributes = {name: x for name, x in vars(self).items() if not name.startswith("_")}
        return saving.reduced(self, {"table": self._state(), "attributes": attributes})

    def __repr__(self) -> str:
        with self._learner.guard:
            counts = self._learner.current_counts()
            window = f", {self._window}" * bool(self._window)
            shape = f"{len(counts._by_name):,} features, {counts._target.value_count:,} clusters"
            return f"<ClusterProfiles: {shape}, total {counts.total:.12g}{window}>"
