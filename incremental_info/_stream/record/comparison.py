"""Some rows against the baseline. Every figure and cause in a concern comes from this."""

from collections.abc import Callable, Collection, Hashable
from functools import cached_property
from typing import Any

import numpy as np

from incremental_info._data.columns import chained
from incremental_info._keyed.cube import Cube
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._reports.text import plain_key, printable
from incremental_info._stream.alarms.structure import ClassChanges, class_changes
from incremental_info._stream.judging.inputs import inputs_have_moved
from incremental_info._stream.record.causes import causes_of, in_one_numbering
from incremental_info._stream.settings import Settings

# A score is clearly lower under the first share of the baseline, and higher above the second.
_CLEARLY_LOWER, _CLEARLY_HIGHER = 0.9, 1.03
# A mix of classes costs a score something if it takes it under this share.
_COSTLY_MIX = 0.95
# The baseline of a version is its own past, if that has this many rows.
_ROWS_FOR_OWN_BASELINE = 500
# A cluster with less than this part of the mean size holds little but stray rows.
_SMALL_CLUSTER = 0.2
_AMI, _NMI = (Scoreboard([name], {}, None, lenient=True) for name in ("ami", "nmi"))


def features_that_count(cube: Cube, varied: Collection[Hashable]) -> set[Hashable]:
    """Those that have varied, less the dimensions that a shorter embedding no longer has."""
    cells: Any = cube.true.counts()
    there, filled = {name for name, _ in cells}, {name for name, x in cells if x is not None}
    vectors = {name.rpartition("[")[0] for name in filled} - {""}
    there -= {name for name in there - filled if name.rpartition("[")[0] in vectors}
    return there.intersection(varied) or there


def _main_version(cube: Cube) -> Hashable:
    totals = cube.versions.totals(cube.weights)
    return min(totals, key=lambda version: (-round(totals[version], 6), repr(version)))


def _sizes_of_clusters(cube: Cube) -> np.ndarray:
    """As shares of the rows of the main version."""
    own = cube.by_version()[_main_version(cube)]
    sizes = np.bincount(own.pred.codes, own.weights)
    return sizes[sizes > 0] / sizes.sum()  # type: ignore[no-any-return]


