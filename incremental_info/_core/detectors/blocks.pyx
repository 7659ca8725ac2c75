"""Cuts a stream of (class, cluster) pairs into blocks, and gives each block its own AMI."""

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..base.nlogn cimport TERMS
from ..measures.hypergeometric cimport chance_information

import numpy as np

cdef enum:
    # Lengths are in rows.
    SHORTEST = 100
    # With many labels, a block goes on until this many rows have repeated a class, and as many a
    # cluster. It waits up to the first length for both, and up to the second for either.
    WANTED_REPEATS = 50
    LONGEST_FOR_BOTH = 400
    LONGEST_FOR_EITHER = 2000
    # A block that ends with fewer repeats says nothing about the model.
    FEWEST_REPEATS = 20
    # The AMI of few rows understates a model with far more clusters than classes. So a block
    # has this many rows for each cluster beyond the classes, up to the second length.
    ROWS_A_CLUSTER = 6
    LONGEST_FOR_CLUSTERS = 600
    # Where one class dominates, a block goes on until this many rows are of other classes.
    FEWEST_OF_OTHERS = 10
    LONGEST = 10_000

LONGEST_BLOCK, FEWEST_REPEATS_IN_A_BLOCK = <int>LONGEST, <int>FEWEST_REPEATS


cdef inline int count(int32_t* sizes, int32_t* used, int* in_use, int64_t code) noexcept:
    used[in_use[0]] = code  # Without a branch, which would often be mispredicted.
    in_use[0] += not sizes[code]
    sizes[code] += 1
    return sizes[code]


cdef double emptied(int32_t* sizes, int32_t* used, int in_use) noexcept:
    """Gives the sum of n ln n, and leaves the sizes in `used`."""
    cdef double total = 0
    cdef int place, code
    for place in range(in_use):
        code = used[place]
        total += TERMS[sizes[code]]
        used[place], sizes[code] = sizes[code], 0
    return total


cdef int tallied(int32_t* used, int in_use, int32_t* repeats) noexcept:
    """Leaves each size once in `used`, and how often it occurs in `repeats`."""
    cdef int place, distinct = 0
    for place in range(in_use):
        count(repeats, used, &distinct, used[place])
    return distinct


def score_blocks(
    const int64_t[::1] cells, const int64_t[::1] class_of, const int64_t[::1] cluster_of
):
    """Where each whole block ends, and its AMI, which is NaN if it says nothing about the model."""
    cdef int32_t[:, ::1] sizes = np.zeros((3, len(class_of) + 1), np.int32)
    cdef int32_t[:, ::1] used = np.empty((3, LONGEST + 1), np.int32)
    cdef int32_t[:, ::1] repeats = np.zeros((2, LONGEST + 1), np.int32)
    cdef int32_t* in_class = &sizes[0, 0]
    cdef int32_t* in_cluster = &sizes[1, 0]
    cdef int32_t* in_cell = &sizes[2, 0]
    cdef int32_t* classes = &used[0, 0]
    cdef int32_t* clusters = &used[1, 0]
    cdef int32_t* pairs = &used[2, 0]
    cdef int32_t* like_classes = &repeats[0, 0]
    cdef int32_t* like_clusters = &repeats[1, 0]
    ends, scores = np.empty(len(cells) // SHORTEST, np.int64), np.empty(len(cells) // SHORTEST)
    cdef int64_t[::1] end_of = ends
    cdef double[::1] score_of = scores
    cdef int[3] live = [0, 0, 0]
    cdef int rows = 0, largest = 0, blocks = 0, one, other
    cdef double of_classes, of_clusters, by_chance, information
    cdef bint is_informative
    cdef Py_ssize_t place
    for place in range(cells.shape[0]):
        largest = max(largest, count(in_class, classes, &live[0], class_of[cells[place]]))
        count(in_cluster, clusters, &live[1], cluster_of[cells[place]])
        count(in_cell, pairs, &live[2], cells[place])
        rows += 1
        if rows < SHORTEST or (rows - largest < FEWEST_OF_OTHERS and rows < LONGEST):
            continue
        if rows < LONGEST_FOR_BOTH and rows - max(live[0], live[1]) < WANTED_REPEATS:
            continue
        if rows < LONGEST_FOR_EITHER and rows - min(live[0], live[1]) < WANTED_REPEATS:
            continue
        if rows < min(<int>LONGEST_FOR_CLUSTERS, ROWS_A_CLUSTER * (live[1] - live[0])):
            continue
        is_informative = (
            rows - largest >= FEWEST_OF_OTHERS and rows - min(live[0], live[1]) >= FEWEST_REPEATS
        )
        of_classes = TERMS[rows] - emptied(in_class, classes, live[0])
        of_clusters = TERMS[rows] - emptied(in_cluster, clusters, live[1])
        information = of_classes + of_clusters - TERMS[rows] + emptied(in_cell, pairs, live[2])
        live[0] = tallied(classes, live[0], like_classes)
        live[1] = tallied(clusters, live[1], like_clusters)
        by_chance = 0
        for one in range(live[0]):
            for other in range(live[1]):
                by_chance += (
                    like_classes[classes[one]] * like_clusters[clusters[other]]
                    * chance_information(classes[one], clusters[other], rows)
                )
        emptied(like_classes, classes, live[0])
        emptied(like_clusters, clusters, live[1])
        end_of[blocks] = place + 1
        score_of[blocks] = (
            (information - by_chance) / max(1e-6, (of_classes + of_clusters) / 2 - by_chance)
            if is_informative else NAN
        )
        blocks += 1
        rows = largest = live[0] = live[1] = live[2] = 0
    return ends[:blocks], scores[:blocks]


def draw_by_weight(const double[::1] weights, double[::1] sums):
    """Samples rows in proportion to their weights, so that each kept row can count once.

    `sums` holds the rows so far, and fading sums of the weights and of their squares.
    """
    if len(sums) != 3:
        raise ValueError("impossible sums")
    kept = np.zeros(len(weights), bool)
    cdef unsigned char[::1] is_kept = kept.view(np.uint8)
    cdef double weight, fading = 1 - 1.0 / 512
    cdef uint64_t dice
    cdef Py_ssize_t place
    for place in range(weights.shape[0]):
        weight = weights[place]
        if weight == 0 or (weight == 1 and sums[0] == 0):
            is_kept[place] = weight > 0
            continue
        sums[0] += 1
        sums[1] = fading * sums[1] + weight
        sums[2] = fading * sums[2] + weight * weight
        dice = <uint64_t>sums[0] * 0x9E3779B97F4A7C15ULL
        dice = (dice ^ dice >> 32) * 0xD6E8FEB86659FD93ULL
        is_kept[place] = (dice >> 40) * sums[2] <= weight * sums[1] * (1 << 24)
    return kept
