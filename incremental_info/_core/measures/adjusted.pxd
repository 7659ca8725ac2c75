# The AMI of a table of whole counts that is not a `Table`, from its sums and its margins.

from libc.stdint cimport int64_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from ..base.fixed cimport Fixed, fixed, from_term, minus, plus, to_double
from ..base.nlogn cimport n_log_n
from .hypergeometric cimport (
    SERIES_LEAST_MEAN,
    SERIES_TERMS,
    add_moments,
    chance_information,
    sum_series,
)


# The sizes of one side's labels, none of them 0.
cdef struct Margin:
    int64_t* sizes
    Py_ssize_t count
    int64_t total
    Fixed sum
    # For the series of the expected information. They are summed when first needed.
    bint has_moments
    double moments[SERIES_TERMS]


cdef inline Fixed term_of(int64_t count) noexcept:
    return from_term(n_log_n(fixed(count, 0)))


cdef inline Margin empty_margin(int64_t* room) noexcept:
    cdef Margin margin
    margin.sizes, margin.count, margin.total = room, 0, 0
    margin.sum, margin.has_moments = fixed(0, 0), False
    return margin


cdef inline void add_size(Margin* margin, int64_t size) noexcept:
    if size > 0:
        margin.sizes[margin.count] = size
        margin.count += 1
        margin.total += size
        margin.sum = plus(margin.sum, term_of(size))


cdef inline int by_size(const void* one, const void* other) noexcept nogil:
    cdef int64_t first = (<int64_t*>one)[0], second = (<int64_t*>other)[0]
    return (first > second) - (first < second)


cdef inline void sort_margin(Margin* margin) noexcept:
    cdef Py_ssize_t done, place
    cdef int64_t* sizes = margin.sizes
    if margin.count > 16:
        qsort(sizes, margin.count, sizeof(int64_t), by_size)
        return
    for done in range(1, margin.count):
        for place in range(done, 0, -1):
            if by_size(sizes + place - 1, sizes + place) > 0:
                sizes[place - 1], sizes[place] = sizes[place], sizes[place - 1]


cdef inline double* moments_of(Margin* margin) noexcept:
    cdef int64_t size
    if not margin.has_moments:
        memset(margin.moments, 0, sizeof(margin.moments))
        for size in margin.sizes[:margin.count]:
            add_moments(margin.moments, size, 1, margin.total)
        margin.has_moments = True
    return margin.moments


cdef inline double expected_by_chance(Margin* values, Margin* clusters) noexcept:
    # N E[I], for sorted margins. Clusters of one size share their terms.
    cdef Py_ssize_t cluster, first = 0
    cdef double line, expected = 0
    cdef int64_t size, total = clusters.total
    if <double>values.sizes[0] * clusters.sizes[0] >= <double>SERIES_LEAST_MEAN * total:
        return sum_series(moments_of(values), moments_of(clusters), total)
    for cluster in range(1, clusters.count + 1):
        if cluster == clusters.count or clusters.sizes[cluster] != clusters.sizes[first]:
            line = 0
            for size in values.sizes[:values.count]:
                line += chance_information(size, clusters.sizes[first], total)
            expected, first = expected + line * (cluster - first), cluster
    return expected


cdef inline double adjusted(Margin* values, Margin* clusters, Fixed cell_sum) noexcept:
    # One label on either side scores 0. The clusters must have been sorted.
    if min(values.count, clusters.count) < 2:
        return 0
    if max(values.count, clusters.count) == clusters.total:
        return values.count == clusters.count
    sort_margin(values)  # So that the sum does not depend on their order.
    cdef Fixed everything = term_of(clusters.total)
    cdef double expected = expected_by_chance(values, clusters)
    cdef Fixed of_values = minus(everything, values.sum)
    cdef double shared = max(0.0, to_double(minus(of_values, minus(clusters.sum, cell_sum))))
    cdef double mean = to_double(plus(of_values, minus(everything, clusters.sum))) / 2
    return min(1.0, (shared - expected) / (mean - expected)) if mean > expected else 0
