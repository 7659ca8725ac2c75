"""The events as the page lists them: every incident and alarm, and the repeats of rules folded."""

from collections import Counter
from typing import Any

from incremental_info._reports.text import sentence
from incremental_info._stream.curve import Curve
from incremental_info._stream.findings import OF_THE_MODEL, Alarm
from incremental_info._stream.pipeline import Pipeline
from incremental_info._stream.record.events import Event
from incremental_info._stream.settings import PAIRS
from incremental_info._stream.stream import Stream

# So many events of one rule or warning are listed, and the last of them counts the earlier ones.
_MOST_REPEATS = 4
_MOST_EXPLAINED, _MOST_CAUSES = 40, 3


def _of_an_alarm(alarm: Alarm, *, is_decided: bool) -> dict[str, Any]:
    kind = "alarm" if is_decided else "undecided"
    return {
        "kind": "harmless" if alarm.verdict == "renumbered" else kind,
        "curve": None if alarm.column == PAIRS else Curve("js", alarm.column).text,
        **{key: getattr(alarm, key) for key in ("text", "row", "time", "began", "began_time")},
    }


def _subject(event: Event) -> str | None:
    """What it may be a repeat of."""
    if event.rule:
        return f"{event.rule.text} {event.rule.group!r} {event.rule.model}"
    return event.warning.kind if event.warning else None


def _folded(events: list[Event]) -> list[dict[str, Any]]:
    """They come newest first."""
    found, seen, oldest = [], Counter[str | None](), dict[str | None, dict[str, Any]]()
    for event in events:
        seen[subject := _subject(event)] += 1
        if subject and seen[subject] > _MOST_REPEATS:
            oldest[subject]["earlier"] = seen[subject] - _MOST_REPEATS
            continue
        oldest[subject] = {key: getattr(event, key) for key in ("kind", "text", "row", "time")}
        if event.concern and event.concern.kind in OF_THE_MODEL:
            oldest[subject] |= {
                "began": event.concern.began,
                "began_time": event.concern.began_time,
            }
        found.append(oldest[subject])
    return found


def _add_causes(listed: list[dict[str, Any]], pipeline: Pipeline) -> None:
    """Of an incident up to its end, and of an alarm up to the row at which it was noticed."""
    past, ended, explained = pipeline.past, (pipeline.received, None), 0
    for each in listed:
        if each["kind"] == "resolved":
            ended = each["row"], each["time"]
        elif "began" in each and each["kind"] in ("opened", "alarm") and not each.get("curve"):
            last = ended if each["kind"] == "opened" else (each["row"], each["time"])
            each["ended"], each["ended_time"] = last if last[1] is not None else (None, None)
            if (explained := explained + 1) <= _MOST_EXPLAINED:
                causes = past.causes(past.of_rows(each["began"], last[0]))
                each["causes"] = [sentence(cause["text"]) for cause in causes[:_MOST_CAUSES]]


def listed_events(stream: Stream, pipeline: Pipeline) -> list[dict[str, Any]]:
    """Newest first. The latest alarms come from their own log, even before their verdict."""
    events, untold = stream.log.after(0)[::-1], pipeline.emitter.memory.alarms.untold
    alarms = {each.alarm.id: each.alarm for each in events if each.alarm}
    alarms |= {each.id: each for each in pipeline.alarms(has_ended=stream.has_ended)}
    listed = _folded([each for each in events if not each.alarm])
    listed += [_of_an_alarm(alarms[id], is_decided=id not in untold) for id in sorted(alarms)[::-1]]
    listed.sort(key=lambda each: -each["row"])
    _add_causes(listed, pipeline)
    return listed
