"""How much a cluster tells of each feature, from their counts."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from ..base.cellmap cimport Cell
from ..base.fixed cimport Fixed, is_less, is_zero, minus, plus, to_double
from ..base.joint cimport Joint, open_joint, target_of
from ..base.memory cimport free
from ..measures.adjusted cimport Margin, add_size, adjusted, empty_margin, sort_margin
from ..tables.readers cimport refuse_fractions
from .features cimport FeatureCounts
from .variable cimport Variable


cdef int refuse_fractional_cells(Joint* joint) except -1:
    cdef size_t place
    for place in range(joint.cells.capacity):
        if joint.cells.places[place].tally.count.fraction:
            refuse_fractions("feature_ami")
    return 0


cdef Margin margin_of(Variable variable, int64_t* room) noexcept:
    cdef Margin margin = empty_margin(room)
    cdef int32_t id
    for id in variable.values.order[:variable.values.live]:
        add_size(&margin, variable.values.slots[id].tally.count.whole)
    return margin


@cython.final
cdef class Eligibility:
    """Which features count towards `feature_ami`.

    One that has only ever had one value does not, and nor does an id or a time unless it is
    `trusted`. `are_times` is asked of the first `tried` values.
    """

    def __cinit__(self, trusted, dict left_out not None, are_times, int tried):
        self.trusted, self.left_out = trusted, left_out
        self.are_times, self.tried = are_times, tried

    cdef bint admits(self, FeatureCounts counts, Variable variable) except -1:
        if not (variable.has_varied or 0 < variable.rows_ever < counts._target.rows_ever):
            return False
        return variable.name in self.trusted or not (
            variable.like_an_id
            or variable.name in self.left_out
            or variable.first_values_pass(self.are_times, self.tried)
        )

    def admitted(self, FeatureCounts counts not None):
        return [each for each in counts._by_name.values() if self.admits(counts, each)]


def amis_of_counts(FeatureCounts counts not None, list variables not None):
    """Of each variable with the target. The caller holds the guard."""
    cdef Variable variable, target = counts._target
    cdef int32_t id, most = 0
    for variable in variables:
        most = max(most, variable.values.live)
    cdef bytearray space = bytearray(8 * (target.values.live + most + 1))
    cdef int64_t* room = <int64_t*><char*>space
    cdef Margin values, clusters = margin_of(target, &room[0])
    cdef Joint missing
    cdef Fixed cell_sum
    cdef list result = []
    for id in target.values.order[:target.values.live]:
        if target.values.slots[id].tally.count.fraction:
            refuse_fractions("feature_ami")
    sort_margin(&clusters)
    for variable in variables:
        if counts.may_have_fractions:
            refuse_fractional_cells(&variable.with_target)
        values, cell_sum = margin_of(variable, &room[clusters.count]), variable.with_target.sum
        if is_less(variable.present, counts.weight):
            add_size(&values, minus(counts.weight, variable.present).whole)
            open_joint(&missing)
            counts.add_missing(variable, &missing)
            free(missing.cells.places)
            cell_sum = plus(cell_sum, missing.sum)
        result.append(adjusted(&values, &clusters, cell_sum))
    return result


cdef list cells_in(Joint* joint, Variable variable, Variable target):
    cdef Cell cell
    return [
        (
            variable.label_of((cell.key >> 40) - 1) if cell.key >> 40 else None,
            target.values.objects[target_of(cell.key)],
            to_double(cell.tally.count),
        )
        for cell in joint.cells.places[:joint.cells.capacity]
        if not is_zero(cell.tally.count)
    ]


def cells_of_variable(FeatureCounts counts not None, Variable variable not None):
    """Each value, cluster and weight. A bin is the pair of its ends."""
    cdef Joint missing
    open_joint(&missing)
    try:
        counts.add_missing(variable, &missing)
        return (
            cells_in(&variable.with_target, variable, counts._target)
            + cells_in(&missing, variable, counts._target)
        )
    finally:
        free(missing.cells.places)
