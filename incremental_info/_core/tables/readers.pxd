cdef int refuse_fractions(str name) except -1
