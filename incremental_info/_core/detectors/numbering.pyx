"""Finds, within a few rows, where a model's clusters have been renumbered.

It is a CUSUM (Page, 1954) of the likelihood ratio between two hypotheses: that clusters follow the
classes or features as they have so far, and that half of the rows go to any cluster.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t

cdef enum:
    BITS = 14
    # A value counts as evidence once it has had this many rows.
    FEWEST_ROWS = 5
    # No numbering ends before so many rows. The wait doubles while each ends as soon as it can.
    SHORTEST = 100
    LONGEST_WAIT = 6400
    ROWS_FOR_USUAL = 500
    # The counts are halved at this total, so that they follow a model that evolves.
    MOST_ROWS = 1 << 15

SLOTS = 1 << BITS
# The odds at which the numbering has changed, those at which it is in doubt, and the most that
# one value can multiply them by.
cdef double ODDS = 1e6, DOUBT = 30, STRONGEST = 20


cdef inline uint32_t slot_of(uint32_t key) noexcept:
    return key * 0x9E3779B1U >> (32 - BITS)


def find_changes(
    const uint32_t[:, ::1] values,
    const uint32_t[::1] clusters,
    int32_t[::1] counts,
    double[::1] sums,
):
    """The places of the rows that begin a new numbering.

    Labels come as hashes, and `counts` is a table by hash: of values, clusters and their pairs,
    and of how many clusters each value has had.
    It weighs "clusters follow the values as so far" against "half the rows fall anywhere".
    `sums` has the odds, the rows counted, their clusters, the numbering's rows, its wait,
    and the mean of what its latest rows multiplied the odds by.
    """
    if len(values) != len(clusters) or len(counts) != SLOTS or len(sums) != 6:
        raise ValueError("impossible numbering")
    cdef double odds = max(1.0, sums[0]), rows = sums[1], known = sums[2], ratio, share, strays
    cdef double usual = sums[5]
    cdef int64_t age = <int64_t>sums[3], wait = max(<int64_t>sums[4], <int64_t>SHORTEST)
    cdef Py_ssize_t place, column, slot, width = values.shape[1]
    cdef int32_t* of_cluster
    cdef int32_t* of_value
    cdef int32_t* of_pair
    cdef int32_t* partners
    cdef uint32_t key
    cdef int step
    cdef double each = 1.0 / max(1, width)
    changes = []
    for place in range(clusters.shape[0] if width else 0):
        if odds > ODDS and age >= wait:
            changes.append(place)
            wait = min(2 * wait, <int64_t>LONGEST_WAIT) if age < 2 * wait else <int64_t>SHORTEST
            counts[:] = 0
            odds, rows, known, age = 1, 0, 0, 0
        key = clusters[place] * 0x85EBCA6BU
        of_cluster = &counts[slot_of(key)]
        share, ratio = (of_cluster[0] + 0.5) / (rows + 0.5 * (known + 1)), 0
        # Rows that may be of a new numbering must not make it look like the old one.
        step = odds < DOUBT or age < ROWS_FOR_USUAL
        for column in range(width):
            of_value = &counts[slot_of(values[place, column])]
            partners = &counts[slot_of(values[place, column]) ^ 1]
            of_pair = &counts[slot_of(values[place, column] + key + (key >> 15) + 1)]
            # The more clusters a value has had, the likelier is yet another (Witten-Bell).
            strays = partners[0] + 1
            ratio += 1 if of_value[0] < FEWEST_ROWS else min(
                STRONGEST,
                0.5 + 0.5 * (of_value[0] + strays) / ((known + 1) * (of_pair[0] + strays * share)),
            )
            partners[0] += step * (of_pair[0] == 0)
            of_value[0] += step
            of_pair[0] += step
        # Thin counts foretell badly, which must not pass for a change.
        odds = max(1.0, min(odds, 2 * ODDS) * ratio * each / max(1.0, usual))
        usual += step * (ratio * each - usual) / min(age + 1, <int64_t>ROWS_FOR_USUAL)
        known += step * (of_cluster[0] == 0)
        of_cluster[0] += step
        rows, age = rows + step, age + 1
        if rows >= <double>MOST_ROWS:
            for slot in range(1 << BITS):
                counts[slot] >>= 1
            rows /= 2
    sums[0], sums[1], sums[2], sums[3], sums[4] = odds, rows, known, age, wait
    sums[5] = usual
    return changes
