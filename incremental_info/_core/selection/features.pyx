"""The counts behind a selector: each feature's, with the target, and in pairs.

A feature that a row lacks counts as the label None. That is implied for single features,
so that a sparse row costs only what it holds, and has the code 0 in pairs.
"""

from cpython.list cimport PyList_GET_ITEM
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from ..base.arguments cimport weight_of
from ..base.cellmap cimport Cell
from ..base.fixed cimport Fixed, is_less, is_zero, minus, plus
from ..base.guard cimport enter, leave
from ..base.joint cimport Joint, add_to, expect, joint_key, open_joint, rescale_joint, target_of
from ..base.memory cimport free, resized, zeroed
from ..base.windowed cimport KEEP, SLIDE, Windowed, time_of
from .variable cimport MISSING, Variable

cdef enum:
    # The bins of this many vanished features are kept, in case they come back.
    SPARE_BINS = 500

MOST_VALUES = 10_000
MOST_PAIRED_VALUES = 500
TARGET = ("incremental_info", "target")


def check_paired(Py_ssize_t features):
    if features > MOST_PAIRED:
        raise ValueError(
            f"a pairwise method costs O(features^2) a row, so it takes at most {MOST_PAIRED} "
            "features: use the method 'top' for more"
        )


cdef inline Variable variable_at(FeatureCounts counts, int32_t slot):
    return <Variable>PyList_GET_ITEM(counts.slots, slot)


