"""An exact weighted mean under any window. A sample's key is the bits of its value."""

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from ..base.arguments cimport weight_of
from ..base.fixed cimport (
    Fixed,
    fixed,
    from_term,
    from_weight,
    is_zero,
    minus,
    negated,
    plus,
    to_double,
)
from ..base.guard cimport enter, leave
from ..base.windowed cimport SLIDE, Windowed, time_of

# Times the largest total, 2^53, this still fits the sum.
cdef double LARGEST_VALUE = 1000


cdef uint64_t key_of(double value) except? 0:
    if not fabs(value) <= LARGEST_VALUE:
        raise ValueError(f"only values from -1000 to 1000 can be averaged, not {value}")
    cdef uint64_t key
    memcpy(&key, &value, sizeof(key))
    return key


cdef inline double value_of(uint64_t key) noexcept:
    cdef double value
    memcpy(&value, &key, sizeof(value))
    return value


cdef class Mean(Windowed):
    cdef Fixed sum

    cdef int apply(self, uint64_t key, Fixed weight) except -1:
        # The product is rounded from the weight's size alone, so that taking it back is exact.
        if weight.whole < 0:
            self.sum = minus(self.sum, from_term(value_of(key) * to_double(negated(weight))))
        else:
            self.sum = plus(self.sum, from_term(value_of(key) * to_double(weight)))
        self.weight = plus(self.weight, weight)
        return 0

    cdef int rescale(self, double factor, uint64_t arriving) except -1:
        self.sum = from_term(to_double(self.sum) * factor)
        self.weight = from_weight(to_double(self.weight) * factor)
        return 0

    def add(self, double value, w, t):
        cdef double weight = weight_of(w)
        enter(self._guard)
        try:
            self.admit(key_of(value), weight, time_of(self, t))
        finally:
            leave(self._guard)

    def add_at(self, double value, double weight, int64_t time):
        """`add` for a weight and a time that are already checked. Hold the guard."""
        self.admit(key_of(value), weight, time)

    def has_left(self, int64_t time, int64_t clock):
        """Whether a sliding window by time would have let go of `time` by `clock`."""
        return self._timed and self.retention == SLIDE and time <= clock - self.span

    def remove(self, double value, w):
        """Take back a value of a mean that is never negative, if it can have been added."""
        self.check_revert()
        cdef Fixed weight = from_weight(weight_of(w))
        cdef uint64_t key = key_of(value)
        enter(self._guard)
        try:
            self.apply(key, negated(weight))
            if min(self.weight.whole, self.sum.whole) < 0 or (
                is_zero(self.weight) and not is_zero(self.sum)
            ):
                self.apply(key, weight)
                raise ValueError("cannot revert a sample that was not added with this weight")
        finally:
            leave(self._guard)

    def get(self):
        """The mean, or None if nothing counts."""
        with self._guard:
            return None if is_zero(self.weight) else to_double(self.sum) / to_double(self.weight)

    def _export_sums(self):
        return self.weight.whole, self.weight.fraction, self.sum.whole, self.sum.fraction

    def _import_sums(self, int64_t weight, uint64_t weight_part, int64_t sum, uint64_t sum_part):
        self.weight = fixed(weight, weight_part)
        self.sum = fixed(sum, sum_part)

    def _export_samples(self):
        cdef size_t offset
        return [
            (
                value_of(self.held_at(offset).key),
                self.held_at(offset).weight,
                self.held_at(offset).time,
            )
            for offset in range(self.held())
        ]
