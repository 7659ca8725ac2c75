"""Loops over whole columns that touch no table: numbering labels and counting pairs."""

from libc.math cimport llrint
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from .cellmap cimport Cell, CellMap, claim, is_vacant, open_map
from .fixed cimport Fixed, fixed, from_weight, over_limit, plus
from .labels cimport Labels
from .memory cimport free

import numpy as np


def number_objects(list values not None):
    """Codes for any labels, and the labels in order of first appearance."""
    cdef Labels labels = Labels()
    cdef Py_ssize_t place
    result = np.empty(len(values), np.int64)
    cdef int64_t[::1] codes = result
    for place in range(codes.shape[0]):
        if place >= len(values):
            raise RuntimeError("the list of labels changed size while it was being read")
        codes[place] = labels.find(values[place], True)
    return result, labels.in_order()


def extremes(const int64_t[:] numbers):
    """The least and the greatest of one or more, in one pass."""
    cdef int64_t low = numbers[0], high = numbers[0]
    cdef Py_ssize_t place
    for place in range(numbers.shape[0]):
        low, high = min(low, numbers[place]), max(high, numbers[place])
    return low, high


def number_words(const uint64_t[:] words):
    """Codes for 64-bit values, and the values in order of first appearance."""
    cdef CellMap seen
    cdef Cell* cell
    cdef Py_ssize_t place
    result = np.empty(words.shape[0], np.int64)
    cdef int64_t[::1] codes = result
    cdef uint64_t[::1] distinct
    open_map(&seen, 256)
    try:
        with nogil:
            for place in range(words.shape[0]):
                cell = claim(&seen, words[place])
                if is_vacant(cell):
                    cell.tally.count.whole = seen.used
                codes[place] = cell.tally.count.whole - 1
        values = np.empty(seen.used, np.uint64)
        distinct = values
        for place in range(<Py_ssize_t>seen.capacity):
            if not is_vacant(&seen.places[place]):
                distinct[seen.places[place].tally.count.whole - 1] = seen.places[place].key
        return result, values
    finally:
        free(seen.places)


def number_pairs(
    const int64_t[:] first, const int64_t[:] second, int64_t height, int64_t width
):
    """`number_words` of first * width + second, for so few possible values that a grid serves."""
    cdef Py_ssize_t place, used = 0
    cdef uint64_t key, size = height * width
    result, keys = np.empty(first.shape[0], np.int64), np.empty(size, np.uint64)
    cdef int64_t[::1] codes = result, grid = np.zeros(size, np.int64)
    cdef uint64_t[::1] distinct = keys
    if second.shape[0] != first.shape[0]:
        raise ValueError("columns that do not match")
    for place in range(first.shape[0]):
        key = first[place] * width + second[place]
        if key >= size:
            raise ValueError("a code without a label")
        if not grid[key]:
            distinct[used] = key
            used += 1
            grid[key] = used
        codes[place] = grid[key] - 1
    return result, keys[:used]


def number_bins(const double[::1] numbers, const double[::1] edges):
    """How many of the ascending edges each number has reached; for NaN, one more than all."""
    cdef Py_ssize_t place, low, left, count = edges.shape[0]
    result = np.empty(numbers.shape[0], np.int64)
    cdef int64_t[::1] codes = result
    cdef double number
    with nogil:
        for place in range(numbers.shape[0]):
            number, low, left = numbers[place], 0, count
            # Halving without a branch, which random numbers would mispredict.
            while left > 1:
                low += (number >= edges[low + (left >> 1) - 1]) * (left >> 1)
                left -= left >> 1
            if left:
                low += number >= edges[low]
            codes[place] = low if number == number else count + 1
    return result


def gather_runs(
    const unsigned char[::1] data, const int64_t[::1] starts, const int64_t[::1] lengths
):
    """The runs of bytes with these starts and lengths, one after another."""
    result = np.empty(np.sum(lengths), np.uint8)
    cdef unsigned char[::1] gathered = result
    cdef Py_ssize_t run, done = 0
    for run in range(starts.shape[0]):
        if lengths[run]:
            memcpy(&gathered[done], &data[starts[run]], lengths[run])
            done += lengths[run]
    return result


def count_grid(
    const int64_t[::1] rows,
    const int64_t[::1] columns,
    int64_t first_row,
    int64_t first_column,
    uint32_t[:, ::1] grid,
    int64_t[::1] outside,
):
    """Add 1 to the grid for each pair. List the places of those off it, and give their number."""
    cdef uint64_t row, column, height = grid.shape[0], width = grid.shape[1]
    cdef uint32_t* counts = &grid[0, 0]
    cdef Py_ssize_t place, spilled = 0
    with nogil:
        for place in range(rows.shape[0]):
            row = <uint64_t>rows[place] - <uint64_t>first_row
            column = <uint64_t>columns[place] - <uint64_t>first_column
            if row < height and column < width:
                counts[row * width + column] += 1
            else:
                outside[spilled] = place
                spilled += 1
    return spilled


def weigh_cells(const int64_t[::1] cells, const double[::1] weights, Py_ssize_t count):
    """Each cell's exact weight, as rows of (whole, fraction); None if the total is too large."""
    result = np.zeros((count + 1, 2), np.uint64)
    cdef uint64_t[:, ::1] words = result
    cdef Fixed* sums = <Fixed*>&words[0, 0]
    cdef Fixed weight, total = fixed(0, 0)
    cdef Py_ssize_t place
    with nogil:
        for place in range(cells.shape[0]):
            weight = from_weight(weights[place])
            sums[cells[place]] = plus(sums[cells[place]], weight)
            total = plus(total, weight)
            if over_limit(total):
                break
    return None if over_limit(total) else result[:count]


def sum_by_code(const int64_t[::1] codes, const double[::1] weights):
    """The codes that have weight, in order, and their sums; None if the codes are far apart."""
    cdef Py_ssize_t place, used = 0, length = codes.shape[0]
    cdef uint64_t highest = 0
    for place in range(length):
        highest = max(highest, <uint64_t>codes[place])
    if highest >= 8 * <uint64_t>length + 1024:
        return None
    if weights is not None and weights.shape[0] != length:
        raise ValueError("a code without a weight")
    found, sums = np.empty(highest + 1, np.int64), np.zeros(highest + 1)
    cdef int64_t[::1] code_at = found
    cdef double[::1] sum_at = sums
    for place in range(length):
        sum_at[codes[place]] += 1 if weights is None else weights[place]
    for place in range(sum_at.shape[0]):
        code_at[used], sum_at[used] = place, sum_at[place]
        used += sum_at[used] != 0
    return found[:used].copy(), sums[:used].copy()


def in_order_of_appearance(const int64_t[::1] codes, Py_ssize_t label_count):
    """The codes that are in use."""
    result = np.empty(label_count, np.int64)
    cdef int64_t[::1] order = result
    cdef unsigned char[::1] seen = np.zeros(label_count, np.uint8)
    cdef Py_ssize_t place = 0, found = 0
    with nogil:
        while found < label_count and place < codes.shape[0]:
            if not seen[codes[place]]:
                seen[codes[place]], order[found] = True, codes[place]
                found += 1
            place += 1
    return result[:found]


def whole_microseconds(const double[::1] seconds):
    """For times that have been checked."""
    result = np.empty(seconds.shape[0], np.int64)
    cdef int64_t[::1] times = result
    cdef Py_ssize_t place
    with nogil:
        for place in range(seconds.shape[0]):
            times[place] = llrint(seconds[place] * 1e6)
    return result
