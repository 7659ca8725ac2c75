"""The sums of B-cubed precision and recall (Bagga and Baldwin, 1998)."""

cimport cython
from libc.stdint cimport int32_t, uint64_t

from ..base.cellmap cimport Cell, column_of, is_vacant, row_of
from ..base.fixed cimport TWO_64, Fixed, fixed, is_zero, minus, replaced, times, to_double
from ..base.labels cimport Labels
from ..base.memory cimport extended, free
from ..tables.table cimport CLASS_SQUARES, CLUSTER_SQUARES, Table, Tracker, TrackerKind


cdef struct Squares:
    # A label's sum of squared cells, in units of 2^-128, lowest word first. That holds the square
    # of any count exactly, so evictions leave no residue.
    uint64_t words[4]
    double over_size


cdef inline void add_product(Squares* total, int place, uint64_t a, uint64_t b, bint take) noexcept:
    """Add a * b from word `place` up, or subtract it."""
    if a == 0 or b == 0:
        return
    cdef Fixed product = times(fixed(0, a), b)
    cdef uint64_t before, amount = product.fraction, rest = <uint64_t>product.whole
    cdef int word
    for word in range(place, 4):
        before = total.words[word]
        total.words[word] = before - amount if take else before + amount
        # The upper word of a product is at most 2^64 - 2, so it has room for the carry.
        amount, rest = rest + (before < amount if take else total.words[word] < amount), 0


cdef inline void add_square(Squares* total, Fixed count, bint take) noexcept:
    add_product(total, 0, count.fraction, count.fraction, take)
    add_product(total, 1, count.fraction, 2 * count.whole, take)
    add_product(total, 2, count.whole, count.whole, take)


cdef inline double value_of(Squares* total) noexcept:
    cdef double fraction = (total.words[0] / TWO_64 + total.words[1]) / TWO_64
    return total.words[3] * TWO_64 + total.words[2] + fraction


@cython.final
cdef class SquareSums(Tracker):
    """Over the labels of one side, the sum of their squared cells divided by their size."""

    cdef bint of_clusters
    cdef Labels labels
    cdef Squares* squares  # By id.
    cdef int32_t capacity
    cdef Fixed total

    def __cinit__(self, Table table, bint of_clusters):
        cdef size_t place
        cdef Cell* cell
        self.of_clusters = of_clusters
        self.labels = table.columns if of_clusters else table.rows
        for place in range(table.pairs.capacity):
            cell = &table.pairs.places[place]
            if not is_vacant(cell):
                self.changed(table, cell.key, cell.tally.count, cell.tally.count)

    def __dealloc__(self):
        free(self.squares)

    cdef int changed(self, Table table, uint64_t key, Fixed cell, Fixed weight) except -1:
        if self.capacity < self.labels.capacity:
            self.squares = <Squares*>extended(
                self.squares, self.capacity, self.labels.capacity, sizeof(Squares)
            )
            self.capacity = self.labels.capacity
        cdef int32_t id = column_of(key) if self.of_clusters else row_of(key)
        cdef Squares* own = &self.squares[id]
        cdef Fixed size = self.labels.slots[id].tally.count
        add_square(own, cell, False)
        add_square(own, minus(cell, weight), True)
        cdef double over_size = 0 if is_zero(size) else value_of(own) / to_double(size)
        self.total = replaced(self.total, own.over_size, over_size)
        own.over_size = over_size
        return 0


cdef double bcubed_sum(Table table, bint of_clusters) except -1:
    """N times the precision, or else the recall."""
    cdef TrackerKind kind = CLUSTER_SQUARES if of_clusters else CLASS_SQUARES
    if table.trackers[<int>kind] is None:
        table.track(kind, SquareSums(table, of_clusters))
    return to_double((<SquareSums>table.trackers[<int>kind]).total)
