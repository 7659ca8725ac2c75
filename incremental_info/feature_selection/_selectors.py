"""The two selectors."""

import math
import warnings
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, ClassVar, Self

from river import base

from incremental_info._bins import checked_bin_count
from incremental_info._core.selection.features import FeatureCounts
from incremental_info._data.frames import names_of, select_columns
from incremental_info._data.samples import is_count
from incremental_info._data.types import State, Time, Times, Values, Weights
from incremental_info._measures import checked_choice, nats_per_unit
from incremental_info._river import Counted
from incremental_info._state import saving
from incremental_info._windows import Window, window_from_state, window_state
from incremental_info.feature_selection._learner import Learner, most_values
from incremental_info.feature_selection._methods import ENTROPY_METHODS, TARGET_METHODS, choose

_MOST_STALE_ROWS = 100
_MOST_WARNINGS = 100


class Selector(Counted, base.Estimator):
    _METHODS: ClassVar[Mapping[str, int]]

    def __init__(
        self, k: int, method: str, window: Window, n_bins: int | None, base: float
    ) -> None:
        depth = self._depth_of(method)
        most = most_values(depth)
        if n_bins is not None and checked_bin_count(n_bins) > most:
            raise ValueError(f"n_bins can be at most {most:,} for {method!r}")
        self._learner = Learner(self._supervised, depth, window, n_bins)
        self.k = k
        self.method = method
        self.window = window
        self.n_bins = n_bins
        self.base = base
        self._scores: dict[Hashable, float] = {}
        # The rows learned when `_scores` was made, and when `transform_one` will renew it.
        self._made_at = self._due_at = 0
        self._warned_of: list[Hashable] = []

    def _depth_of(self, method: object) -> int:
        return self._METHODS[checked_choice("method", method, self._METHODS)]

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "k" and not is_count(value):
            raise ValueError(f"k must be a whole number of features, 1 or more, not {value!r}")
        if name == "method" and self._depth_of(value) > self._learner.depth:
            if self._learner.rows:
                raise AttributeError(
                    f"{value!r} needs counts that {self.method!r} has not kept: "
                    f"use clone({{'method': {value!r}}})"
                )
            self._learner = self.clone({"method": value})._learner
        super().__setattr__(name, value)
        if name in ("k", "method"):
            self._made_at = self._due_at = -1

    def _warn(self, counts: FeatureCounts) -> None:
        while counts._suspects:
            variable = counts._suspects.pop(0)
            if variable.name in self._warned_of or len(self._warned_of) == _MOST_WARNINGS:
                continue
            self._warned_of.append(variable.name)
            if variable is counts._target:
                problem = "the target has a new value in nearly every row"
            elif not variable.overflowed or variable.like_an_id:
                problem = (
                    f"the feature {variable.name!r} has had a new value in nearly every row, like "
                    "an id, and is passed over while it does"
                )
            else:
                problem = (
                    f"the feature {variable.name!r} has over "
                    f"{most_values(self._learner.depth):,} values, and "
                    "further ones count as missing"
                )
            warnings.warn(f"{problem}; if it holds floats, give n_bins", stacklevel=4)

    def _learn_one(self, x: dict[Any, Any], y: Hashable, w: float, t: Time | None) -> None:
        learner = self._learner
        with learner.guard:
            learner.learn_one(x if type(x) is dict else dict(x), y, w, t)
            if learner.counts._suspects:
                self._warn(learner.counts)

    def _learn_many(self, frame: Any, y: Values | None, w: Weights, t: Times) -> None:
        with self._learner.guard:
            self._learner.learn_many(frame, y, w, t)
            self._due_at = 0
            self._warn(self._learner.counts)

    def advance(self, t: Time) -> None:
        """Move event time on to `t` without a row, so that an idle stream expires."""
        with self._learner.guard:
            self._learner.counts.advance(t)
            self._made_at = self._due_at = -1

    @property
    def late(self) -> int:
        """How many rows arrived too old for the window, and were left out."""
        with self._learner.guard:
            return self._learner.current_counts().late

    def _memory(self) -> float:
        """About how many rows count, where the window says so."""
        window = window_state(self.window)
        if window is None:
            return math.inf
        if window["timed"]:
            return self._learner.counts.total or self._learner.rows
        return float(window["length"])

    def _current_scores(self) -> dict[Hashable, float]:
        with self._learner.guard:
            rows = self._learner.rows
            if self._made_at != rows:
                counts = self._learner.current_counts()
                self._scores = choose(counts, self.method, self._supervised, self.k)
                self._made_at = rows
                self._warn(counts)
            self._due_at = rows + min(_MOST_STALE_ROWS, 1 + int(min(rows, self._memory()) / 10))
            return self._scores

    @property
    def selected(self) -> list[Any]:
        """The features' names, in the order chosen. Recomputed if a row has come since."""
        return list(self._current_scores())

    @property
    def scores(self) -> dict[Any, float]:
        """For each selected feature, the score that won it its place."""
        nats = nats_per_unit(self.base)
        return {name: score / nats for name, score in self._current_scores().items()}

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, Any]:
        """The selected features of `x`, or all of them while none is selected.

        To stay cheap, it renews the selection only every 100 rows, or every tenth of the
        rows that count if that is fewer.
        """
        chosen = self._scores if self._learner.rows < self._due_at else self._current_scores()
        return {name: value for name, value in x.items() if name in chosen} if chosen else dict(x)

    def transform_many(self, X: Any) -> Any:
        """The columns selected now, or all while none is, in the order and type of `X`."""
        return select_columns(X, self.selected or names_of(X))

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A fresh copy with the same settings; with `include_attributes`, the same counts too."""
        clone = super().clone(new_params)
        if include_attributes:
            same = (clone.window, clone.n_bins) == (self.window, self.n_bins)
            if not same or clone._learner.depth > self._learner.depth:
                raise ValueError("counts cannot be carried over to another window, bins or method")
            with self._learner.guard:
                clone._load(self._learner.export())
        return clone

    def __reduce__(self) -> tuple[Any, ...]:
        with self._learner.guard:
            attributes = {**vars(self), "_learner": None, "_warned_of": [*self._warned_of]}
            state = {"attributes": attributes, "learner": self._learner.export()}
            return saving.reduced(self, state)

    def __setstate__(self, state: State) -> None:
        state = saving.unpickled("Selector", state)
        saving.set_attributes(self, state)
        with saving.refusing_damage():
            self._load(state["learner"])

    def _load(self, saved: State) -> None:
        """The settings follow the counts: the first release let them part by assignment."""
        depth = self._METHODS[self.method] if saved["depth"] is None else saved["depth"]
        window = window_from_state(saved["window"])
        self._learner = Learner(self._supervised, depth, window, self.n_bins)
        self._learner.restore(saved)
        object.__setattr__(self, "window", window)
        if self._METHODS[self.method] > depth:
            self.method = next(name for name, each in self._METHODS.items() if each == depth)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        for method in cls._METHODS:
            yield {"k": 2, "method": method, "n_bins": 4}


class EntropySelector(Selector, base.MiniBatchTransformer):
    """Keeps the k features that carry the most information, with no target.

    "top" ranks by entropy, at O(features) a row. "greedy" adds the feature with the most
    joint entropy with those chosen; "medoids" first groups features that say the same,
    and takes one from each group. Those two cost O(features^2) a row, and take up to 256.
    With `n_bins`, floats are binned at the quantiles of the first 200 rows, or of
    10 * n_bins if that is more; without it every value is a label.

    >>> selector = EntropySelector(2)
    >>> for n in range(8):
    ...     selector.learn_one({"a": n % 4, "copy": n % 4, "b": n // 4, "constant": 0})
    >>> selector.selected
    ['a', 'b']
    """

    _METHODS = ENTROPY_METHODS

    def __init__(
        self,
        k: int,
        *,
        method: str = "greedy",
        window: Window = None,
        n_bins: int | None = None,
        base: float = math.e,
    ) -> None:
        super().__init__(k, method, window, n_bins, base)

    def learn_one(
        self, x: dict[Any, Any], y: object = None, w: float = 1.0, t: Time | None = None
    ) -> None:
        """Count one row with weight `w`, at time `t`. `y` is ignored."""
        self._learn_one(x, None, w, t)

    def learn_many(self, X: Any, y: object = None, w: Weights = None, t: Times = None) -> None:
        """`learn_one` for each row of a dataframe or an array, all or none."""
        self._learn_many(X, None, w, t)


class MutualInfoSelector(Selector, base.MiniBatchSupervisedTransformer, base.SupervisedTransformer):
    """Keeps the k features that say the most about a target.

    "top" ranks by mutual information, at O(features) a row. "jmi" (joint mutual
    information) and "mrmr" also pass over features that repeat those chosen. They cost
    O(features^2) a row, and take up to 256. `n_bins` is as for `EntropySelector`, and
    bins a float target too.

    >>> selector = MutualInfoSelector(2, base=2)
    >>> for n in range(8):
    ...     selector.learn_one({"a": n % 2, "a2": n % 2, "b": n // 4}, y=(n % 2, n // 4))
    >>> selector.scores
    {'a': 1.0, 'b': 2.0}
    """

    _METHODS = TARGET_METHODS

    def __init__(
        self,
        k: int,
        *,
        method: str = "jmi",
        window: Window = None,
        n_bins: int | None = None,
        base: float = math.e,
    ) -> None:
        super().__init__(k, method, window, n_bins, base)

    def learn_one(  # type: ignore[override]
        self, x: dict[Any, Any], y: Hashable, w: float = 1.0, t: Time | None = None
    ) -> None:
        """Count one row and its target with weight `w`, at time `t`."""
        self._learn_one(x, y, w, t)

    def learn_many(self, X: Any, y: Values, w: Weights = None, t: Times = None) -> None:
        """`learn_one` for each row of a dataframe or an array, all or none."""
        if y is None:
            raise TypeError("y must hold a target for each row; EntropySelector needs none")
        self._learn_many(X, y, w, t)
