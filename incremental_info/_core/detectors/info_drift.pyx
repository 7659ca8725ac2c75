"""A self-starting Shiryaev-Roberts mixture: does the recent past predict better than all of it?"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..base.fixed cimport Fixed, fixed
from ..base.guard cimport Guard, enter, leave
from ..base.labels cimport Labels
from ..base.nlogn cimport n_log_n

from warnings import warn

import numpy as np

cdef enum:
    SPANS = 4
    RATIOS = 2 * SPANS  # For each span, one on the label and one on its being new.
    COMPONENTS = 2 * RATIOS  # Each ratio, with a light and a heavy weight.
    RING = 2048
    MOST_LABELS = 1 << 16

cdef int[SPANS] SPAN = [32, 128, 512, RING]
cdef double LEAST_EVIDENCE = 20

# A count's `whole` is the number of times in all. Its `fraction` holds the number
# within each span, 16 bits each, so that one addition serves all four.
cdef uint64_t IN_EVERY_SPAN = 0x0001000100010001ULL


cdef inline int64_t within(Fixed count, int span) noexcept:
    return count.fraction >> 16 * span & 0xFFFF


cdef inline double split_term(int64_t recent, int64_t total) noexcept:
    return n_log_n(fixed(recent, 0)) + n_log_n(fixed(total - recent, 0))


cdef class Detector:
    cdef readonly Guard _guard
    cdef double threshold
    cdef int64_t stride
    cdef int64_t wait  # Samples to pass over before the next one that is kept.
    cdef bint alarmed
    cdef dict change

    cdef Labels labels
    cdef int64_t seen
    cdef Fixed[2] novelty  # The counts of samples that were known, and that were new.
    cdef int32_t[RING] recent
    cdef uint8_t[RING] was_new
    cdef double[SPANS] per_recent  # 1 / min(span, seen)
    cdef int32_t hand  # Where the search for a label to forget goes on.
    cdef double[COMPONENTS] sums  # R: likelihood ratios, summed over every possible start.
    cdef double[COMPONENTS] peaks  # Q: the largest of them.

    def __cinit__(self):
        self._guard = Guard()
        self.stride = 1
        self.change = {}
        self.start_afresh()

    def _configure(self, double threshold, int64_t stride):
        with self._guard:
            self.threshold = threshold
            self.stride = max(1, stride)
            self.wait %= self.stride

    def _forget(self):
        with self._guard:
            self.wait = self.alarmed = 0
            self.change = {}
            self.start_afresh()

    cdef int start_afresh(self) except -1:
        self.labels = Labels()
        self.seen = self.hand = 0
        self.novelty[0] = self.novelty[1] = fixed(0, 0)
        cdef int which
        for which in range(COMPONENTS):
            self.sums[which] = self.peaks[which] = 0
        return 0

    cdef int step(self, object label) except -1:
        """Take one sample, and tell whether it raised an alarm."""
        if self.wait:
            hash(label)
            self.wait -= 1
            self.alarmed = False
            return False
        cdef int32_t id = self.labels.find(label, True)
        cdef bint new = self.labels.slots[id].tally.count.whole == 0
        self.wait = self.stride - 1
        self.alarmed = False
        cdef double mean = self.weigh(self.labels.slots[id].tally.count, new)
        self.remember(id, new)
        if mean >= self.threshold and self.evidence() >= LEAST_EVIDENCE:
            self.change = self.measure_change()
            self.start_afresh()
            self.alarmed = True
        elif new and self.seen == 500 and self.novelty[1].whole > 450 and isinstance(label, float):
            warn("InfoDrift takes labels, and these floats never repeat: bin them with Bins first")
        return self.alarmed

    cdef inline double weigh(self, Fixed count, bint new) noexcept:
        cdef double[RATIOS] ratios
        cdef double[COMPONENTS] factors
        cdef Fixed novelty = self.novelty[new]
        cdef double rarity = <double>self.seen / max(count.whole, 1)
        cdef double novelty_rarity = <double>self.seen / max(novelty.whole, 1)
        cdef double ratio, total = 0
        # Not a constant, or the compiler would turn `min` into a branch that it cannot predict.
        cdef double ceiling = INFINITY if new else 1
        cdef int which
        for which in range(SPANS):
            ratios[which] = within(count, which) * self.per_recent[which] * rarity
            ratio = within(novelty, which) * self.per_recent[which] * novelty_rarity
            ratios[SPANS + which] = min(ratio, ceiling)
        if new:
            ratios[:SPANS] = [1, 1, 1, 1]
        if novelty.whole == 0:
            ratios[SPANS:RATIOS] = [1, 1, 1, 1]
        for which in range(RATIOS):
            factors[which] = 0.75 + 0.25 * ratios[which]
            factors[RATIOS + which] = 0.25 + 0.75 * ratios[which]
        for which in range(COMPONENTS):
            self.sums[which] = (self.sums[which] + 1) * factors[which]
        for which in range(COMPONENTS):
            self.peaks[which] = max(self.peaks[which] * factors[which], factors[which])
        for which in range(RATIOS):
            total += self.sums[which] + self.sums[RATIOS + which]
        return total / COMPONENTS

    cdef inline void remember(self, int32_t id, bint new) noexcept:
        cdef int span, place
        for span in range(SPANS):
            if self.seen >= SPAN[span]:
                place = (self.seen - SPAN[span]) & (RING - 1)
                self.labels.slots[self.recent[place]].tally.count.fraction -= 1ULL << 16 * span
                self.novelty[self.was_new[place]].fraction -= 1ULL << 16 * span
            else:
                self.per_recent[span] = 1.0 / (self.seen + 1)
        self.recent[self.seen & (RING - 1)] = id
        self.was_new[self.seen & (RING - 1)] = new
        self.seen += 1
        self.labels.slots[id].tally.count.whole += 1
        self.labels.slots[id].tally.count.fraction += IN_EVERY_SPAN
        self.novelty[new].whole += 1
        self.novelty[new].fraction += IN_EVERY_SPAN
        if self.labels.live == MOST_LABELS:
            self.make_room(id)

    cdef void make_room(self, int32_t heir) noexcept:
        """Forget a rare label. The new one inherits its count, so it never looks too rare."""
        cdef int32_t id, rarest = -1, candidates = 0
        cdef Fixed count, least = fixed(0, 0)
        while candidates < 4:
            self.hand = (self.hand + 1) % MOST_LABELS
            id = self.labels.order[self.hand]
            count = self.labels.slots[id].tally.count
            if count.fraction == 0:
                candidates += 1
                if rarest < 0 or count.whole < least.whole:
                    rarest, least = id, count
        self.labels.slots[heir].tally.count.whole += least.whole
        self.labels.release(rarest)

    cdef double evidence(self) noexcept:
        cdef double peak, highest = 0
        for peak in self.peaks[:COMPONENTS]:
            highest = max(highest, peak)
        return highest

    cdef int64_t age_of_change(self) except -1:
        """How many of the latest samples to set apart, so that two distributions fit best."""
        cdef int64_t[::1] lately = np.zeros(len(self.labels.objects), np.int64)
        cdef int64_t age, count, best_age = 1
        cdef int32_t id
        cdef double fit, gain = 0, best_fit = -INFINITY
        for age in range(1, min(RING + 1, self.seen)):
            id = self.recent[(self.seen - age) & (RING - 1)]
            count = self.labels.slots[id].tally.count.whole
            if lately[id] < count:
                gain += split_term(lately[id] + 1, count) - split_term(lately[id], count)
                lately[id] += 1
            fit = gain - split_term(age, self.seen)
            if fit > best_fit:
                best_age, best_fit = age, fit
        return best_age

    cdef dict measure_change(self):
        """The shares since the likeliest start of the change, less the shares before it."""
        cdef int64_t back, count, since = self.age_of_change()
        cdef int32_t id
        cdef int64_t[::1] lately = np.zeros(len(self.labels.objects), np.int64)
        for back in range(since):
            lately[self.recent[(self.seen - 1 - back) & (RING - 1)]] += 1
        change = {}
        for id in self.labels.order[:self.labels.live]:
            count = self.labels.slots[id].tally.count.whole - lately[id]
            change[self.labels.objects[id]] = (
                <double>lately[id] / since - <double>count / max(1, self.seen - since)
            )
        return change

    def update(self, x):
        """Take one label, in O(1); an alarm costs O(labels)."""
        enter(self._guard)
        try:
            self.step(x)
        finally:
            leave(self._guard)

    def _feed(self, column):
        """Take a column's labels; give the position and the change of each alarm."""
        cdef const int64_t[::1] codes = np.ascontiguousarray(column.codes, np.int64)
        cdef list labels = list(column.labels), alarms = []
        cdef Py_ssize_t place
        enter(self._guard)
        try:
            for place in range(codes.shape[0]):
                if self.step(labels[codes[place]]):
                    alarms.append((place, self.change))
        finally:
            leave(self._guard)
        return alarms

    @property
    def drift_detected(self):
        """Whether the latest sample raised an alarm."""
        enter(self._guard)
        leave(self._guard)
        return self.alarmed

    @property
    def warning_detected(self):
        """Whether the evidence is half way to an alarm, on a log scale. Never at an alarm."""
        enter(self._guard)
        leave(self._guard)
        return self.evidence() >= max(LEAST_EVIDENCE, sqrt(self.threshold))

    @property
    def _change(self):
        with self._guard:
            return self.change

    def _export(self):
        """Hold the guard."""
        cdef int64_t step, first = max(0, self.seen - RING)
        cdef int32_t id
        return {
            "wait": self.wait,
            "alarmed": self.alarmed,
            "change": list(self.change.items()),
            "labels": self.labels.in_order(),
            "counts": [
                self.labels.slots[id].tally.count.whole
                for id in self.labels.order[:self.labels.live]
            ],
            "new": self.novelty[1].whole,
            "recent": [
                (self.labels.slots[self.recent[step % RING]].position, self.was_new[step % RING])
                for step in range(first, self.seen)
            ],
            "hand": self.hand,
            "components": list(zip(self.sums, self.peaks)),
        }

    def _import(self, state):
        """Fill a fresh detector, trusting nothing."""
        cdef int32_t id
        cdef int64_t back
        cdef int which
        counts, recent, components = state["counts"], state["recent"], state["components"]
        seen = sum(counts)
        if not (
            len(counts) < MOST_LABELS
            and all([type(count) is int and count > 0 for count in counts])
            and 0 <= state["new"] <= seen < 2**62
            and len(recent) == min(seen, RING)
            and all([0 <= place < len(counts) and new in (0, 1) for place, new in recent])
            and all([0 <= value < 1e200 for values in components for value in values])
            and 0 <= state["wait"] < self.stride
            and 0 <= state["hand"] < MOST_LABELS
        ):
            raise ValueError("impossible counts")
        for label, count in zip(state["labels"], counts, strict=True):
            id = self.labels.find(label, True)
            self.labels.slots[id].tally.count.whole = count
        if self.labels.live != len(counts):
            raise ValueError("a label twice")
        self.seen = seen
        self.novelty[0].whole, self.novelty[1].whole = seen - state["new"], state["new"]
        for back, (id, new) in enumerate(reversed(recent)):
            self.recent[(self.seen - 1 - back) % RING] = id
            self.was_new[(self.seen - 1 - back) % RING] = new
            for which in range(SPANS):
                if back < SPAN[which]:
                    self.labels.slots[id].tally.count.fraction += 1ULL << 16 * which
                    self.novelty[<int>new].fraction += 1ULL << 16 * which
        for which in range(SPANS):
            self.per_recent[which] = 1.0 / max(1, min(self.seen, SPAN[which]))
        for which, values in zip(range(COMPONENTS), components, strict=True):
            self.sums[which], self.peaks[which] = values
        self.wait, self.alarmed, self.hand = state["wait"], state["alarmed"], state["hand"]
        self.change = {label: float(difference) for label, difference in state["change"]}
