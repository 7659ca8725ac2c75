"""What one cell adds to the mutual information by chance alone.

With marginals a and b out of N, a cell's count n is hypergeometric with mean
mu = a b / N, and N E[I] is the sum over cells of g = E[n ln(n / mu) - n + mu].
"""

from libc.math cimport floor, log
from libc.stdint cimport int64_t, uint64_t

from ..base.fixed cimport fixed
from ..base.nlogn cimport n_log_n

from fractions import Fraction
from math import factorial

cdef enum:
    MEMO_BITS = 16


cdef struct Memo:
    int64_t smaller
    int64_t larger
    int64_t total
    double value


# g is a pure function, so all tables share one memo of fixed size (2 MB), under the GIL.
cdef Memo[1 << MEMO_BITS] MEMO

# |Gregory coefficient r| (r - 1)!, for r from 1.
cdef double[SERIES_TERMS] COEFFICIENTS


cdef int fill_coefficients() except -1:
    gregory = []
    for r in range(1, <int>SERIES_TERMS + 1):
        earlier = sum([g / (r - i) for i, g in enumerate(gregory)])
        gregory.append(Fraction(1, r + 1) - earlier)
        COEFFICIENTS[r - 1] = float(gregory[r - 1] * factorial(r - 1))
    return 0


fill_coefficients()


cdef void add_moments(double* moments, double size, double groups, double total) noexcept:
    """Add the part of U_r that comes from `groups` marginals of one size, for every r."""
    cdef double ratio = 1, share = size / total
    cdef int r
    for r in range(SERIES_TERMS):
        moments[r] += groups * (ratio - share)
        ratio *= (total + r + 1) / (size + r + 1)


cdef double sum_series(double* first, double* second, double total) noexcept:
    """The sum of g over a block of cells. It diverges unless every mean is large."""
    cdef double result = 0, rising = 1
    cdef int r
    for r in range(SERIES_TERMS):
        result += COEFFICIENTS[r] * (first[r] / rising) * second[r]
        rising *= total + r + 1
    return result


cdef inline double deviance(double n, double mean, double log_mean) noexcept:
    # The walk is for small means, so n ln n comes from its table and the terms stay small.
    return (n_log_n(fixed(<int64_t>n, 0)) - n * log_mean) - (n - mean)


cdef double walk(double a, double b, double total) noexcept:
    # Relative probabilities, stepped outwards from the mode, need no factorial.
    cdef double mean = a * b / total, log_mean = log(mean), rest = total - a - b
    cdef double mode = min(max(floor((a + 1) * (b + 1) / (total + 2)), -rest), a)
    cdef double mass = 1, result = deviance(mode, mean, log_mean), n, chance, term
    cdef int step
    for step in range(-1, 2, 2):
        n = mode
        chance = 1
        while True:
            if step > 0:
                chance *= (a - n) * (b - n) / ((n + 1) * (rest + n + 1))
            else:
                chance *= n * (rest + n) / ((a - n + 1) * (b - n + 1))
            if chance <= 0:
                break
            n += step
            term = chance * deviance(n, mean, log_mean)
            mass += chance
            result += term
            if chance < 1e-17 * mass and term <= 1e-17 * result:
                break
    return max(0.0, result / mass)


cdef double compute(double a, double b, double total) noexcept:
    cdef double[SERIES_TERMS] first
    cdef double[SERIES_TERMS] second
    cdef int r
    if a * b < <double>SERIES_LEAST_MEAN * total:
        return walk(a, b, total)
    for r in range(SERIES_TERMS):
        first[r] = second[r] = 0
    add_moments(first, a, 1, total)
    add_moments(second, b, 1, total)
    return sum_series(first, second, total)


cdef double chance_information(int64_t a, int64_t b, int64_t total) noexcept:
    """g(a, b, N), the same to the bit every time."""
    cdef int64_t smaller = min(a, b), larger = max(a, b)
    cdef uint64_t mixed = (
        <uint64_t>smaller * 0x9E3779B97F4A7C15ULL
        + <uint64_t>larger * 0xC2B2AE3D27D4EB4FULL
        + <uint64_t>total * 0x165667B19E3779F9ULL
    )
    cdef Memo* memo = &MEMO[mixed >> (64 - MEMO_BITS)]
    if memo.smaller != smaller or memo.larger != larger or memo.total != total:
        memo[0] = Memo(smaller, larger, total, compute(smaller, larger, total))
    return memo.value
