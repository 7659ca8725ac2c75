"""Plans the readings of a stream's curves, and gives them to its history and its rules."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from incremental_info._data.types import Array, Integers, State
from incremental_info._reports.history import History
from incremental_info._reports.text import in_words, printable
from incremental_info._state.structs import from_state, to_state
from incremental_info._stream.curve import CLUSTER_ENTROPY, FEATURES, SILENCE, Curve, Gauge
from incremental_info._stream.findings import WarningFinding
from incremental_info._stream.intake.clock import now
from incremental_info._stream.record.events import Event
from incremental_info._stream.record.rules import FEWEST_SAMPLES, RuleReadings, RuleState, RuleTimer
from incremental_info._stream.settings import Settings
from incremental_info._stream.timeline import Readings, Timeline

# A rule on a curve that costs more than O(1) is checked this often, in rows and in event time.
_ROWS_APART, _TIME_APART = 20, 10**7
# The stream stops for its gauges every so many rows, and so many times within a rule's `for`.
_GAUGE_ROWS_APART, _GAUGE_READINGS_A_LENGTH = 200, 4
# A window that stays too small for so many rows is taken to be so for good.
_ROWS_STARVED = 200


def _is_costly(curve: Curve) -> bool:
    return curve.column is not None or bool(curve.definition and curve.definition.is_costly)


def _meaning(curve: Curve, settings: Settings) -> tuple[Hashable, float]:
    """All else that defines the curve, and the nats in its unit."""
    if curve.measure == FEATURES.measure:
        return settings.features, 1
    option = "base" if curve == CLUSTER_ENTROPY else curve.definition and curve.definition.option
    kinds = None if curve.column is None else settings.kinds_of(curve.column)
    if option == "base":
        return kinds, settings.nats_per_unit
    return settings.options[option] if option else kinds, 1


class Recorder:
    """Owns the history and the timers of the rules."""

    def __init__(self, settings: Settings, curves: Sequence[Curve]) -> None:
        self._settings, self.curves = settings, list(dict.fromkeys(curves))
        self.history = History([curve.text for curve in self.curves], settings.window)
        self.timers = [RuleTimer(x, RuleState(), settings.nats_per_unit) for x in settings.rules]
        self._on_gauges = [each for each in self.timers if each.rule.curve.is_gauge]
        self._on_rows = [
            x for x in self.timers if x.rule.curve != SILENCE and x not in self._on_gauges
        ]
        # Those that were firing when the state was saved, and have been dropped since.
        self._dropped: list[RuleTimer] = []
        self._first_clock: int | None = None
        lengths = [x.rule.length for x in self._on_gauges if x.rule.is_timed and x.rule.length]
        self._gauge_tick = max(_TIME_APART, min(lengths, default=2**62) // _GAUGE_READINGS_A_LENGTH)

    def rows_until_gauges(
        self, rows_before: int, clocks: Integers, clock_before: int | None
    ) -> int | None:
        """How many of the next rows come up to the next reading of the gauges, if there is one."""
        if not self._on_gauges:
            return None
        due = _GAUGE_ROWS_APART - rows_before % _GAUGE_ROWS_APART
        tick = (int(clocks[0]) if clock_before is None else clock_before) // self._gauge_tick
        return min(due, int(clocks[:due].searchsorted((tick + 1) * self._gauge_tick)) + 1)

    def read_gauges(self, timeline: Timeline, read: Callable[[Curve], Gauge]) -> list[Event]:
        """At the timeline's last row."""
        moment = timeline.last_row, int(timeline.clocks[-1]), timeline.shift
        return [
            x for each in self._on_gauges for x in each.see_gauge(read(each.rule.curve), *moment)
        ]

    def plan(self, timeline: Timeline, clock_before: int | None) -> None:
        """The timeline goes to `take` once the parts have filled its readings in."""
        rows_before, count = timeline.rows_before, len(timeline.clocks)
        clocks = timeline.clocks - timeline.shift if timeline.has_times else None
        self._plan = self.history.plan(rows_before, count, clocks)
        self._values = np.full((len(self.curves), len(self._plan.stops)), np.nan)
        timeline.readings.append(
            Readings(self._plan.stops, dict(zip(self.curves, self._values, strict=True)))
        )
        if self._on_rows:
            every_row = np.arange(1, count + 1)
            is_due = (rows_before + every_row) % _ROWS_APART == 0
            if clocks is not None:
                ticks = np.append(clocks[0] if clock_before is None else clock_before, clocks)
                is_due |= np.diff(ticks // _TIME_APART) > 0
            some_rows, curves = every_row[is_due], [each.rule.curve for each in self._on_rows]
            timeline.readings += [
                Readings.of(x, some_rows if _is_costly(x) else every_row) for x in curves
            ]

    def _readings_until_starved(self, curve: Curve) -> int:
        span = self._settings.span
        if span is None or span.timed:
            return _ROWS_STARVED // (_ROWS_APART if _is_costly(curve) else 1)
        most = span.length / (1 if span.kind == "sliding" else math.log(2))
        return 1 if most < FEWEST_SAMPLES else 2**62 if span.kind == "sliding" else _ROWS_STARVED

    def _warning(self, timers: Sequence[RuleTimer]) -> str | None:
        rules = [f'"{printable(each.rule.text, 300)}"' for each in timers]
        subject = f"the rule{'s' * (len(rules) > 1)} {in_words(rules or [''])}"
        text = f"{subject} cannot fire, as the window holds under {FEWEST_SAMPLES} rows: widen it"
        return text if rules else None

    def warning(self) -> str | None:
        return self._warning([each for each in self._on_rows if each.state.starved.is_on])

    def _starving(self, timeline: Timeline) -> Iterator[WarningFinding]:
        # A window that goes by time is small while it first fills.
        self._first_clock = (
            int(timeline.clocks[0]) if self._first_clock is None else self._first_clock
        )
        full_from = self._first_clock + (self._settings.period or 0)
        starved, turns = {each: each.state.starved.is_on for each in self._on_rows}, []
        for timer, (stops, _, samples) in zip(self._on_rows, timeline.readings[1:], strict=True):
            is_few = (samples > 0) & (samples < FEWEST_SAMPLES)
            limit = self._readings_until_starved(timer.rule.curve)
            is_few &= timer.rule.curve.needs_rows & (timeline.clocks[stops - 1] >= full_from)
            found = timer.state.starved.see(is_few, samples >= FEWEST_SAMPLES, limit)
            turns += [(int(stops[place]), timer, length > 0) for place, length in found]
        for stop, timer, is_starved in sorted(turns, key=lambda turn: turn[0]):
            starved[timer] = is_starved
            text = self._warning([each for each in starved if starved[each]])
            yield WarningFinding(timeline.rows_before + stop, "rule_cannot_fire", text)

    def take(
        self, timeline: Timeline, is_old: Array | None
    ) -> tuple[list[Event], list[WarningFinding]]:
        """After the rows in `is_old` no pair has been scored for long, so a score has no value."""
        if is_old is not None:
            are_scores = [curve.is_of_pairs for curve in self.curves]
            self._values[np.outer(are_scores, is_old[self._plan.stops - 1])] = np.nan
        self.history.add(self._plan, self._values)
        events: list[Event] = []
        for timer, (stops, curves, samples) in zip(
            self._on_rows, timeline.readings[1:], strict=True
        ):
            curve = timer.rule.curve
            values = np.where(
                (samples >= FEWEST_SAMPLES) | (not curve.needs_rows), curves[curve], np.nan
            )
            rows, clocks = timeline.rows_before + stops, timeline.clocks[stops - 1]
            readings = RuleReadings(values, samples, rows, clocks, timeline.shift)
            is_stale = is_old[stops - 1] if is_old is not None and curve.is_of_pairs else None
            events += timer.see(readings if is_stale is None else readings.take(~is_stale))
        return events, list(self._starving(timeline))

    def check_silence(
        self, seconds: float, in_this_run: float, row: int, time: float
    ) -> list[Event]:
        """Time while no monitor ran fires no rule, and a restart clears none.

        `time` is that of the stream, which in a replay is not that of the wall.
        """
        events, wall = list[Event](), now()
        for timer in self.timers:
            if timer.rule.curve == SILENCE:
                gauge: Gauge = {(): (seconds if timer.state.fired else in_this_run, np.inf)}
                events += timer.see_gauge(gauge, row, wall, wall - round(1e6 * time))
        return events

    def clear_dropped(self, row: int, time: float) -> list[Event]:
        dropped, self._dropped = self._dropped, []
        return [event for timer in dropped for event in timer.drop(row, time)]

    def to_state(self) -> State:
        rules = {timer.rule.text: to_state(timer.state) for timer in self.timers}
        return {
            "history": self.history.to_state(),
            "rules": rules,
            "first_clock": self._first_clock,
        }

    def restore(self, state: State, then: Settings) -> None:
        """A curve goes on if it means what it did under the settings `then`, in today's unit."""
        meanings = {x.text: (_meaning(x, then), _meaning(x, self._settings)) for x in self.curves}
        factors = {
            name: old[1] / new[1] for name, (old, new) in meanings.items() if old[0] == new[0]
        }
        self.history.restore(state["history"], factors)
        self._first_clock = from_state(int | None, state["first_clock"])  # type: ignore[arg-type]
        timers = {timer.rule.meaning: timer for timer in self.timers}
        for rule in (each for each in then.rules if each.text in state["rules"]):
            saved = from_state(RuleState, state["rules"][rule.text])
            if rule.meaning in timers:
                timers[rule.meaning].state = saved
            else:
                self._dropped.append(RuleTimer(rule, saved, then.nats_per_unit))
