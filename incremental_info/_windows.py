"""The settings that say how a table forgets."""

import math
import re
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np

from incremental_info._core.base.windowed import Windowed
from incremental_info._data.types import State

_MICROSECOND = timedelta(microseconds=1)
_LONGEST = timedelta(days=3_660_000)
_MOST_SAMPLES = 2**53
_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400}


def length_of_text(text: str) -> int | float | timedelta:
    """A number of samples, or a duration."""
    match = re.fullmatch(r"(\d{1,16}(?:\.\d+)?)\s*(s|min|h|d)?", text.strip().lower())
    if not match:
        raise ValueError(
            f"{text!r} is neither a number of samples nor a duration in s, min, h or d"
        )
    if match[2]:
        return timedelta(seconds=min(float(match[1]) * _SECONDS[match[2]], 1e13))
    return float(match[1]) if "." in match[1] else int(match[1])


def _duration(length: object) -> timedelta | None:
    """The length as a plain timedelta, or None if it is not a duration."""
    if isinstance(length, np.timedelta64):
        length = length.astype("timedelta64[us]").item()
        if not isinstance(length, timedelta):
            raise ValueError("a window's duration cannot be NaT, or beyond 10,000 years")
    if not isinstance(length, timedelta):
        return None
    if not _MICROSECOND <= length <= _LONGEST:
        raise ValueError(f"a window must last from a microsecond to 10,000 years, not {length}")
    return (length // _MICROSECOND) * _MICROSECOND


@dataclass(frozen=True)
class Sliding:
    """Counts the last `size` samples or, for a timedelta, those with newest - size < t <= newest.

    An update costs O(1), or O(log n) if it comes out of order. A sample held takes at
    most 32 bytes.

    >>> import incremental_info as ii
    >>> counts = ii.Counts(window=ii.Sliding(2))
    >>> counts.update_many(["a", "b", "b"])
    >>> counts.cells()
    {'b': 2.0}
    """

    size: int | timedelta

    def __post_init__(self) -> None:
        size: int | timedelta | None = _duration(self.size)
        if size is None:
            if isinstance(self.size, bool) or not isinstance(self.size, Integral):
                raise TypeError(
                    f"Sliding takes a whole number of samples or a timedelta, not {self.size!r}"
                )
            size = int(self.size)
            if not 1 <= size <= _MOST_SAMPLES:
                raise ValueError(f"a window must hold from 1 to 2**53 samples, not {size}")
        object.__setattr__(self, "size", size)


@dataclass(frozen=True)
class Fading:
    """Halves every sample's weight after each `half_life`, in samples or as a timedelta.

    An update costs O(1), amortised, and no sample is held.

    >>> import incremental_info as ii
    >>> counts = ii.Counts(window=ii.Fading(half_life=1))
    >>> counts.update_many(["a", "b", "c"])
    >>> counts.cells()
    {'a': 0.25, 'b': 0.5, 'c': 1.0}
    """

    half_life: float | timedelta

    def __post_init__(self) -> None:
        half_life: float | timedelta | None = _duration(self.half_life)
        if half_life is None:
            if isinstance(self.half_life, bool) or not isinstance(self.half_life, Real):
                raise TypeError(
                    f"Fading takes a number of samples or a timedelta, not {self.half_life!r}"
                )
            half_life = float(self.half_life)
            if not 0 < half_life < math.inf:
                raise ValueError(f"a half-life must be positive and finite, not {half_life}")
        object.__setattr__(self, "half_life", half_life)


Window: TypeAlias = Sliding | Fading | None


def checked_window(window: object) -> Window:
    if window is None or isinstance(window, Sliding | Fading):
        return window
    raise TypeError(f"window must be None, Sliding(...) or Fading(...), not {window!r}")


def window_state(window: Window) -> State | None:
    """The window in plain values, with a duration in microseconds."""
    if window is None:
        return None
    length = window.size if isinstance(window, Sliding) else window.half_life
    return {
        "kind": "sliding" if isinstance(window, Sliding) else "fading",
        "timed": isinstance(length, timedelta),
        "length": length // _MICROSECOND if isinstance(length, timedelta) else length,
    }


def window_from_state(state: State | None) -> Window:
    if state is None:
        return None
    length = state["length"] * _MICROSECOND if state["timed"] else state["length"]
    if state["kind"] not in ("sliding", "fading"):
        raise ValueError(f"unknown kind of window {state['kind']!r}")
    return Sliding(length) if state["kind"] == "sliding" else Fading(length)


def goes_by_time(window: Window) -> bool:
    state = window_state(window)
    return state is not None and bool(state["timed"])


def set_window(windowed: Windowed, window: Window) -> None:
    state = window_state(checked_window(window))
    if state is None:
        windowed._retain(False, 0, 0)
    elif isinstance(window, Sliding):
        windowed._retain(state["timed"], state["length"], 0)
    else:
        windowed._retain(state["timed"], 0, state["length"])


def check_mergeable(window: Window, other: Window) -> None:
    if window != other:
        raise ValueError(
            f"cannot merge tables with different windows ({window} and {other}): "
            "merge their snapshot()s instead"
        )
    if window is not None and not goes_by_time(window):
        raise ValueError(
            "windows by samples have no common order, so they cannot be merged: "
            "merge their snapshot()s, or use a window by time"
        )
