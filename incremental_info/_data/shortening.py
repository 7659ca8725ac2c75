"""Fewer samples with the same effect on a window, where that is quick to see."""

import math

import numpy as np

from incremental_info._data.cells import cells_at
from incremental_info._data.samples import Samples
from incremental_info._data.types import Integers, State

# Older samples together weigh less than fading counts can resolve.
_HALF_LIVES_KEPT = 128
_WORTH_FADING_APART = 1 << 15
_BLOCK, _LARGEST_GRID = 1 << 16, 1 << 17


def _faded_cells(samples: Samples, times: Integers, half_life: float) -> Samples | None:
    """A sample for each cell, with its weight at the last of the times; None for a large grid.

    The samples are unweighted and in order.
    """
    columns = samples.columns()
    sizes = [len(column.labels) for column in columns]
    if math.prod(sizes) > _LARGEST_GRID:
        return None
    sums = np.zeros(math.prod(sizes))
    for start in range(0, samples.length, _BLOCK):
        part = slice(start, start + _BLOCK)
        places = columns[0].codes[part].astype(np.int64)
        if len(columns) == 2:
            places *= sizes[1]
            places += columns[1].codes[part]
        sums += np.bincount(places, np.exp2((times[part] - times[-1]) / half_life), len(sums))
    filled = np.flatnonzero(sums)
    cells = cells_at(filled, [column.labels for column in columns], filled)
    return Samples(cells.variables, sums[filled], np.full(len(filled), times[-1]))


def shortened(samples: Samples, window: State, clock: int) -> Samples:
    """For a table with this window, whose clock stands there."""
    times = samples.times
    if samples.length < 2:
        return samples
    fades, span = window["kind"] == "fading", window["length"]
    if fades and (samples.weights is not None or samples.length < _WORTH_FADING_APART):
        return samples
    span = math.ceil(min(_HALF_LIVES_KEPT * span, 2.0**62)) if fades else span
    # Those that the batch itself pushes out need only be counted off.
    if times is None:
        if (skipped := max(0, samples.length - span)) or fades:
            steps = np.arange(clock + skipped + 1, clock + samples.length + 1)
            samples = samples.take(slice(skipped, None))._replace(times=steps)
    elif fades or int(times[-1]) - span >= times[0]:
        if times[0] < clock or (times[1:] < times[:-1]).any():
            return samples  # Some may be late, which has to be counted.
        skipped = int(times.searchsorted(int(times[-1]) - span, "right"))
        samples = samples.take(slice(skipped, None))
    if fades and samples.times is not None:
        return _faded_cells(samples, samples.times, window["length"]) or samples
    return samples