class BaselineComparison:
    """Each answer is worked out when it is first asked for."""

    def __init__(
        self,
        settings: Settings,
        now: Cube,
        baseline: Cube | None,
        rows: tuple[int, int],
        features: Collection[Hashable],
        name_of: Callable[[Hashable], str],
    ) -> None:
        """`rows` are those behind each cube, and `features` those that count towards a score.

        `name_of` gives the words for a cluster.
        """
        self._settings, self._now, self.baseline = settings, now, baseline
        self._rows, self._features, self._name_of = rows, features, name_of

    @property
    def has_baseline(self) -> bool:
        return self.baseline is not None

    @property
    def score_name(self) -> str:
        return "feature AMI" if self._settings.is_judged_by_features else "AMI"

    def _score(self, cube: Cube | None, board: Scoreboard = _AMI) -> float | None:
        if cube is None or not len(cube.weights):
            return None
        if self._settings.is_judged_by_features:
            return cube.feature_ami(features_that_count(cube, self._features))
        return cube.scores(board)[board.names[0]]

    @cached_property
    def scores(self) -> tuple[float | None, float | None]:
        """Of the rows and of the baseline. With fractional weights there is no AMI."""
        return self._score(self._now), self._score(self.baseline)

    def version_score(self, version: str) -> float | None:
        is_own = self._now.versions.matches(lambda label: printable(label) == version)
        return self._score(self._now.where(is_own))

    def segment_scores(self, segment: object) -> tuple[float | None, float | None]:
        """Of a segment, and of all the others together."""
        is_own = self._now.groups.matches(lambda label: plain_key(label) == segment)
        return self._score(self._now.where(is_own)), self._score(self._now.where(~is_own))

    @cached_property
    def _share_of_baseline(self) -> float:
        now, before = self.scores
        if now is None or before is None:
            now, before = (self._score(each, _NMI) for each in (self._now, self.baseline))
        return now / before if now is not None and before and before > 0 else 1

    @property
    def is_lower(self) -> bool:
        return self._share_of_baseline < _CLEARLY_LOWER

    @property
    def has_learned(self) -> bool:
        """Whether the score by features is higher, on inputs that are as they were."""
        if self.baseline is None or self._share_of_baseline <= _CLEARLY_HIGHER:
            return False
        return not inputs_have_moved(
            *(x.true.totals(x.weights) for x in (self.baseline, self._now))
        )

    @cached_property
    def _in_rows(self) -> tuple[Cube, Cube, bool] | None:
        """Both cubes with weights in rows, and whether the model has another version now."""
        if self.baseline is None:
            return None
        now, baseline = (
            cube._replace(weights=cube.weights * (rows / cube.weights.sum()))
            for cube, rows in zip((self._now, self.baseline), self._rows, strict=True)
        )
        own = baseline.by_version().get(_main_version(now))
        if own is not None and own.weights.sum() >= _ROWS_FOR_OWN_BASELINE:
            return now, own, False
        return now, baseline, True

    @cached_property
    def _aligned(self) -> tuple[Cube, Cube, bool] | None:
        """The same in one numbering, and whether that took any new numbers."""
        if self._in_rows is None:
            return None
        now, baseline, _ = self._in_rows
        by_features = self._settings.is_judged_by_features
        return in_one_numbering(now, baseline, _main_version(baseline), by_features=by_features)

    @property
    def is_retrained(self) -> bool:
        if self._aligned is None or self._in_rows is None:
            return False
        return self._aligned[2] or (self._in_rows[2] and bool(self._settings.model_version))

    @property
    def _weight_of_a_row(self) -> float:
        is_stacked = self._settings.is_judged_by_features
        return 1 if is_stacked else float(self._now.weights.sum()) / self._rows[0]

    def rows_of(self, cause: dict[str, Any]) -> float:
        return float(cause["weight"] / self._weight_of_a_row)

    def _causes(self, *, may_trade: bool) -> list[dict[str, Any]]:
        if self._aligned is None:
            return []
        now, baseline, has_moved = self._aligned
        name_of, weight = None if has_moved else self._name_of, self._weight_of_a_row
        return causes_of(now, baseline, self._settings, weight, name_of, may_trade=may_trade)

    @cached_property
    def _all_causes(self) -> list[dict[str, Any]]:
        return self._causes(may_trade=False)

    @cached_property
    def firm_causes(self) -> list[dict[str, Any]]:
        """Those that are no trade-off of a retrain, which always suits some classes less.

        A retrain that has lost a cluster, and has only merged classes by that, traded nothing.
        """
        if self._in_rows is None or not self.is_retrained:
            return self._all_causes
        now, baseline = (_sizes_of_clusters(each) for each in self._in_rows[:2])
        least = _SMALL_CLUSTER / len(baseline)
        if (now > least).sum() < (baseline > 2 * least).sum() and self.class_changes.merged:
            merged = {name for group in self.class_changes.merged for name in group}
            is_only_that = all(printable(each["label"]) in merged for each in self._all_causes)
            if is_only_that and not self.class_changes.split:
                return self._all_causes
        return self._causes(may_trade=True)

    @property
    def causes(self) -> list[dict[str, Any]]:
        """Worst first. Where the score is lower, even a trade-off is a cause of that."""
        return self._all_causes if self.is_retrained and self.is_lower else self.firm_causes

    @cached_property
    def class_changes(self) -> ClassChanges:
        if self._in_rows is None or not self._settings.labelled:
            return ClassChanges([], [], [])
        now, baseline = (cube.by_version()[_main_version(cube)] for cube in self._in_rows[:2])
        return class_changes(baseline, now)

    @property
    def is_due_to_class_mix(self) -> bool:
        """AMI also falls when one class comes to dominate, though each is clustered as well.

        Without this case, every such change of the mix was a false drop.
        """
        if self.baseline is None or not self._settings.labelled or self.causes:
            return False
        baseline, classes = self.baseline, chained([self._now.true, self.baseline.true])
        new, old = np.split(classes.codes, [len(self._now.weights)])
        now = np.bincount(new, self._now.weights, len(classes.labels))
        factors = now[old] / np.bincount(old, baseline.weights)[old]
        remixed = baseline._replace(weights=baseline.weights * factors).where(factors > 0)
        before, expected, found = (self._score(x, _NMI) for x in (baseline, remixed, self._now))
        if before is None or expected is None or found is None:
            return False
        return expected < _COSTLY_MIX * before and found >= _CLEARLY_LOWER * expected
