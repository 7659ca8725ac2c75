"""The encoder of one feature, or of a target: its bins, and its values' ids and counts."""

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_Check
from libc.math cimport INFINITY, NAN, floor
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..base.fixed cimport Fixed, fixed, is_zero, plus
from ..base.joint cimport export_joint, import_joint, open_joint, rescale_joint, scaled
from ..base.labels cimport Labels, canonical
from ..base.memory cimport free
from ..base.nlogn cimport bump

from decimal import Decimal

import numpy as np

cdef enum:
    UNBINNED = -2
    # Bin numbers start here, apart from any small ints that were labels before them.
    FIRST_BIN = 1 << 29
    # The bin of a number that came before there were edges.
    PRESENT = 1 << 20
    # A variable is like an id while this many of a block's values were new.
    BLOCK = 100
    MOSTLY = 90
    # It is so at once if a block begins with this many new values in a row.
    STREAK = 30


@cython.final
cdef class Binning:
    """Collects a variable's first `warm_up` numbers, and then has `rule` give edges for them.

    Whole numbers are labels, until one with a fraction comes or there are over `most_codes`.
    Until it has edges a number counts as missing or, if it `counts_presence`, as just present.
    """

    def __cinit__(self, rule, int32_t warm_up, int32_t most_codes, edges=None, waiting=()):
        self.rule, self.warm_up, self.most_codes = rule, warm_up, most_codes
        self.waiting = list(waiting)
        if edges is not None:
            self.freeze(edges)

    cdef int freeze(self, object edges) except -1:
        self.edges, self.frozen, self.waiting = np.array(edges, np.float64), True, []
        return 0

    def export(self):
        edges = np.asarray(self.edges).tolist() if self.frozen else None
        return self.most_codes, edges, list(self.waiting)

    cdef int bin_of(self, double value, int32_t labels) except -3:
        cdef int left, low = 0
        if not self.frozen:
            if value == floor(value) and labels <= self.most_codes and not self.waiting:
                return UNBINNED
            self.waiting.append(value)
            if len(self.waiting) >= self.warm_up:
                self.freeze(self.rule(self.waiting))
            return PRESENT if self.counts_presence else MISSING
        left = self.edges.shape[0]
        if not left and self.counts_presence:
            return PRESENT
        while left > 1:  # Without a branch, which random numbers would mispredict.
            low += (value >= self.edges[low + (left >> 1) - 1]) * (left >> 1)
            left -= left >> 1
        return low + (left and value >= self.edges[low])


