"""Which alarms and columns still deserve a look."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from incremental_info.monitor._change_watch import Alarm
from incremental_info.monitor._pair_watch import PAIRS
from incremental_info.monitor._pipeline import Pipeline

# In nats of `excess`: a column has moved above the first, or above the second after an alarm.
_FAR, _FAR_AFTER_ALARM = 0.05, 0.005
# An alarm on the pairs stands for this many rows, and then while the score is this much worse.
_ROWS_STANDING, _WORSE = 5000, 0.05


def _brief(alarm: Alarm) -> dict[str, Any]:
    return {key: alarm[key] for key in ("text", "row", "time", "began")}


def moved_columns(pipeline: Pipeline, alarms: Sequence[Alarm]) -> dict[str, dict[str, Any] | None]:
    """Furthest first, each with its latest alarm against its present reference, if it had one."""
    latest, moved = {alarm["column"]: alarm for alarm in alarms}, []
    for name, column in pipeline.columns.items():
        alarm, since = latest.get(name), column.reference_since
        alarm = alarm if alarm and alarm["row"] >= (since[0] if since else 0) else None
        nats = (column.excess() or 0) * math.log(pipeline.settings["base"])
        if nats > (_FAR_AFTER_ALARM if alarm else _FAR) and not (alarm and alarm["verdict"]):
            moved.append((nats, name, alarm and _brief(alarm)))
    return {name: alarm for _, name, alarm in sorted(moved, key=lambda each: -each[0])}


def standing_alarm(pipeline: Pipeline, alarms: Sequence[Alarm]) -> dict[str, Any] | None:
    """The latest real change in the labelled pairs, unless it is past or was for the better."""
    changes = [x for x in alarms if x["column"] == PAIRS and x["verdict"] != "renumbered"]
    if not changes:
        return None
    alarm, measure = changes[-1], pipeline.board.headline
    history = pipeline.curves.history.read(names=[measure.name])
    values, place = (
        history["curves"][measure.name]["last"],
        bisect_left(history["row"], alarm["began"]),
    )
    before, now = ([x for x in part if x is not None][-1:] for part in (values[:place], values))
    loss = (before[0] - now[0]) * (1 if measure.bigger_is_better else -1) if before and now else 0
    is_recent = pipeline.received - alarm["row"] < _ROWS_STANDING
    return _brief(alarm) if loss > (-_WORSE if is_recent else _WORSE) else None
