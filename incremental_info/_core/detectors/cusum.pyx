"""The loops of a CUSUM chart (Page, 1954) on block scores, and of the baseline that it uses."""

from libc.math cimport INFINITY, fabs, log, sqrt
from libc.stdint cimport int64_t

import numpy as np

cdef enum:
    # The baseline is the best mean of this many consecutive blocks, or of all there are so far.
    BASELINE_BLOCKS = 50
    FEWEST_BLOCKS = 4
    # The noise is a running mean over about this many blocks.
    NOISE_BLOCKS = 128

# The standard deviation of a normal variable, over the mean distance between two of its draws.
cdef double DEVIATION_PER_DISTANCE = 0.886
# In standard deviations: a block this far above the mean is part of a burst, and one this far
# below the baseline is part of a drop.
cdef double BURST = 2, DROP = 4


cdef double mean_without_bursts(const double* scores, int length, double noise) noexcept:
    """Sigma clipping, upwards only. Two passes leave out a burst of up to half of the blocks."""
    cdef double limit = INFINITY, total, mean = 0
    cdef int place, kept
    for _ in range(3):
        total, kept = 0, 0
        for place in range(length):
            total += scores[place] * (scores[place] <= limit)
            kept += scores[place] <= limit
        mean = total / kept
        limit = mean + BURST * noise + 1e-9
    return mean


def learn_baseline(const double[::1] scores, Py_ssize_t first, double[::1] state):
    """For each block from `first` on, what was known before it: the baseline, the mean score that
    set the baseline, and the standard deviation of a block's score.

    The baseline is that mean, corrected for selection bias. `state` holds that bias in standard
    deviations, the mean, the mean distance between neighbouring scores, how many distances that
    has had, and how many blocks the baseline has had. It is brought up to date.
    """
    if len(state) != 5 or not 0 <= first <= len(scores):
        raise ValueError("impossible baseline")
    found = np.empty((3, len(scores) - first))
    cdef double[:, ::1] known = found
    cdef double best_bias = state[0], best = state[1], distance = state[2], distances = state[3]
    cdef double noise, mean, bias, baseline, step
    cdef int64_t blocks = <int64_t>state[4]
    cdef Py_ssize_t place
    cdef int length
    for place in range(first, scores.shape[0]):
        # An estimate from few distances may be far too low.
        noise = DEVIATION_PER_DISTANCE * distance * (1 + 3 / max(1.0, distances))
        length = min(blocks, place, <int64_t>BASELINE_BLOCKS)
        if length >= FEWEST_BLOCKS:
            mean = mean_without_bursts(&scores[place - length], length, noise)
            # The expected largest error among the independent means that there have been. The
            # first means overlap little as they grow, so a short one needs more.
            bias = (sqrt(2 * log(3 + 2.0 * blocks / BASELINE_BLOCKS)) + 5.0 / length) / sqrt(length)
            if mean - bias * noise > best - best_bias * noise:
                best, best_bias = mean, bias
        baseline = best - best_bias * noise
        known[0, place - first], known[1, place - first] = baseline, best
        known[2, place - first] = noise
        if place and min(scores[place], scores[place - 1]) > 0.9 * baseline - DROP * noise:
            step = fabs(scores[place] - scores[place - 1])
            step = min(step, 3 * distance + 0.02) if distances >= 2 else step
            distances += 1
            distance += (step - distance) / min(distances, <double>NOISE_BLOCKS)
        blocks += 1
    state[0], state[1], state[2], state[3], state[4] = best_bias, best, distance, distances, blocks
    return found


def first_signal(const double[:, ::1] steps, const double[:, ::1] thresholds, double[:, ::1] sums):
    """Run some charts side by side, until one passes its threshold. Gives its block and number.

    Each chart has a row in every argument. `sums` holds its cumulative sum, and its largest step
    since that was 0. The largest step does not count, so no single block can give a signal.
    Without a signal, gives the number of blocks and -1.
    """
    cdef Py_ssize_t place, chart, charts = steps.shape[0], blocks = steps.shape[1]
    if (thresholds.shape[0], thresholds.shape[1]) != (charts, blocks):
        raise ValueError("each step needs a threshold")
    if (sums.shape[0], sums.shape[1]) != (charts, 2):
        raise ValueError("impossible sums")
    for place in range(blocks):
        for chart in range(charts):
            if sums[chart, 0] + steps[chart, place] > 0:
                sums[chart, 0] += steps[chart, place]
                sums[chart, 1] = max(sums[chart, 1], steps[chart, place])
            else:
                sums[chart, 0] = sums[chart, 1] = 0
            if sums[chart, 0] - sums[chart, 1] > thresholds[chart, place]:
                return place, chart
    return blocks, -1
