"""Which samples count, and for how much: all, a sliding window of them, or fading ones."""

from libc.math cimport exp2, fmax, frexp, ldexp
from libc.stdint cimport int64_t, uint64_t

from .arguments cimport microseconds
from .fixed cimport (
    MAX_TOTAL,
    Fixed,
    from_weight,
    is_zero,
    minus,
    negated,
    over_limit,
    plus,
    to_double,
)
from .guard cimport Guard, enter, leave
from .memory cimport free
from .window_buffer cimport Sample, heap_pop, heap_push, ring_pop, ring_push, sample_at, trim

from .arguments import END_SECOND, FIRST_SECOND

# The clock of a window by time that has seen no time yet.
NEVER = -(2**60)


cdef int refuse_total() except -1:
    raise ValueError("the total weight would pass 2**53, beyond which counts are not exact")


cdef class Windowed:
    """Decides when a sample's weight is added and taken back; subclasses keep the sums.

    A sample is a 64-bit key that means something only to the subclass. A window by
    samples is a window by time whose clock ticks once a call.
    """

    def __cinit__(self):
        self._guard = Guard()
        self._scale = 1

    def __dealloc__(self):
        free(self.ring.samples)
        free(self.stragglers.samples)

    def _retain(self, bint timed, int64_t span, double half_life):
        """Set the window of an object that is still empty."""
        if not is_zero(self.weight):
            raise RuntimeError("the window of an object that holds samples cannot be changed")
        self.retention = SLIDE if span else FADE if half_life else KEEP
        self._timed = timed
        self.span = span
        self.half_life = half_life
        self._clock = self._origin = NEVER if timed else 0

    def _restore_clock(self, state):
        """Set the clock from saved state, trusting nothing."""
        clock, origin, scale, late = state["clock"], state["origin"], state["scale"], state["late"]
        times = range(FIRST_SECOND * 10**6, END_SECOND * 10**6) if self._timed else range(2**62)
        for moment in (clock, origin):
            if type(moment) is not int or not (moment in times or self._timed and moment == NEVER):
                raise ValueError(f"impossible clock {moment!r}")
        if origin > clock or not 0 <= late < 2**62 or not 2.0**-64 < scale < 2.0**256:
            raise ValueError("impossible clock, count of late samples or scale")
        self._clock, self._origin, self._scale, self._late = clock, origin, scale, late

    cdef int apply(self, uint64_t key, Fixed weight) except -1:
        """Add a signed weight to the key's sums and to `self.weight`."""
        raise NotImplementedError

    cdef int rescale(self, double factor, uint64_t arriving) except -1:
        """Multiply every sum by `factor`; the key `arriving` must stay valid."""
        raise NotImplementedError

    cdef int tidy(self) except -1:
        """Give back spare memory. Keys may change, so this comes last in a call."""
        return 0

    cdef int admit(self, uint64_t key, double weight, int64_t time) except -1:
        """Take a sample in, and tell whether it was counted."""
        if self.retention == SLIDE:
            return self.slide(key, weight, time)
        if self.retention == FADE:
            return self.fade(key, weight, time)
        cdef Fixed exact = from_weight(weight)
        if is_zero(exact):
            return False
        if over_limit(plus(self.weight, exact)):
            refuse_total()
        self.apply(key, exact)
        return True

    cdef int slide(self, uint64_t key, double weight, int64_t time) except -1:
        if time <= self._clock - self.span:
            self._late += 1
            return False
        cdef int64_t clock = max(self._clock, time)
        cdef Fixed exact = from_weight(weight)
        cdef Fixed total = plus(self.weight, exact)
        cdef size_t offset
        if over_limit(total):
            for offset in range(self.held()):
                if self.held_at(offset).time <= clock - self.span:
                    total = minus(total, from_weight(self.held_at(offset).weight))
            if over_limit(total):
                refuse_total()

        cdef Sample sample = Sample(key, weight, time)
        cdef bint counted = not is_zero(exact)
        if counted:
            if time == clock or not self.ring.count or (
                time >= sample_at(&self.ring, self.ring.count - 1).time
            ):
                ring_push(&self.ring, sample)
            else:
                heap_push(&self.stragglers, sample)
            self._fractional_samples += exact.fraction != 0
            self.apply(key, exact)
        # Evicting second means that it cannot free the ids in `key`.
        self._clock = clock
        self.expire()
        return counted

    cdef int expire(self) except -1:
        cdef int64_t horizon = self._clock - self.span
        while self.ring.count and self.ring.samples[self.ring.start].time <= horizon:
            self.evict(ring_pop(&self.ring))
        while self.stragglers.count and self.stragglers.samples[0].time <= horizon:
            self.evict(heap_pop(&self.stragglers))
        trim(&self.ring)
        return trim(&self.stragglers)

    cdef int evict(self, Sample sample) except -1:
        cdef Fixed exact = from_weight(sample.weight)
        self._fractional_samples -= exact.fraction != 0
        return self.apply(sample.key, negated(exact))

    cdef int fade(self, uint64_t key, double weight, int64_t time) except -1:
        cdef int64_t origin, clock = max(self._clock, time)
        if weight == 0:
            self._clock = clock
            return False
        cdef double total = to_double(self.weight), kept, scale
        cdef double stored = faded_in(self, weight, time)
        cdef int exponent
        if total + stored > self._scale * MAX_TOTAL or total == 0:
            kept = total / self._scale * exp2((self._origin - clock) / self.half_life)
            if kept + weight * exp2((time - clock) / self.half_life) > MAX_TOTAL:
                refuse_total()
        if total + stored > FADING_CEILING or total == 0:
            origin = max(self._origin, time) if total else time
            kept = exp2(-fmax(origin - self._origin, 0) / self.half_life) / self._scale
            weight *= exp2((time - origin) / self.half_life)
            frexp(total * kept + weight, &exponent)
            scale = ldexp(1, FADING_FLOOR_EXPONENT + 1 - exponent)
            if total:
                self.rescale(kept * scale, key)
            self._origin = origin
            self._scale = scale
            stored = weight * scale
        cdef Fixed exact = from_weight(stored)
        self._clock = clock
        if is_zero(exact):
            self._late += time < clock
            return False
        self.apply(key, exact)
        return True

    cdef int check_revert(self) except -1:
        if self.retention != KEEP:
            raise ValueError("a window forgets samples by itself, so revert needs window=None")
        return 0

    cdef size_t held(self) noexcept:
        return self.ring.count + self.stragglers.count

    cdef Sample* held_at(self, size_t offset) noexcept:
        if offset < self.ring.count:
            return sample_at(&self.ring, offset)
        return &self.stragglers.samples[offset - self.ring.count]

    cpdef double _unit(self) noexcept:
        """What a stored count of 1 weighs now.

        Idle time changes this alone, and so cannot wear the counts' digits away.
        """
        if self.retention != FADE:
            return 1
        return exp2((self._origin - self._clock) / self.half_life) / self._scale

    def _exact_weight(self):
        """The stored total, in units of 2^-64."""
        return (<object>self.weight.whole << 64) + self.weight.fraction

    def _move_clock(self, int64_t time):
        enter(self._guard)
        try:
            self._clock = max(self._clock, time)
            if self.retention == SLIDE:
                self.expire()
                self.tidy()
        finally:
            leave(self._guard)

    def advance(self, t):
        """Move event time on to `t` without a sample, so that an idle stream expires.

        Costs O(1) for each sample that leaves. An earlier `t` does nothing, and
        neither does any `t` unless the window goes by time.
        """
        if self._timed:
            self._move_clock(microseconds(t))

    @property
    def total(self):
        """The weight counted now."""
        with self._guard:
            return to_double(self.weight) * self._unit()

    @property
    def late(self):
        """How many samples arrived too old for the window, and were left out."""
        with self._guard:
            return self._late
