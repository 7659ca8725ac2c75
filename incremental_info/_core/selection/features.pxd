from libc.stdint cimport int32_t, int64_t

from ..base.fixed cimport Fixed
from ..base.joint cimport Joint
from ..base.windowed cimport Windowed
from .variable cimport Variable

cdef enum:
    MOST_PAIRED = 256


cdef struct Entry:
    int32_t slot
    int32_t id


# A row is an array of entries. The first is its head: the number of the others, and the
# target's id. A sample's key is its row's address.
cdef class FeatureCounts(Windowed):
    cdef bint may_have_fractions
    cdef readonly dict _by_name
    cdef readonly Variable _target
    cdef readonly dict _binnings
    cdef readonly list _suspects  # Variables that the owner has yet to warn of.
    cdef public int64_t _rows
    cdef object new_binning
    cdef public int32_t _most_values  # Of a feature.
    cdef list slots
    cdef list spare_slots
    cdef public Py_ssize_t _sweep_at  # With so many features, those that have vanished are dropped.
    cdef bint supervised
    cdef bint rescaled
    # For each pair of slots, `depth` joints: the pair alone, then with the target.
    cdef int depth
    cdef Joint* joints
    cdef size_t joint_count

    cpdef _learn(self, dict x, y, w, t)
    cdef Variable new_variable(self, object name, int32_t slot)
    cdef int add_slot(self) except -1
    cdef int open_joints(self, size_t count) except -1
    cdef Entry* new_row(self, Py_ssize_t size) except NULL
    cdef int32_t class_of(self, int32_t id) except -1
    cdef int submit(self, Entry* row, double weight, int64_t time) except -1
    cdef void abandon(self, Entry* row) noexcept
    cdef int add_value(self, Variable variable, int32_t id, int32_t target, Fixed weight) except -1
    cdef int add_class(self, int32_t id, Fixed weight) except -1
    cdef int apply_to_pairs(self, Entry* row, Fixed weight) except -1
    cdef int add_missing(self, Variable variable, Joint* joint) except -1


cdef inline Joint* joints_of(FeatureCounts counts, size_t later, size_t earlier) noexcept:
    return &counts.joints[counts.depth * (later * (later - 1) // 2 + earlier)]
