"""Whole frames into a selector's counts, and entropies and state out. Callers hold the guard."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from ..base.arguments cimport checked_weight
from ..base.cellmap cimport fit
from ..base.fixed cimport Fixed, fixed, from_term, is_less, is_zero, minus, plus, to_double
from ..base.guard cimport enter, leave
from ..base.joint cimport Joint, add_to, export_joint, import_joint, joint_key, open_joint
from ..base.memory cimport free
from ..base.nlogn cimport n_log_n
from ..base.window_buffer cimport Sample, ring_push
from ..base.windowed cimport KEEP
from .features cimport MOST_PAIRED, Entry, FeatureCounts, joints_of
from .sources cimport Frame, Source
from .variable cimport MISSING, ONE_TOO_MANY, Binning, Variable

import numpy as np

from ..base.windowed import NEVER

cdef enum:
    GRID = 32
    LARGEST_GRID = 1 << 18


cdef Py_ssize_t count_known_bins(
    Source source,
    int32_t* id_of_bin,
    const int32_t[::1] classes,
    int64_t* grid,
    uint16_t* codes,
    Py_ssize_t place,
) noexcept:
    """For as long as the numbers fall in bins whose id is known; gives where it stopped."""
    cdef const double* edges = &source.variable.binning.edges[0]
    cdef const double* numbers = &source.numbers[0]
    cdef Py_ssize_t edge, bin, first = place, edge_count = source.variable.binning.edges.shape[0]
    cdef double number
    while place < classes.shape[0]:
        number, bin = numbers[place], 0
        for edge in range(edge_count):
            bin += number >= edges[edge]
        if number != number or id_of_bin[bin] < 0:
            break
        grid[classes[place] * GRID + id_of_bin[bin]] += 1
        if codes != NULL:
            codes[place] = id_of_bin[bin] + 1
        place += 1
    source.variable.notice_repeats(place - first)
    return place


cdef int count_column(
    FeatureCounts counts, Source source, int32_t[::1] classes, uint16_t* codes
) except -1:
    """Rows of weight 1 without a window may be counted on a grid, and added cell by cell.

    `codes`, unless it is NULL, gets each row's code for the pairs.
    """
    cdef Variable variable = source.variable
    cdef Binning binning = variable.binning
    cdef int64_t[:, ::1] grid = np.zeros((len(counts._target.values.objects) + 1, GRID), np.int64)
    cdef int32_t[GRID] id_of_bin
    cdef Py_ssize_t place = 0
    cdef int32_t id, target
    cdef bint has_few_bins = (
        source.labels is None and binning is not None and binning.frozen
        and 0 < binning.edges.shape[0] < GRID and not variable.like_an_id
    )
    memset(id_of_bin, -1, sizeof(id_of_bin))
    while place < classes.shape[0]:
        id, target = source.id_at(place), classes[place]
        if codes != NULL and id >= 0:
            codes[place] = id + 1
        if id != MISSING and variable.notice(id):
            counts._suspects.append(variable)
        if 0 <= id < GRID and variable.values.slots[id].tally.count.whole:
            grid[target, id] += 1
        elif id >= 0:
            counts.add_value(variable, id, target, fixed(1, 0))
        place += 1
        if has_few_bins:
            if 0 <= id < GRID:
                id_of_bin[binning.bin_of(source.numbers[place - 1], 0)] = id
            place = count_known_bins(source, id_of_bin, classes, &grid[0, 0], codes, place)
    for target in range(grid.shape[0]):
        for id in range(GRID):
            if grid[target, id]:
                counts.add_value(variable, id, target, fixed(grid[target, id], 0))
    return 0


cdef int add_grid(
    Joint* joints, int depth, uint32_t* grid, size_t height, size_t width, size_t classes
) except -1:
    """The grid is by first code, second code and class, and is left empty."""
    cdef size_t first, second, target, filled = 0
    cdef int64_t together
    for target in range(height * width * classes if depth == 2 else 0):
        filled += grid[target] > 0
    if depth == 2 and filled > joints[1].cells.room:
        fit(&joints[1].cells, filled)
    for first in range(height):
        for second in range(width):
            together = 0
            for target in range(classes):
                if depth == 2 and grid[target]:
                    add_to(joints + 1, joint_key(first, second, target), fixed(grid[target], 0))
                together += grid[target]
                grid[target] = 0
            add_to(joints, joint_key(first, second, 0), fixed(together, 0))
            grid += classes
    return 0


cdef int count_pairs(FeatureCounts counts, uint16_t[:, ::1] codes, int32_t[::1] classes) except -1:
    """Pair by pair, so that each joint stays in cache. `codes` has a row for each slot."""
    cdef size_t later, earlier, row, width, rows = classes.shape[0]
    cdef size_t class_count = len(counts._target.values.objects) if counts.depth == 2 else 1
    cdef int64_t[::1] sizes = np.max(codes, axis=1).astype(np.int64) + 1
    cdef uint32_t[::1] grid = np.zeros(min(4 * rows, <size_t>LARGEST_GRID), np.uint32)
    cdef uint32_t[::1] offsets = np.empty(rows, np.uint32)
    cdef uint32_t* cells = &grid[0]
    cdef uint16_t* firsts
    cdef uint64_t key
    cdef Joint* joints
    for later in range(1, <size_t>codes.shape[0]):
        for row in range(rows):
            offsets[row] = codes[later, row] * class_count + classes[row] * (class_count > 1)
        width = sizes[later] * class_count
        for earlier in range(later):
            joints, firsts = joints_of(counts, later, earlier), &codes[earlier, 0]
            if sizes[earlier] * width <= <size_t>grid.shape[0] and rows >> 32 == 0:
                for row in range(rows):
                    cells[firsts[row] * width + offsets[row]] += 1
                add_grid(joints, counts.depth, cells, sizes[earlier], sizes[later], class_count)
                continue
            for row in range(rows):
                key = joint_key(firsts[row], codes[later, row], 0)
                add_to(joints, key, fixed(1, 0))
                if counts.depth == 2:
                    add_to(joints + 1, key | classes[row], fixed(1, 0))
    return 0


cdef int feed_by_column(FeatureCounts counts, list sources, Source target, size_t rows) except -1:
    cdef int32_t[::1] classes = np.empty(rows, np.int32)
    cdef size_t place
    for place in range(rows):
        classes[place] = counts.class_of(MISSING if target is None else target.id_at(place))
        counts.add_class(classes[place], fixed(1, 0))
    counts._rows += rows
    cdef uint16_t[:, ::1] codes = np.zeros((len(counts.slots) if counts.depth else 0, rows), "u2")
    cdef Source source
    for source in sources:
        count_column(
            counts, source, classes, &codes[source.variable.slot, 0] if counts.depth else NULL
        )
    return count_pairs(counts, codes, classes) if codes.shape[0] > 1 and rows else 0


def feed(
    FeatureCounts counts not None,
    Frame frame not None,
    target,
    const double[::1] weights not None,
    const int64_t[::1] times,
):
    cdef Py_ssize_t place
    cdef Entry* row
    cdef int32_t id
    cdef Source classes = None if target is None else Source(counts._target, target)
    enter(counts._guard)
    try:
        if counts.retention == KEEP and not frame.vector_sources:
            if (np.asarray(weights) == 1).all():
                feed_by_column(counts, frame.sources, classes, weights.shape[0])
                return
        for place in range(weights.shape[0]):
            row = counts.new_row(frame.count_values(place, place + 1))
            try:
                if weights[place]:
                    frame.fill(row, place)
                id = classes.id_at(place) if classes is not None and weights[place] else MISSING
                row.id = counts.class_of(id)
            except BaseException:
                counts.abandon(row)
                raise
            counts.submit(row, weights[place], counts._clock + 1 if times is None else times[place])
    finally:
        leave(counts._guard)


cdef inline double entropy(FeatureCounts counts, Fixed sum) noexcept:
    return to_double(minus(from_term(n_log_n(counts.weight)), sum)) / to_double(counts.weight)


def present_variables(FeatureCounts counts not None):
    return [each for each in counts._by_name.values() if not is_zero((<Variable>each).present)]


def single_entropies(FeatureCounts counts not None, list variables not None):
    """H(X) and H(X, Y) for each variable, as two rows, and H(Y)."""
    result = np.zeros((2, len(variables)))
    cdef double[:, ::1] values = result
    cdef Py_ssize_t place
    cdef Variable variable
    cdef Fixed alone
    cdef Joint missing
    for place, variable in enumerate(variables):
        alone, missing.sum = variable.sum, fixed(0, 0)
        if is_less(variable.present, counts.weight):
            alone = plus(alone, from_term(n_log_n(minus(counts.weight, variable.present))))
            if counts.supervised:
                open_joint(&missing)
                counts.add_missing(variable, &missing)
                free(missing.cells.places)
        values[0, place] = entropy(counts, alone)
        values[1, place] = entropy(counts, plus(variable.with_target.sum, missing.sum))
    return result, entropy(counts, counts._target.sum)


def pair_entropies(FeatureCounts counts not None, Variable one not None, list variables not None):
    """H(one, X) and, if it is kept, H(one, X, Y) for each other variable, as rows."""
    result = np.zeros((counts.depth, len(variables)))
    cdef double[:, ::1] values = result
    cdef Py_ssize_t place, level
    cdef Variable other
    cdef Joint* joints
    for place, other in enumerate(variables):
        if other is not one:
            joints = joints_of(counts, max(one.slot, other.slot), min(one.slot, other.slot))
            for level in range(counts.depth):
                values[level, place] = entropy(counts, joints[level].sum)
    return result


def export_counts(FeatureCounts counts not None):
    cdef size_t place
    cdef Sample* sample
    cdef Entry entry
    cdef Entry* row
    held = []
    for place in range(counts.held()):
        sample = counts.held_at(place)
        row = <Entry*>sample.key
        entries = [(entry.slot, entry.id) for entry in row[:row.slot + 1]]
        held.append((sample.time, sample.weight, entries))
    return {
        "rows": counts._rows,
        "target": counts._target.export(),
        "slots": [(<Variable>variable).export() for variable in counts.slots],
        "spare_slots": list(counts.spare_slots),
        "joints": [export_joint(&counts.joints[place]) for place in range(counts.joint_count)],
        "held": sorted(held),
    }


cdef int require(bint condition) except -1:
    if not condition:
        raise ValueError("the saved counts do not fit together")
    return 0


@cython.boundscheck(True)
def import_counts(FeatureCounts counts not None, dict state not None):
    """Fill new counts, checking whatever will be used as an index."""
    cdef Variable variable
    cdef Entry* row
    cdef size_t place, width = len(state["slots"])
    spare = set(state["spare_slots"])
    require(len(spare) == len(state["spare_slots"]) and spare <= set(range(width)))
    require(<size_t>len(state["joints"]) == counts.depth * (width * (width - 1) // 2))
    require(not counts.depth or width <= <size_t>MOST_PAIRED)
    counts._rows, counts.may_have_fractions = state["rows"], True
    counts._target.restore(state["target"])
    counts.weight = counts._target.present
    counts.spare_slots = [int(slot) for slot in state["spare_slots"]]
    for place, saved in enumerate(state["slots"]):
        variable = counts.new_variable(saved["name"], place)
        variable.restore(saved)
        counts.slots.append(variable)
        if place not in spare:
            counts._by_name[variable.name] = variable
    counts.open_joints(len(state["joints"]))
    for place, cells in enumerate(state["joints"]):
        import_joint(&counts.joints[place], cells)
    for time, weight, entries in state["held"]:
        require(checked_weight(weight) > 0 and NEVER < time <= counts._clock)
        require(entries[0][0] == len(entries) - 1)
        require(0 <= entries[0][1] < len(counts._target.values.objects))
        for slot, id in entries[1:]:
            require(0 <= slot < width)
            require(<int>ONE_TOO_MANY <= id < len((<Variable>counts.slots[slot]).values.objects))
        row = counts.new_row(len(entries) - 1)
        for place, (slot, id) in enumerate(entries):
            row[place] = Entry(slot, id)
        ring_push(&counts.ring, Sample(<uint64_t>row, weight, time))
