"""What a table holds, as arrays."""

from libc.stdint cimport int64_t, uint64_t

from ..base.cellmap cimport Cell, column_of, is_vacant, pair_key, row_of
from ..base.fixed cimport Fixed
from ..base.window_buffer cimport Sample
from .table cimport Table

import numpy as np


def export_labels(Table table not None):
    """Each variable's labels, in the order that the exported codes refer to."""
    if table.paired:
        return [table.rows.in_order(), table.columns.in_order()]
    return [table.rows.in_order()]


def export_cells(Table table not None):
    """Rows of (row code, column code, whole, fraction). Hold the guard across exports."""
    result = np.zeros((table.pairs.used if table.paired else table.rows.live, 4), np.uint64)
    cdef uint64_t[:, ::1] out = result
    cdef size_t place, filled = 0
    cdef uint64_t key
    cdef Fixed count
    cdef Cell* cell
    for place in range(table.pairs.capacity if table.paired else <size_t>table.rows.live):
        if table.paired:
            cell = &table.pairs.places[place]
            if is_vacant(cell):
                continue
            key, count = table.dense_key(cell.key), cell.tally.count
        else:
            key = pair_key(place, 0)
            count = table.rows.slots[table.rows.order[place]].tally.count
        out[filled, 0], out[filled, 1] = row_of(key), column_of(key)
        out[filled, 2], out[filled, 3] = count.whole, count.fraction
        filled += 1
    return result


def export_samples(Table table not None):
    """A sliding window's contents: rows of (row code, column code), weights and times."""
    cdef size_t offset, count = table.held()
    result = np.empty((count, 2), np.int64), np.empty(count), np.empty(count, np.int64)
    cdef int64_t[:, ::1] codes = result[0]
    cdef double[::1] weights = result[1]
    cdef int64_t[::1] times = result[2]
    cdef Sample* sample
    cdef uint64_t key
    for offset in range(count):
        sample = table.held_at(offset)
        key = table.dense_key(sample.key)
        codes[offset, 0], codes[offset, 1] = row_of(key), column_of(key)
        weights[offset], times[offset] = sample.weight, sample.time
    return result
