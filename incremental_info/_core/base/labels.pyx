"""Any hashable label, mapped to a small id that is recycled."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.number cimport PyNumber_Index
from cpython.object cimport (
    Py_EQ,
    PyObject,
    PyObject_Hash,
    PyObject_RichCompareBool,
    PyObject_TypeCheck,
    PyTypeObject,
)
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from .memory cimport free, resized, zeroed

from numbers import Number

import numpy as np

cdef enum:
    SMALL_LIMIT = 1 << 30
    MAX_LABELS = 1 << 29
    LEAST_CAPACITY = 4

cdef object NUMPY_SCALAR = np.generic
cdef type NUMPY_INTEGER = np.integer, NUMPY_DURATION = np.timedelta64
cdef tuple NUMPY_TIMES = (np.datetime64, np.timedelta64)
cdef object VACANT = object()


cpdef object canonical(object label):
    """Give `None` for every kind of missing value, and Python's scalars for NumPy's."""
    cdef object kind = type(label)
    if kind is str or kind is int or kind is bool or kind is bytes or label is None:
        return label
    if kind is float:
        return None if <double>label != <double>label else label
    if isinstance(label, tuple):
        parts = tuple([canonical(part) for part in label])
        for new, old in zip(parts, label):
            if new is not old:
                return parts
        return label
    if isinstance(label, NUMPY_SCALAR):
        if label != label:
            return None
        return label if isinstance(label, NUMPY_TIMES) else label.item()
    if isinstance(label, Number):
        return None if label != label else label
    # By name, so that neither pandas nor pyarrow has to be imported.
    if kind.__name__ in ("NAType", "NaTType"):
        return None
    if kind.__module__ == "pyarrow.lib" and hasattr(label, "as_py"):
        return canonical(label.as_py())
    return label


cdef inline bint is_numpy_integer(object label) noexcept:
    return (
        PyObject_TypeCheck(label, <PyTypeObject*>NUMPY_INTEGER)
        and type(label) is not NUMPY_DURATION
    )


cdef inline size_t home(Labels labels, Py_hash_t hash) noexcept:
    return (<uint64_t>hash * 0x9E3779B97F4A7C15ULL) >> labels.shift


cdef inline size_t wrapped(Labels labels, size_t place) noexcept:
    return place & (2 * <size_t>labels.capacity - 1)


cdef inline void link(Labels labels, int32_t id) noexcept:
    cdef size_t place = home(labels, labels.slots[id].hash)
    while labels.index[place]:
        place = wrapped(labels, place + 1)
    labels.index[place] = id + 1


@cython.final
cdef class Labels:
    """Compares labels as a dict does, but keeps their hashes: freeing one runs no user code."""

    def __cinit__(self):
        self.objects = []
        self.reserve(LEAST_CAPACITY)

    def __dealloc__(self):
        free(self.slots)
        free(self.order)
        free(self.index)

    cdef int32_t find(self, object label, bint create) except -2:
        """The label's id; -1 if it has none and `create` is off."""
        cdef int overflow
        cdef int64_t value
        if type(label) is int:
            value = PyLong_AsLongLongAndOverflow(label, &overflow)
            if 0 <= value < SMALL_LIMIT:
                return self.find_small(value, create)
        elif type(label) is not str and is_numpy_integer(label):
            return self.find(PyNumber_Index(label), create)
        cdef Py_hash_t hash = PyObject_Hash(label)
        cdef int32_t id = self.probe(label, hash)
        if id >= 0:
            return id
        usual = canonical(label)
        if usual is not label:
            hash = PyObject_Hash(usual)
            id = self.probe(usual, hash)
        return self.insert(usual, hash, False) if id < 0 and create else id

    cdef int32_t find_small(self, int64_t value, bint create) except -2:
        """`find` for an int in [0, 2^30), which as a rule needs no Python object."""
        cdef size_t place = home(self, value)
        cdef int32_t id
        while self.index[place]:
            id = self.index[place] - 1
            if self.slots[id].hash == value and (
                self.slots[id].small or PyObject_RichCompareBool(self.objects[id], value, Py_EQ)
            ):
                return id
            place = wrapped(self, place + 1)
        return self.insert(value, value, True) if create else -1

    cdef int32_t probe(self, object label, Py_hash_t hash) except -2:
        cdef size_t place = home(self, hash)
        cdef int32_t id
        while self.index[place]:
            id = self.index[place] - 1
            if self.slots[id].hash == hash and (
                PyList_GET_ITEM(self.objects, id) == <PyObject*>label
                or PyObject_RichCompareBool(self.objects[id], label, Py_EQ)
            ):
                return id
            place = wrapped(self, place + 1)
        return -1

    cdef int32_t insert(self, object label, Py_hash_t hash, bint small) except -2:
        if self.live == self.capacity:
            if self.capacity == MAX_LABELS:
                raise ValueError("a variable can have at most 2**29 distinct labels")
            self.reserve(2 * self.capacity)
        cdef int32_t id
        if self.live == len(self.objects):
            self.objects.append(label)
            id = self.order[self.live] = self.live
        else:
            id = self.order[self.live]
            self.objects[id] = label
        memset(&self.slots[id], 0, sizeof(Slot))
        self.slots[id].hash = hash
        self.slots[id].position = self.live
        self.slots[id].small = small
        self.live += 1
        link(self, id)
        return id

    cdef void release(self, int32_t id) noexcept:
        cdef size_t gap = home(self, self.slots[id].hash), place, wanted
        while self.index[gap] != id + 1:
            gap = wrapped(self, gap + 1)
        # Later entries shift back over the gap, so that churn leaves no tombstones.
        place = wrapped(self, gap + 1)
        while self.index[place]:
            wanted = home(self, self.slots[self.index[place] - 1].hash)
            if wrapped(self, place - wanted) >= wrapped(self, place - gap):
                self.index[gap] = self.index[place]
                gap = place
            place = wrapped(self, place + 1)
        self.index[gap] = 0

        self.live -= 1
        cdef int32_t last = self.order[self.live]
        self.slots[last].position = self.slots[id].position
        self.order[self.slots[id].position] = last
        self.order[self.live] = id
        self.objects[id] = VACANT

    cdef int reserve(self, int32_t capacity) except -1:
        self.slots = <Slot*>resized(self.slots, capacity, sizeof(Slot))
        self.order = <int32_t*>resized(self.order, capacity, sizeof(int32_t))
        cdef int32_t* index = <int32_t*>zeroed(2 * <size_t>capacity, sizeof(int32_t))
        free(self.index)
        self.index = index
        self.capacity = capacity
        self.shift = 63
        while capacity > 1:
            capacity >>= 1
            self.shift -= 1
        cdef int32_t position
        for position in range(self.live):
            link(self, self.order[position])
        return 0

    cdef int compact(self) except -1:
        """Give every label its position as its id, and return the spare memory."""
        cdef int32_t position, capacity = LEAST_CAPACITY
        while capacity < self.live:
            capacity *= 2
        objects = self.in_order()
        cdef Slot* slots = <Slot*>zeroed(capacity, sizeof(Slot))
        for position in range(self.live):
            slots[position] = self.slots[self.order[position]]
            self.order[position] = position
        free(self.slots)
        self.slots = slots
        self.objects = objects
        return self.reserve(capacity)

    cdef list in_order(self):
        cdef int32_t position
        return [self.objects[self.order[position]] for position in range(self.live)]
