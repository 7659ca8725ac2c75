cimport cython
from libc.stdint cimport int32_t, int64_t

from .features cimport Entry, FeatureCounts
from .variable cimport Variable


@cython.final
cdef class Source:
    cdef Variable variable
    cdef const double[::1] numbers
    cdef const int64_t[::1] codes
    cdef list labels

    cdef int32_t id_at(self, Py_ssize_t row) except -3


@cython.final
cdef class Frame:
    cdef list sources
    cdef list vector_sources

    cdef Py_ssize_t count_values(self, Py_ssize_t first, Py_ssize_t end) noexcept
    cdef int fill(self, Entry* row, Py_ssize_t place) except -1
