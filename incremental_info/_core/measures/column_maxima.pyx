"""The largest cell of every column, for purity."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..base.cellmap cimport Cell, CellMap, claim, column_of, is_vacant, locate, open_map, vacate
from ..base.fixed cimport Fixed, fixed, is_less, is_zero, minus, plus, to_double
from ..base.memory cimport extended, free, resized
from ..tables.table cimport PEAKS, Table, Tracker


cdef struct Entry:
    Fixed count
    uint64_t key


# Entries count from 1, so that a place of 0 means "not in the heap".
cdef struct Heap:
    Entry* entries
    int64_t size
    int64_t capacity


cdef inline Fixed peak_of(Heap* heap) noexcept:
    return heap.entries[1].count if heap.size else fixed(0, 0)


cdef int refit(Heap* heap) except -1:
    heap.entries = <Entry*>resized(heap.entries, 2 * heap.size + 2, sizeof(Entry))
    heap.capacity = 2 * heap.size + 1
    return 0


@cython.final
cdef class Peaks(Tracker):
    """A max-heap of cells for each column, since a peak that shrinks needs its runner-up."""

    cdef Heap* heaps
    cdef int32_t heap_count
    cdef CellMap places  # Each cell's place in its heap, stored as its count.
    cdef Fixed total

    def __cinit__(self, Table table):
        cdef size_t place
        cdef Cell* cell
        open_map(&self.places, table.pairs.used)
        for place in range(table.pairs.capacity):
            cell = &table.pairs.places[place]
            if not is_vacant(cell):
                self.changed(table, cell.key, cell.tally.count, cell.tally.count)

    def __dealloc__(self):
        cdef int32_t column
        for column in range(self.heap_count):
            free(self.heaps[column].entries)
        free(self.heaps)
        free(self.places.places)

    cdef int changed(self, Table table, uint64_t key, Fixed cell, Fixed weight) except -1:
        cdef int32_t wanted = table.columns.capacity
        if self.heap_count < wanted:
            self.heaps = <Heap*>extended(self.heaps, self.heap_count, wanted, sizeof(Heap))
            self.heap_count = wanted
        cdef Heap* heap = &self.heaps[column_of(key)]
        if heap.size == heap.capacity or heap.capacity > 8 * heap.size + 16:
            refit(heap)
        cdef Fixed old_peak = peak_of(heap)
        cdef Cell* record = claim(&self.places, key)
        if is_vacant(record):
            heap.size += 1
            record.tally.count.whole = heap.size
        cdef int64_t place = record.tally.count.whole
        if is_zero(cell):
            vacate(&self.places, record)
            heap.size -= 1
            if place <= heap.size:
                self.put(heap, place, heap.entries[heap.size + 1])
                self.sift(heap, place)
        else:
            heap.entries[place].count = cell
            heap.entries[place].key = key
            self.sift(heap, place)
        self.total = plus(self.total, minus(peak_of(heap), old_peak))
        return 0

    cdef void put(self, Heap* heap, int64_t place, Entry entry) noexcept:
        heap.entries[place] = entry
        locate(&self.places, entry.key).tally.count.whole = place

    cdef void sift(self, Heap* heap, int64_t start) noexcept:
        cdef Entry entry = heap.entries[start]
        cdef int64_t child, place = start
        while place > 1 and is_less(heap.entries[place // 2].count, entry.count):
            self.put(heap, place, heap.entries[place // 2])
            place //= 2
        while place >= start and 2 * place <= heap.size:
            child = 2 * place
            if child < heap.size:
                child += is_less(heap.entries[child].count, heap.entries[child + 1].count)
            if not is_less(entry.count, heap.entries[child].count):
                break
            self.put(heap, place, heap.entries[child])
            place = child
        if place != start:
            self.put(heap, place, entry)


cdef double peak_weight(Table table) except -1:
    if table.trackers[<int>PEAKS] is None:
        table.track(PEAKS, Peaks(table))
    return to_double((<Peaks>table.trackers[<int>PEAKS]).total)
