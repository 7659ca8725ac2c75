"""Readers that need no formula of their own."""

from libc.math cimport NAN

from ..base.fixed cimport is_zero, to_double
from ..base.windowed cimport SLIDE
from .table cimport Reader, Table

from .export import export_cells


cdef int refuse_fractions(str name) except -1:
    raise ValueError(
        f"{name} counts pairs or permutations of samples, so it needs whole "
        "counts, and these are fractional or fading: use whole weights and a Sliding "
        "window, or a measure such as nmi"
    )


cdef class OrNan(Reader):
    """Reads NaN from an empty table, and where the measure would refuse the counts.

    With `most_pairs`, also from a table whose classes times clusters are more than that.
    """

    cdef Reader reader
    cdef bint wants_whole
    cdef double most_pairs

    def __cinit__(self, Reader reader not None, double most_pairs=1e300):
        self.reader, self.most_pairs = reader, most_pairs
        self.wants_whole = getattr(reader, "needs_whole", False)

    cdef double read(self, Table table) except? -1:
        if is_zero(table.weight) or (self.wants_whole and not table._is_whole()):
            return NAN
        if <double>table.rows.live * table.columns.live > self.most_pairs:
            return NAN
        return self.reader.read(table)


cdef class FromCells(Reader):
    """A measure that no running sum can keep: a function of the cells' rows, columns and counts."""

    cdef object function
    cdef str name
    cdef readonly bint needs_whole

    def __cinit__(self, str name, function, bint needs_whole):
        self.name, self.function, self.needs_whole = name, function, needs_whole

    cdef double read(self, Table table) except? -1:
        if self.needs_whole and not table._is_whole():
            refuse_fractions(self.name)
        rows, columns, wholes, fractions = export_cells(table).T
        return self.function(rows.view("i8"), columns.view("i8"), wholes + fractions * 2.0**-64)


cdef class Total(Reader):
    cdef double read(self, Table table) except? -1:
        return to_double(table.weight) * table._unit()


cdef class SampleCount(Reader):
    """The samples in a sliding window. Other tables keep none, and give their weight."""

    cdef double read(self, Table table) except? -1:
        return table.held() if table.retention == SLIDE else to_double(table.weight) * table._unit()


cdef class ShareOf(Reader):
    """The share of the weight that one label of the first variable has."""

    cdef object label

    def __cinit__(self, label):
        self.label = label

    cdef double read(self, Table table) except? -1:
        cdef int id = table.rows.find(self.label, False)
        if id < 0:
            return 0
        return to_double(table.rows.slots[id].tally.count) / to_double(table.weight)


cdef class LabelCount(Reader):
    """Of the first variable."""

    cdef double read(self, Table table) except? -1:
        return table.rows.live
