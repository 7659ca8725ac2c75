"""Offered rows in, admitted rows out."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from incremental_info._core.base.windowed import NEVER
from incremental_info._data.rows import MOST_WEIGHT, Rows, has_label
from incremental_info._data.types import Array, Integers, State
from incremental_info._reports.text import local_time
from incremental_info._state.structs import from_state, to_state
from incremental_info._stream.intake.clock import (
    Misdated,
    TimedRows,
    Watermark,
    WatermarkState,
    are_impossible,
    is_live,
)
from incremental_info._stream.intake.skips import MOST_SHOWN, PlaceOf, Problem, Skips, SkipState
from incremental_info._stream.settings import Settings

_LACKING = {
    True: Problem("empty_label", "it has no true label"),
    False: Problem("empty_label", "it has no prediction"),
}
# Stands for the code of a row that counts though its time is odd.
_COUNTS = ""


def _iso(moment: int) -> str:
    return local_time(moment, None).isoformat()


def _too_heavy(rows: Rows) -> dict[int, Problem]:
    if (weights := rows.weights) is None:
        return {}
    return {
        at: Problem("bad_weight", f"the weight {weights[at]:g} is above the monitor's limit of 1e9")
        for at in np.flatnonzero(weights > MOST_WEIGHT).tolist()
    }


def _lacking(rows: Rows, is_unusable: Array) -> dict[int, Problem]:
    places = np.flatnonzero(is_unusable)
    predicted = has_label(rows.pred)[places].tolist()
    return dict(zip(places.tolist(), map(_LACKING.__getitem__, predicted), strict=True))


class Admitted(NamedTuple):
    """Rows that have passed the checks, with the watermark after each."""

    # Their times are as they were given, or NEVER.
    rows: Rows
    # Which can be scored, now or once their other half has come.
    usable: Array
    clocks: Integers
    shift: int
    has_times: bool
    misdated: Misdated | None
    # For each row that was offered: whether it is among these; and why each was of no use.
    is_admitted: Array
    problems: Mapping[int, Problem]

    def take(self, part: slice) -> "Admitted":
        rows, usable, clocks = self.rows.take(part), self.usable[part], self.clocks[part]
        return self._replace(rows=rows, usable=usable, clocks=clocks)


class _Saved(Struct):
    clock: WatermarkState
    skips: SkipState
    held: State | None = None
    held_problems: list[tuple[int, str, str]] = field(default_factory=list)


class Gate:
    """Skips bad rows, and holds those whose time is still in doubt."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.clock, self.skips = Watermark(settings.period), Skips()
        # The rows from one that has leapt ahead, until later ones have decided on it.
        self._held: Rows | None = None
        self._held_problems: dict[int, Problem] = {}
        # For each row that is being screened: its number for `_place_of`, or -1.
        self._origins = np.empty(0, np.int64)
        self._place_of: PlaceOf | None = None

    @property
    def held(self) -> int:
        return self._held.length if self._held else 0

    def holds_a_live_row(self) -> bool:
        held = self._held
        return held is not None and held.times is not None and is_live(int(held.times[0]))

    def _usable(self, rows: Rows) -> Array:
        predicted = has_label(rows.pred)
        if not self._settings.labelled:
            return predicted
        labelled = has_label(rows.true)
        usable: Array = predicted & labelled
        if rows.ids is not None and not usable.all():
            halves = predicted | labelled
            for name in self._settings.challengers:
                halves |= rows.features[name].has_value()
            usable |= halves & has_label(rows.ids)
        return usable

    def _with_faults(
        self, rows: Rows, faults: Sequence[tuple[int, Problem]]
    ) -> tuple[Rows, dict[int, Problem]]:
        """Each unreadable row gets a blank one in its place. No bad row has a say in the time."""
        problems = {before + number: each for number, (before, each) in enumerate(faults)}
        if faults:
            places = np.insert(np.arange(rows.length), [x for x, _ in faults], rows.length)
            rows = Rows.chained([rows, Rows.blank(self._settings.extra_columns)]).take(places)
        if (too_heavy := _too_heavy(rows)) and rows.times is not None:
            (times := rows.times.copy())[list(too_heavy)] = NEVER
            rows = rows._replace(times=times)
        return rows, problems | too_heavy

    def certain_problems(self, rows: Rows) -> dict[int, Problem]:
        """Those that the rows will have whatever comes before and after them."""
        is_impossible = rows.times is not None and are_impossible(rows.times)
        impossible = np.flatnonzero(is_impossible).tolist()
        found = _lacking(rows, ~self._usable(rows)) | self._odd_times(rows, impossible)
        return found | _too_heavy(rows)

    def _odd_times(self, rows: Rows, places: list[int]) -> dict[int, Problem]:
        """Such a row is skipped where its time would decide something, or cannot be."""
        if not places or (rows := rows.take(np.array(places))).times is None:
            return {}
        matters = are_impossible(rows.times) | bool(self._settings.period)
        if self._settings.join_timeout.timed and rows.ids is not None:
            matters |= has_label(rows.ids)
        return {
            place: Problem(
                "bad_time" if is_skipped else _COUNTS,
                f"the time {_iso(moment)} is far ahead of the stream or the wall clock"
                + ", so its row counts at the stream's time" * (not is_skipped),
            )
            for place, moment, is_skipped in zip(places, rows.times.tolist(), matters, strict=True)
        }

    def _note(self, misdated: Misdated | None, problems: Mapping[int, Problem]) -> None:
        if misdated:
            which = "1 row" if misdated.rows == 1 else f"{misdated.rows:,} rows"
            text = f"{which} had a time near {_iso(misdated.example)}, far from all the others"
            self.skips.add_odd_times(misdated.rows, text)
        in_order = (problems[place] for place in sorted(problems))
        for counts, run in groupby(in_order, lambda problem: problem.code == _COUNTS):
            if counts:
                for problem in run:
                    self.skips.add_odd_times(1, problem.text)
            else:
                self.skips.add(list(run))

    def _placed(self, problems: dict[int, Problem], rows: int) -> dict[int, Problem]:
        """Of the next so many rows. Those that people may be shown get their line."""
        origins, self._origins, order = self._origins, self._origins[rows:], sorted(problems)
        for at in {*order[:MOST_SHOWN], *order[-MOST_SHOWN:]}:
            if self._place_of and origins[at] >= 0:
                code, text = problems[at]
                problems[at] = Problem(code, f"{self._place_of(int(origins[at]))}: {text}")
        return problems

    def _admitted(self, rows: Rows, stretch: TimedRows, problems: dict[int, Problem]) -> Admitted:
        odd = self._odd_times(rows, stretch.odd)
        problems |= {place: each for place, each in odd.items() if each.code != _COUNTS}
        is_admitted = np.ones(rows.length, bool)
        is_admitted[list(problems)] = False
        if odd and rows.times is not None:
            rows = rows._replace(times=rows.times.copy())
            rows.times[stretch.odd] = NEVER  # type: ignore[index]
        usable, clocks = self._usable(rows), stretch.clocks
        if not usable.all():
            problems |= _lacking(rows, is_admitted & ~usable)
        self._note(stretch.misdated, self._placed(odd | problems, rows.length))
        if not is_admitted.all():
            rows, usable, clocks = rows.where(is_admitted), usable[is_admitted], clocks[is_admitted]
        shift, has_times = self.clock.state.shift, self.clock.state.has_times
        return Admitted(
            rows, usable, clocks, shift, has_times, stretch.misdated, is_admitted, problems
        )

    def admit(
        self,
        rows: Rows,
        faults: Sequence[tuple[int, Problem]],
        arrival: int,
        place_of: PlaceOf | None = None,
    ) -> Iterator[Admitted]:
        """`faults` are the rows that could not be read, each after so many of the others."""
        self._place_of = place_of
        if place_of:
            places = np.insert(np.arange(rows.length), [x for x, _ in faults], -1)
            self._origins = np.append(np.full(self.held, -1), places)
        rows, problems = self._with_faults(rows, faults)
        if self._held:
            problems = self._held_problems | {self.held + at: x for at, x in problems.items()}
            rows = Rows.chained([self._held, rows])
        return self._screen(rows, problems, arrival, is_last=False)

    def release(self, arrival: int) -> Iterator[Admitted]:
        """Decide on the rows that are held, without waiting for more."""
        self._place_of = None
        if self._held:
            yield from self._screen(self._held, self._held_problems, arrival, is_last=True)

    def _screen(
        self, rows: Rows, problems: dict[int, Problem], arrival: int, *, is_last: bool
    ) -> Iterator[Admitted]:
        self._held, self._held_problems = None, {}
        while rows.length:
            stretch = self.clock.take(rows.times, rows.length, arrival, is_last=is_last)
            if (size := len(stretch.clocks)) == rows.length:
                yield self._admitted(rows, stretch, dict(problems))
                return
            if not size:
                # A copy, as the caller may reuse its arrays.
                self._held, self._held_problems = rows.take(np.arange(rows.length)), problems
                return
            own = {place: each for place, each in problems.items() if place < size}
            yield self._admitted(rows.take(slice(size)), stretch, own)
            rows = rows.take(slice(size, None))
            problems = {place - size: each for place, each in problems.items() if place >= size}

    def to_state(self) -> State:
        problems = [(place, *each) for place, each in self._held_problems.items()]
        saved = _Saved(self.clock.state, self.skips.state, None, problems)
        return {**to_state(saved), "held": self._held and self._held.to_state()}

    def restore(self, state: State) -> None:
        saved = from_state(_Saved, state)
        self.clock.state, self.skips.state = saved.clock, saved.skips
        self._held = (
            saved.held and Rows.from_state(saved.held, self._settings.extra_columns)
        ) or None
        self._held_problems = {place: Problem(*each) for place, *each in saved.held_problems}
        self.clock.resume()
