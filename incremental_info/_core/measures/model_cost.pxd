from ..tables.table cimport Table, TrackerKind


cdef double code_length(Table table, TrackerKind kind) except -1
