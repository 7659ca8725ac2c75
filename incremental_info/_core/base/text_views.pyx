"""Numbers the distinct texts of an Arrow array of string views, which is what Polars keeps.

A view is 16 bytes: the length, and then either the text itself, if it is 12 bytes or fewer,
or its first four bytes, the number of a buffer and an offset there.
"""

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from .memory cimport free, zeroed

import numpy as np

cdef enum:
    INLINE = 12
    MOST_TEXTS = 4096
    PLACES = 4 * MOST_TEXTS


cdef struct Known:
    uint64_t head
    uint64_t rest  # The rest of a short text, or a hash of a long one.
    const char* text
    int64_t number  # From 1; 0 in a vacant place.


cdef inline uint64_t hash_of(const char* text, size_t length) noexcept nogil:
    cdef uint64_t word, result = 0
    cdef size_t start = 0
    while start < length:
        memcpy(&word, text + min(start, length - 8), 8)
        result = (result ^ word) * 0x9E3779B97F4A7C15ULL
        result ^= result >> 32
        start += 8
    return result


def number_views(const uint64_t[:, ::1] views, const uint64_t[::1] addresses, uint16_t[::1] codes):
    """Fills in the codes, and gives each one's first place; or None if there are too many.

    `addresses` are those of the buffers. The machine is little-endian, and no view is null.
    """
    result = np.empty(<int>MOST_TEXTS, np.int64)
    cdef int64_t[::1] firsts = result
    cdef Known* known = <Known*>zeroed(PLACES, sizeof(Known))
    cdef Known* entry
    cdef Py_ssize_t row = 0, count = 0
    cdef uint64_t head, rest, place
    cdef uint32_t length
    cdef const char* text
    with nogil:
        while row < views.shape[0] and count < MOST_TEXTS:
            head, rest, text = views[row, 0], views[row, 1], NULL
            length = <uint32_t>head
            if length > INLINE:
                text = <const char*><size_t>addresses[<uint32_t>rest] + (rest >> 32)
                rest = hash_of(text, length)
            place = (head * 0xC2B2AE3D27D4EB4FULL ^ rest) * 0x9E3779B97F4A7C15ULL >> 50
            entry = &known[place]
            while entry.number and (
                entry.head != head
                or entry.rest != rest
                or (text != NULL and memcmp(entry.text, text, length))
            ):
                place = (place + 1) & (PLACES - 1)
                entry = &known[place]
            if not entry.number:
                firsts[count] = row
                count += 1
                entry[0] = Known(head, rest, text, count)
            codes[row] = entry.number - 1
            row += 1
    free(known)
    return result[:count] if row == views.shape[0] else None