cdef class FeatureCounts(Windowed):
    def __cinit__(self, bint supervised, int depth, dict binnings not None, new_binning):
        self.supervised = supervised
        self.depth = depth
        self._most_values = MOST_PAIRED_VALUES if depth else MOST_VALUES
        self._binnings = binnings
        self.new_binning = new_binning
        self._by_name = {}
        self._suspects = []
        self.slots = []
        self.spare_slots = []
        self._target = self.new_variable(TARGET, -1)

    def __dealloc__(self):
        cdef size_t place
        for place in range(self.joint_count):
            free(self.joints[place].cells.places)
        free(self.joints)
        for place in range(self.ring.count + self.stragglers.count):
            free(<Entry*>Windowed.held_at(self, place).key)

    cdef Variable new_variable(self, object name, int32_t slot):
        if self.new_binning is not None and name not in self._binnings:
            self._binnings[name] = self.new_binning(name)
        most = self._most_values if slot >= 0 else MOST_VALUES
        return Variable(name, slot, most, self._binnings.get(name))

    @property
    def _rows_in_window(self):
        return self.held() if self.retention == SLIDE else self._rows

    def _drop(self, list variables):
        for variable in variables:
            self.spare_slots.append(self._by_name.pop(variable.name).slot)

    def _welcome(self, names):
        """Give each name a slot: where it can be, that of a feature that has vanished."""
        cdef Variable variable
        new = [name for name in names if name not in self._by_name]
        vanished = []
        if new and (self.depth or len(self._by_name) >= self._sweep_at):
            vanished = [
                variable
                for variable in self._by_name.values()
                if is_zero(variable.present) and variable.name not in names
            ]
            self._sweep_at = 2 * (len(self._by_name) - len(vanished)) + 64
        if self.depth:
            check_paired(len(self._by_name) - len(vanished) + len(new))
        self._drop(vanished)
        if self.retention != KEEP and len(self._binnings) > len(self._by_name) + 2 * SPARE_BINS:
            unused = [name for name in self._binnings if name not in self._by_name]
            for name in unused[:len(unused) - SPARE_BINS]:
                if name != TARGET:
                    del self._binnings[name]
        for name in new:
            if not self.spare_slots:
                self.add_slot()
            variable = self.new_variable(name, self.spare_slots.pop())
            self.slots[variable.slot] = self._by_name[name] = variable

    cdef int open_joints(self, size_t count) except -1:
        if count > self.joint_count:
            self.joints = <Joint*>resized(self.joints, count, sizeof(Joint))
        while self.joint_count < count:
            open_joint(&self.joints[self.joint_count])
            self.joint_count += 1
        return 0

    cdef int add_slot(self) except -1:
        """Every row so far lacks the new feature, so its pairs start as the others' counts."""
        cdef size_t other, slot = len(self.slots)
        cdef Variable variable
        cdef Joint* joints
        cdef Cell cell
        cdef int32_t id
        self.open_joints(self.depth * (slot + 1) * slot // 2)
        for other in range(slot if self.depth else 0):
            variable, joints = variable_at(self, other), joints_of(self, slot, other)
            for id in variable.values.order[:variable.values.live]:
                add_to(joints, joint_key(id + 1, 0, 0), variable.values.slots[id].tally.count)
            if is_less(variable.present, self.weight):
                add_to(joints, 0, minus(self.weight, variable.present))
            if self.depth == 2:
                for cell in variable.with_target.cells.places[:variable.with_target.cells.capacity]:
                    add_to(joints + 1, cell.key, cell.tally.count)
                self.add_missing(variable, joints + 1)
        self.slots.append(Variable(None, slot, 0, None))
        self.spare_slots.append(slot)
        return 0

    cdef int add_missing(self, Variable variable, Joint* joint) except -1:
        """Add, for each class, the weight of its rows that lack the variable."""
        cdef Variable target = self._target
        cdef Fixed* present = <Fixed*>zeroed(target.values.capacity, sizeof(Fixed))
        cdef Fixed missing
        cdef Cell cell
        cdef int32_t id
        try:
            for cell in variable.with_target.cells.places[:variable.with_target.cells.capacity]:
                id = target_of(cell.key)
                if id < target.values.capacity:
                    present[id] = plus(present[id], cell.tally.count)
            for id in target.values.order[:target.values.live]:
                missing = minus(target.values.slots[id].tally.count, present[id])
                if missing.whole >= 0:  # Fading rounds.
                    add_to(joint, joint_key(0, 0, id), missing)
        finally:
            free(present)
        return 0

    cdef int apply(self, uint64_t key, Fixed weight) except -1:
        cdef Entry* row = <Entry*>key
        cdef Entry entry
        cdef Variable variable
        cdef bint arriving = weight.whole >= 0
        self.may_have_fractions |= weight.fraction != 0
        for entry in row[1:row.slot + 1]:
            variable = variable_at(self, entry.slot)
            if arriving and variable.notice(entry.id):
                self._suspects.append(variable)
            variable.rows -= not arriving
            if entry.id >= 0:
                self.add_value(variable, entry.id, row.id, weight)
        if self.depth:
            self.apply_to_pairs(row, weight)
        self.add_class(row.id, weight)
        if not arriving:
            free(row)
        return 0

    cdef int add_value(self, Variable variable, int32_t id, int32_t target, Fixed weight) except -1:
        if self.supervised:
            add_to(&variable.with_target, joint_key(id + 1, 0, target), weight)
        variable.add(id, weight)
        return 0

    cdef int add_class(self, int32_t id, Fixed weight) except -1:
        if weight.whole >= 0 and self._target.notice(id):
            self._suspects.append(self._target)
        self._target.add(id, weight)
        self.weight = plus(self.weight, weight)
        return 0

    cdef int apply_to_pairs(self, Entry* row, Fixed weight) except -1:
        cdef uint64_t[MOST_PAIRED] codes
        cdef size_t later, earlier, count = len(self.slots)
        cdef Entry entry
        cdef Joint* joints
        cdef uint64_t key
        memset(codes, 0, count * sizeof(uint64_t))
        for entry in row[1:row.slot + 1]:
            if entry.id >= 0:
                codes[entry.slot] = entry.id + 1
        for later in range(1, count):
            # The joints far outgrow the cache, so their cells are sent for ahead of use.
            for earlier in range(later):
                joints = joints_of(self, later, earlier)
                key = joint_key(codes[earlier], codes[later], 0)
                expect(joints, key)
                if self.depth == 2:
                    expect(joints + 1, key | row.id)
            for earlier in range(later):
                joints = joints_of(self, later, earlier)
                key = joint_key(codes[earlier], codes[later], 0)
                add_to(joints, key, weight)
                if self.depth == 2:
                    add_to(joints + 1, key | row.id, weight)
        return 0

    cdef int rescale(self, double factor, uint64_t arriving) except -1:
        cdef size_t place
        for variable in [*self.slots, self._target]:
            (<Variable>variable).rescale(factor)
        for place in range(self.joint_count):
            rescale_joint(&self.joints[place], factor)
        self.weight = self._target.present
        self.rescaled = True
        return 0

    cdef Entry* new_row(self, Py_ssize_t size) except NULL:
        cdef Entry* row = <Entry*>resized(NULL, size + 1, sizeof(Entry))
        row[0] = Entry(0, MISSING)
        return row

    cdef int32_t class_of(self, int32_t id) except -1:
        return id if id >= 0 else self._target.values.find(None, True)

    cdef void abandon(self, Entry* row) noexcept:
        cdef Entry entry
        for entry in row[1:row.slot + 1]:
            variable_at(self, entry.slot).discard(entry.id)
        self._target.discard(row.id)
        free(row)

    cdef int submit(self, Entry* row, double weight, int64_t time) except -1:
        """Admit a row, which is freed here unless the window holds it."""
        cdef bint counted = False
        try:
            counted = self.admit(<uint64_t>row, weight, time)
        finally:
            if not counted:
                self.abandon(row)
        if counted and self.retention != SLIDE:
            free(row)
        self._rows += 1
        if self.rescaled:
            self.rescaled = False
            for variable in [*self.slots, self._target]:
                (<Variable>variable).discard_all_unused()
        return 0

    def _learn_if_plain(self, x, y, w, t, Py_ssize_t most_features):
        """Takes a row of a known class and the commonest types, if there is surely room for it."""
        if type(x) is not dict or self._target.values.find(y, False) < 0:
            return False
        if len(<dict>x) + len(self._by_name) > most_features:
            return False
        for value in (<dict>x).values():
            if not (type(value) is float or type(value) is int or type(value) is str):
                return False
        self._learn(x, y, w, t)
        return True

    cpdef _learn(self, dict x, y, w, t):
        cdef double weight = weight_of(w)
        cdef int64_t time
        cdef Entry* row
        cdef Variable variable
        cdef int32_t id
        cdef Py_ssize_t size = len(x)
        enter(self._guard)
        try:
            time = time_of(self, t)
            row = self.new_row(size)
            try:
                if not weight:
                    hash((*x.values(), y))
                    x, y = {}, None  # It takes its place in a window, and has no say in bins.
                for name, value in x.items():
                    variable = self._by_name.get(name)
                    if variable is None:
                        self._welcome(x)
                        variable = self._by_name[name]
                    id = variable.id_of(value)
                    if id != MISSING and row.slot < size:
                        row.slot += 1
                        row[row.slot] = Entry(variable.slot, id)
                row.id = self.class_of(self._target.id_of(y))
            except BaseException:
                self.abandon(row)
                raise
            self.submit(row, weight, time)
        finally:
            leave(self._guard)
