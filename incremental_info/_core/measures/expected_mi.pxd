from ..tables.table cimport Table


cdef double expected_information(Table table) except -1
