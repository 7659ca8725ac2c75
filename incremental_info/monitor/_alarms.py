"""The log of alarms."""

import copy
from collections import Counter
from collections.abc import Iterable
from typing import Any

from incremental_info._data.types import State
from incremental_info.monitor._alarm_text import alarm_text
from incremental_info.monitor._change_watch import Alarm, ChangeWatch

_MOST_KEPT = 200
# Two alarms are about one change if their estimates of its start are this many rows apart at most.
_SAME_CHANGE = 500


class AlarmLog:
    def __init__(self, prediction: str) -> None:
        self._prediction = prediction
        self.by_id: dict[int, Alarm] = {}
        self.counts: Counter[str] = Counter()

    def add(self, alarms: list[Alarm]) -> None:
        for alarm in sorted(alarms, key=lambda each: (each["row"], each["column"])):
            self.counts[alarm["column"]] += 1
            alarm["id"] = self.counts.total()
            self.by_id[alarm["id"]] = alarm
            self.by_id.pop(alarm["id"] - _MOST_KEPT, None)

    def listed(self, watches: Iterable[ChangeWatch], *, ended: bool) -> list[Alarm]:
        """An alarm on the predictions shares the verdict of a renumbering that explains it."""
        alarms = {id: dict(alarm) for id, alarm in self.by_id.items()}
        for watch in watches:
            if watch.open_alarm and watch.open_alarm["id"] in alarms:
                alarms[watch.open_alarm["id"]] |= watch.details(ended=ended)
        renumberings = [each for each in alarms.values() if each["verdict"] == "renumbered"]
        for alarm in alarms.values():
            for cause in renumberings if alarm["column"] == self._prediction else ():
                if alarm["began"] - _SAME_CHANGE <= cause["began"] <= alarm["row"] + _SAME_CHANGE:
                    alarm |= {"verdict": "renumbered", "renumbered": cause["renumbered"]}
        return [{**alarm, "text": alarm_text(alarm)} for alarm in alarms.values()]

    def state(self) -> State:
        return {"alarms": copy.deepcopy(list(self.by_id.values())), "counts": dict(self.counts)}

    def restore(self, state: State) -> None:
        self.by_id = {alarm["id"]: _with_lists(alarm) for alarm in state["alarms"]}
        self.counts = Counter(state["counts"])


def _with_lists(value: Any) -> Any:
    """Saved lists load as tuples."""
    if isinstance(value, dict):
        return {key: _with_lists(each) for key, each in value.items()}
    return [_with_lists(each) for each in value] if isinstance(value, list | tuple) else value
