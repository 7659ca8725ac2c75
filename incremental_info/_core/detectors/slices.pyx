"""A CUSUM chart (Page, 1954) of pointwise mutual information (PMI) for each slice of a stream.

A slice is a segment, a class, or a class within a segment. Its evidence in a block is the PMI that
its rows lack, beyond a tolerated share. A segment is compared with the same classes in the other
segments, and a class with its own past.
"""

from libc.math cimport INFINITY, log, sqrt
from libc.stdint cimport int32_t, int64_t

import numpy as np

cdef enum:
    # A block has this many rows for each class, within these lengths.
    ROWS_A_CLASS = 10
    SHORTEST = 500
    LONGEST = 2000
    # The rows that it takes to know what to expect of a class: elsewhere, and in its past.
    FEWEST_ELSEWHERE = 2
    FEWEST_IN_THE_PAST = 100
    # A class with this many rows in a block can be told apart from the rest of its segment.
    FEWEST_APART = 5
    # A slice that has had no row for this many rows of the stream is forgotten.
    ROWS_UNTIL_FORGOTTEN = 20_000

FORGOTTEN_AFTER = <int>ROWS_UNTIL_FORGOTTEN

# In nats, as the weighted steps approximate log-likelihood ratios.
cdef double THRESHOLD = 30
# No single block is enough for a signal.
cdef double LARGEST_STEP = 0.6 * THRESHOLD
# A long fault must not delay its own end.
cdef double CEILING = 1.5 * THRESHOLD


cdef struct Chart:
    double total
    # The block at which the total last left 0, and the rows up to the slice's latest block.
    double began
    double last_seen
    double is_failing
    # In nats a row: the recent shortfall, and the part of it that a reset has accepted.
    double shortfall
    double accepted
    # For a class: its rows so far, and the sum of their PMI.
    double past_rows
    double past_pmi


CHART = np.dtype([
    (name, float)
    for name in "total began last_seen is_failing shortfall accepted past_rows past_pmi".split()
])


cdef struct Sums:
    double rows
    double pmi
    double expected
    double tolerated


def block_ends(const int64_t[::1] kinds):
    """Where each whole block ends. `kinds` are the codes of the rows' classes."""
    cdef int32_t[::1] seen_in = np.zeros(np.max(kinds, initial=0) + 1, np.int32)
    cdef Py_ssize_t place, start = 0
    cdef int block = 1, distinct = 0
    ends = []
    for place in range(kinds.shape[0]):
        distinct += seen_in[kinds[place]] != block
        seen_in[kinds[place]] = block
        if place + 1 - start >= min(max(ROWS_A_CLASS * distinct, <int>SHORTEST), <int>LONGEST):
            start, block, distinct = place + 1, block + 1, 0
            ends.append(start)
    return np.array(ends, np.int64)


def pointwise_information(
    const int64_t[::1] ends,
    const int64_t[::1] cells,
    const int64_t[::1] kinds,
    const int64_t[::1] outcomes,
    const int64_t[::1] versions,
):
    """Each row's PMI in the table of the other rows of its block and its version.

    A cell stands for a kind and an outcome, and none of those codes is shared by two versions.
    """
    cdef Py_ssize_t block, place, row, start = 0
    cdef Py_ssize_t width = 1 + max(np.max(cells), np.max(kinds), np.max(outcomes))
    cdef int32_t[:, ::1] counts = np.zeros((4, max(width, np.max(versions) + 1)), np.int32)
    cdef double[::1] of_cell = np.empty(width)
    cdef int64_t[::1] firsts = np.empty(LONGEST + 1, np.int64)
    cdef int distinct
    cdef double share
    found = np.empty(np.max(ends, initial=0))
    cdef double[::1] pmi = found
    for block in range(ends.shape[0]):
        distinct = 0
        for row in range(start, ends[block]):
            firsts[distinct] = row
            distinct += not counts[0, cells[row]]
            counts[0, cells[row]] += 1
        for place in range(distinct):
            row = firsts[place]
            counts[1, kinds[row]] += counts[0, cells[row]]
            counts[2, outcomes[row]] += counts[0, cells[row]]
            counts[3, versions[row]] += counts[0, cells[row]]
        for place in range(distinct):
            row = firsts[place]
            share = (counts[2, outcomes[row]] - 0.5) / counts[3, versions[row]]
            of_cell[cells[row]] = log(
                (counts[0, cells[row]] - 1 + share) / (counts[1, kinds[row]] * share)
            )
        for row in range(start, ends[block]):
            pmi[row] = of_cell[cells[row]]
        for place in range(distinct):
            row = firsts[place]
            counts[0, cells[row]] = counts[1, kinds[row]] = 0
            counts[2, outcomes[row]] = counts[3, versions[row]] = 0
        start = ends[block]
    return found


