from libc.stdint cimport int64_t, uint64_t

from ..base.cellmap cimport CellMap
from ..base.fixed cimport Fixed
from ..base.labels cimport Labels
from ..base.windowed cimport Windowed


cdef enum TrackerKind:
    PAIRS
    CLUSTER_CODES
    CLASS_CODES
    PEAKS
    CHANCE
    REFERENCE
    CLASS_SQUARES
    CLUSTER_SQUARES
    EXACT_GROUPS
    TRACKER_KINDS


cdef class Table(Windowed):
    cdef bint paired  # Whether there are two variables; if not, only `rows` counts.
    cdef Labels rows
    cdef Labels columns
    cdef CellMap pairs
    # Sums of n ln n.
    cdef Fixed row_sum
    cdef Fixed column_sum
    cdef Fixed pair_sum
    cdef int64_t fractional_cells
    cdef list trackers  # By kind.
    cdef int tracking  # A bit for each kind in use.
    cdef dict readers

    cdef int put(self, object row, object column, double weight, int64_t time) except -1
    cdef int add(self, object row, object column, object w, object t) except -1
    cdef int remove(self, object row, object column, object w) except -1
    cdef int settle(self, uint64_t key, double weight, int64_t time) except -1
    cdef void discard_unused(self, uint64_t key) noexcept
    cdef uint64_t dense_key(self, uint64_t key) noexcept
    cdef int track(self, TrackerKind kind, Tracker tracker) except -1
    cdef int drop_trackers(self) except -1
    cpdef bint _is_whole(self) noexcept


cdef class Tracker:
    cdef int changed(self, Table table, uint64_t key, Fixed cell, Fixed weight) except -1


cdef class Reader:
    cdef double read(self, Table table) except? -1
    cdef double read_guarded(self, Table table) except? -1
