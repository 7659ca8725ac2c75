# Allocation that raises MemoryError, and that tracemalloc can see.

from cpython.mem cimport PyMem_RawFree
from libc.string cimport memset


cdef extern from "Python.h":
    void* PyMem_RawCalloc(size_t count, size_t size) nogil
    void* PyMem_RawRealloc(void* block, size_t size) nogil


cdef extern from *:
    """
    #if defined(__GNUC__)
    #define II_PREFETCH(address) __builtin_prefetch(address)
    #else
    #define II_PREFETCH(address) ((void)0)
    #endif

    #if defined(__linux__)
    #include <sys/mman.h>
    #endif
    static CYTHON_INLINE void ii_advise_large(void* block, size_t size) {
    #if defined(MADV_HUGEPAGE)
        size_t skipped = (size_t)(-(uintptr_t)block % 4096);
        if (size >= (size_t)1 << 22) madvise((char*)block + skipped, size - skipped, MADV_HUGEPAGE);
    #endif
    }
    """
    # As NumPy does: huge pages spare a large table most of its page faults and TLB misses.
    void advise_large "ii_advise_large"(void* block, size_t size) nogil
    void prefetch "II_PREFETCH"(const void* address) nogil


cdef inline void* zeroed(size_t count, size_t size) except NULL nogil:
    cdef void* block = PyMem_RawCalloc(count, size)
    if block == NULL:
        with gil:
            raise MemoryError()
    advise_large(block, count * size)
    return block


cdef inline void* resized(void* block, size_t count, size_t size) except NULL:
    cdef void* moved = PyMem_RawRealloc(block, count * size)
    if moved == NULL:
        raise MemoryError()
    return moved


cdef inline void* extended(void* block, size_t count, size_t new_count, size_t size) except NULL:
    """`resized`, with the new items set to zero."""
    cdef char* moved = <char*>resized(block, new_count, size)
    memset(moved + count * size, 0, (new_count - count) * size)
    return moved


cdef inline void free(void* block) noexcept nogil:
    PyMem_RawFree(block)
