from libc.math cimport exp2
from libc.stdint cimport int64_t, uint64_t

from .arguments cimport microseconds
from .fixed cimport Fixed
from .guard cimport Guard
from .window_buffer cimport Buffer, Sample


# A fading total is stored between 2^24 and 2^36: large enough to resolve 2^-88 of
# itself, and rescaled only once in a dozen half-lives.
cdef extern from *:
    const int FADING_FLOOR_EXPONENT "24"
    const double FADING_CEILING "68719476736.0"


cdef enum Retention:
    KEEP
    SLIDE
    FADE


cdef class Windowed:
    cdef readonly Guard _guard
    cdef Fixed weight  # The total as stored: see `_unit`.
    cdef Retention retention
    cdef readonly bint _timed
    cdef int64_t span
    cdef double half_life
    cdef readonly int64_t _clock
    cdef public int64_t _late
    cdef readonly int64_t _origin
    cdef readonly double _scale
    cdef readonly int64_t _fractional_samples  # Of those held.
    cdef Buffer ring
    cdef Buffer stragglers

    cdef int apply(self, uint64_t key, Fixed weight) except -1
    cdef int rescale(self, double factor, uint64_t arriving) except -1
    cdef int tidy(self) except -1

    cdef int admit(self, uint64_t key, double weight, int64_t time) except -1
    cdef int slide(self, uint64_t key, double weight, int64_t time) except -1
    cdef int fade(self, uint64_t key, double weight, int64_t time) except -1
    cdef int expire(self) except -1
    cdef int evict(self, Sample sample) except -1
    cdef int check_revert(self) except -1
    cdef size_t held(self) noexcept
    cdef Sample* held_at(self, size_t offset) noexcept
    cpdef double _unit(self) noexcept


cdef inline double faded_in(Windowed windowed, double weight, int64_t time) noexcept:
    # Rather than shrink every count at each step, let new samples weigh ever more.
    return weight * windowed._scale * exp2((time - windowed._origin) / windowed.half_life)


cdef inline int64_t time_of(Windowed windowed, object t) except? -1:
    # Call it inside the guard: a window by samples counts its steps on the clock.
    return microseconds(t) if windowed._timed else windowed._clock + 1
