"""The incidents that the concerns make up, and the verdict on it all.

Each concern is an incident of its own, with two exceptions, so that one fault pages once: a concern
joins an open incident that explains it, or one that began together with it.
"""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from incremental_info._stream.alarms.log import Dating
from incremental_info._stream.findings import CONCERNS, OF_THE_MODEL
from incremental_info._stream.record.comparison import BaselineComparison
from incremental_info._stream.record.concerns import OF_QUALITY, Concerns, TrackedConcern
from incremental_info._stream.record.events import Concern, Event, as_plain
from incremental_info._stream.record.incidents import Incidents, IncidentSpan
from incremental_info._stream.record.past import Past
from incremental_info._stream.record.sentences import concern_text, resolved_text, subject_of
from incremental_info._stream.settings import Settings

STATES = ("attention", "learning", "unmeasured", "ok")
# Concerns began together if their estimated starts are at most this many rows apart.
_TOGETHER = 1000
# Once an incident's main concerns have ended, its lesser ones have this many rows to end too.
# Those that do not are incidents of their own.
_ROWS_OF_GRACE = 3000
# The concerns whose figures are worked out afresh at each reading.
_MOST_COMPARED = 8

# A group and a label, of which None stands for all.
Slice = tuple[Any, Any]
_EVERYTHING: Slice = None, None


class Incident(Struct):
    """An open incident."""

    id: int
    # As it was when the incident opened, and in a few words.
    concern: Concern
    subject: str
    # The row of its latest event. A drop that begins after that gets another.
    reported_at: int
    # The row at which it ends, once only lesser concerns are left in it.
    ends_at: int | None = None


class VerdictState(Struct):
    """The open incidents, and the spans of past ones."""

    open: list[Incident] = field(default_factory=list)
    last_id: int = 0
    incidents: Incidents = field(default_factory=Incidents)


def _rank(kind: str) -> int:
    """Lower is graver. The model's faults are alike, as one often shows in several ways."""
    return 0 if kind in OF_THE_MODEL else CONCERNS.index(kind)


