"""The watermark: the one clock of windows, rules, joins and history.

It is the newest time that is believed. A jump ahead by more than the window is put to a vote of
the rows that follow: each supports the end of the jump that it is nearer to, unless it was too late
even before the jump. The jump is undone if it is outvoted before its lead has reached 10,000 rows,
and nothing else ever moves the watermark back.

Windows cannot go back, so they run on monotonic time: the rows' own time plus a shift, which grows
with each jump that is undone.
"""

import time
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from incremental_info._core.base.windowed import NEVER
from incremental_info._data.types import Array, Integers

_SECOND = 10**6
_MINUTE, _HOUR, _DAY = 60 * _SECOND, 3_600 * _SECOND, 86_400 * _SECOND
_LIVE_WITHIN, _CLOCK_SKEW = _MINUTE, 5 * _MINUTE
# A step is a jump only if it is over twice what this many rows took. A long jump is held until it
# has a lead of this many rows, and it takes as many to undo one.
_WITNESSES = 20
_LONGEST_HOLD = 4 * _WITNESSES
_FINAL_LEAD, _MOST_OPEN_JUMPS = 10_000, 10
# Without a window by time, a shorter jump does too little harm to be undone.
_SHORTEST_TO_UNDO = 30 * _MINUTE
# So few first rows, so long before all the rest, are from a clock that had not been set.
_FEW_FIRST_ROWS, _LONG_BEFORE = 1000, 300 * _DAY
# When no more rows will vote, a jump gets the benefit of the doubt up to this length.
_PLAUSIBLE = 30 * _DAY


def now() -> int:
    return time.time_ns() // 1000


def is_live(moment: int) -> bool:
    return abs(now() - moment) < _LIVE_WITHIN


def are_impossible(times: Integers) -> Array:
    """A stream that is ahead from its start, as in another zone, may stay so up to a day."""
    return times > now() + _DAY


class Misdated(NamedTuple):
    """Rows that were believed, and then outvoted."""

    rows: int
    example: int
    # The history is wrong from this time on.
    since: int


class TimedRows(NamedTuple):
    """The first of some rows, up to where the clock jumps or a vote is open."""

    # After each row, in the rows' own time.
    clocks: Integers
    # The places of the rows whose time is not believed.
    odd: list[int]
    # What the first of these rows showed of earlier ones.
    misdated: Misdated | None = None


class Jump(Struct):
    """One that can still be undone."""

    # The watermark before it, and the time before which a row is against it.
    origin: int
    border: int
    support: int = 0
    against: int = 0
    # The stream's first row is a jump from nowhere, which only the next few rows can undo.
    is_start: bool = False


class WatermarkState(Struct):
    """The latest times, and the time jumps that can still be undone."""

    has_times: bool = False
    # The clock after each of the latest rows. Until one has had a time, the latest arrival.
    latest: list[int] = field(default_factory=list)
    shift: int = 0
    # Since the first time.
    rows: int = 0
    jumps: list[Jump] = field(default_factory=list)
    # How far behind the wall clock the stream ran, if it has ever been live.
    lag: int | None = None


