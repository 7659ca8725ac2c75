"""When a rule fires and clears."""

import math
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from incremental_info._data.types import Array, Floats, Integers
from incremental_info._reports.text import plain_key, printable
from incremental_info._stream.curve import SILENCE, Gauge
from incremental_info._stream.intake.triggers import RunTrigger
from incremental_info._stream.record.events import Event, RuleReading, as_plain
from incremental_info._stream.rule import Rule

FEWEST_SAMPLES = 30
# Without a `for`, noise would fire a rule again and again. So it then clears only when the value
# is back by this share of the threshold and, once it has cleared before, by so many noises.
_MARGIN, _NOISES = 0.1, (0, 3.5, 5)
# It also clears once it has been on the good side for this many rows.
_ROWS_WITHIN_MARGIN = 10_000
# A gap between readings pauses `for` if it is over this share of that, and so many times the usual.
_SHARE_OF_FOR, _TIMES_THE_USUAL = 0.25, 10
_MOST_OWNERS = 10_000


class Fired(Struct):
    """When a rule began to fire."""

    row: int
    time: float


class Pauses(Struct):
    """A gap is usual if one like it came just before, or since the value crossed the threshold."""

    # The latest reading's row or monotonic time, its side, and the gap before it.
    place: int | None = None
    is_beyond: bool = False
    gap: int = 0
    longest: int = 0
    total: int = 0

    def less_gaps(self, places: Integers, is_beyond: Array, length: int) -> Integers:
        gaps = np.diff(places, prepend=places[0] if self.place is None else self.place)
        runs = np.cumsum(np.diff(is_beyond, prepend=self.is_beyond))
        paused, run = np.zeros(len(places), np.int64), 0
        for at in np.flatnonzero(gaps > max(1, _SHARE_OF_FOR * length)).tolist():
            self.longest, run = self.longest * int(runs[at] == run), runs[at]
            if gaps[at] > _TIMES_THE_USUAL * max(self.longest, gaps[at - 1] if at else self.gap):
                paused[at] = gaps[at]
            self.longest = max(self.longest, int(gaps[at]))
        totals, self.longest = self.total + paused.cumsum(), self.longest * int(runs[-1] == run)
        self.place, self.is_beyond = int(places[-1]), bool(is_beyond[-1])
        self.gap, self.total = int(gaps[-1]), int(totals[-1])
        return places - totals  # type: ignore[no-any-return]


class Noise(Struct):
    """The standard deviation of a window's value, from the steps that it takes."""

    # The latest reading, and its row.
    value: float | None = None
    row: int = 0
    squares: float = 0.0
    rows: int = 0

    def after(self, values: Floats, rows: Integers, samples: Floats) -> Floats:
        values = np.nan_to_num(values, posinf=0)
        first = (values[0], rows[0]) if self.value is None else (self.value, self.row)
        steps, apart = np.diff(values, prepend=first[0]), np.diff(rows, prepend=first[1])
        squares = np.cumsum(np.append(self.squares, steps**2 * np.maximum(samples, apart) / 2))[1:]
        totals = self.rows + apart.cumsum()
        self.value, self.row = float(values[-1]), int(rows[-1])
        self.squares, self.rows = float(squares[-1]), int(totals[-1])
        return np.sqrt(squares / totals.clip(1))  # type: ignore[no-any-return]


class RuleState(Struct):
    """Whether a rule is firing, and for how long its value has been past the threshold."""

    fired: Fired | None = None
    value: float | None = None
    # The row or the monotonic time, less pauses, from which the readings have all spoken for a
    # change.
    since: int | None = None
    # The row of the first of them. While it fires, that which led to its firing.
    began: int = 0
    # The readings from a window with too few rows.
    starved: RunTrigger = field(default_factory=RunTrigger)
    pauses: Pauses = field(default_factory=Pauses)
    noise: Noise = field(default_factory=Noise)
    times_cleared: int = 0
    # For a rule on each group or challenger: those that have ever crossed the threshold.
    owners: "dict[Any, RuleState]" = field(default_factory=dict)


class RuleReadings(NamedTuple):
    """A rule's values at some rows, with the rows in the window behind each."""

    values: Floats
    samples: Floats
    rows: Integers
    clocks: Integers
    # Monotonic time less the time that people are shown.
    shift: int

    def take(self, places: Array) -> "RuleReadings":
        values, samples, rows, clocks, shift = self
        return RuleReadings(values[places], samples[places], rows[places], clocks[places], shift)


