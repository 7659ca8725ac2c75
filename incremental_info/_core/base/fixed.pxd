# Signed fixed-point numbers in two 64-bit words. Their addition is exact and
# associative, which is why no score depends on the order of its updates.

from libc.stdint cimport int64_t, uint64_t


cdef extern from *:
    """
    #define II_TWO_63 9223372036854775808.0
    #define II_TWO_64 18446744073709551616.0
    #define II_TWO_32 4294967296.0
    #define II_MAX_TOTAL 9007199254740992LL
    """
    const double TWO_32 "II_TWO_32"
    const double TWO_63 "II_TWO_63"
    const double TWO_64 "II_TWO_64"
    const int64_t MAX_TOTAL "II_MAX_TOTAL"


# The value is whole + fraction / 2^64.
cdef struct Fixed:
    int64_t whole
    uint64_t fraction


cdef inline Fixed fixed(int64_t whole, uint64_t fraction) noexcept nogil:
    cdef Fixed x
    x.whole = whole
    x.fraction = fraction
    return x


cdef inline Fixed plus(Fixed a, Fixed b) noexcept nogil:
    cdef uint64_t fraction = a.fraction + b.fraction
    return fixed(a.whole + b.whole + (fraction < a.fraction), fraction)


cdef inline Fixed minus(Fixed a, Fixed b) noexcept nogil:
    return fixed(a.whole - b.whole - (a.fraction < b.fraction), a.fraction - b.fraction)


cdef inline Fixed negated(Fixed a) noexcept nogil:
    return minus(fixed(0, 0), a)


cdef inline Fixed times(Fixed a, uint64_t n) noexcept nogil:
    # The product of the low words goes by halves, as MSVC has no 128-bit integer.
    cdef uint64_t half = 0xFFFFFFFFU
    cdef uint64_t low = (a.fraction & half) * (n & half)
    cdef uint64_t middle = (a.fraction >> 32) * (n & half) + (low >> 32)
    cdef uint64_t other = (a.fraction & half) * (n >> 32) + (middle & half)
    cdef uint64_t carry = (a.fraction >> 32) * (n >> 32) + (middle >> 32) + (other >> 32)
    return fixed(<int64_t>(<uint64_t>a.whole * n + carry), a.fraction * n)


cdef inline bint is_zero(Fixed a) noexcept nogil:
    return (<uint64_t>a.whole | a.fraction) == 0


cdef inline bint is_less(Fixed a, Fixed b) noexcept nogil:
    return minus(a, b).whole < 0


cdef inline bint over_limit(Fixed total) noexcept nogil:
    return is_less(fixed(MAX_TOTAL, 0), total)


cdef inline Fixed from_term(double x) noexcept nogil:
    # Gives up the last bit to use signed conversions, which are one instruction each.
    cdef int64_t whole = <int64_t>x
    cdef int64_t rest = <int64_t>((x - <double>whole) * TWO_63)
    return fixed(whole - (rest < 0), <uint64_t>rest << 1)


cdef inline Fixed from_weight(double w) noexcept nogil:
    cdef int64_t whole = <int64_t>w
    cdef double rest = w - <double>whole
    if rest == 0:
        return fixed(whole, 0)
    cdef int64_t upper = <int64_t>(rest * TWO_32)
    cdef int64_t lower = <int64_t>((rest * TWO_32 - <double>upper) * TWO_32)
    return fixed(whole, <uint64_t>upper << 32 | <uint64_t>lower)


cdef inline double to_double(Fixed a) noexcept nogil:
    cdef double upper = <double><int64_t>(a.fraction >> 32) * (1 / TWO_32)
    cdef double lower = <double><int64_t>(a.fraction & 0xFFFFFFFFU) * (1 / TWO_64)
    return (<double>a.whole + upper) + lower


cdef inline Fixed replaced(Fixed total, double old_term, double new_term) noexcept nogil:
    return plus(total, minus(from_term(new_term), from_term(old_term)))


# A count, with its n ln n kept so that a change costs one logarithm and not two.
cdef struct Tally:
    Fixed count
    double term
