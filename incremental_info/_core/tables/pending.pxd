# Samples of weight 1 that a table has taken in or let go of, but not yet added to its sums.
# Counting them on a small grid first leaves two additions for each cell, not for each sample.

from libc.stdint cimport int32_t, int64_t, uint64_t

from ..base.cellmap cimport column_of, row_of
from ..base.fixed cimport fixed
from ..base.window_buffer cimport Sample, ring_pop, ring_push
from ..base.windowed cimport SLIDE
from .table cimport Table

cdef enum:
    PLACES = 4096
    SIDE = 64


cdef struct Pending:
    int64_t[PLACES] arrived
    int64_t[PLACES] left
    uint64_t[PLACES] keys  # Of the places in use.
    int32_t used


cdef inline int32_t place_of(Table table, uint64_t key) noexcept:
    # -1 if it is off the grid.
    if not table.paired:
        return row_of(key) if row_of(key) < PLACES else -1
    return row_of(key) * SIDE + column_of(key) if row_of(key) | column_of(key) < SIDE else -1


cdef inline void note(Pending* pending, int64_t* counts, uint64_t key, int32_t place) noexcept:
    if pending.arrived[place] | pending.left[place] == 0:
        pending.keys[pending.used] = key
        pending.used += 1
    counts[place] += 1


cdef inline bint defer(Pending* pending, Table table, uint64_t key, int64_t time) except -1:
    # Tells whether it took the sample. No id is freed until `catch_up`.
    cdef int32_t place = place_of(table, key)
    cdef Sample* oldest
    if place < 0 or (table.retention == SLIDE and time < table._clock):
        return False
    note(pending, pending.arrived, key, place)
    if table.retention == SLIDE:
        ring_push(&table.ring, Sample(key, 1, time))
        table._clock = time
        oldest = &table.ring.samples[table.ring.start]
        # One that cannot be deferred stops this, and leaves at `catch_up`.
        while oldest.time <= time - table.span and oldest.weight == 1:
            place = place_of(table, oldest.key)
            if place < 0:
                break
            note(pending, pending.left, ring_pop(&table.ring).key, place)
            oldest = &table.ring.samples[table.ring.start]
    return True


cdef inline int catch_up(Pending* pending, Table table) except -1:
    # Arrivals go first, so that no count passes through zero on the way.
    cdef int32_t which, place
    for which in range(pending.used):
        place = place_of(table, pending.keys[which])
        if pending.arrived[place]:
            table.apply(pending.keys[which], fixed(pending.arrived[place], 0))
    for which in range(pending.used):
        place = place_of(table, pending.keys[which])
        if pending.left[place]:
            table.apply(pending.keys[which], fixed(-pending.left[place], 0))
        pending.arrived[place] = pending.left[place] = 0
    pending.used = 0
    return table.expire() if table.retention == SLIDE else 0