class Verdict:
    """Opens and resolves incidents as the concerns change."""

    def __init__(
        self, settings: Settings, state: VerdictState, concerns: Concerns, past: Past
    ) -> None:
        self._settings, self.state, self._concerns, self._past = settings, state, concerns, past

    def _comparison(self, concern: TrackedConcern, row: int) -> BaselineComparison | None:
        if concern.kind not in OF_THE_MODEL or concern.kind in ("unassigned", "new_topic"):
            return None
        return self._past.compare(concern.details.since, row, concern.details.began)

    def _text(self, concern: TrackedConcern, found: BaselineComparison | None) -> str:
        return concern_text(concern, found, self._settings, self._past.descriptions.name_of)

    def _worded(self, concern: TrackedConcern, found: BaselineComparison | None) -> Concern:
        details, (group, label) = concern.details, concern.group_and_label
        worded = Concern(
            kind=concern.kind,
            text=self._text(concern, found),
            began=details.began,
            began_time=concern.began_time,
            group=group,
            label=label,
            column=concern.subject if concern.kind == "drift" else None,
        )
        if topic := details.topic:
            worded.column, worded.share, worded.clusters = topic.column, topic.share, topic.clusters
            if self._settings.text:
                worded.words, worded.examples = topic.words, topic.examples
        return worded

    def concerns(self, row: int) -> list[Concern]:
        return [
            self._worded(each, self._comparison(each, row) if number < _MOST_COMPARED else None)
            for number, each in enumerate(self._concerns.listed())
        ]

    def causes(self, row: int) -> list[dict[str, Any]]:
        """What is behind the concerns about the model, as their own texts have it."""
        causes: list[dict[str, Any]] = []
        for each in [x for x in self._concerns.listed() if x.kind in OF_THE_MODEL][:_MOST_COMPARED]:
            found = self._comparison(each, row)
            if found and found.causes and each.kind != "segment" and not causes:
                causes += found.causes
            elif each.kind == "segment" or not causes:
                text, label = self._text(each, found).removesuffix("."), each.group_and_label[1]
                causes.append({"text": text, "label": label, "began_time": each.began_time})
        return causes

    def _explains(self, other: TrackedConcern, concern: TrackedConcern, worst: Slice) -> bool:
        """`worst` is the first cause of the concern, if that is a drop."""
        if other.kind in OF_QUALITY and (concern.is_of_a_class or concern.kind == "changed"):
            return True
        if self._concerns.is_of_predictions(concern):
            return other.kind in OF_THE_MODEL and other.kind != "segment"
        if other.kind == "new_topic" and concern.is_a_change:
            return True
        if other.kind == "segment" and other.group_and_label == worst:
            return True
        return other.covers(concern) or {other.kind, concern.kind} <= {*OF_QUALITY}

    def _incident_for(
        self, concern: TrackedConcern, active: list[TrackedConcern], row: int
    ) -> Incident | None:
        by_id, worst = {each.id: each for each in self.state.open}, _EVERYTHING
        if by_id and concern.kind in OF_QUALITY and (found := self._comparison(concern, row)):
            worst = next(((x["group"], x["label"]) for x in found.causes), worst)
        for each in active:
            if each.incident in by_id and self._explains(each, concern, worst):
                return by_id[each.incident]
        # A drop in the whole stream is never left to the incident of one slice.
        is_everywhere = concern.kind in OF_QUALITY and worst == _EVERYTHING
        for incident in self.state.open:
            first = incident.concern
            is_together = abs(first.began - concern.details.began) <= _TOGETHER
            is_graver = _rank(concern.kind) < _rank(first.kind)
            if is_together and not is_graver and not (is_everywhere and first.kind == "segment"):
                return incident
        return None

    def _opened(self, concern: TrackedConcern, row: int, time: float) -> Event:
        worded = replace(self._worded(concern, self._comparison(concern, row)), examples=None)
        return Event(kind="opened", text=worded.text, row=row, time=time, concern=worded)

    def _worsened(
        self, concern: TrackedConcern, start: int, row: int, time: float, time_of: Dating
    ) -> Event:
        details = replace(concern.details, began=start, worsened=None)
        event = self._opened(
            replace(concern, details=details, began_time=time_of(start)), row, time
        )
        return replace(event, text=f"It has got worse. {event.text}")

    def _open(
        self, active: list[TrackedConcern], row: int, time: float, time_of: Dating
    ) -> list[Event]:
        state, events = self.state, []
        for each in active:
            start = each.details.worsened or each.details.began
            incident = next((x for x in state.open if x.id == each.incident), None)
            if not (incident := incident or self._incident_for(each, active, row)):
                events.append(event := self._opened(each, row, time))
                assert event.concern is not None
                state.last_id += 1
                subject = subject_of(each, self._settings)
                state.open.append(incident := Incident(state.last_id, event.concern, subject, row))
                if each.kind in OF_THE_MODEL:
                    state.incidents.add(IncidentSpan(each.details.began, row, None, incident.id))
            elif each.kind in OF_QUALITY and start > incident.reported_at:
                events.append(self._worsened(each, start, row, time, time_of))
                incident.reported_at = row
            each.incident = incident.id
        return events

    def _resolve(self, active: list[TrackedConcern], row: int, time: float) -> list[Event]:
        state, events = self.state, []
        for incident in list(state.open):
            first = incident.concern
            ranks = [_rank(x.kind) for x in active if x.incident == incident.id]
            if ranks and min(ranks) <= _rank(first.kind):
                incident.ends_at = None
                continue
            state.incidents.end(incident.id, row)
            incident.ends_at = incident.ends_at or row + _ROWS_OF_GRACE
            if not ranks or row >= incident.ends_at:
                state.open.remove(incident)
                seconds = None if first.began_time is None else time - first.began_time
                text = resolved_text(incident.subject, row - first.began + 1, seconds)
                events.append(Event(kind="resolved", text=text, row=row, time=time, concern=first))
        return events

    def next_deadline(self) -> int | None:
        rows = self._concerns.next_review(), *(each.ends_at for each in self.state.open)
        return min(filter(None, rows), default=None)

    def settle(self, row: int, time: float, time_of: Dating) -> list[Event]:
        """Once all the findings of a row are in."""
        self._concerns.review(row)
        active = self._concerns.active()
        return [*self._resolve(active, row, time), *self._open(active, row, time, time_of)]


def verdict_of(
    concerns: Sequence[Concern], waits_for: str | None, *, is_measured: bool, has_ended: bool
) -> dict[str, Any]:
    concerns = sorted(concerns, key=lambda concern: CONCERNS.index(concern.kind))
    if concerns:
        state, text = "attention", f"Needs a look. {concerns[0].text}"
    elif waits_for:
        state = "learning"
        verb = "would have needed" if has_ended else "is waiting for"
        text = f"Too little data to judge. The monitor {verb} {waits_for}."
    elif not is_measured:
        state = "unmeasured"
        text = (
            "No drift was found. "
            "The model's quality is not measured, as the stream has no labels or features."
        )
    else:
        state = "ok"
        text = "All was well when the source ended" if has_ended else "All is well"
        text += ". The model is better than chance, and its score is at its baseline."
    return {"state": state, "text": text, "concerns": as_plain(concerns)}
