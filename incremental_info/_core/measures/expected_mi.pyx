"""Expected mutual information, from histograms of the marginal sizes."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from ..base.cellmap cimport column_of, row_of
from ..base.fixed cimport Fixed, fixed, from_term, minus, plus, times, to_double
from ..base.labels cimport Labels
from ..base.memory cimport free, resized
from ..tables.table cimport CHANCE, Table, Tracker
from .hypergeometric cimport (
    SERIES_LEAST_MEAN,
    SERIES_TERMS,
    add_moments,
    chance_information,
    sum_series,
)


cdef struct Bar:
    int64_t size
    int64_t groups  # How many labels have that size.


# Bars in order of size.
cdef struct Histogram:
    Bar* bars
    size_t count
    size_t capacity


cdef int reserve(Histogram* histogram, size_t count) except -1:
    if count > histogram.capacity:
        histogram.bars = <Bar*>resized(histogram.bars, 2 * count, sizeof(Bar))
        histogram.capacity = 2 * count
    return 0


cdef int adjust(Histogram* histogram, int64_t size, int groups) except -1:
    if size == 0:
        return 0
    reserve(histogram, histogram.count + 1)
    cdef size_t middle, place = 0, end = histogram.count
    while place < end:
        middle = (place + end) // 2
        if histogram.bars[middle].size < size:
            place = middle + 1
        else:
            end = middle
    cdef Bar* bar = &histogram.bars[place]
    if place == histogram.count or bar.size != size:
        memmove(bar + 1, bar, (histogram.count - place) * sizeof(Bar))
        bar[0] = Bar(size, 0)
        histogram.count += 1
    bar.groups += groups
    if bar.groups == 0:
        histogram.count -= 1
        memmove(bar, bar + 1, (histogram.count - place) * sizeof(Bar))
    return 0


cdef int fill(Histogram* histogram, Labels labels) except -1:
    cdef int32_t position
    for position in range(labels.live):
        adjust(histogram, labels.slots[labels.order[position]].tally.count.whole, 1)
    return 0


cdef int move(Histogram* histogram, Fixed count, Fixed weight) except -1:
    adjust(histogram, minus(count, weight).whole, -1)
    return adjust(histogram, count.whole, 1)


cdef void moments_of(Histogram* histogram, double total, double* moments) noexcept:
    cdef size_t place
    memset(moments, 0, SERIES_TERMS * sizeof(double))
    for place in range(histogram.count):
        add_moments(moments, histogram.bars[place].size, histogram.bars[place].groups, total)


@cython.final
cdef class Chance(Tracker):
    """Keeps N E[I] as of the last read, and the histograms that it was summed over.

    While N stays the same, as in a full window, a read sums only the bars that differ.
    """

    cdef Histogram rows, columns, summed_rows, summed_columns
    cdef int64_t summed_total
    cdef Fixed information

    def __cinit__(self, Table table):
        fill(&self.rows, table.rows)
        fill(&self.columns, table.columns)

    def __dealloc__(self):
        free(self.rows.bars)
        free(self.columns.bars)
        free(self.summed_rows.bars)
        free(self.summed_columns.bars)

    cdef int changed(self, Table table, uint64_t key, Fixed cell, Fixed weight) except -1:
        move(&self.rows, table.rows.slots[row_of(key)].tally.count, weight)
        return move(&self.columns, table.columns.slots[column_of(key)].tally.count, weight)

    cdef int add_bar(self, int64_t size, int64_t groups, Histogram* other, int64_t total) except -1:
        cdef Fixed line = fixed(0, 0), term
        cdef size_t place
        for place in range(other.count):
            term = from_term(chance_information(size, other.bars[place].size, total))
            line = plus(line, times(term, other.bars[place].groups))
        if groups > 0:
            self.information = plus(self.information, times(line, groups))
        else:
            self.information = minus(self.information, times(line, -groups))
        return PyErr_CheckSignals()

    cdef int catch_up(
        self, Histogram* summed, Histogram* now, Histogram* other, int64_t total
    ) except -1:
        cdef size_t old = 0, new = 0
        cdef int64_t size, groups
        while old < summed.count or new < now.count:
            size = now.bars[new].size if new < now.count else total
            if old < summed.count:
                size = min(size, summed.bars[old].size)
            groups = 0
            if new < now.count and now.bars[new].size == size:
                groups += now.bars[new].groups
                new += 1
            if old < summed.count and summed.bars[old].size == size:
                groups -= summed.bars[old].groups
                old += 1
            if groups:
                self.add_bar(size, groups, other, total)
        reserve(summed, now.count)
        memcpy(summed.bars, now.bars, now.count * sizeof(Bar))
        summed.count = now.count
        return 0

    cdef double read(self, int64_t total) except -1:
        cdef double[SERIES_TERMS] row_moments
        cdef double[SERIES_TERMS] column_moments
        cdef double least_mean = <double>self.rows.bars[0].size * self.columns.bars[0].size / total
        if least_mean >= <double>SERIES_LEAST_MEAN:
            moments_of(&self.rows, total, row_moments)
            moments_of(&self.columns, total, column_moments)
            return sum_series(row_moments, column_moments, total)
        if total != self.summed_total:
            self.summed_rows.count = self.summed_columns.count = 0
            self.information = fixed(0, 0)
        self.summed_total = 0  # So that an interrupted read is begun again.
        self.catch_up(&self.summed_rows, &self.rows, &self.summed_columns, total)
        self.catch_up(&self.summed_columns, &self.columns, &self.summed_rows, total)
        self.summed_total = total
        return to_double(self.information)


cdef double expected_information(Table table) except -1:
    """N E[I], for whole counts."""
    if table.rows.live < 2 or table.columns.live < 2:
        return 0
    if table.trackers[<int>CHANCE] is None:
        table.track(CHANCE, Chance(table))
    return (<Chance>table.trackers[<int>CHANCE]).read(table.weight.whole)
