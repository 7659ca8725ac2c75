# The samples inside a sliding window. Those that arrive in order wait in a ring, at
# O(1) each; the stragglers wait in a binary heap on their time, at O(log n) each.

from libc.stdint cimport int64_t, uint64_t

from .memory cimport free, resized, zeroed


cdef struct Sample:
    uint64_t key
    double weight
    int64_t time


cdef struct Buffer:
    Sample* samples
    size_t capacity
    size_t start  # Always 0 in a heap.
    size_t count


cdef inline Sample* sample_at(Buffer* buffer, size_t offset) noexcept:
    cdef size_t place = buffer.start + offset
    return &buffer.samples[place - buffer.capacity if place >= buffer.capacity else place]


cdef inline int refit(Buffer* buffer) except -1:
    # A fifth to spare, and `trim` at a third, keep 24-byte samples under 32 bytes each.
    return resize(buffer, buffer.count + buffer.count // 5 + 8)


cdef inline int resize(Buffer* buffer, size_t capacity) except -1:
    cdef size_t offset
    if buffer.start == 0 and capacity < 2 * buffer.capacity:
        # A large block then grows by remapping its pages, with no copy.
        buffer.samples = <Sample*>resized(buffer.samples, capacity, sizeof(Sample))
        buffer.capacity = capacity
        return 0
    cdef Sample* samples = <Sample*>zeroed(capacity, sizeof(Sample))
    for offset in range(buffer.count):
        samples[offset] = sample_at(buffer, offset)[0]
    free(buffer.samples)
    buffer.samples = samples
    buffer.capacity = capacity
    buffer.start = 0
    return 0


cdef inline int trim(Buffer* buffer) except -1:
    if buffer.capacity > 256 and 4 * buffer.count < 3 * buffer.capacity:
        refit(buffer)
    return 0


cdef inline int ring_push(Buffer* ring, Sample sample) except -1:
    if ring.count == ring.capacity:
        refit(ring)
    sample_at(ring, ring.count)[0] = sample
    ring.count += 1
    return 0


cdef inline Sample ring_pop(Buffer* ring) noexcept:
    cdef Sample oldest = ring.samples[ring.start]
    ring.start = 0 if ring.start + 1 == ring.capacity else ring.start + 1
    ring.count -= 1
    return oldest


cdef inline int heap_push(Buffer* heap, Sample sample) except -1:
    if heap.count == heap.capacity:
        refit(heap)
    cdef size_t place = heap.count
    while place and heap.samples[(place - 1) // 2].time > sample.time:
        heap.samples[place] = heap.samples[(place - 1) // 2]
        place = (place - 1) // 2
    heap.samples[place] = sample
    heap.count += 1
    return 0


cdef inline Sample heap_pop(Buffer* heap) noexcept:
    cdef Sample oldest = heap.samples[0]
    heap.count -= 1
    cdef Sample last = heap.samples[heap.count]
    cdef size_t place = 0, child = 1
    while child < heap.count:
        if child + 1 < heap.count:
            child += heap.samples[child + 1].time < heap.samples[child].time
        if last.time <= heap.samples[child].time:
            break
        heap.samples[place] = heap.samples[child]
        place = child
        child = 2 * place + 1
    heap.samples[place] = last
    return oldest
