from ..tables.table cimport Table


cdef double bcubed_sum(Table table, bint of_clusters) except -1
