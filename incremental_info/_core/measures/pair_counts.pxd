from ..tables.table cimport Table


# Pairs of samples, by the labellings that put them together. The unit is arbitrary.
cdef struct PairCounts:
    double both
    double only_true
    double only_pred
    double neither


cdef int count_pairs(Table table, PairCounts* counts) except -1
