# An open-addressing table from a 64-bit key to a tally. A place is vacant when its
# count is zero, so whoever claims a cell must give it a count before the next call.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from .fixed cimport Tally, is_zero
from .memory cimport free, zeroed


cdef struct Cell:
    uint64_t key
    Tally tally


cdef struct CellMap:
    Cell* places
    size_t capacity
    size_t used
    size_t room  # How many cells fit before the table grows.
    int shift
    bint one_of_many


cdef inline uint64_t pair_key(int32_t row, int32_t column) noexcept nogil:
    return <uint64_t>row << 32 | <uint32_t>column


cdef inline int32_t row_of(uint64_t key) noexcept nogil:
    return <int32_t>(key >> 32)


cdef inline int32_t column_of(uint64_t key) noexcept nogil:
    return <int32_t>key


cdef inline bint is_vacant(Cell* cell) noexcept nogil:
    return is_zero(cell.tally.count)


cdef inline size_t home_of(CellMap* cells, uint64_t key) noexcept nogil:
    return (key * 0x9E3779B97F4A7C15ULL) >> cells.shift


cdef inline Cell* locate(CellMap* cells, uint64_t key) noexcept nogil:
    # The key's cell, or the vacant place where it would go.
    cdef size_t place = home_of(cells, key)
    while cells.places[place].key != key and not is_vacant(&cells.places[place]):
        place = (place + 1) & (cells.capacity - 1)
    return &cells.places[place]


cdef inline size_t room_in(CellMap* cells, size_t capacity) noexcept nogil:
    # A small table is kept sparse for speed; a large one, or thousands, dense for memory.
    return capacity // 4 if capacity <= 4096 and not cells.one_of_many else capacity // 8 * 5


cdef inline int fit(CellMap* cells, size_t count) except -1 nogil:
    # Grow or shrink to the least size that holds `count` cells.
    cdef CellMap old = cells[0]
    cdef size_t place, capacity = 8
    cdef int shift = 61
    while room_in(cells, capacity) < count:
        capacity *= 2
        shift -= 1
    cells.places = <Cell*>zeroed(capacity, sizeof(Cell))
    cells.capacity = capacity
    cells.room = room_in(cells, capacity)
    cells.shift = shift
    for place in range(old.capacity):
        if not is_vacant(&old.places[place]):
            locate(cells, old.places[place].key)[0] = old.places[place]
    free(old.places)
    return 0


cdef inline int open_map(CellMap* cells, size_t count) except -1 nogil:
    memset(cells, 0, sizeof(CellMap))
    return fit(cells, count)


cdef inline Cell* claim(CellMap* cells, uint64_t key) except NULL nogil:
    cdef Cell* cell = locate(cells, key)
    if is_vacant(cell):
        if cells.used == cells.room:
            fit(cells, cells.used + 1)
            cell = locate(cells, key)
        cell.key = key
        cells.used += 1
    return cell


cdef inline int vacate(CellMap* cells, Cell* cell) except -1 nogil:
    # Later cells shift back over the gap, so that churn leaves no tombstones.
    cdef size_t mask = cells.capacity - 1
    cdef size_t gap = cell - cells.places
    cdef size_t place = (gap + 1) & mask
    while not is_vacant(&cells.places[place]):
        if (place - home_of(cells, cells.places[place].key)) & mask >= (place - gap) & mask:
            cells.places[gap] = cells.places[place]
            gap = place
        place = (place + 1) & mask
    memset(&cells.places[gap], 0, sizeof(Cell))
    cells.used -= 1
    if cells.capacity > 256 and cells.used < cells.room // 8:
        fit(cells, 2 * cells.used)
    return 0
