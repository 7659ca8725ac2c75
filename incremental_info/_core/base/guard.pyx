"""Mutual exclusion that costs next to nothing until two threads meet."""

cimport cython

from time import sleep

cdef double PAUSE = 5e-5


@cython.final
cdef class Guard:
    """A flag that is only touched under the GIL, where a mutex would double a call's cost.

    Compiled code brackets each step with `enter` and `leave`. Python code joins
    several steps into one with `with guard:`.
    """

    cdef int take(self) except -1:
        cdef unsigned long thread = PyThread_get_thread_ident()
        if self.owner == thread:
            if self.busy:
                raise RuntimeError("an object cannot be used from inside one of its own calls")
            return 0
        if self.owner == 0 and self.waiting:
            sleep(2 * PAUSE)  # Or a thread in a tight loop would starve those that wait.
        self.waiting += 1
        try:
            while self.owner:
                sleep(PAUSE)
        finally:
            self.waiting -= 1
        self.owner = thread
        return 0

    def __enter__(self):
        self.take()
        self.holds += 1

    def __exit__(self, *exception):
        self.holds -= 1
        leave(self)
