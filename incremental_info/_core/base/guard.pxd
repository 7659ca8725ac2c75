cimport cython


cdef extern from "pythread.h":
    unsigned long PyThread_get_thread_ident()


@cython.final
cdef class Guard:
    cdef unsigned long owner
    cdef int holds
    cdef int waiting
    cdef bint busy

    cdef int take(self) except -1


cdef inline int enter(Guard guard) except -1:
    if guard.owner | guard.waiting:
        guard.take()
    else:
        guard.owner = PyThread_get_thread_ident()
    guard.busy = True
    return 0


cdef inline void leave(Guard guard) noexcept:
    guard.busy = False
    if guard.holds == 0:
        guard.owner = 0
