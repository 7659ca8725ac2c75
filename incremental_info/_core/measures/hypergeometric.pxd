from libc.stdint cimport int64_t


cdef enum:
    SERIES_TERMS = 16
    SERIES_LEAST_MEAN = 40


cdef double chance_information(int64_t a, int64_t b, int64_t total) noexcept
cdef void add_moments(double* moments, double size, double groups, double total) noexcept
cdef double sum_series(double* first, double* second, double total) noexcept
