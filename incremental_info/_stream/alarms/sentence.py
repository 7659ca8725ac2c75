"""An alarm as one plain sentence."""

from collections.abc import Sequence

from incremental_info._profiling.binner import in_plain_words
from incremental_info._reports.text import in_words, local_time, percent, printable
from incremental_info._stream.findings import Alarm
from incremental_info._stream.settings import PAIRS

_MOST_NAMED = 5


def about(row: int, time: float | None, zone: str | None) -> str:
    """`time` is in epoch seconds, or None in a stream without times."""
    if time is None:
        return f"about row {row:,}"
    return f"about {local_time(round(1e6 * time), zone):%Y-%m-%d %H:%M %Z}"


def _rows_with(label: str, alarm: Alarm) -> str:
    if alarm.column == PAIRS:
        return f"the share of the pair {label}"
    return f"the share of values that are {in_plain_words(label)}"


def _movers(alarm: Alarm) -> list[str]:
    return [
        f"{_rows_with(mover.label, alarm)} {verb} from {percent(mover.before or 0)} "
        f"to {percent(mover.after or 0)}"
        for verb, movers in (("rose", alarm.rose), ("fell", alarm.fell))
        for mover in movers[:1]
    ]


def _of_clusters(names: Sequence[str], one: str, several: str) -> list[str]:
    noun, verb = ("cluster", one) if len(names) == 1 else ("clusters", several)
    return [f"{noun} {in_words(names)} {verb}"] if names else []


def changes_of_classes(
    merged: list[list[str]], split: list[str], relabelled: list[list[str]]
) -> list[str]:
    parts = [f"class {old} is now labelled {new}" for old, new in relabelled[:_MOST_NAMED]]
    parts += [f"classes {in_words(group)} merged" for group in merged[:_MOST_NAMED]]
    parts += [f"{len(merged) - _MOST_NAMED:,} more groups merged"] * (len(merged) > _MOST_NAMED)
    parts += [f"class{'es' * (len(split) > 1)} {in_words(split)} split"] if split else []
    return parts


def changes_of_clusters(alarm: Alarm) -> list[str]:
    parts = _of_clusters(alarm.born, "is new", "are new")
    return parts + _of_clusters(alarm.died, "is gone", "are gone")


def subject_of(alarm: Alarm) -> str:
    if alarm.column != PAIRS:
        return f"Column {printable(alarm.column)}"
    is_upstream = alarm.relabelled and not (alarm.merged or alarm.split)
    return "The true labels" if is_upstream else "The match between classes and clusters"


def alarm_text(alarm: Alarm, zone: str | None) -> str:
    moment = f"at {about(alarm.began, alarm.began_time, zone)}"
    renumbered = [f"{old} is now {new}" for old, new in alarm.renumbered]
    if alarm.verdict == "renumbered":
        return f"The clusters were only renumbered {moment}: {in_words(renumbered)}."
    parts = changes_of_classes(alarm.merged, alarm.split, alarm.relabelled)
    parts = [*parts, *changes_of_clusters(alarm)] or _movers(alarm)
    parts += [f"clusters were renumbered too ({in_words(renumbered)})"] if renumbered else []
    start = f"{subject_of(alarm)} changed {moment}"
    if alarm.from_reference and alarm.column != PAIRS:
        start = f"{subject_of(alarm)} has differed from its reference from the start"
    text = f"{start}: {'; '.join(parts)}." if parts else f"{start}."
    return f"{text} {alarm.remark}".strip()
