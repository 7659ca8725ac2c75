from ..tables.table cimport Table


cdef double peak_weight(Table table) except -1
