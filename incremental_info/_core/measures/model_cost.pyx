"""Dom's model cost: the nats needed to say how each group splits into the classes."""

cimport cython
from libc.math cimport M_PI, log, log1p
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..base.cellmap cimport column_of, row_of
from ..base.fixed cimport Fixed, minus, replaced, to_double
from ..base.labels cimport Labels
from ..tables.table cimport CLASS_CODES, Table, Tracker, TrackerKind

cdef enum:
    REMEMBERED = 64
    MOST_FACTORS = 18  # So many counts of up to 2^53 multiply within a double's range.

# ln n! less Stirling's formula, for n below 16, where the series is too coarse.
cdef double[16] REMAINDERS = [
    0.0, 0.08106146679532726, 0.0413406959554093, 0.02767792568499834,
    0.020790672103765093, 0.016644691189821193, 0.013876128823070748, 0.01189670994589177,
    0.010411265261972096, 0.009255462182712733, 0.00833056343336287, 0.007573675487951841,
    0.00694284010720953, 0.006408994188004207, 0.0059513701127588475, 0.005554733551962801,
]


cdef inline double stirling_remainder(int64_t n) noexcept:
    if n < 16:
        return REMAINDERS[n]
    cdef double inverse = 1 / <double>n
    cdef double x = inverse * inverse
    cdef double tail = 1.0 / 1680 - x * (1.0 / 1188 - x * (691.0 / 360360))
    return inverse * (1.0 / 12 - x * (1.0 / 360 - x * (1.0 / 1260 - x * tail)))


cdef double log_binomial(int64_t first, int64_t second) noexcept:
    """ln binom(n + m, m). A difference of `lgamma`s would lose five digits at 10^12."""
    if first == 0 or second == 0:
        return 0
    cdef double n = first, m = second, product = 1, factorial = 1
    cdef int64_t step
    if second <= MOST_FACTORS:
        for step in range(1, second + 1):
            product *= n + step
            factorial *= step
        return log(product / factorial)
    return (
        n * log1p(m / n) + m * log1p(n / m) + 0.5 * log((n + m) / (2 * M_PI * n * m))
        + stirling_remainder(first + second)
        - stirling_remainder(first)
        - stirling_remainder(second)
    )


@cython.final
cdef class CodeSum(Tracker):
    """Sums ln binom(size + spare, spare) over the rows or over the columns."""

    cdef bint by_row
    cdef Labels groups
    cdef int64_t spare
    cdef Fixed total
    # Recent terms, by group: a group's old term is as a rule the one last made for it.
    cdef int64_t[REMEMBERED] sizes
    cdef double[REMEMBERED] terms

    def __cinit__(self, Table table, bint by_row):
        self.by_row = by_row
        self.groups = table.rows if by_row else table.columns
        self.spare = table.rows.live - 1
        cdef int32_t position
        cdef int64_t size
        for position in range(self.groups.live):
            size = self.groups.slots[self.groups.order[position]].tally.count.whole
            self.total = replaced(self.total, 0, log_binomial(size, self.spare))

    cdef int changed(self, Table table, uint64_t key, Fixed cell, Fixed weight) except -1:
        cdef int32_t group = row_of(key) if self.by_row else column_of(key)
        cdef Fixed size = self.groups.slots[group].tally.count
        cdef int64_t old_size = minus(size, weight).whole
        cdef int place = group & (REMEMBERED - 1)
        cdef double old_term = self.terms[place]
        if self.sizes[place] != old_size:
            old_term = log_binomial(old_size, self.spare)
        self.sizes[place], self.terms[place] = size.whole, log_binomial(size.whole, self.spare)
        self.total = replaced(self.total, old_term, self.terms[place])
        return 0


cdef double code_length(Table table, TrackerKind kind) except -1:
    """The cost for all the classes or for all the clusters, in a table that is not empty."""
    cdef CodeSum codes = <CodeSum>table.trackers[<int>kind]
    if codes is None or codes.spare != table.rows.live - 1:
        codes = CodeSum(table, kind == CLASS_CODES)
        table.track(kind, codes)
    return to_double(codes.total)
