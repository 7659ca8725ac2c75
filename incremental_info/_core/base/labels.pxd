cimport cython
from libc.stdint cimport int32_t, int64_t

from .fixed cimport Tally


cdef struct Slot:
    Tally tally
    Py_hash_t hash
    int32_t position  # Where the id stands in `order`.
    bint small  # An int that is its own hash, so that equal hashes settle equality.


cpdef object canonical(object label)


@cython.final
cdef class Labels:
    cdef list objects  # By id.
    cdef Slot* slots  # By id.
    cdef int32_t* order  # The ids in use, then those free to recycle.
    cdef int32_t* index  # Open addressing on the hash; holds id + 1.
    cdef int32_t live
    cdef int32_t capacity
    cdef int shift

    cdef int32_t find(self, object label, bint create) except -2
    cdef int32_t find_small(self, int64_t value, bint create) except -2
    cdef int32_t probe(self, object label, Py_hash_t hash) except -2
    cdef int32_t insert(self, object label, Py_hash_t hash, bint small) except -2
    cdef void release(self, int32_t id) noexcept
    cdef int reserve(self, int32_t capacity) except -1
    cdef int compact(self) except -1
    cdef list in_order(self)
