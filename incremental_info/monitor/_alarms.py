"""The log of alarms, and the verdicts on those about labelled pairs."""

import copy
from collections import Counter
from collections.abc import Hashable
from typing import Any

from incremental_info._data.types import Integers, State
from incremental_info._reports.text import printable
from incremental_info.monitor._diagnosis import diagnose
from incremental_info.monitor._thinned_detector import Change, ThinnedDetector

PAIRS = "(true, predicted)"
_MOST_KEPT = 200
_PAIRS_BEFORE, _PAIRS_AFTER, _FEWEST_PAIRS = 4000, 300, 30


def _named_pairs(change: dict[Any, float]) -> list[tuple[str, float]]:
    """Each pair, and each cluster whose change is spread too thinly over its pairs to show."""
    by_cluster: dict[Hashable, list[float]] = {}
    for (_, pred), difference in change.items():
        by_cluster.setdefault(pred, []).append(difference)
    return [(f"{printable(true)} → {printable(pred)}", x) for (true, pred), x in change.items()] + [
        (f"any → {printable(pred)}", sum(each))
        for pred, each in by_cluster.items()
        if abs(sum(each)) > 3 * max(map(abs, each))
    ]


def _movers(change: Change, column: str) -> dict[str, list[dict[str, Any]]]:
    named = (
        _named_pairs(change) if column == PAIRS else [(printable(x), d) for x, d in change.items()]
    )
    named.sort(key=lambda item: item[1])
    return {
        "rose": [{"label": label, "change": x} for label, x in named[:-4:-1] if x > 0],
        "fell": [{"label": label, "change": x} for label, x in named[:3] if x < 0],
    }


class AlarmLog:
    def __init__(self, prediction: str) -> None:
        self._prediction = prediction
        self._alarms: list[dict[str, Any]] = []
        self.counts: Counter[str] = Counter()
        # The pairs since the last alarm on them, and those before it while it has no verdict.
        self._pairs: list[Any] = []
        self._before: list[Any] = []

    def watch(
        self,
        column: str,
        sentry: ThinnedDetector,
        labels: list[Hashable],
        rows: Integers,
        times: Integers,
    ) -> None:
        """Feed a sentry, given each label's row in the stream and its time."""
        done, raised = 0, sentry.feed(labels)
        for place, change, stride in raised:
            if column == PAIRS:
                self._see_pairs(labels[done : place + 1])
                self.conclude()
                # The later half may hold the change itself.
                self._before, self._pairs = self._pairs[: len(self._pairs) // 2], []
                done = place + 1
            self.counts[column] += 1
            self._alarms.append(
                {
                    "row": int(rows[place]),
                    "time": int(times[place]) / 1e6,
                    "column": column,
                    "thin": stride,
                    **_movers(change, column),
                    "verdict": None,
                }
            )
        if column == PAIRS:
            self._see_pairs(labels[done:])
        if raised:
            self._alarms.sort(key=lambda alarm: (alarm["row"], alarm["column"]))
            del self._alarms[:-_MOST_KEPT]

    def _see_pairs(self, pairs: list[Hashable]) -> None:
        self._pairs += pairs
        if len(self._pairs) >= _PAIRS_AFTER:
            self.conclude()
        del self._pairs[:-_PAIRS_BEFORE]

    def conclude(self) -> None:
        """Judge the latest alarm on pairs by what has come since, if that is enough."""
        if min(len(self._before), len(self._pairs)) < _FEWEST_PAIRS:
            return
        if alarm := next((a for a in reversed(self._alarms) if a["column"] == PAIRS), None):
            alarm |= diagnose(self._before, self._pairs[:_PAIRS_AFTER])
            self._before = []

    def listed(self, *, ended: bool = False) -> list[dict[str, Any]]:
        """An alarm on the predictions shares the verdict of a renumbering beside it."""
        if ended and self._before:
            (final := copy.deepcopy(self)).conclude()
            return final.listed()
        alarms = [dict(alarm) for alarm in self._alarms]
        for cause in (each for each in self._alarms if each["verdict"] == "renumbered"):
            for alarm in alarms:
                near = abs(alarm["row"] - cause["row"]) <= _PAIRS_AFTER * alarm["thin"]
                if near and alarm["column"] == self._prediction:
                    alarm |= {"verdict": "renumbered", "renumbered": cause["renumbered"]}
        return alarms

    def state(self) -> State:
        return {
            "alarms": copy.deepcopy(self._alarms),
            "counts": dict(self.counts),
            "pairs": list(self._pairs),
            "before": list(self._before),
        }

    def restore(self, state: State) -> None:
        self._alarms = [dict(alarm) for alarm in state["alarms"]]
        self.counts = Counter(state["counts"])
        self._pairs, self._before = list(state["pairs"]), list(state["before"])
