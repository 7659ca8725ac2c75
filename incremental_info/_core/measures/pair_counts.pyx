"""Exact counts of the pairs of samples that share a class, a cluster or both."""

cimport cython
from libc.stdint cimport int32_t, uint64_t

from ..base.cellmap cimport column_of, row_of
from ..base.fixed cimport Fixed, fixed, minus, plus, times, to_double
from ..base.labels cimport Labels
from ..tables.table cimport PAIRS, Table, Tracker


cdef inline Fixed pairs_in(Fixed count) noexcept:
    # n (n - 1) reaches 2^106, so both words serve as one integer.
    return times(fixed(0, count.whole), count.whole - 1)


cdef inline Fixed moved(Fixed total, Fixed count, Fixed weight) noexcept:
    return plus(total, minus(pairs_in(count), pairs_in(minus(count, weight))))


cdef Fixed pairs_within(Labels labels) noexcept:
    cdef Fixed total = fixed(0, 0)
    cdef int32_t position
    for position in range(labels.live):
        total = plus(total, pairs_in(labels.slots[labels.order[position]].tally.count))
    return total


@cython.final
cdef class PairSums(Tracker):
    cdef Fixed in_rows, in_columns, in_cells

    def __cinit__(self, Table table):
        cdef size_t place
        self.in_rows = pairs_within(table.rows)
        self.in_columns = pairs_within(table.columns)
        for place in range(table.pairs.capacity):
            self.in_cells = plus(self.in_cells, pairs_in(table.pairs.places[place].tally.count))

    cdef int changed(self, Table table, uint64_t key, Fixed cell, Fixed weight) except -1:
        self.in_cells = moved(self.in_cells, cell, weight)
        self.in_rows = moved(self.in_rows, table.rows.slots[row_of(key)].tally.count, weight)
        self.in_columns = moved(
            self.in_columns, table.columns.slots[column_of(key)].tally.count, weight
        )
        return 0


cdef int count_pairs(Table table, PairCounts* counts) except -1:
    if table.trackers[<int>PAIRS] is None:
        table.track(PAIRS, PairSums(table))
    cdef PairSums sums = <PairSums>table.trackers[<int>PAIRS]
    cdef Fixed only_pred = minus(sums.in_columns, sums.in_cells)
    counts.both = to_double(sums.in_cells)
    counts.only_true = to_double(minus(sums.in_rows, sums.in_cells))
    counts.only_pred = to_double(only_pred)
    counts.neither = to_double(minus(minus(pairs_in(table.weight), sums.in_rows), only_pred))
    return 0
