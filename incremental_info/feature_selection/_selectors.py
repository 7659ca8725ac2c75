"""The two selectors."""

import math
import warnings
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, ClassVar, Self

from river import base

from incremental_info._bins import checked_bin_count
from incremental_info._core.selection.features import (
    MOST_PAIRED_VALUES,
    MOST_VALUES,
    TARGET,
    FeatureCounts,
)
from incremental_info._data.frames import names_of, select_columns
from incremental_info._data.samples import is_count
from incremental_info._data.types import State, Time, Times, Values, Weights
from incremental_info._measures.registry import checked_choice, nats_per_unit
from incremental_info._profiling.encoder import BinningRules
from incremental_info._profiling.learner import Learner
from incremental_info._profiling.survey import binned_integers_notice, checked_kinds
from incremental_info._river import GuardedSettings
from incremental_info._state import saving
from incremental_info._windows import Fading, Window, window_state
from incremental_info.feature_selection._eligibility import Eligibility, Remark, judge, suspicion
from incremental_info.feature_selection._methods import (
    ENTROPY_METHODS,
    TARGET_METHODS,
    Evidence,
    choose,
)

_MOST_STALE_ROWS = 100
_MOST_WARNINGS = 100
# Before that, any feature may look as if it had too few rows.
_FEWEST_ROWS_TO_WARN = 200


class Selector(GuardedSettings, base.Estimator):
    _METHODS: ClassVar[Mapping[str, int]]
    kinds: Mapping[Any, str] | None

    def __init__(
        self,
        k: int,
        method: str,
        window: Window,
        n_bins: int | None,
        kinds: Mapping[Any, str] | None,
        base: float,
    ) -> None:
        depth = self._depth_of(method)
        most = MOST_PAIRED_VALUES if depth else MOST_VALUES
        if n_bins is not None and checked_bin_count(n_bins) > most:
            raise ValueError(f"n_bins can be at most {most:,} for {method!r}")
        if "numbers" in checked_kinds(kinds).values() and n_bins is None:
            raise ValueError("a feature of the kind 'numbers' is binned, so it needs n_bins")
        self.window = window
        self.n_bins = n_bins
        object.__setattr__(self, "kinds", kinds and dict(kinds))
        self._learner = Learner(self._supervised, depth, window, self._rules())
        self.k = k
        self.method = method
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

    def _rules(self) -> BinningRules | None:
        return BinningRules(self.n_bins, self.kinds or {}) if self.n_bins else None

    def _warn_once(self, name: Hashable, remark: str | None) -> None:
        if remark and name not in self._warned_of and len(self._warned_of) < _MOST_WARNINGS:
            self._warned_of.append(name)
            warnings.warn(remark, stacklevel=5)

    def _warn(self, counts: FeatureCounts) -> None:
        while counts._suspects:
            variable = counts._suspects.pop(0)
            remark = suspicion(variable, counts, counts._most_values)
            self._warn_once(variable.name, remark and remark.worded())

    def _warn_of_features(self, found: dict[Hashable, Remark]) -> None:
        remarks = {name: each.worded() for name, each in found.items()}
        for name in self._learner.binned_integers:
            remedy = "give their kind as 'labels'" if name != TARGET else "pass them as text"
            which = "the target" if name == TARGET else repr(name)
            remarks.setdefault(name, binned_integers_notice(which, remedy))
        for name, remark in remarks.items():
            self._warn_once(name, remark)

    def _judge(self, counts: FeatureCounts) -> Eligibility:
        # Fading counts weigh as much as a sliding window of nearly three half-lives.
        faded = (
            min(self._learner.rows, 3 * self._memory()) if isinstance(self.window, Fading) else None
        )
        return judge(counts, self._learner.left_out, self.kinds or (), faded)

    def _remarks(self) -> dict[Hashable, Remark]:
        """All that is amiss now, by feature."""
        with self._learner.guard:
            counts, most = self._learner.current_counts(), self._learner.counts._most_values
            _, last, left_out = self._judge(counts)
            every = [*counts._by_name.values(), counts._target]
            suspects = [each for each in every if each.like_an_id or each.overflowed]
            found = {x.name: remark for x in suspects if (remark := suspicion(x, counts, most))}
            return found | last | left_out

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

    def _ranked(self, count: int) -> tuple[dict[Hashable, float], Evidence]:
        """So many features in the order chosen, and what they were chosen by. Hold the guard."""
        counts, rows = self._learner.current_counts(), self._learner.rows
        running, last, left_out = self._judge(counts)
        evidence = Evidence(counts, running)
        self._warn(counts)
        self._warn_of_features((last if rows >= _FEWEST_ROWS_TO_WARN else {}) | left_out)
        return choose(evidence, last, self.method, self._supervised, count, self.k), evidence

    def _current_scores(self) -> dict[Hashable, float]:
        with self._learner.guard:
            rows = self._learner.rows
            if self._made_at != rows:
                self._scores, self._made_at = self._ranked(self.k)[0], rows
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
            same = (clone.window, clone._rules()) == (self.window, self._rules())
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
        self._learner = Learner(self._supervised, saved["depth"], self.window, self._rules())
        self._learner.restore(saved)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        for method in cls._METHODS:
            yield {"k": 2, "method": method, "n_bins": 4}


class EntropySelector(Selector, base.MiniBatchTransformer):
    """Keeps the k features that carry the most information, with no target.

    "top" ranks by entropy, at O(features) a row. "greedy" adds the feature with the most
    joint entropy with those chosen; "medoids" first groups features that say the same,
    and takes one from each group. Those two cost O(features^2) a row, and take up to 256.
    With `n_bins`, numbers are binned at the quantiles of the first batch or 200 rows;
    without it every value is a label. `kinds` says where a feature is "labels" or "numbers".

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
        kinds: Mapping[Any, str] | None = None,
        base: float = math.e,
    ) -> None:
        super().__init__(k, method, window, n_bins, kinds, base)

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
    O(features^2) a row, and take up to 256. `n_bins` and `kinds` are as for
    `EntropySelector`. A target is binned too, unless it is up to 100 whole numbers.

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
        kinds: Mapping[Any, str] | None = None,
        base: float = math.e,
    ) -> None:
        super().__init__(k, method, window, n_bins, kinds, base)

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
