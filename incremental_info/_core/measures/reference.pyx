"""A distribution to compare with, and the running sums that make KL against it O(1)."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from libc.math cimport log
from libc.stdint cimport int32_t, uint64_t

from ..base.cellmap cimport row_of
from ..base.fixed cimport Fixed, fixed, is_zero, minus, plus, replaced, to_double
from ..base.labels cimport Labels
from ..base.memory cimport free, resized
from ..tables.table cimport REFERENCE, Reader, Table, Tracker

from math import fsum


@cython.final
cdef class Reference:
    """A live table, or a dict of positive counts, kept as doubles as they may be tiny shares."""

    def __cinit__(self, counts, double pseudocount):
        cdef int32_t id
        self.pseudocount = pseudocount
        if isinstance(counts, Table):
            self.live = counts
            self.labels = self.live.rows
            return
        self.labels = Labels()
        for label, count in counts.items():
            id = self.labels.find(label, True)
            self.labels.slots[id].tally.term += count
        self.fixed_total = fsum(counts.values())

    cdef double total(self) noexcept:
        return self.fixed_total if self.live is None else to_double(self.live.weight)

    cdef double count(self, int32_t id) noexcept:
        if self.live is None:
            return self.labels.slots[id].tally.term
        return to_double(self.labels.slots[id].tally.count)


@cython.final
cdef class ReferenceSums(Tracker):
    def __cinit__(self, Table table, Reference reference):
        cdef int32_t id
        cdef Known absent
        self.reference = reference
        for id in range(reference.labels.live if reference.pseudocount else 0):
            absent = Known(log(reference.count(id) + reference.pseudocount), 0, True)
            self.swap(&absent, 0, reference.pseudocount)
        for id in table.rows.order[:table.rows.live]:
            self.move(table, id, fixed(0, 0), table.rows.slots[id].tally.count)

    def __dealloc__(self):
        free(self.known)

    cdef int changed(self, Table table, uint64_t key, Fixed cell, Fixed weight) except -1:
        cdef Fixed count = table.rows.slots[row_of(key)].tally.count
        try:
            if not self.broken:
                self.move(table, row_of(key), minus(count, weight), count)
        except Exception:
            # A label's __eq__ must not cut the update short. The next read meets it again.
            self.broken = True
        return 0

    cdef int move(self, Table table, int32_t id, Fixed old, Fixed new) except -1:
        cdef double extra = self.reference.pseudocount, count
        cdef int32_t match
        if id >= self.capacity:
            self.known = <Known*>resized(self.known, table.rows.capacity, sizeof(Known))
            self.capacity = table.rows.capacity
        cdef Known* known = &self.known[id]
        if is_zero(old):
            match = counterpart(table.rows, id, self.reference.labels)
            count = extra + (self.reference.count(match) if match >= 0 else 0)
            known[0] = Known(log(count) if count else 0, 0, match >= 0)
            if known.seen and extra:
                known.term = extra * (log(extra) - known.log_count)
        if not known.seen:
            self.unseen_weight = plus(self.unseen_weight, minus(new, old))
            self.unseen_labels += is_zero(old) - is_zero(new)
            if not extra:
                return 0
        # A label that neither side has gets no pseudocount.
        self.swap(
            known,
            to_double(old) + (extra if known.seen or not is_zero(old) else 0),
            to_double(new) + (extra if known.seen or not is_zero(new) else 0),
        )
        return 0

    cdef void swap(self, Known* known, double old, double new) noexcept:
        cdef double term = new * (log(new) - known.log_count) if new else 0
        self.ratio_sum = replaced(self.ratio_sum, known.term, term)
        self.cross_sum = replaced(self.cross_sum, old * known.log_count, new * known.log_count)
        known.term = term


cdef ReferenceSums sums_against(Table table, Reference reference):
    cdef ReferenceSums sums = <ReferenceSums>PyList_GET_ITEM(table.trackers, <int>REFERENCE)
    if sums is None or sums.broken or sums.reference is not reference:
        sums = ReferenceSums(table, reference)
        table.track(REFERENCE, sums)
    return sums


@cython.final
cdef class Density(Reader):
    """Differential entropy, -sum p ln(p / width), over the labels that have a width."""

    cdef Reference widths
    cdef double unit

    def __cinit__(self, dict widths not None, double unit):
        self.widths = Reference(widths, 0)
        self.unit = unit

    cdef double read(self, Table table) except? -1:
        cdef ReferenceSums sums = sums_against(table, self.widths)
        cdef double inside = to_double(minus(table.weight, sums.unseen_weight))
        return (log(inside) - to_double(sums.ratio_sum) / inside) / self.unit if inside else 0
