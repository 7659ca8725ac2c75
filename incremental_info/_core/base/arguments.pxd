from libc.stdint cimport int64_t

from .fixed cimport MAX_TOTAL, TWO_64


cpdef double checked_weight(object w) except -1
cpdef int64_t microseconds(object t) except? -1


cdef inline double weight_of(object w) except -1:
    if type(w) is float and 1 / TWO_64 <= <double>w <= MAX_TOTAL:
        return <double>w
    return checked_weight(w)
