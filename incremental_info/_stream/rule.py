"""What a rule such as "nmi < 0.6 for 10min" says."""

import math
import re
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from incremental_info._reports.text import printable
from incremental_info._stream.curve import SILENCE, Curve, find_curve
from incremental_info._windows import length_of_text

_PATTERN = re.compile(r"(.+?) ?([<>]) ?([^<>=]+?)(?: for ([^<>]+))?", re.IGNORECASE)
_LONGEST_TEXT = 1000
_SPELLED_UNITS = {
    r"rows?": "",
    r"sec(ond)?s?": "s",
    r"m(in(ute)?s?)?": "min",
    r"h(ou)?rs?": "h",
    r"days?": "d",
}


class Rule(NamedTuple):
    """A parsed rule."""

    text: str
    curve: Curve
    is_below: bool
    threshold: float
    # How long it must hold: in microseconds if `is_timed`, or else in rows.
    length: int
    is_timed: bool

    @property
    def needs_times(self) -> bool:
        return self.is_timed and self.curve != SILENCE

    @property
    def meaning(self) -> tuple[object, ...]:
        """The same however it is spelled."""
        return self[1:]

    def range_of_values(self, nats_per_unit: float) -> tuple[float, float]:
        if not (measure := self.curve.definition):
            return 0, math.inf
        return measure.low, measure.high / (nats_per_unit if measure.option == "base" else 1)

    def check_threshold(self, nats_per_unit: float) -> None:
        low, high = self.range_of_values(nats_per_unit)
        is_out_of_reach = self.threshold == (low if self.is_below else high)
        if is_out_of_reach or not low <= self.threshold <= high:
            bounds = [f"below {low:.3g}"] * (low > -math.inf) + [f"above {high:.3g}"] * (
                high < math.inf
            )
            raise ValueError(
                f"in the rule {printable(self.text)!r}, {printable(self.curve.text)} is never "
                f"{' or '.join(bounds)}: choose a threshold that it can cross"
            )


def _length(text: str) -> int | float | timedelta:
    for spelled, unit in _SPELLED_UNITS.items():
        text = re.sub(rf"(?i)(?<=\d) *{spelled}$", unit, text.strip())
    return length_of_text(text)


def _threshold(text: str, curve: Curve) -> float:
    try:
        number = float(text)
    except ValueError:
        if curve == SILENCE and isinstance(duration := _length(text), timedelta):
            return duration.total_seconds()
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{text!r} is not a number such as 0.6")
    return number


def _parsed(text: str, curves: Sequence[Curve]) -> Rule:
    if len(text) > _LONGEST_TEXT or not (match := _PATTERN.fullmatch(text)):
        raise ValueError("write it as NAME < NUMBER or NAME > NUMBER, as in 'nmi < 0.6 for 10min'")
    curve, is_below = find_curve(match[1], curves), match[2] == "<"
    threshold = _threshold(match[3], curve)
    length = _length(match[4]) if match[4] else 0
    if isinstance(length, float):
        raise ValueError(f"{match[4]} is not a whole number of rows")
    if curve == SILENCE and (is_below or (length and isinstance(length, int))):
        raise ValueError("silence is in seconds and has no rows, as in 'silence > 300'")
    if isinstance(length, timedelta):
        return Rule(text, curve, is_below, threshold, length // timedelta(microseconds=1), True)
    return Rule(text, curve, is_below, threshold, length, False)


def parse_rule(text: object, curves: Sequence[Curve]) -> Rule:
    if not isinstance(text, str):
        raise TypeError(f"a rule is text, such as 'nmi < 0.6 for 10min', not {text!r}")
    try:
        return _parsed(text.strip(), curves)
    except ValueError as error:
        raise ValueError(f"in the rule {printable(text)!r}, {error}") from None
