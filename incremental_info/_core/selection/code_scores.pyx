"""The AMI of each feature with the clusters, in many sets of rows of codes."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from ..base.fixed cimport Fixed, fixed, plus
from ..measures.adjusted cimport Margin, add_size, adjusted, empty_margin, sort_margin, term_of
from .variable cimport VALUE_BITS, VALUE_MASK

import numpy as np

# In counts. With many clusters, the features go through the grid a few at a time.
cdef Py_ssize_t LARGEST_GRID = 1 << 22


@cython.final
cdef class Columns:
    """Numbers the codes that some rows have, feature by feature."""

    # By feature: where its values start in `numbers`, and where its columns start.
    cdef int64_t[::1] firsts, starts
    cdef int32_t[::1] numbers
    # With many codes for each value, as in an embedding, all values get a column.
    cdef bint is_crowded

    def __cinit__(self, const uint32_t[::1] codes not None, Py_ssize_t features):
        cdef Py_ssize_t at, feature, used = 0
        cdef int64_t[::1] firsts = np.zeros(features + 1, np.int64)
        for at in range(codes.shape[0]):
            feature = codes[at] >> VALUE_BITS
            if feature >= features:
                raise ValueError("a code without a feature")
            if (codes[at] & VALUE_MASK) >= firsts[feature + 1]:
                firsts[feature + 1] = (codes[at] & VALUE_MASK) + 1
        self.firsts = firsts = np.cumsum(firsts)
        self.is_crowded = codes.shape[0] > 50 * firsts[features]
        self.numbers = np.full(firsts[features], self.is_crowded, np.int32)
        self.starts = np.zeros(features + 1, np.int64)
        for at in range(0 if self.is_crowded else codes.shape[0]):
            self.numbers[firsts[codes[at] >> VALUE_BITS] + (codes[at] & VALUE_MASK)] = 1
        for feature in range(features):
            for at in range(firsts[feature], firsts[feature + 1]):
                self.numbers[at], used = used, used + self.numbers[at]
            self.starts[feature + 1] = used


@cython.final
cdef class Grid:
    """The counts of some rows by cluster, in the columns from `first` up to `end`."""

    cdef const int64_t[::1] offsets, clusters
    cdef const uint32_t[::1] codes
    cdef Columns columns
    cdef Py_ssize_t first, end
    # The last row is for all clusters together.
    cdef int32_t[:, ::1] cells
    cdef int64_t[::1] of_clusters, present, cluster_room, value_room
    cdef Margin margin

    def __cinit__(self, vectors, Columns columns, clusters, Py_ssize_t count, first, end):
        self.offsets, self.codes, self.clusters = vectors.offsets, vectors.values, clusters
        self.columns, self.first, self.end = columns, first, end
        self.cells = np.zeros((count + 1, end - first + 1), np.int32)
        self.value_room = np.zeros(end - first + 1, np.int64)
        self.of_clusters, self.present, self.cluster_room = np.zeros((3, count), np.int64)

    cdef void add(self, Py_ssize_t row, int step) noexcept:
        cdef int32_t* cells = &self.cells[self.clusters[row], 0]
        cdef const int64_t* firsts = &self.columns.firsts[0]
        cdef const int32_t* numbers = &self.columns.numbers[0]
        cdef size_t column, first = self.first, width = self.end - self.first
        cdef uint32_t code
        self.of_clusters[self.clusters[row]] += step
        if self.columns.is_crowded and width == <size_t>self.columns.numbers.shape[0]:
            for code in (&self.codes[0])[self.offsets[row]:self.offsets[row + 1]]:
                cells[firsts[code >> VALUE_BITS] + (code & VALUE_MASK)] += step
            return
        for code in (&self.codes[0])[self.offsets[row]:self.offsets[row + 1]]:
            column = numbers[firsts[code >> VALUE_BITS] + (code & VALUE_MASK)] - first
            if column < width:
                cells[column] += step

    cdef void clear(self) noexcept:
        memset(&self.cells[0, 0], 0, self.cells.shape[0] * self.cells.strides[0])
        self.of_clusters[:] = 0

    cdef void count_margins(self) noexcept:
        cdef Py_ssize_t cluster, column, width = self.end - self.first
        cdef int32_t* of_all = &self.cells[self.of_clusters.shape[0], 0]
        cdef int32_t* cells
        memset(of_all, 0, width * sizeof(int32_t))
        self.margin = empty_margin(&self.cluster_room[0])
        for cluster in range(self.of_clusters.shape[0]):
            if self.of_clusters[cluster] > 0:
                self.present[self.margin.count] = cluster
                add_size(&self.margin, self.of_clusters[cluster])
                cells = &self.cells[cluster, 0]
                for column in range(width):
                    of_all[column] += cells[column]
        sort_margin(&self.margin)

    cdef bint read(self, Py_ssize_t start, Py_ssize_t end, double* ami) noexcept:
        """For the feature with these columns. False if no row has a value of it."""
        cdef Margin values = empty_margin(&self.value_room[0])
        cdef Fixed cell_sum = fixed(0, 0)
        cdef Py_ssize_t column, cluster, at
        cdef int64_t missing
        for column in range(start - self.first, end - self.first):
            add_size(&values, self.cells[self.of_clusters.shape[0], column])
        if not 0 < values.total <= self.margin.total:
            return False
        add_size(&values, self.margin.total - values.total)
        for at in range(self.margin.count):
            cluster = self.present[at]
            missing = self.of_clusters[cluster]
            for column in range(start - self.first, end - self.first):
                if self.cells[cluster, column] > 0:
                    cell_sum = plus(cell_sum, term_of(self.cells[cluster, column]))
                    missing -= self.cells[cluster, column]
            if missing > 0:
                cell_sum = plus(cell_sum, term_of(missing))
        ami[0] = adjusted(&values, &self.margin, cell_sum)
        return True


def amis_of_sets(
    vectors,
    const int64_t[::1] clusters,
    const int64_t[::1] leaving,
    const int64_t[:, ::1] sets,
    const int64_t[::1] counted_from,
    const int64_t[::1] groups,
):
    """The AMIs of the features, added up by set of rows and by group of features.

    Each of the `sets` has how many rows have entered, how many of those in `leaving` have left,
    and the row by which a feature must count. The first two never fall from one to the next.
    Gives three arrays by set and group: the sum of the AMIs, the number of features, and that
    number up to the last feature that has a value in the set.
    """
    cdef Py_ssize_t features = counted_from.shape[0], rows = clusters.shape[0]
    if not len(vectors.offsets) - 1 == len(leaving) == rows or len(groups) != features:
        raise ValueError("rows that do not match")
    result = np.zeros((3, sets.shape[0], np.max(groups, initial=0) + 1))
    cdef double[:, :, ::1] sums = result
    cdef Columns columns = Columns(vectors.values, features)
    cdef int64_t[::1] starts = columns.starts
    cdef Py_ssize_t count = np.max(clusters, initial=0) + 1, room = LARGEST_GRID // count
    cdef Py_ssize_t which, feature, group, added, taken, first, end = 0
    cdef bint is_in_order = (np.diff(leaving) == 1).all()
    cdef double ami
    cdef Grid grid
    while end < features:
        first, end, added, taken = end, end + 1, 0, 0
        while end < features and starts[end + 1] - starts[first] <= room:
            end += 1
        grid = Grid(vectors, columns, clusters, count, starts[first], starts[end])
        for which in range(sets.shape[0]):
            if is_in_order and taken < added == sets[which, 1]:
                grid.clear()
                taken = added
            while added < min(sets[which, 0], rows):
                grid.add(added, 1)
                added += 1
            while taken < min(sets[which, 1], rows):
                grid.add(leaving[taken], -1)
                taken += 1
            grid.count_margins()
            for feature in range(first, end):
                if counted_from[feature] <= sets[which, 2]:
                    group = groups[feature]
                    sums[1, which, group] += 1
                    if grid.read(starts[feature], starts[feature + 1], &ami):
                        sums[0, which, group] += ami
                        sums[2, which, group] = sums[1, which, group]
    return result
