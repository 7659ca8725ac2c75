"""A block's field as event times."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from incremental_info._core.base.arguments import microseconds
from incremental_info._data.samples import checked_times
from incremental_info._data.types import Array, Integers, State
from incremental_info._reading.arrays import as_floats, as_numpy, texts_of
from incremental_info._reading.blocks import Block, Notice, shown
from incremental_info._reports.text import DATE_RANGE

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

_YEAR_LAST = re.compile(r"(?<![\d/.:-])(\d{1,2})([/.-])(\d{1,2})\2(?:\d{4}|\d{2})(?!\d)")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?([eE][+-]?\d+)?")
# 20240131, perhaps with the hour and minute, and the second.
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)?)?(?:\.0*)?")
_NO_YEAR = datetime(1, 1, 1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The years 1982 to 2064, as a spreadsheet numbers its days.
_DAY_NUMBERS = range(30_000, 60_000)
# Every change of a zone's offset falls on a quarter of an hour.
_QUARTER = 900 * 10**6


class TimeFormat(NamedTuple):
    """What the user has said of the times."""

    date_order: str | None = None
    unit: str | None = None
    zone: str | None = None


def _checked_seconds(seconds: float) -> float:
    try:
        microseconds(seconds)
    except ValueError:
        raise ValueError(
            f"the time {seconds:.0f} s is outside the years 1 to 9999: if it is in milliseconds, "
            "pass --time-unit ms, or else us or ns"
        ) from None
    return seconds


class _Parsed(NamedTuple):
    """For each distinct value."""

    times: Integers
    # Whether it came without an offset, and so was taken for UTC.
    is_naive: Array
    problems: dict[int, str]


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(f"the zone {name} is ambiguous")
    return offset


def _compact_date(text: str) -> datetime | None:
    try:
        match = _COMPACT.fullmatch(text)
        return match and datetime(*(int(part or 0) for part in match.groups()))  # type: ignore[arg-type]
    except ValueError:
        return None


def _is_ambiguous(match: re.Match[str] | None) -> bool:
    return match is not None and 12 >= int(match[1]) != int(match[3]) <= 12


class TimeReader:
    """Remembers whether a stream writes the day or the month first, and what its numbers are."""

    def __init__(self, time_format: TimeFormat, notice: Notice) -> None:
        self._date_order = self._given_order = time_format.date_order
        self._unit = time_format.unit
        self._zone = ZoneInfo(time_format.zone) if time_format.zone else None
        self._notice = notice
        # Whether numbers are dates, such as 20240131. The stream's first time decides.
        self._numbers_are_dates: bool | None = False if self._unit else None
        self._latest = 0

    def is_in_doubt(self, block: Block, name: str) -> bool:
        if self._date_order or self._all_at_once(block, name):
            return False
        texts = texts_of(block.fields[name].values)
        self._settle_order(texts)
        return not self._date_order and any(
            _is_ambiguous(_YEAR_LAST.search(x or "")) for x in texts
        )

    def read(self, block: Block, name: str) -> tuple[Integers, dict[int, str]]:
        """Microseconds since 1970 for each row, and what is wrong with some values, by code."""
        codes, values = block.fields[name]
        parsed = self._all_at_once(block, name) or self._one_by_one(values)
        times = parsed.times[codes]
        if self._zone and (places := np.flatnonzero(parsed.is_naive[codes])).size:
            times[places] = self._from_local(times[places], self._zone)
        return times, parsed.problems

    def _from_local(self, local: Integers, zone: ZoneInfo) -> Integers:
        """An hour that the clocks repeat is taken as the one nearer to the row before."""
        quarters, which = np.unique(local // _QUARTER, return_inverse=True)
        moments = [_EPOCH + timedelta(microseconds=n * _QUARTER) for n in quarters.tolist()]
        offsets = [
            [moment.replace(tzinfo=zone, fold=fold).utcoffset() for moment in moments]
            for fold in (0, 1)
        ]
        times, second = local - np.array(offsets, "timedelta64[us]").astype(np.int64)[:, which]
        for place in np.flatnonzero(second > times).tolist():
            before = times[place - 1] if place else self._latest
            if second[place] - before <= abs(times[place] - before):
                times[place] = second[place]
        self._latest = int(times[-1])
        return times.clip(*DATE_RANGE)  # type: ignore[no-any-return]

    def _judge_numbers(self, block: Block, name: str) -> None:
        codes, values = block.fields[name]
        texts = (texts_of(values.slice(code, 1))[0] for code in map(int, codes))
        if (first := next(filter(None, texts), None)) is None:
            return
        self._numbers_are_dates = _compact_date(first) is not None
        start = f"the times in column {shown(name)}, such as {first}, are read as"
        if self._numbers_are_dates:
            self._notice(f"{start} dates; if they count seconds, pass --time-unit s")
        elif _NUMBER.fullmatch(first) and float(first.replace(",", ".")) // 1 in _DAY_NUMBERS:
            self._notice(
                f"{start} seconds, but look like a spreadsheet's day numbers; if they are, "
                "format them as dates and save again"
            )

    def _all_at_once(self, block: Block, name: str) -> _Parsed | None:
        """The times, if they are all epoch numbers, all ISO 8601 alike or all typed, and valid."""
        if self._numbers_are_dates is None:
            self._judge_numbers(block, name)
        if (name, "times") not in block.parsed:
            block.parsed[name, "times"] = self._cast(block.fields[name].values)
        return block.parsed[name, "times"]  # type: ignore[no-any-return]

    def _cast(self, values: Any) -> _Parsed | None:
        if values.null_count or not len(values) or self._numbers_are_dates:
            return None
        try:
            if (numbers := as_floats(values)) is not None:
                times = checked_times(numbers / PER_SECOND[self._unit or "s"], len(numbers))
                return _Parsed(times, np.zeros(len(times), bool), {})
        except ValueError:
            return None
        for zone in (None, "UTC"):
            try:
                stamps = values.cast(pa.timestamp("us", zone), safe=False)
                counts = as_numpy(stamps.view(pa.int64()))
                times = checked_times(counts.view("datetime64[us]"), len(counts))
            except (pa.ArrowException, ValueError):
                continue
            is_naive = not (zone or getattr(values.type, "tz", None))
            return _Parsed(times, np.full(len(times), is_naive), {})
        return None

    def _one_by_one(self, values: Any) -> _Parsed:
        texts = texts_of(values)
        self._settle_order(texts)
        parsed = _Parsed(np.zeros(len(texts), np.int64), np.zeros(len(texts), bool), {})
        for code, text in enumerate(texts):
            try:
                moment = self._parse(text)
                parsed.times[code] = microseconds(moment)
                parsed.is_naive[code] = isinstance(moment, datetime) and not moment.tzinfo
            except ValueError as error:
                parsed.problems[code] = str(error)
        return parsed

    def _settle_order(self, texts: list[str | None]) -> None:
        for text in texts:
            if self._date_order is None and (match := _YEAR_LAST.search(text or "")):
                first, second = int(match[1]), int(match[3])
                if (first > 12) != (second > 12):
                    self._date_order = "dmy" if first > 12 else "mdy"

    def _parse(self, text: str | None) -> datetime | float:
        if text is None:
            raise ValueError("the time is missing: fill it in, or remove the row")
        if _NUMBER.fullmatch(text):
            if not self._numbers_are_dates:
                return _checked_seconds(
                    float(text.replace(",", ".")) / PER_SECOND[self._unit or "s"]
                )
            if moment := _compact_date(text):
                return moment
            raise ValueError(
                f"{shown(text)} is not a date as the first time was: mend it, or pass "
                "--time-unit s if the times count seconds"
            )
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return self._parse_spelled_out(text)

    def _parse_spelled_out(self, text: str) -> datetime:
        from dateutil import parser

        year_last = _YEAR_LAST.search(text)
        if year_last and not self._date_order and _is_ambiguous(year_last):
            raise ValueError(
                f"the date {shown(year_last[0])} is ambiguous, as the day or the month may come "
                "first: pass --date-order dmy or --date-order mdy"
            )
        day_first = year_last is not None and self._date_order == "dmy"
        if year_last and int(year_last[3 if day_first else 1]) > 12:
            raise ValueError(
                f"{shown(text)} is not a date in the order {self._date_order or 'mdy'}"
            )
        try:
            moment = parser.parse(text[:100], default=_NO_YEAR, dayfirst=day_first, tzinfos=_zone)
            moment.utcoffset()  # Raises if it is impossible.
        except (ValueError, OverflowError):
            moment = _NO_YEAR
        if moment.year == _NO_YEAR.year:
            raise ValueError(
                f"{shown(text)} is not a time: write it as 2024-01-31T12:00:00+01:00, with or "
                "without the offset, or as epoch seconds"
            )
        return moment

    def to_state(self) -> State:
        return {
            "date_order": self._date_order,
            "numbers_are_dates": self._numbers_are_dates,
            "latest": self._latest,
        }

    def restore(self, state: State) -> None:
        """What the user says now comes before what was learned then."""
        self._date_order, self._latest = self._given_order or state["date_order"], state["latest"]
        if not self._unit:
            self._numbers_are_dates = state["numbers_are_dates"]