@cython.final
cdef class Variable:
    def __cinit__(self, name, int32_t slot, int32_t most_values, Binning binning):
        self.name = name
        self.slot = slot
        self.most_values = most_values
        self.binning = binning
        self.counted_from = NOT_YET
        self.values = Labels()
        open_joint(&self.with_target)

    def __dealloc__(self):
        free(self.with_target.cells.places)

    @property
    def value_count(self):
        return self.values.live

    @property
    def labels(self):
        return self.values.in_order()

    cpdef bint first_values_pass(self, test, int32_t most) except -1:
        """`test` must be the same at every call: it is asked again only when they change."""
        cdef int32_t id, place, count = min(most, self.values.live)
        if self.tested is not None and len(self.tested) == count:
            for place in range(count):
                if self.tested[place] is not self.values.objects[self.values.order[place]]:
                    break
            else:
                return self.passed
        first = [self.values.objects[id] for id in self.values.order[:count]]
        self.passed, self.tested = test(first), first
        return self.passed

    cdef int32_t id_of(self, object value) except -3:
        if PyFloat_Check(value):
            return self.id_of_number(PyFloat_AS_DOUBLE(value))
        if type(value) is not str and type(value) is not int:
            value = canonical(value)
            if value is None:
                return MISSING
            if type(value) is float or (self.binning is not None and type(value) is Decimal):
                return self.id_of_number(value)
        if self.binning is not None and type(value) is int and abs(value) <= 2**53:
            return self.id_of_number(value)
        return self.within_limit(self.values.find(value, True))

    cdef int32_t id_of_number(self, double value) except -3:
        if value != value:
            return MISSING
        cdef int bin = UNBINNED
        cdef int32_t id = known_bin(self, value)
        if id >= 0:
            return id
        if self.binning is not None:
            bin = self.binning.bin_of(value, self.values.live)
        if bin == MISSING:
            return MISSING
        if bin != UNBINNED:
            return self.id_of_bin(bin)
        if 0 <= value < FIRST_BIN and <int64_t>value == value:
            return self.within_limit(self.values.find_small(<int64_t>value, True))
        return self.within_limit(self.values.find(value, True))

    cdef int32_t id_of_bin(self, int bin) except -3:
        cdef int32_t edge, id = self.within_limit(self.values.find_small(FIRST_BIN + bin, True))
        if id >= 0 and bin != PRESENT and self.binning.edges.shape[0] <= FEW_EDGES:
            for edge in range(FEW_EDGES):
                self.few_edges[edge] = (
                    self.binning.edges[edge] if edge < self.binning.edges.shape[0] else NAN
                )
            self.bin_ids[bin] = id + 1
        return id

    cdef int32_t within_limit(self, int32_t id) noexcept:
        if self.values.live > self.most_values and is_zero(self.values.slots[id].tally.count):
            self.values.release(id)
            return ONE_TOO_MANY
        return id

    cdef void add(self, int32_t id, Fixed weight) noexcept:
        bump(&self.values.slots[id].tally, weight, &self.sum)
        self.present = plus(self.present, weight)
        if weight.whole < 0:
            self.discard(id)

    cdef bint notice(self, int32_t id) noexcept:
        """Hear of a value about to be counted; tell whether that makes the variable suspect."""
        cdef bint was_suspect = self.like_an_id or self.overflowed
        self.overflowed |= id == ONE_TOO_MANY
        self.novelties += id == ONE_TOO_MANY or is_zero(self.values.slots[id].tally.count)
        self.arrivals += 1
        self.rows += 1
        self.rows_ever += 1
        self.has_varied |= self.values.live > 1
        if self.arrivals == BLOCK or self.novelties == self.arrivals == STREAK:
            # A short burst of new values does not undo a long record of repeats.
            self.like_an_id = 100 * self.novelties >= MOSTLY * self.arrivals and (
                self.overflowed or 10 * self.values.live >= self.rows
            )
        if self.arrivals == BLOCK:
            self.arrivals = self.novelties = 0
        return (self.like_an_id or self.overflowed) and not was_suspect

    cdef void notice_repeats(self, int64_t count) noexcept:
        """As `notice` of so many values that are known, for a variable that is not suspect."""
        self.rows += count
        self.rows_ever += count
        if self.arrivals + count >= BLOCK:
            self.novelties = 0
        self.arrivals = (self.arrivals + count) % BLOCK

    cdef object label_of(self, int32_t id):
        """For a bin, the pair of its ends."""
        label = self.values.objects[id]
        if self.binning is not None and type(label) is int and label == FIRST_BIN + PRESENT:
            return "present"
        if self.binning is None or not self.binning.frozen or type(label) is not int:
            return label
        cdef Py_ssize_t count = self.binning.edges.shape[0]
        if not FIRST_BIN <= label <= FIRST_BIN + count:
            return label
        cdef Py_ssize_t bin = label - FIRST_BIN
        return (
            self.binning.edges[bin - 1] if bin else -INFINITY,
            self.binning.edges[bin] if bin < count else INFINITY,
        )

    cdef void discard(self, int32_t id) noexcept:
        # The id may have been freed already, when its last row left the window.
        if (
            id >= 0
            and is_zero(self.values.slots[id].tally.count)
            and self.values.slots[id].position < self.values.live
            and self.values.order[self.values.slots[id].position] == id
        ):
            self.values.release(id)
            memset(self.bin_ids, 0, sizeof(self.bin_ids))

    cdef void discard_all_unused(self) noexcept:
        cdef int32_t position
        for position in reversed(range(self.values.live)):
            self.discard(self.values.order[position])

    cdef int rescale(self, double factor) except -1:
        cdef int32_t id
        cdef Fixed count
        self.sum = self.present = fixed(0, 0)
        self.rows = 0
        for id in self.values.order[:self.values.live]:
            count = scaled(self.values.slots[id].tally.count, factor)
            self.values.slots[id].tally.count = fixed(0, 0)
            self.values.slots[id].tally.term = 0
            self.add(id, count)
        return rescale_joint(&self.with_target, factor)

    cdef dict export(self):
        cdef int32_t id
        return {
            "name": self.name,
            "values": {
                id: (
                    self.values.objects[id],
                    self.values.slots[id].tally.count.whole,
                    self.values.slots[id].tally.count.fraction,
                )
                for id in self.values.order[:self.values.live]
            },
            "with_target": export_joint(&self.with_target),
            "rows": self.rows,
            "suspicion": (self.arrivals, self.novelties, self.like_an_id, self.overflowed),
        }

    cdef int restore(self, dict state) except -1:
        """Placeholders fill the gaps for a moment, so that every value gets its old id."""
        highest = max(state["values"], default=-1)
        if highest > 1_000_000:
            raise ValueError("the saved counts have an impossible id")
        for id in range(highest + 1):
            value, whole, fraction = state["values"].get(id, (object(), 0, 0))
            if not 0 <= whole <= 2**53:
                raise ValueError("the saved counts have an impossible weight")
            self.add(self.values.find(value, True), fixed(whole, fraction))
        self.discard_all_unused()
        self.arrivals, self.novelties, self.like_an_id, self.overflowed = state["suspicion"]
        self.rows = state["rows"]
        return import_joint(&self.with_target, state["with_target"])
