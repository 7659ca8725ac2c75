"""The classes that equal a cluster, for grouping accuracy (Zhu et al., 2019)."""

cimport cython
from libc.stdint cimport int32_t, uint64_t

from ..base.cellmap cimport Cell, column_of, is_vacant, row_of
from ..base.fixed cimport Fixed, fixed, is_zero, minus, plus, to_double
from ..base.memory cimport extended, free
from ..tables.table cimport EXACT_GROUPS, Table, Tracker


cdef struct Links:
    int32_t cells
    int32_t partner  # The XOR of the ids it shares a cell with: with one cell, that very id.
    Fixed counted  # What a class now adds to the total.


cdef struct Side:
    Links* links  # By id.
    int32_t capacity


cdef inline Links* links_of(Side* side, int32_t id, int32_t capacity) except NULL:
    if side.capacity < capacity:
        side.links = <Links*>extended(side.links, side.capacity, capacity, sizeof(Links))
        side.capacity = capacity
    return &side.links[id]


@cython.final
cdef class ExactGroups(Tracker):
    """The weight of the cells that are alone in both their row and their column."""

    cdef Side rows, columns
    cdef Fixed total

    def __cinit__(self, Table table):
        cdef size_t place
        cdef Cell* cell
        for place in range(table.pairs.capacity):
            cell = &table.pairs.places[place]
            if not is_vacant(cell):
                self.changed(table, cell.key, cell.tally.count, cell.tally.count)

    def __dealloc__(self):
        free(self.rows.links)
        free(self.columns.links)

    cdef int changed(self, Table table, uint64_t key, Fixed cell, Fixed weight) except -1:
        cdef Links* row = links_of(&self.rows, row_of(key), table.rows.capacity)
        cdef Links* column = links_of(&self.columns, column_of(key), table.columns.capacity)
        cdef int32_t sole_row = column.partner if column.cells == 1 else -1
        cdef int new_cells = <int>is_zero(minus(cell, weight)) - <int>is_zero(cell)
        if new_cells:
            row.cells += new_cells
            row.partner ^= column_of(key)
            column.cells += new_cells
            column.partner ^= row_of(key)
            # The class that had this cluster to itself, or that has it now.
            sole_row = column.partner if column.cells == 1 else sole_row
            if sole_row >= 0:
                self.recount(table, sole_row)
        self.recount(table, row_of(key))
        return 0

    cdef inline void recount(self, Table table, int32_t id) noexcept:
        cdef Links* row = &self.rows.links[id]
        cdef bint is_exact = row.cells == 1 and self.columns.links[row.partner].cells == 1
        cdef Fixed counted = table.rows.slots[id].tally.count if is_exact else fixed(0, 0)
        self.total = plus(self.total, minus(counted, row.counted))
        row.counted = counted


cdef double exactly_grouped_weight(Table table) except -1:
    if table.trackers[<int>EXACT_GROUPS] is None:
        table.track(EXACT_GROUPS, ExactGroups(table))
    return to_double((<ExactGroups>table.trackers[<int>EXACT_GROUPS]).total)
