"""Takes what was found in the order of its rows, and makes the events of it."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby

from msgspec import Struct, field

from incremental_info._stream.alarms.log import AlarmLog, AlarmState, Dating
from incremental_info._stream.alarms.sentence import changes_of_clusters
from incremental_info._stream.findings import (
    Alarm,
    AlarmFinding,
    BaselineFinding,
    ConcernFinding,
    Details,
    Finding,
    GrowthFinding,
    NumberingFinding,
    VersionFinding,
    WarningFinding,
)
from incremental_info._stream.intake.clock import now
from incremental_info._stream.record.concerns import Concerns, ConcernState
from incremental_info._stream.record.descriptions import Descriptions
from incremental_info._stream.record.events import Event, WarningText
from incremental_info._stream.record.incidents import IncidentSpan
from incremental_info._stream.record.past import Past
from incremental_info._stream.record.row_times import RowTimes
from incremental_info._stream.record.sentences import worst_affected
from incremental_info._stream.record.verdict import Verdict, VerdictState
from incremental_info._stream.record.warnings import Warnings, WarningState
from incremental_info._stream.settings import PAIRS, Settings


class EmitterState(Struct):
    """All that decides which events are due."""

    alarms: AlarmState = field(default_factory=AlarmState)
    concerns: ConcernState = field(default_factory=ConcernState)
    verdict: VerdictState = field(default_factory=VerdictState)
    descriptions: Descriptions = field(default_factory=Descriptions)
    warnings: WarningState = field(default_factory=WarningState)
    # Only rows with times of their own are noted.
    times: RowTimes = field(default_factory=RowTimes)


_CHANGED = "The clusters changed"


class Emitter:
    """Turns findings into events."""

    def __init__(self, settings: Settings, state: EmitterState, past: Past) -> None:
        self._settings, self.state, self._past = settings, state, past
        self.alarms = AlarmLog(settings, state.alarms)
        self.concerns = Concerns(settings, state.concerns, past)
        self.verdict = Verdict(settings, state.verdict, self.concerns, past)
        self.warnings = Warnings(state.warnings)

    def dating(self, row: int) -> Dating:
        return partial(self.state.times.time_of, now=row)

    def time_at(self, row: int) -> float:
        """Where rows have no times, that of the wall clock."""
        time = self.state.times.time_of(row, row)
        return now() / 1e6 if time is None else time

    def _alarm_event(self, alarm: Alarm, row: int) -> Event:
        """Where the labels or the features show what changed, that may be a concern too."""
        is_new = alarm.column == self._settings.prediction and not self._settings.labelled
        is_new &= bool(alarm.born or alarm.died) and not self.state.concerns.is_growing
        if alarm.verdict != "renumbered" and (alarm.column == PAIRS or is_new):
            evidence = "; ".join(changes_of_clusters(alarm))
            details = Details(_CHANGED, alarm.began, alarm.began, evidence)
            details.remark = alarm.remark if alarm.born else ""
            self.concerns.propose_change(row, details, self.dating(row))
        return Event(kind="alarm", text=alarm.text, row=row, time=self.time_at(row), alarm=alarm)

    def settle(self, row: int) -> list[Event]:
        events = [self._alarm_event(alarm, row) for alarm in self.alarms.due(row)]
        return events + self.verdict.settle(row, self.time_at(row), self.dating(row))

    def _pass_deadlines(self, up_to: int) -> list[Event]:
        events: list[Event] = []
        while True:
            deadlines = filter(None, (self.alarms.next_deadline(), self.verdict.next_deadline()))
            if (row := min(deadlines, default=up_to + 1)) > up_to:
                return events
            events += self.settle(row)

    def warning_events(self, warning: WarningText | None, row: int) -> list[Event]:
        if warning is None:
            return []
        return [
            Event(
                kind="warning", text=warning.text, row=row, time=self.time_at(row), warning=warning
            )
        ]

    def _find_cause(self, alarm: Alarm, row: int) -> None:
        self._past.periods.split_at(alarm.began, row)
        found = self._past.compare(alarm.began, row, alarm.began)
        alarm.remark = worst_affected(found.causes if found else [])
        if alarm.remark:
            self._past.incidents.add(IncidentSpan(alarm.began, row, alarm.row))

    def _take(self, finding: Finding) -> list[Event]:
        row, state, time_of = finding.row, self.state.concerns, self.dating(finding.row)
        if isinstance(finding, AlarmFinding):
            if finding.stage == "closed" and finding.alarm.verdict == "changed":
                self._find_cause(finding.alarm, row)
            self.alarms.take(finding, self.time_at(row), time_of)
        elif isinstance(finding, ConcernFinding):
            self.concerns.take(finding, time_of)
        elif isinstance(finding, BaselineFinding):
            self._past.start_baseline(row, finding.since)
        elif isinstance(finding, NumberingFinding):
            state.is_in_doubt = finding.stage == "doubted"
            self.alarms.hear(finding)
            if finding.renumbered:
                self.state.descriptions.numbered_from = finding.began
        elif isinstance(finding, GrowthFinding):
            state.is_growing = finding.is_growing
        elif isinstance(finding, VersionFinding):
            version, began, time = finding.version, finding.began, self.time_at(row)
            self.state.descriptions.numbered_from = began
            details = Details(_CHANGED, began, began, version=version.name)
            self.concerns.propose_change(row, details, time_of)
            return [Event(kind="version", text=finding.text, row=row, time=time, version=version)]
        return []

    def emit(
        self, findings: Iterable[Finding], of_rules: Sequence[Event], last_row: int
    ) -> list[Event]:
        events, warnings = [], []
        for row, found in groupby(sorted(findings, key=lambda x: x.row), lambda x: x.row):
            events += self._pass_deadlines(row - 1)
            is_settled = True
            for each in found:
                if isinstance(each, WarningFinding):
                    warnings += self.warning_events(self.warnings.take(each), row)
                else:
                    events, is_settled = events + self._take(each), False
            events += [] if is_settled else self.settle(row)
        events += self._pass_deadlines(last_row)
        return sorted([*events, *of_rules, *warnings], key=lambda event: event.row)

    def last_events(self, open_alarms: Iterable[Alarm], row: int) -> list[Event]:
        """For a source that has ended: the alarms that still wait are reported as they stand."""
        unreported = self.alarms.all_unreported(open_alarms, self.dating(row))
        return [self._alarm_event(alarm, row) for alarm in unreported] + self.settle(row)

    def forget(self, column: str, row: int) -> None:
        """It is no longer watched."""
        self.alarms.give_up_on(column, row)
        self.concerns.take(ConcernFinding(row, "drift", column, None), self.dating(row))
