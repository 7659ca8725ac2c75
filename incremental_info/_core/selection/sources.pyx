"""Reads the rows of a batch through their features' encoders."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from libc.stdint cimport int32_t, int64_t

from .features cimport Entry, FeatureCounts
from .variable cimport MISSING, NOT_YET, Variable, known_bin

import numpy as np


@cython.final
cdef class Source:
    """One feature's values: an array of numbers, a column of labels, or a list of the two.

    Where there are both, a row has the label if its number is NaN.
    """

    def __cinit__(self, Variable variable not None, values):
        self.variable, self.numbers = variable, None
        for each in values if type(values) is list else [values]:
            if isinstance(each, np.ndarray):
                self.numbers = np.ascontiguousarray(each, np.float64)
            else:
                self.codes = np.ascontiguousarray(each.codes, np.int64)
                self.labels = list(each.labels)

    cdef int32_t id_at(self, Py_ssize_t row) except -3:
        if self.numbers is not None:
            if self.labels is None or self.numbers[row] == self.numbers[row]:
                return self.variable.id_of_number(self.numbers[row])
        return self.variable.id_of(self.labels[self.codes[row]])


@cython.final
cdef class VectorSource:
    """The values of many features, of which each row has only some."""

    cdef list variables  # By key. A key without one is passed over.
    cdef const int64_t[::1] offsets
    cdef const int64_t[::1] keys
    cdef const double[::1] doubles
    cdef const float[::1] singles

    def __cinit__(self, list variables not None, vectors):
        self.variables, self.offsets = variables, vectors.offsets
        self.keys, self.singles = None, None
        if vectors.keys:
            self.keys = np.ascontiguousarray(vectors.keys.codes, np.int64)
        if vectors.values.dtype == np.float32:
            self.singles = np.ascontiguousarray(vectors.values)
        else:
            self.doubles = np.ascontiguousarray(vectors.values, np.float64)

    cdef int fill(self, Entry* row, Py_ssize_t place, int unsettled) except -1:
        cdef Py_ssize_t at, key, start = self.offsets[place]
        cdef bint has_keys = self.keys is not None, is_single = self.singles is not None
        cdef double number
        cdef Variable variable
        cdef int32_t id
        for at in range(start, self.offsets[place + 1]):
            key = self.keys[at] if has_keys else at - start
            number = self.singles[at] if is_single else self.doubles[at]
            variable = <Variable>PyList_GET_ITEM(self.variables, key)
            if variable is None:
                continue
            id = known_bin(variable, number)
            if id >= 0 and variable.counted_from != NOT_YET:
                append(row, variable.slot, id)
            else:
                append(row, variable.slot, variable.id_of_number(number))
                unsettled = row.slot
        return unsettled


cdef inline void append(Entry* row, int32_t slot, int32_t id) noexcept:
    if id != MISSING:
        row.slot += 1
        row[row.slot] = Entry(slot, id)


@cython.final
cdef class Frame:
    """Columns by name, and `Elements`. A feature that the counts do not know is passed over.

    A column takes the place of an element with its name.
    """

    def __cinit__(self, FeatureCounts counts not None, dict columns not None, elements):
        known = counts._by_name
        self.sources = [Source(known[name], x) for name, x in columns.items() if name in known]
        self.vector_sources = [
            VectorSource([None if x in columns else known.get(x) for x in names], vectors)
            for vectors, names in elements
        ]

    cdef Py_ssize_t count_values(self, Py_ssize_t first, Py_ssize_t end) noexcept:
        """The most that these rows can have."""
        cdef Py_ssize_t count = len(self.sources) * (end - first)
        cdef VectorSource source
        for source in self.vector_sources:
            count += source.offsets[end] - source.offsets[first]
        return count

    cdef int fill(self, Entry* row, Py_ssize_t place) except -1:
        """Gives how many entries may be new values, or be of features that do not count yet.

        Those come first. In an embedding there are soon none.
        """
        cdef Source source
        cdef VectorSource vector_source
        for source in self.sources:
            append(row, source.variable.slot, source.id_at(place))
        cdef int unsettled = row.slot
        for vector_source in self.vector_sources:
            unsettled = vector_source.fill(row, place, unsettled)
        return unsettled
