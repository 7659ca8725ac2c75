from ..tables.table cimport Table


cdef double exactly_grouped_weight(Table table) except -1
