"""Rows of features as codes, for those who keep the rows and not just their counts.

A code holds a feature's slot in its high bits, and its value's id plus 1 in the others, where 0
means missing. A row has codes only for the values that it has, as in a CSR matrix.
"""

from cpython.list cimport PyList_GET_ITEM
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..base.fixed cimport fixed, is_zero, negated
from ..base.memory cimport free
from .features cimport Entry, FeatureCounts
from .profiles cimport Eligibility
from .sources cimport Frame
from .variable cimport NOT_YET, VALUE_BITS, VALUE_MASK, Binning, Variable

import numpy as np

SLOT_SHIFT, MOST_VALUES, NEVER_COUNTED = VALUE_BITS, VALUE_MASK - 1, NOT_YET

# A feature that is not trusted counts once it has repeated a value this many times. So one stray
# row with a long list does not add a thousand features that score 0.
cdef int64_t FEWEST_REPEATS = 10
# A rare feature does not wait for its bins for more rows than this. It then gets bins if it has
# the second number of values, counts by its presence with the third, and else starts over.
cdef int64_t LONGEST_WAIT = 1000, FEWEST_FOR_BINS = 20, FEWEST_FOR_PRESENCE = 5


cdef inline bint is_waiting(Variable variable) noexcept:
    return variable.binning is not None and len(variable.binning.waiting) > 0


cdef int limit_wait(Variable variable, int64_t row) except -1:
    cdef Binning binning = variable.binning
    if not variable.first_row:
        variable.first_row = row
    if row - variable.first_row < LONGEST_WAIT:
        return 0
    if len(binning.waiting) >= FEWEST_FOR_BINS:
        binning.freeze(binning.rule(binning.waiting))
    elif len(binning.waiting) >= FEWEST_FOR_PRESENCE:
        binning.freeze(())
    else:
        binning.waiting, variable.first_row = [binning.waiting.pop()], row
    return 0


cdef inline bint is_ready(Variable variable, Eligibility rules) except -1:
    # A feature that counted before its bins were set would seem to drop when they are.
    return not is_waiting(variable) and (
        variable.rows_ever - variable.values.live >= FEWEST_REPEATS
        or variable.name in rules.trusted
    )


def encode(
    FeatureCounts counts not None,
    Frame frame not None,
    const int64_t[::1] rows not None,
    Eligibility rules not None,
):
    """The offsets and the codes of the frame's rows, which have these numbers in their stream.

    Notes in each feature the row from which it counts. That can only be a row that has it, or
    the next.
    """
    cdef Py_ssize_t place, unsettled, used = 0, count = rows.shape[0]
    all_offsets = np.zeros(count + 1, np.int64)
    all_codes = np.empty(frame.count_values(0, count), np.uint32)
    cdef int64_t[::1] offsets = all_offsets
    cdef uint32_t[::1] codes = all_codes
    cdef Variable variable
    cdef list seen
    cdef list seen_before = [x for x in counts._by_name.values() if x.counted_from == NOT_YET]
    cdef Entry entry
    cdef Entry* row
    for place in range(count):
        row, seen = counts.new_row(frame.count_values(place, place + 1)), []
        try:
            unsettled = frame.fill(row, place)
            for entry in row[1:unsettled + 1]:
                variable = <Variable>PyList_GET_ITEM(counts.slots, entry.slot)
                if variable.counted_from == NOT_YET:
                    variable.notice(entry.id)
                    seen.append(variable)
                    if is_waiting(variable):
                        limit_wait(variable, rows[place])
                # Any count keeps an id from being given to another value.
                if entry.id >= 0 and is_zero(variable.values.slots[entry.id].tally.count):
                    variable.add(entry.id, fixed(1, 0))
            for entry in row[1:row.slot + 1]:
                codes[used] = <uint32_t>entry.slot << VALUE_BITS | (entry.id + 1)
                used += entry.id >= 0
        finally:
            free(row)
        offsets[place + 1] = used
        counts._target.rows_ever += 1
        for variable in seen_before + seen if seen_before or seen else seen:
            if variable.counted_from == NOT_YET and is_ready(variable, rules):
                if rules.admits(counts, variable):
                    variable.counted_from = rows[place]
        seen_before = seen
    return all_offsets, all_codes[:used]


def counted_from(FeatureCounts counts not None):
    """By slot."""
    return np.array([(<Variable>each).counted_from for each in counts.slots], np.int64)


def too_rare(FeatureCounts counts not None, int64_t row):
    """The slots of the features that have waited in vain by that row, and would start over."""
    cdef Variable each
    cdef list slots = []
    for each in counts._by_name.values():
        if is_waiting(each) and row - each.first_row >= LONGEST_WAIT:
            if len(each.binning.waiting) < FEWEST_FOR_PRESENCE:
                slots.append(each.slot)
    return slots


def free_values(Variable variable not None, const int64_t[::1] uses not None):
    """Free the ids that have no use. `uses` is by id plus 1."""
    cdef int32_t id, position
    variable.rows = np.sum(uses)
    for position in reversed(range(variable.values.live)):
        id = variable.values.order[position]
        if id + 1 >= uses.shape[0] or not uses[id + 1]:
            variable.add(id, negated(variable.values.slots[id].tally.count))
    # The lowest is used again first, as after a restart, so that saving changes no later code.
    cdef int32_t* freed = variable.values.order + variable.values.live
    count = len(variable.values.objects) - variable.values.live
    for position, id in enumerate(sorted([id for id in freed[:count]])):
        freed[position] = id


def decode(FeatureCounts counts not None, const int64_t[::1] codes not None):
    """The name and the value of each code. One that has been freed reads as missing."""
    cdef Variable variable
    cdef int64_t code
    cdef int32_t id
    cdef list pairs = []
    for code in codes:
        if not 0 <= code >> VALUE_BITS < len(counts.slots):
            raise ValueError("a code without a feature")
        variable, id = counts.slots[code >> VALUE_BITS], (code & VALUE_MASK) - 1
        if 0 <= id < len(variable.values.objects) and variable.values.slots[id].tally.count.whole:
            pairs.append((variable.name, variable.label_of(id)))
        else:
            pairs.append((variable.name, None))
    return pairs


def as_matrix(const int64_t[::1] offsets, const uint32_t[::1] codes, const int64_t[::1] slots):
    """For each row, the code of each of a few features."""
    cdef Py_ssize_t row, column, at, start, end, width = slots.shape[0]
    result = np.empty((offsets.shape[0] - 1, width), np.int64)
    cdef int64_t[:, ::1] matrix = result
    cdef int64_t[::1] column_of = np.full(np.max(slots, initial=0) + 1, -1)
    for column in range(width):
        column_of[slots[column]] = column
    for row in range(offsets.shape[0] - 1):
        start, end = offsets[row], offsets[row + 1]
        # A row without gaps has each feature at the place of its slot, and needs no search.
        for column in range(width):
            at = start + slots[column]
            if at >= end or codes[at] >> VALUE_BITS != slots[column]:
                break
            matrix[row, column] = codes[at]
        else:
            continue
        for column in range(width):
            matrix[row, column] = slots[column] << VALUE_BITS
        for at in range(start, end):
            if codes[at] >> VALUE_BITS < column_of.shape[0]:
                column = column_of[codes[at] >> VALUE_BITS]
                if column >= 0:
                    matrix[row, column] = codes[at]
    return result