cdef class SliceCharts:
    """Takes the blocks of one batch, and brings the charts up to date.

    A part is the rows of one class in one segment. For each, `layout` has the code of its class,
    and the numbers of the charts of the part, its segment and its class: -1 where there is none.
    """

    cdef Chart[::1] charts
    cdef const int64_t[:, ::1] layout
    # The share of the expected PMI that a part, a segment and a class may lack.
    cdef double[3] tolerances
    cdef Sums[::1] of_part, of_kind, of_chart, worst
    cdef int64_t[::1] parts, touched
    cdef int part_count, touched_count
    cdef set failing
    # For each chart that began or stopped failing: the row, the chart, and where it began or -1.
    cdef readonly list signals

    def __init__(self, Chart[::1] charts, const int64_t[:, ::1] layout, tolerances):
        self.charts, self.layout, self.tolerances, self.signals = charts, layout, tolerances, []
        sums = np.dtype([(name, float) for name in ("rows", "pmi", "expected", "tolerated")])
        self.of_part = np.zeros(len(layout), sums)
        self.of_kind = np.zeros(np.max(layout[:, 0]) + 1, sums)
        self.of_chart, self.worst = np.zeros((2, len(charts)), sums)
        self.parts, self.touched = np.empty((2, 3 * LONGEST + 1), np.int64)
        self.failing = set(np.flatnonzero(np.asarray(charts)["is_failing"]).tolist())

    cdef void add_evidence(self, int64_t chart, Sums evidence) noexcept:
        cdef Sums* sums = &self.of_chart[chart]
        self.touched[self.touched_count] = chart
        self.touched_count += not sums.rows
        sums.rows += evidence.rows
        sums.pmi += evidence.pmi
        sums.expected += evidence.expected
        sums.tolerated += evidence.tolerated

    cdef void compare_part(self, int64_t part, double least, int64_t now) noexcept:
        """`least` is a floor on the PMI of which a share is tolerated, for hard classes."""
        cdef Sums own = self.of_part[part], kind = self.of_kind[self.layout[part, 0]]
        cdef int64_t segment = self.layout[part, 2], label = self.layout[part, 3]
        cdef Chart* past
        cdef double scale, accepted
        if segment >= 0 and kind.rows - own.rows >= <double>FEWEST_ELSEWHERE:
            own.expected = own.rows * (kind.pmi - own.pmi) / (kind.rows - own.rows)
            scale = max(own.expected, least * own.rows)
            own.tolerated = self.tolerances[1] * scale
            self.add_evidence(segment, own)
            if label >= 0:
                if own.rows >= <double>FEWEST_APART and lacking(own) > lacking(self.worst[segment]):
                    self.worst[segment] = own
                accepted = self.charts[segment].accepted * own.rows
                own.tolerated = self.tolerances[0] * scale + accepted
                if self.charts[segment].is_failing:  # That explains all of its classes.
                    own.tolerated = INFINITY
                self.add_evidence(self.layout[part, 1], own)
        if label >= 0:
            past = self.recalled(label, now)
            own.expected = own.rows * past.past_pmi / max(1.0, past.past_rows)
            own.tolerated = self.tolerances[2] * max(own.expected, least * own.rows)
            if past.past_rows < <double>FEWEST_IN_THE_PAST:
                own.expected, own.tolerated = own.pmi, 0
            self.add_evidence(label, own)

    cdef Chart* recalled(self, int64_t number, int64_t now) noexcept:
        cdef Chart* chart = &self.charts[number]
        if now - chart.last_seen >= <double>ROWS_UNTIL_FORGOTTEN:
            chart.total = chart.past_rows = chart.past_pmi = 0
        chart.last_seen = now
        return chart

    cdef int step(self, int64_t number, double weight, int64_t start, int64_t end) except -1:
        cdef Chart* chart = self.recalled(number, end)
        cdef Sums sums = self.of_chart[number]
        # One failing class has a chart of its own, and must not be taken for its whole segment.
        cdef double excess = lacking(sums) - lacking(self.worst[number])
        excess -= chart.accepted * sums.rows
        if not chart.total:
            chart.began, chart.shortfall = start, (sums.expected - sums.pmi) / sums.rows
        chart.shortfall += ((sums.expected - sums.pmi) / sums.rows - chart.shortfall) / 4
        chart.total = min(max(0.0, chart.total + min(weight * excess, LARGEST_STEP)), CEILING)
        if chart.total > THRESHOLD and not chart.is_failing:
            chart.is_failing = True
            self.failing.add(number)
            self.signals.append((end, number, <int64_t>chart.began))
        if not chart.is_failing:
            chart.past_rows += sums.rows
            chart.past_pmi += sums.pmi
        self.of_chart[number] = self.worst[number] = Sums(0, 0, 0, 0)
        return 0

    cdef int end_failures(self, int64_t now) except -1:
        cdef Chart* chart
        cdef int64_t number
        for number in list(self.failing):
            chart = &self.charts[number]
            if not chart.total or now - chart.last_seen >= <double>ROWS_UNTIL_FORGOTTEN:
                chart.is_failing = False
                self.failing.remove(number)
                self.signals.append((now, number, -1))
        return 0

    def add(
        self,
        const int64_t[::1] ends,
        const int64_t[::1] parts,
        const double[::1] pmi,
        Py_ssize_t start,
        int64_t rows_before,
    ):
        """Take the blocks from the row `start` on. The stream had `rows_before` before row 0."""
        cdef Py_ssize_t block, row, place, end
        cdef double total, squares, mean, variance, weight
        cdef Sums* sums
        for block in range(ends.shape[0]):
            end, total, squares, self.part_count, self.touched_count = ends[block], 0, 0, 0, 0
            for row in range(start, end):
                sums = &self.of_part[parts[row]]
                self.parts[self.part_count] = parts[row]
                self.part_count += not sums.rows
                sums.rows += 1
                sums.pmi += pmi[row]
                total += pmi[row]
                squares += pmi[row] * pmi[row]
            mean = total / (end - start)
            variance = max(1e-6, squares / (end - start) - mean * mean)
            # Where most rows have failed, the mean no longer says what a good row has.
            mean = max(mean, 0.3 * sqrt(variance))
            # The log-likelihood ratio of a normal mean that falls by 80% has this slope.
            weight = 0.8 * mean / max(variance, mean * mean / 2)
            for place in range(self.part_count):
                sums = &self.of_kind[self.layout[self.parts[place], 0]]
                sums.rows += self.of_part[self.parts[place]].rows
                sums.pmi += self.of_part[self.parts[place]].pmi
            for place in range(self.part_count):
                self.compare_part(self.parts[place], 2 * mean / 3, rows_before + end)
            for place in range(self.touched_count):
                self.step(self.touched[place], weight, rows_before + start, rows_before + end)
            for place in range(self.part_count):
                self.of_kind[self.layout[self.parts[place], 0]] = Sums(0, 0, 0, 0)
                self.of_part[self.parts[place]] = Sums(0, 0, 0, 0)
            self.end_failures(rows_before + end)
            start = end


cdef inline double lacking(Sums sums) noexcept:
    return sums.expected - sums.pmi - sums.tolerated
