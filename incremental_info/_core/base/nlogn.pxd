from libc.math cimport fabs, log
from libc.stdint cimport uint64_t

from .fixed cimport Fixed, Tally, plus, replaced, to_double

cdef enum:
    TABULATED = 65_536

cdef double[TABULATED] TERMS


cdef inline double n_log_n(Fixed count) noexcept:
    cdef double n
    if count.fraction:
        n = to_double(count)
    elif <uint64_t>count.whole < TABULATED:  # Unsigned, so that no count reads before the table.
        return TERMS[count.whole]
    else:
        n = count.whole
    return n * log(fabs(n))  # Damaged state can make a count negative, and no sum may hold NaN.


cdef inline void bump(Tally* tally, Fixed weight, Fixed* total) noexcept:
    # Add a signed weight to a count, and keep a sum of n ln n in step.
    cdef double old_term = tally.term
    tally.count = plus(tally.count, weight)
    tally.term = n_log_n(tally.count)
    total[0] = replaced(total[0], old_term, tally.term)
