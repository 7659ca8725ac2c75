"""Single rows, checked and kept by column until they are counted together."""

cimport cython
from cpython.time cimport monotonic
from libc.stdint cimport int64_t

from .arguments cimport microseconds, weight_of
from .labels cimport canonical

import numpy as np

from .windowed import NEVER


cdef inline object checked_label(object label):
    if label is None or type(label) is int or type(label) is str:
        return label
    label = canonical(label)
    hash(label)
    return label


cdef inline bint are_plain(tuple values):
    """False if one may be a vector, or may be changed by its owner."""
    for value in values:
        if type(value) is tuple or (type(value) is str and (<str>value).startswith("[")):
            return False
    try:
        hash(values)
    except TypeError:
        return False
    return True


@cython.final
cdef class WaitingRows:
    """Once a row is checked no Python code runs, so the GIL is all the lock that it needs."""

    cdef tuple names
    cdef object absent, frozen
    cdef bint needs_time, has_ids, has_weights, has_times
    cdef Py_ssize_t count, most
    cdef double patience, first_at, last_at
    cdef int64_t never
    cdef list trues, preds, ids, features
    cdef double[::1] weights
    cdef int64_t[::1] times

    def __cinit__(
        self, tuple names, absent, frozen, bint needs_time, Py_ssize_t most, double patience
    ):
        """It holds `most` rows, for `patience` seconds. `absent` stands for a missing feature.

        `frozen` takes a feature's name and a value that its owner may change, and gives a copy.
        """
        self.names, self.absent, self.frozen, self.needs_time = names, absent, frozen, needs_time
        self.most, self.patience, self.never = most, patience, NEVER
        self.trues, self.preds, self.ids, self.features = [], [], [], []
        self.weights, self.times = np.empty(most), np.empty(most, np.int64)

    def __len__(self):
        return self.count

    def add(self, y_true, y_pred, w, t, id, features):
        """False if the rows that wait must be taken first."""
        cdef int64_t time = self.never if t is None and not self.needs_time else microseconds(t)
        cdef double weight = weight_of(w), moment
        cdef tuple values = None
        y_true, y_pred, id = checked_label(y_true), checked_label(y_pred), checked_label(id)
        if self.names:
            get = ({} if features is None else features).get
            values = tuple([get(name, self.absent) for name in self.names])
            if not are_plain(values):
                values = tuple([self.frozen(*each) for each in zip(self.names, values)])
        moment = monotonic()
        if not self.count:
            self.first_at = moment
        elif self.count == self.most or moment > self.first_at + self.patience:
            return False
        self.trues.append(y_true)
        self.preds.append(y_pred)
        self.ids.append(id)
        self.features.append(values)
        self.weights[self.count], self.times[self.count] = weight, time
        self.has_ids |= id is not None
        self.has_weights |= weight != 1
        self.has_times |= time != self.never
        self.count, self.last_at = self.count + 1, moment
        return True

    def take(self):
        """The labels, predictions, ids, weights, times and features; and the last arrival.

        A column that says nothing is None.
        """
        cdef double[::1] weights = np.empty(self.most)
        cdef int64_t[::1] times = np.empty(self.most, np.int64)
        cdef list trues = [], preds = [], ids = [], features = []
        # All is allocated, so no other thread can add a row between these lines.
        cdef Py_ssize_t count = self.count
        cdef bint has_ids = self.has_ids, has_weights = self.has_weights, has_times = self.has_times
        cdef double last_at = self.last_at
        trues, preds, self.trues, self.preds = self.trues, self.preds, trues, preds
        ids, features, self.ids, self.features = self.ids, self.features, ids, features
        weights, times, self.weights, self.times = self.weights, self.times, weights, times
        self.count = self.has_ids = self.has_weights = self.has_times = 0
        return (
            trues,
            preds,
            ids if has_ids else None,
            np.asarray(weights)[:count] if has_weights else None,
            np.asarray(times)[:count] if has_times else None,
            list(zip(*features)) if self.names else [],
        ), last_at
