cimport cython
from libc.stdint cimport int32_t, int64_t

from ..base.fixed cimport Fixed
from ..base.joint cimport Joint
from ..base.labels cimport Labels

# What stands for an id where there is none.
cdef enum:
    MISSING = -1
    ONE_TOO_MANY = -2


@cython.final
cdef class Binning:
    cdef const double[::1] edges
    cdef bint frozen
    cdef public bint counts_presence
    cdef int32_t most_codes
    cdef list waiting
    cdef object rule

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
