"""Answers for any past period: its scores, and what was worse than in the baseline."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from incremental_info._keyed.cube import Cube, Scores
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._reports.text import plain_key
from incremental_info._stream.curve import FEATURES
from incremental_info._stream.inputs import Inputs
from incremental_info._stream.losses import losses_of_cube
from incremental_info._stream.record.comparison import BaselineComparison, features_that_count
from incremental_info._stream.record.descriptions import Descriptions
from incremental_info._stream.record.incidents import Incidents
from incremental_info._stream.record.periods import SECOND, Period, Periods, PeriodState
from incremental_info._stream.settings import Settings

# The baseline is the latest quiet periods with this many rows, and this many times those judged.
_BASELINE_ROWS, _TIMES_THE_JUDGED = 20_000, 5
_MOST_REMEMBERED = 64


def _rows(periods: Sequence[Period]) -> int:
    return sum(each.rows for each in periods)


class Past:
    """Adds up periods, and picks the baseline for them."""

    def __init__(
        self,
        settings: Settings,
        state: PeriodState,
        incidents: Incidents,
        descriptions: Descriptions,
        inputs: Inputs,
    ) -> None:
        self._settings, self.incidents, self._inputs = settings, incidents, inputs
        self.descriptions = descriptions
        self.periods = Periods(settings, state, incidents)
        names = settings.measures if settings.labelled else ["entropy_pred"]
        self._board = Scoreboard(names, settings.options, None, lenient=True)
        self._comparisons: dict[Hashable, BaselineComparison] = {}

    def between(self, start: int | None, end: int | None) -> list[Period]:
        """Those that overlap the positions from `start` up to `end`, which is left out."""
        periods, unit = self.periods.state.periods, SECOND if self.periods.state.by_time else 1
        while True:
            found = [
                x
                for x in periods
                if (start is None or x.last >= start) and (end is None or x.first < end)
            ]
            if not found:
                return found
            # An answer is for whole seconds, and a period may have been split within one.
            ends = min(x.first for x in found) // unit, max(x.last for x in found) // unit + 1
            if (start, end) == (wider := (ends[0] * unit, ends[1] * unit)):
                return found
            start, end = wider

    def of_the_window(self, clock: int | None) -> list[Period]:
        periods, span = self.periods.state.periods, self._settings.span
        if span and span.timed and clock is not None:
            return self.between(int(clock - span.reach) + 1, None)
        reach = span.reach if span and not span.timed else np.inf
        later = np.cumsum([0, *(each.rows for each in periods[:0:-1])])
        return periods[len(periods) - int((later < reach).sum()) :]

    def of_rows(self, first: int, last: int) -> list[Period]:
        return [
            x for x in self.periods.state.periods if x.last_row >= first and x.first_row <= last
        ]

    def ends_of(self, periods: Sequence[Period]) -> tuple[float | None, float | None]:
        """Whole seconds, of which the end is left out; or the first row and the last."""
        if not periods:
            return None, None
        if not self.periods.state.by_time:
            return periods[0].first_row, periods[-1].last_row
        first, last = min(x.first for x in periods), max(x.last for x in periods)
        return float(first // SECOND), float(last // SECOND + 1)

    def start_baseline(self, row: int, since: int) -> None:
        self.periods.split_at(since, row)
        self.incidents.start_baseline(row, since)

    def _baseline_for(self, judged: Sequence[Period], before: int) -> list[Period]:
        """The latest periods without an incident that end before that row.

        A fault that has been there since the baseline began is part of it.
        """
        since, found, rows = self.incidents.baseline_since(before), [], 0
        periods = [each for each in self.periods.state.periods if each.last_row < before]
        periods = [each for each in periods if each.last_row >= since] or periods[-1:]
        known = self.incidents.known_by(judged[-1].last_row) if periods else []
        spans = [(x, y) for x, y in known if x > periods[0].last_row or y < before]
        wanted = max(_BASELINE_ROWS, _TIMES_THE_JUDGED * _rows(judged))
        for each in reversed(periods):
            if rows < wanted and not any(
                x <= each.last_row and y >= each.first_row for x, y in spans
            ):
                found.append(each)
                rows += each.rows
        return found[::-1]

    def cube(self, periods: Sequence[Period]) -> Cube:
        """As it is scored."""
        cube = self.periods.cube(periods)
        return cube if self._settings.model_version else cube.without_versions()

    def _values_a_row(self, cube: Cube, periods: Sequence[Period]) -> float:
        is_stacked = self._settings.is_judged_by_features and periods
        return float(cube.weights.sum()) / _rows(periods) if is_stacked else 1

    def _group_scores(self, cube: Cube, board: Scoreboard) -> dict[Hashable, tuple[float, Scores]]:
        if not self._settings.is_judged_by_features:
            return cube.group_scores(board)
        amis = cube.feature_amis(features_that_count(cube, self._inputs.counted()))
        sizes = cube._replace(true=cube.groups).group_scores(board)
        return {key: (total, x | {FEATURES.text: amis[key]}) for key, (total, x) in sizes.items()}

    def _scores(self, cube: Cube) -> Scores:
        found = self._group_scores(cube.without_groups(), self._board)
        names = [*self._board.names, *[FEATURES.text] * self._settings.is_judged_by_features]
        return found[None][1] if found else dict.fromkeys(names)

    def groups(
        self, periods: Sequence[Period], board: Scoreboard | None = None
    ) -> list[dict[str, Any]]:
        """Worst first."""
        if not (self._settings.by and periods):
            return []
        cube = self.cube(periods)
        found = self._group_scores(cube, board or self._board)
        scale = self._values_a_row(cube, periods)
        unit = cube.weights.sum() / _rows(periods)
        rows = Counter({key: total / unit for key, (total, _) in found.items()})
        if self._settings.is_judged_by_features:
            cube = cube._replace(true=cube.pred, pred=cube.true)
        is_measured = self._settings.labelled or self._settings.features
        losses = losses_of_cube(cube, rows) if is_measured else {}
        entries = [
            {
                "group": plain_key(key),
                "total": total / scale,
                "scores": scores,
                "loss": losses.get(key),
                "rows": round(rows[key]),
            }
            for key, (total, scores) in found.items()
        ]
        return sorted(entries, key=lambda each: (-(each["loss"] or 0), repr(each["group"])))

    def _comparison(self, periods: Sequence[Period], before: int) -> BaselineComparison | None:
        """The latest ones are remembered, as a page asks again and again."""
        if not (periods and (self._settings.labelled or self._settings.features)):
            return None
        quiet = self._baseline_for(periods, min(before, periods[0].first_row))
        names = (
            len(kept := self.descriptions.kept) and kept[-1].row,
            self.descriptions.numbered_from,
        )
        key = (
            names,
            periods[0].first_row,
            periods[-1].last_row,
            *((x.first_row, x.rows) for x in quiet),
        )
        if (found := self._comparisons.pop(key, None)) is None:
            now, baseline = self.periods.cube(periods), self.periods.cube(quiet) if quiet else None
            features = self._inputs.counted(periods[-1].last_row)
            found = BaselineComparison(
                self._settings,
                now,
                baseline,
                (_rows(periods), _rows(quiet)),
                features,
                self.descriptions.name_of,
            )
        self._comparisons[key] = found
        if len(self._comparisons) > _MOST_REMEMBERED:
            del self._comparisons[next(iter(self._comparisons))]
        return found

    def compare(self, first: int, last: int, before: int) -> BaselineComparison | None:
        """The rows from `first` to `last`, against the baseline from before the row `before`."""
        self.periods.advance(last)
        return self._comparison(self.of_rows(first, last), before)

    def comparison_of(self, periods: Sequence[Period]) -> BaselineComparison | None:
        return self._comparison(periods, periods[0].first_row) if periods else None

    def causes(self, periods: Sequence[Period]) -> list[dict[str, Any]]:
        found = self.comparison_of(periods)
        causes = found.causes if found else []
        return [{key: x for key, x in each.items() if key != "figures"} for each in causes]

    def explain(self, periods: Sequence[Period]) -> dict[str, Any]:
        cube, (start, end) = self.cube(periods), self.ends_of(periods)
        quiet = self._baseline_for(periods, periods[0].first_row) if periods else []
        is_labelled = self._settings.labelled
        return {
            "start": start,
            "end": end,
            "total": float(cube.weights.sum()) / self._values_a_row(cube, periods),
            "scores": self._scores(cube),
            "usual": self._scores(self.periods.cube(quiet)) if quiet else None,
            "by_class": cube.breakdown("true") if is_labelled else [],
            "by_cluster": cube.breakdown("pred") if is_labelled else [],
            "groups": self.groups(periods),
            "causes": self.causes(periods),
        }
