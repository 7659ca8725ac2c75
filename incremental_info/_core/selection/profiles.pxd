cimport cython

from .features cimport FeatureCounts
from .variable cimport Variable


@cython.final
cdef class Eligibility:
    cdef object trusted
    cdef dict left_out
    cdef object are_times
    cdef int tried

    cdef bint admits(self, FeatureCounts counts, Variable variable) except -1
