"""The log of alarms, and when each is reported. One that is unreported is never dropped."""

from collections.abc import Callable, Iterable

from msgspec import Struct, field
from msgspec.structs import replace

from incremental_info._stream.alarms.sentence import alarm_text
from incremental_info._stream.findings import Alarm, AlarmFinding, NumberingFinding
from incremental_info._stream.settings import PAIRS, Settings

_MOST_KEPT = 200
# Two alarms are about one change if their estimates of its start are this many rows apart at most.
_SAME_CHANGE = 500
# The rows that an alarm on the predictions waits for a verdict on the pairs, at most.
_LONGEST_WAIT = 20_000

# Gives a row's time in epoch seconds, or None in a stream without times.
Dating = Callable[[int], float | None]


class AlarmState(Struct):
    """The latest alarms, and those of them that have yet to be reported."""

    counts: dict[str, int] = field(default_factory=dict)
    alarms: dict[int, Alarm] = field(default_factory=dict)
    # The id of each column's open alarm.
    open: dict[str, int] = field(default_factory=dict)
    # By id: None until it is ready, and then the row by which it is reported at the latest.
    unreported: dict[int, int | None] = field(default_factory=dict)
    # The new numberings that have been found: where each began, its old and new numbers, and
    # whether nothing else changed.
    renumberings: list[tuple[int, list[list[str]], bool]] = field(default_factory=list)


class AlarmLog:
    """Numbers the alarms, and holds each back until its diagnosis is known."""

    def __init__(self, settings: Settings, state: AlarmState) -> None:
        self._settings, self.state = settings, state

    def _is_of_the_same_change(self, alarm: Alarm, began: int) -> bool:
        is_near = alarm.began - _SAME_CHANGE <= began <= alarm.row + _SAME_CHANGE
        return is_near and alarm.column == self._settings.prediction

    def _worded(self, alarm: Alarm, others: Iterable[Alarm]) -> Alarm | None:
        """An alarm on the predictions shares what else is known of the same change.

        None if that on the pairs tells it all.
        """
        for began, numbers, is_exact in self.state.renumberings:
            if self._is_of_the_same_change(alarm, began):
                verdict = "renumbered" if is_exact else "changed"
                alarm = replace(alarm, verdict=verdict, renumbered=numbers, remark="")
        for cause in others if alarm.column == self._settings.prediction else ():
            if cause.column == PAIRS and self._is_of_the_same_change(alarm, cause.began):
                if cause.renumbered:
                    return None
                alarm = replace(alarm, ami_change=cause.ami_change)
        return replace(alarm, text=alarm.text or alarm_text(alarm, self._settings.zone))

    def hear(self, finding: NumberingFinding) -> None:
        if finding.renumbered:
            new = finding.began, finding.renumbered, finding.stage == "renumbered"
            known = [*self.state.renumberings, new]
            self.state.renumberings = known[-_MOST_KEPT:]

    def _updated(self, alarm: Alarm, time_of: Dating) -> Alarm:
        """A detector's view of its open alarm, with what the log has given that."""
        known = self.state.alarms[self.state.open[alarm.column]]
        began_time = known.began_time if alarm.began == known.began else time_of(alarm.began)
        kept = {"id": known.id, "row": known.row, "time": known.time, "began_time": began_time}
        return replace(alarm, **kept, remark=alarm.remark or known.remark)

    def take(self, finding: AlarmFinding, time: float, time_of: Dating) -> None:
        """`time` is the clock at the finding."""
        state, alarm = self.state, finding.alarm
        if finding.stage == "raised":
            state.counts[alarm.column] = state.counts.get(alarm.column, 0) + 1
            id = state.open[alarm.column] = sum(state.counts.values())
            began_time, state.unreported[id] = time_of(alarm.began), None
            state.alarms[id] = replace(
                alarm, id=id, row=finding.row, time=time, began_time=began_time
            )
            in_use = {*state.unreported, *state.open.values()}
            for old in [x for x in state.alarms if x <= id - _MOST_KEPT and x not in in_use]:
                del state.alarms[old]
        elif (id := state.open.get(alarm.column, 0)) in state.alarms:
            state.alarms[id] = self._updated(alarm, time_of)
            if state.unreported.get(id, 0) is None:
                state.unreported[id] = finding.row + _LONGEST_WAIT
            if finding.stage == "closed":
                del state.open[alarm.column]

    def next_deadline(self) -> int | None:
        return min(filter(None, self.state.unreported.values()), default=None)

    def due(self, row: int) -> list[Alarm]:
        """Those that can be reported now, which then count as reported."""
        state, found = self.state, []
        awaited = any(
            x is None and state.alarms[id].column == PAIRS for id, x in state.unreported.items()
        )
        for id, deadline in list(state.unreported.items()):
            waits = awaited and state.alarms[id].column == self._settings.prediction
            if deadline is not None and (row >= deadline or not waits):
                found.append(self._worded(state.alarms[id], state.alarms.values()))
                del state.unreported[id]
        return [*filter(None, found)]

    def listed(self, open_alarms: Iterable[Alarm], time_of: Dating) -> list[Alarm]:
        """The latest, with the open ones as their detectors see them now."""
        alarms = dict(self.state.alarms)
        for alarm in open_alarms:
            if self.state.open.get(alarm.column) in alarms:
                alarms[self.state.open[alarm.column]] = self._updated(alarm, time_of)
        return [*filter(None, (self._worded(x, alarms.values()) for x in alarms.values()))]

    def all_unreported(self, open_alarms: Iterable[Alarm], time_of: Dating) -> list[Alarm]:
        """For a source that has ended, and so will bring no more rows for a verdict."""
        unreported, self.state.unreported = self.state.unreported, {}
        return [alarm for alarm in self.listed(open_alarms, time_of) if alarm.id in unreported]

    def give_up_on(self, column: str, row: int) -> None:
        """Its open alarm is as ready as it will be, and is reported at the next row."""
        if self.state.unreported.get(id := self.state.open.pop(column, 0), 0) is None:
            self.state.unreported[id] = row + 1
