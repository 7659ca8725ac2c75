"""A peer: `InfoDrift` on a stream that is thinned to match its autocorrelation."""

import math
from statistics import median_low

import numpy as np

from incremental_info import drift

STRIDES = (1, 2, 3, 5, 11, 17, 29, 47, 79, 127, 199)
NEGLIGIBLE = 0.01


def stride_for(block):
    """The least stride at which equal labels are hardly likelier than by chance."""
    shares = np.bincount(block) / len(block)
    if (chance := shares @ shares) == 1:
        return None
    noise, needed = math.sqrt(max(0, chance + chance**2 - 2 * (shares**3).sum()) / len(block)), 1
    for lag in STRIDES:
        excess = np.mean(block[lag:] == block[:-lag]) - chance
        correlation = min(excess / (1 - chance), 0.999)
        if excess < 3 * noise or correlation < NEGLIGIBLE:
            break
        needed = max(needed, lag * math.log(NEGLIGIBLE) / math.log(correlation))
    return next((stride for stride in STRIDES if stride >= needed), STRIDES[-1])


def by_thinning(stream, k):
    """Each 1,000 rows are thinned by the median of the five estimates before them."""
    detector, alarms, estimates, place = drift.InfoDrift(), [], [stride_for(stream[:500])], 0
    for end in range(500, len(stream) + 1000, 1000):
        stride = median_low([each for each in estimates if each][-5:] or [1])
        kept = np.arange(place, min(end, len(stream)), stride)
        alarms += kept[detector.update_many(stream[kept])].tolist()
        place += stride * len(kept)
        if 500 < end <= len(stream):
            estimates.append(stride_for(stream[end - 1000 : end]))
    return alarms
