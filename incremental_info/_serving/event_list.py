"""The events as the page lists them: every incident and alarm, and the repeats of rules folded."""

from collections import Counter
from typing import Any

from incremental_info._reports.text import sentence
from incremental_info._stream.curve import Curve
from incremental_info._stream.findings import OF_THE_MODEL, Alarm
from incremental_info._stream.pipeline import Pipeline
from incremental_info._stream.record.concerns import OF_QUALITY
from incremental_info._stream.record.events import Concern, Event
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


def _is_same(one: Concern | None, other: Concern | None) -> bool:
    keys = "kind", "began", "group", "label", "column"
    return all(getattr(one, key, None) == getattr(other, key, None) for key in keys)


def _resolutions(events: list[Event]) -> list[tuple[Concern, Event]]:
    """Each resolved incident's first concern, with the event that resolved it. Oldest first."""
    found, first = [], None
    for event in events:
        if event.kind == "resolved":
            # Before format 4 there was one incident at a time, and its end did not name it.
            found += [(concern, event)] if (concern := event.concern or first) else []
            first = None
        elif event.kind == "opened":
            first = first or event.concern
    return found


def _end_of(event: Event, ends: list[tuple[Concern, Event]]) -> Event | None:
    """An incident that gets worse is opened again, and ends with the first drop."""
    later = [(concern, end) for concern, end in ends if end.id >= event.id]
    own = (end for concern, end in later if _is_same(concern, event.concern))
    around = (
        end
        for concern, end in later
        if event.concern
        and event.concern.kind in OF_QUALITY
        and concern.kind in OF_QUALITY
        and concern.began <= event.concern.began
    )
    return next(own, None) or next(around, None)


def _span(concern: Concern, end: Event | None) -> dict[str, Any]:
    """The ends are None while it lasts."""
    return {
        "began": concern.began,
        "began_time": concern.began_time,
        "ended": end and end.row,
        "ended_time": end and end.time,
        "is_of_model": concern.kind in OF_THE_MODEL,
    }


def _curve_of(concern: Concern) -> str | None:
    return Curve("js", concern.column).text if concern.kind == "drift" else None


def listed_incidents(stream: Stream, pipeline: Pipeline) -> list[dict[str, Any]]:
    """Newest first, each as it was when it opened."""
    found: list[tuple[Concern, Event | None]] = [*_resolutions(stream.log.after(0))]
    found += [(each.concern, None) for each in pipeline.emitter.state.verdict.open]
    return [
        {"text": concern.text, "curve": _curve_of(concern), **_span(concern, end)}
        for concern, end in sorted(found, key=lambda each: -each[0].began)
    ]


def _folded(events: list[Event]) -> list[dict[str, Any]]:
    """They come newest first."""
    found, seen, oldest = [], Counter[str | None](), dict[str | None, dict[str, Any]]()
    ends = _resolutions(events[::-1])
    for event in events:
        seen[subject := _subject(event)] += 1
        if subject and seen[subject] > _MOST_REPEATS:
            oldest[subject]["earlier"] = seen[subject] - _MOST_REPEATS
            continue
        oldest[subject] = {key: getattr(event, key) for key in ("kind", "text", "row", "time")}
        if concern := event.concern:
            oldest[subject] |= _span(concern, _end_of(event, ends))
            oldest[subject]["curve"] = _curve_of(concern)
        found.append(oldest[subject])
    return found


def _add_causes(listed: list[dict[str, Any]], pipeline: Pipeline) -> None:
    """Of an incident up to its end, and of an alarm up to the row at which it was noticed."""
    past = pipeline.past
    wanted = [
        each
        for each in listed
        if (each["kind"] == "opened" and each.get("is_of_model"))
        or (each["kind"] == "alarm" and not each["curve"])
    ]
    for each in wanted[:_MOST_EXPLAINED]:
        last = each["row"] if each["kind"] == "alarm" else each["ended"] or pipeline.received
        causes = past.causes(past.of_rows(each["began"], last))
        each["causes"] = [sentence(cause["text"]) for cause in causes[:_MOST_CAUSES]]


def listed_events(stream: Stream, pipeline: Pipeline) -> list[dict[str, Any]]:
    """Newest first. The latest alarms come from their own log, even before their verdict."""
    events, unreported = stream.log.after(0)[::-1], pipeline.emitter.state.alarms.unreported
    alarms = {each.alarm.id: each.alarm for each in events if each.alarm}
    alarms |= {each.id: each for each in pipeline.alarms(has_ended=stream.has_ended)}
    listed = _folded([each for each in events if not each.alarm])
    listed += [
        _of_an_alarm(alarms[id], is_decided=id not in unreported) for id in sorted(alarms)[::-1]
    ]
    listed.sort(key=lambda each: -each["row"])
    _add_causes(listed, pipeline)
    return listed
