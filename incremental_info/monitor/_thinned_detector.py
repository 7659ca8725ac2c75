"""A drift detector that thins its stream to match the stream's autocorrelation."""

import math
from collections.abc import Hashable, Sequence
from statistics import median_low

import numpy as np

from incremental_info._data.columns import as_column
from incremental_info._data.types import State
from incremental_info.drift import InfoDrift

# Primes, so that thinning does not lock on to a daily or a weekly cycle.
_STRIDES = (1, 2, 3, 5, 11, 17, 29, 47, 79, 127, 199)
_FIRST_BLOCK, _BLOCK = 500, 1000
# A real change looks like autocorrelation in the block that holds it; a median outvotes that.
_BLOCKS_REMEMBERED = 5
_NEGLIGIBLE = 0.01

Change = dict[Hashable, float]
# A place among the labels, what changed, and the stride at the time.
Alarm = tuple[int, Change, int]


def estimate(labels: Sequence[Hashable]) -> tuple[int, float] | None:
    """The stride that leaves a block's samples independent, and its autocorrelation at lag 1.

    The autocorrelation of labels is how much oftener than by chance two are equal.
    """
    codes = as_column(labels).codes
    shares = np.bincount(codes) / len(codes)
    chance = float(shares @ shares)
    if chance == 1:
        return None
    noise = math.sqrt(max(0, chance + chance**2 - 2 * (shares**3).sum()) / len(codes))
    needed, first = 1.0, None
    for lag in _STRIDES:
        excess = float(np.mean(codes[lag:] == codes[:-lag])) - chance
        correlation = min(excess / (1 - chance), 0.999)
        first = correlation if first is None else first
        if excess < 3 * noise or correlation < _NEGLIGIBLE:
            break
        needed = max(needed, lag * math.log(_NEGLIGIBLE) / math.log(correlation))
    return next((s for s in _STRIDES if s >= needed), _STRIDES[-1]), max(0.0, first or 0.0)


class ThinnedDetector:
    """Its alarms do not depend on how the stream is cut into batches."""

    def __init__(self, mean_run_length: float) -> None:
        self._detector = InfoDrift(mean_run_length=mean_run_length)
        self._block: list[Hashable] = []
        self._estimates: list[tuple[int, float]] = []
        self._stride = 0  # Until the first block is in.
        self._wait = 0

    def prime(self, history: Sequence[Hashable]) -> None:
        self._detector.update_many(history)

    def _thinned(self, labels: list[Hashable]) -> list[Alarm]:
        start, self._wait = self._wait, (self._wait - len(labels)) % self._stride
        alarms = self._detector._feed(as_column(labels[start :: self._stride]))
        return [(start + place * self._stride, change, self._stride) for place, change in alarms]

    def feed(self, labels: list[Hashable]) -> list[Alarm]:
        alarms, done = [], 0
        while done < len(labels):
            started = self._stride > 0
            size = _BLOCK if started else _FIRST_BLOCK
            part = labels[done : done + size - len(self._block)]
            self._block += part
            if started:
                alarms += [(done + at, change, n) for at, change, n in self._thinned(part)]
            done += len(part)
            if len(self._block) >= size:
                block, self._block = self._block, []
                if found := estimate(block):
                    self._estimates = [*self._estimates, found][-_BLOCKS_REMEMBERED:]
                self._stride = median_low([stride for stride, _ in self._estimates] or [1])
                self._wait %= self._stride
                if not started:
                    alarms += [(done - 1, change, n) for _, change, n in self._thinned(block)]
        return alarms

    def summary(self) -> dict[str, float | None]:
        correlations = [correlation for _, correlation in self._estimates]
        return {
            "thin": self._stride or None,
            "autocorrelation": median_low(correlations) if correlations else None,
        }

    def state(self) -> State:
        return {
            "detector": self._detector._state(),
            "block": list(self._block),
            "estimates": self._estimates,
            "stride": self._stride,
            "wait": self._wait,
        }

    def restore(self, state: State) -> None:
        self._detector = InfoDrift._from_state(state["detector"])
        self._block = list(state["block"])
        self._estimates = [(int(stride), float(value)) for stride, value in state["estimates"]]
        self._stride, self._wait = int(state["stride"]), int(state["wait"])
