cimport cython
from libc.stdint cimport int32_t, int64_t

from ..base.fixed cimport Fixed
from ..base.joint cimport Joint
from ..base.labels cimport Labels

# What stands for an id where there is none.
cdef enum:
    MISSING = -1
    ONE_TOO_MANY = -2

# A feature with at most this many edges, as five bins have, finds a number's id by a shortcut.
cdef enum:
    FEW_EDGES = 6

# The low bits of a code, which hold the value.
cdef enum:
    VALUE_BITS = 18
    VALUE_MASK = (1 << VALUE_BITS) - 1

cdef extern from *:
    const int64_t NOT_YET "((int64_t)1 << 62)"


@cython.final
cdef class Binning:
    cdef const double[::1] edges
    cdef bint frozen
    cdef public bint counts_presence
    cdef int32_t warm_up, most_codes
    cdef list waiting
    cdef object rule

    cdef int freeze(self, object edges) except -1
    cdef int bin_of(self, double value, int32_t labels) except -3


@cython.final
cdef class Variable:
    cdef readonly object name
    cdef readonly int32_t slot
    cdef readonly bint like_an_id
    cdef readonly bint overflowed
    # Whether it has ever had two values, and how many rows have ever had one.
    cdef public bint has_varied
    cdef public int64_t rows_ever
    # Where rows are kept as codes: the row from which it counts, and that of its first value.
    cdef public int64_t counted_from
    cdef public int64_t first_row
    # For the shortcut: the edges, padded with NaN, and each bin's id plus 1 where that is known.
    cdef double few_edges[FEW_EDGES]
    cdef int32_t bin_ids[FEW_EDGES + 1]
    cdef Binning binning
    cdef Labels values
    cdef int32_t most_values
    cdef Fixed present  # The weight of the rows that have a value.
    cdef Fixed sum
    cdef Joint with_target
    cdef int arrivals, novelties
    cdef int64_t rows  # With a value; under fading, since the last rescaling.
    cdef list tested  # The values that `first_values_pass` last saw, and its answer.
    cdef bint passed

    cpdef bint first_values_pass(self, test, int32_t most) except -1
    cdef int32_t id_of(self, object value) except -3
    cdef int32_t id_of_number(self, double value) except -3
    cdef int32_t id_of_bin(self, int bin) except -3
    cdef int32_t within_limit(self, int32_t id) noexcept
    cdef void add(self, int32_t id, Fixed weight) noexcept
    cdef bint notice(self, int32_t id) noexcept
    cdef void notice_repeats(self, int64_t count) noexcept
    cdef object label_of(self, int32_t id)
    cdef void discard(self, int32_t id) noexcept
    cdef void discard_all_unused(self) noexcept
    cdef int rescale(self, double factor) except -1
    cdef dict export(self)
    cdef int restore(self, dict state) except -1


cdef inline int32_t known_bin(Variable variable, double value) noexcept:
    # The id of the number's bin, if that is in use. Looking it up costs five times as much.
    cdef int edge, bin = 0
    for edge in range(FEW_EDGES):
        bin += value >= variable.few_edges[edge]
    return variable.bin_ids[bin] - 1 if value == value else MISSING
