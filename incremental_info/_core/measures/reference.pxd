cimport cython
from libc.stdint cimport int32_t

from ..base.fixed cimport Fixed
from ..base.labels cimport Labels
from ..tables.table cimport Table, Tracker


@cython.final
cdef class Reference:
    cdef Labels labels
    cdef Table live  # None if the counts are fixed.
    cdef double fixed_total
    cdef double pseudocount

    cdef double total(self) noexcept
    cdef double count(self, int32_t id) noexcept


cdef struct Known:
    double log_count  # ln(r + pseudocount)
    double term
    bint seen


@cython.final
cdef class ReferenceSums(Tracker):
    cdef Reference reference
    cdef Known* known  # By the table's id.
    cdef int32_t capacity
    cdef bint broken
    # With n and r the two counts, pseudocounts added: the sums of n ln(n / r) and n ln r.
    cdef Fixed ratio_sum, cross_sum
    cdef Fixed unseen_weight
    cdef int32_t unseen_labels

    cdef int move(self, Table table, int32_t id, Fixed old, Fixed new) except -1
    cdef void swap(self, Known* known, double old, double new) noexcept


cdef ReferenceSums sums_against(Table table, Reference reference)


cdef inline int32_t counterpart(Labels here, int32_t id, Labels there) except -2:
    return there.probe(here.objects[id], here.slots[id].hash)
