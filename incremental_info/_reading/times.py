"""A block's field as event times."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from incremental_info._core.base.arguments import microseconds
from incremental_info._data.samples import checked_times
from incremental_info._data.types import Array, Integers
from incremental_info._reading.arrays import as_floats, as_numpy, texts_of
from incremental_info._reading.blocks import Block, shown
from incremental_info._reading.values import report

_YEAR_LAST = re.compile(r"(?<![\d/.:-])(\d{1,2})([/.-])(\d{1,2})\2(?:\d{4}|\d{2})(?!\d)")
_NO_YEAR = datetime(1, 1, 1)
# The years 1982 to 2064, as a spreadsheet numbers its days.
_DAY_NUMBERS = range(30_000, 60_000)


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(f"the zone {name} is ambiguous")
    return offset


def _all_at_once(values: Any) -> Integers | None:
    """The times, if they are all epoch seconds, all ISO 8601 alike or all typed, and valid."""
    if values.null_count or not len(values):
        return None
    try:
        if (seconds := as_floats(values)) is not None:
            return checked_times(seconds, len(seconds))
    except ValueError:
        return None
    for zone in (None, "UTC"):
        try:
            counts = as_numpy(values.cast(pa.timestamp("us", zone), safe=False).view(pa.int64()))
            return checked_times(counts.view("datetime64[us]"), len(counts))
        except (pa.ArrowException, ValueError):
            continue
    return None


class TimeReader:
    """Remembers whether a stream writes the day or the month first."""

    def __init__(self, date_order: str | None, notice: Callable[[str], None]) -> None:
        self.date_order = date_order
        self._notice = notice
        self._started = False

    def read(self, block: Block, name: str, rows: Array | None) -> tuple[Integers, Array]:
        """Microseconds since 1970, and a mask of the rows whose time is at fault."""
        field = block.fields[name]
        times, problems = _all_at_once(field.values), {}
        if times is None:
            texts = texts_of(field.values)
            self._settle_order(texts)
            times = np.zeros(len(texts), np.int64)
            for code, text in enumerate(texts):
                try:
                    times[code] = microseconds(self._parse(text))
                except ValueError as error:
                    problems[code] = str(error)
        if len(times) and not self._started:
            self._started = True
            if all(int(end) // 10**6 in _DAY_NUMBERS for end in (times.min(), times.max())):
                self._notice(
                    f"the times in column {shown(name)} are read as seconds, but look like a "
                    "spreadsheet's day numbers; if they are, format them as dates and save again"
                )
        return times[field.codes], report(block, name, problems, rows)

    def _settle_order(self, texts: list[str | None]) -> None:
        for text in texts:
            if self.date_order is None and (match := _YEAR_LAST.search(text or "")):
                first, second = int(match[1]), int(match[3])
                if (first > 12) != (second > 12):
                    self.date_order = "dmy" if first > 12 else "mdy"

    def _parse(self, text: str | None) -> datetime | float:
        if text is None:
            raise ValueError("the time is missing: fill it in, or remove the row")
        if re.fullmatch(r"[+-]?\d+([.,]\d*)?([eE][+-]?\d+)?", text):
            return float(text.replace(",", "."))
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return self._parse_spelled_out(text)

    def _parse_spelled_out(self, text: str) -> datetime:
        from dateutil import parser

        year_last = _YEAR_LAST.search(text)
        if year_last and not self.date_order and 12 >= int(year_last[1]) != int(year_last[3]):
            raise ValueError(
                f"the date {shown(year_last[0])} is ambiguous, as the day or the month may come "
                "first: pass --date-order dmy or --date-order mdy"
            )
        day_first = year_last is not None and self.date_order == "dmy"
        if year_last and int(year_last[3 if day_first else 1]) > 12:
            raise ValueError(f"{shown(text)} is not a date in the order {self.date_order or 'mdy'}")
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