class RuleTimer:
    """Fires once its rule has held for long enough, and clears once it has not for as long."""

    def __init__(
        self, rule: Rule, state: RuleState, nats_per_unit: float, owner: tuple[Hashable, ...] = ()
    ) -> None:
        """`owner` may hold a group or a challenger."""
        self.rule, self.state, self._unit, self._owner = rule, state, nats_per_unit, owner
        low, high = rule.range_of_values(nats_per_unit)
        self._room = max(0, high - rule.threshold if rule.is_below else rule.threshold - low)
        self._least_margin = min(_MARGIN * abs(rule.threshold), self._room / 2) * bool(
            rule.curve.definition
        )

    def _excess(self, values: Any) -> Any:
        return (self.rule.threshold - values) * (1 if self.rule.is_below else -1)

    def _next_change(
        self, excess: Floats, noise: Floats, rows: Integers, places: Integers
    ) -> int | None:
        rule, state, is_firing = self.rule, self.state, self.state.fired is not None
        wants = excess <= 0 if is_firing else excess > 0
        starts = np.where(wants & ~np.append(False, wants[:-1]), np.arange(len(wants)), 0)
        starts, goes_on = np.maximum.accumulate(starts), np.logical_and.accumulate(wants)
        since, goes_on = places[starts], goes_on & (state.since is not None)
        since[goes_on] = state.since or 0
        is_due = wants & (places - since >= rule.length)
        if is_firing and not rule.length:
            noise = _NOISES[min(state.times_cleared, len(_NOISES) - 1)] * noise
            margins = noise.clip(max=0.95 * self._room).clip(self._least_margin)
            is_due &= (excess <= -margins) | (places - since >= _ROWS_WITHIN_MARGIN)
        found = int(is_due.argmax()) if is_due.any() else None
        if not (is_firing or goes_on[last := -1 if found is None else found]):
            state.began = int(rows[starts[last]])
        state.since = int(since[-1]) if wants[-1] and found is None else None
        return found

    def see(self, readings: RuleReadings) -> Iterator[Event]:
        """Its events at these readings, of which a NaN is passed over."""
        rule, state = self.rule, self.state
        if len(readings.values):
            state.value = None if math.isnan(last := readings.values[-1]) else float(last)
        if (is_unknown := np.isnan(readings.values)).all():
            return
        values, samples, rows, clocks, shift = (
            readings.take(~is_unknown) if is_unknown.any() else readings
        )
        places = clocks if rule.is_timed else rows
        excess = self._excess(values)
        noise = np.zeros(len(rows))
        if rule.curve != SILENCE and rule.length:
            places = state.pauses.less_gaps(places, excess > 0, rule.length)
        elif rule.curve != SILENCE and rule.curve.needs_rows:
            noise = state.noise.after(values, rows, samples)
        done, stretch = 0, 64
        while done < len(values):
            part = slice(done, done + stretch)
            if (
                found := self._next_change(excess[part], noise[part], rows[part], places[part])
            ) is None:
                done, stretch = done + stretch, 4 * stretch
                continue
            done, stretch = done + found + 1, 64
            moment = Fired(int(rows[done - 1]), (int(clocks[done - 1]) - shift) / 1e6)
            state.times_cleared += state.fired is not None
            state.fired = None if state.fired else moment
            yield self._event(float(values[done - 1]), moment)

    def see_gauge(self, gauge: Gauge, row: int, clock: int, shift: int) -> Iterator[Event]:
        state, needs_rows = self.state, self.rule.curve.needs_rows
        known = {
            owner: (
                math.nan if value is None or (needs_rows and rows < FEWEST_SAMPLES) else value,
                rows,
            )
            for owner, (value, rows) in gauge.items()
        }
        for owner, (value, samples) in sorted(known.items(), key=lambda each: repr(each[0])):
            if owner and self._excess(value) > 0 and len(state.owners) < _MOST_OWNERS:
                state.owners.setdefault(owner, RuleState())
            if not owner or owner in state.owners:
                timer = (
                    RuleTimer(self.rule, state.owners[owner], self._unit, owner) if owner else self
                )
                one: list[Array] = [np.array([each]) for each in (value, samples, row, clock)]
                yield from timer.see(RuleReadings(one[0], one[1], one[2], one[3], shift))
        values = (value for value, _ in known.values() if not math.isnan(value))
        state.value = max(values, key=self._excess, default=None)

    def firing(self) -> list["RuleTimer"]:
        """Itself, or those of its groups or challengers."""
        owned = [
            RuleTimer(self.rule, y, self._unit, x) for x, y in self.state.owners.items() if y.fired
        ]
        return [self] if self.state.fired else owned

    def drop(self, row: int, time: float) -> Iterator[Event]:
        for timer in self.firing():
            timer.state.fired = None
            event = timer._event(timer.state.value, Fired(row, time))
            event.text = f"{timer._subject()} has cleared, as it is no longer among the rules."
            yield event

    def _subject(self) -> str:
        whose = "".join(f" for {self.rule.curve.owners} {printable(x)}" for x in self._owner)
        return f'The rule "{printable(self.rule.text, 300)}"{whose}'

    def text(self, value: float | None) -> str:
        curve, words = self.rule.curve, "is firing" if self.state.fired else "has cleared"
        now = (
            "unknown"
            if value is None
            else f"{value:,.0f} s"
            if curve == SILENCE
            else f"{value:.3g}"
        )
        return f"{self._subject()} {words}: {printable(curve.text)} is {now}."

    def _event(self, value: float | None, moment: Fired) -> Event:
        rule, kind = self.rule, "firing" if self.state.fired else "cleared"
        reading = RuleReading(rule.text, rule.curve.text, rule.threshold, value)
        for owner in self._owner:
            setattr(reading, "group" if rule.curve.owners == "group" else "model", plain_key(owner))
        return Event(
            kind=kind, text=self.text(value), row=moment.row, time=moment.time, rule=reading
        )

    def summary(self) -> dict[str, Any]:
        state, firing = self.state, self.firing()
        is_pending = any(each.since is not None for each in (state, *state.owners.values()))
        found = {
            "text": self.rule.text,
            "name": self.rule.curve.text,
            "state": "firing" if firing else "pending" if is_pending else "ok",
            "value": state.value,
            "fired": as_plain(firing[0].state.fired if firing else None),
        }
        owners = [plain_key(owner) for each in firing for owner in each._owner]
        return found | {"firing_for": owners} if self.rule.curve.owners else found