class Watermark:
    """Decides which event times are believed."""

    def __init__(self, period: int | None) -> None:
        """`period` is the length of a window by time."""
        self.state = WatermarkState()
        # A longer jump is held for its votes. A shorter one is taken at once.
        self._far = max((period or 0) + 1, _HOUR)
        self._far_at_first = max(period or 0, _CLOCK_SKEW)
        self._shortest_to_undo = period or _SHORTEST_TO_UNDO

    @property
    def time(self) -> int | None:
        return self.state.latest[-1] if self.state.latest else None

    @property
    def event_time(self) -> int | None:
        return self.time if self.state.has_times else None

    def _set(self, moment: int) -> None:
        """Monotonic time stays where it is."""
        self.state.shift += 0 if self.time is None else self.time - moment
        self.state.latest = [moment]

    def _start(self, moment: int) -> None:
        self._set(moment)
        self.state.has_times = True

    def _pass(self, clocks: Integers) -> Integers:
        state = self.state
        state.latest = [*state.latest, *clocks[-_WITNESSES - 1 :].tolist()][-_WITNESSES - 1 :]
        state.rows += len(clocks)
        return clocks

    def _vote(self, jump: Jump, times: Integers) -> tuple[int, Jump | None]:
        """How many of these rows come before one that undoes the jump, and the jump after those.

        It is None once it is final.
        """
        is_in_time = (times != NEVER) & (times + self._shortest_to_undo >= jump.origin)
        is_against = is_in_time & (times < jump.border)
        support = np.append(jump.support, times >= jump.border).cumsum()
        against = np.append(jump.against, is_against).cumsum()
        if jump.is_start:
            is_undone, is_final = is_against & (against >= support)[1:], support > _WITNESSES // 2
        else:
            is_undone = ((against > support) & (against >= _WITNESSES))[1:]
            is_final = support - against >= _FINAL_LEAD
        count = int(np.append(is_undone, True).argmax())
        if is_final[: count + 1].any():
            return len(times), None
        return count, replace(jump, support=int(support[count]), against=int(against[count]))

    def _count_votes(self, times: Integers) -> int:
        """How many of these rows come before one that undoes a jump, which is then the last."""
        jumps = self.state.jumps
        votes = [self._vote(each, times) for each in jumps]
        counts = [count for count, _ in votes]
        if (fewest := min(counts, default=len(times))) < len(times):
            votes = [self._vote(each, times[:fewest]) for each in jumps[: counts.index(fewest) + 1]]
        self.state.jumps = [jump for _, jump in votes if jump]
        return fewest

    def _calm_run(self, times: Integers) -> tuple[Integers, bool]:
        """Pass the first rows that call for no decision, and tell if the next is a return."""
        latest = self.state.latest
        past = [latest[0]] * (_WITNESSES + 1 - len(latest)) + latest
        clocks = np.maximum.accumulate(np.concatenate([past, times]))
        before, is_stop = clocks[_WITNESSES:-1], self._are_future(times, clocks[_WITNESSES:-1])
        if len(steps := np.flatnonzero(times - before > _MINUTE)):
            is_stop[steps] |= times[steps] - before[steps] > 2 * (before[steps] - clocks[steps])
        stop = int(is_stop.argmax()) if is_stop.any() else len(times)
        length = self._count_votes(times[:stop])
        return self._pass(clocks[_WITNESSES + 1 :][:length]), length < stop

    def _are_future(self, times: Integers, before: Integers | int) -> Array:
        if times.max() <= (limit := now() + _CLOCK_SKEW):
            return np.zeros(len(times), bool)
        overtakes = (before <= limit) & (times > np.maximum(limit, before + _CLOCK_SKEW))
        return np.asarray(overtakes | are_impossible(times))

    def _is_carried(self, times: Integers, clock: int, *, is_last: bool) -> bool | None:
        """Whether the first of these rows is to be believed; None while the vote is open."""
        moment, times = int(times[0]), times[:_LONGEST_HOLD]
        if self._are_future(times[:1], clock)[0]:
            return False
        if moment - clock < self._far or (self.state.lag is not None and is_live(moment)):
            return True
        lead = np.cumsum(np.where(times > (clock + moment) // 2, 1, -1) * (times != NEVER))
        if (is_over := (lead <= 0) | (lead >= min(_WITNESSES, self.state.rows))).any():
            return bool(lead[is_over.argmax()] > 0)
        if len(times) == _LONGEST_HOLD:
            return bool(lead[-1] > 1)
        return (moment - clock < _PLAUSIBLE or is_live(moment)) if is_last else None

    def _put_to_the_vote(self, origin: int, moment: int) -> None:
        state = self.state
        if moment - origin > self._shortest_to_undo:
            state.jumps = [*state.jumps, Jump(origin, (origin + moment) // 2)][-_MOST_OPEN_JUMPS:]
        for jump in state.jumps:
            jump.support += moment >= jump.border

    def _return_to(self, moment: int) -> Misdated:
        jump, clock = self.state.jumps.pop(), self.state.latest[-1]
        self._set(moment := max(moment, jump.origin))
        if not jump.is_start:  # The row that has tipped the vote may be ahead too.
            self._put_to_the_vote(jump.origin, moment)
        return Misdated(jump.support, clock, moment + 1)

    def _jump_to(self, moment: int) -> Misdated | None:
        state, clock = self.state, self.state.latest[-1]
        self._put_to_the_vote(clock, moment)
        if moment - clock < _LONG_BEFORE or state.rows > _FEW_FIRST_ROWS:
            return None
        return Misdated(state.rows, clock, NEVER)

    def _follow(self, times: Integers, *, is_last: bool) -> TimedRows:
        parts, odd, misdated, done, size = [times[:0]], [], None, 0, len(times)
        while done < len(times):
            clocks, is_return = self._calm_run(ahead := times[done : done + size])
            parts.append(clocks)
            # Where decisions are many, looking at all the rest each time would cost too much.
            done, size = done + len(clocks), 4 * size if len(clocks) == len(ahead) else 64
            if len(clocks) == len(ahead):
                continue
            moment, clock = int(times[done]), self.state.latest[-1]
            is_carried = is_return or self._is_carried(times[done:], clock, is_last=is_last)
            is_jump = is_carried and (is_return or moment - clock >= _LONG_BEFORE)
            if is_carried is None or (is_jump and done):
                break
            if is_carried:
                misdated = (self._return_to if is_return else self._jump_to)(moment) or misdated
                # A return stops at the jump's origin, which may be after this row.
                clock = max(moment, self.state.latest[-1])
            else:
                odd.append(done)
            parts.append(self._pass(np.array([clock])))
            done += 1
        return TimedRows(np.concatenate(parts), odd, misdated)

    def take(self, times: Integers | None, count: int, arrival: int, *, is_last: bool) -> TimedRows:
        """As many of the rows as can be judged now. `is_last` says that no more will vote.

        Once a row has had a time, those without one stand at the clock.
        """
        state = self.state
        if not state.has_times:
            is_real = False if times is None else (times != NEVER) & ~are_impossible(times)
            if first := int(np.argmax(is_real)) if np.any(is_real) else count:
                self.move_to(arrival)
                odd = [] if times is None else np.flatnonzero(times[:first] != NEVER).tolist()
                return TimedRows(np.full(first, state.latest[-1]), odd)
            assert times is not None
            self._start(int(times[0]))
            state.jumps = [Jump(NEVER, int(times[0]) - self._far_at_first, is_start=True)]
        stretch = self._follow(np.full(count, NEVER) if times is None else times, is_last=is_last)
        if is_live(state.latest[-1]):
            state.lag = now() - state.latest[-1]
        return stretch

    def move_to(self, moment: int) -> None:
        latest = self.state.latest
        latest[-1:] = [max([moment, *latest[-1:]])]

    def advance(self, moment: int) -> None:
        """A time from the caller is an event time, though no row has had one, and is final."""
        if self.time is None:
            self._start(moment)
        self.state.jumps = []
        self.move_to(moment)

    def follow_the_wall(self) -> None:
        """Silence ages a live stream, and one that goes by arrival. A replay stands still."""
        if self.time is not None and (self.state.lag is not None or not self.state.has_times):
            self.move_to(now() - (self.state.lag or 0))

    def pause(self, span: int) -> None:
        """Rows could not come for so long, which must not age the window or the joins."""
        if self.state.lag is not None:
            self.state.lag += span
        elif self.time is not None and not self.state.has_times:
            self._set(self.time + span)

    def resume(self) -> None:
        """Rows that go by arrival could not come while no monitor ran."""
        if self.time is not None and not self.state.has_times:
            self._set(now())
