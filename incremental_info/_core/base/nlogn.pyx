"""n ln n as a function of n alone, from a table where n is small and whole."""

from libc.math cimport log

cdef int n
for n in range(1, TABULATED):
    TERMS[n] = n * log(n)
