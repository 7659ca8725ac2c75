"""Counts of one or two variables, with their sums of n ln n kept exact."""

from cpython.list cimport PyList_GET_ITEM
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..base.arguments cimport weight_of
from ..base.cellmap cimport (
    Cell,
    CellMap,
    claim,
    column_of,
    is_vacant,
    locate,
    open_map,
    pair_key,
    row_of,
    vacate,
)
from ..base.fixed cimport (
    Fixed,
    Tally,
    fixed,
    from_weight,
    is_less,
    is_zero,
    negated,
    plus,
    to_double,
)
from ..base.guard cimport enter, leave
from ..base.labels cimport Labels
from ..base.memory cimport free
from ..base.nlogn cimport bump
from ..base.windowed cimport FADE, Windowed, time_of

# Fading drops cells that together hold less than this share of the total.
cdef double NEGLIGIBLE = 2.0**-52

cdef Tally NOTHING  # Static storage starts at zero.


cdef inline bint is_unused(Labels labels, int32_t id) noexcept:
    return is_zero(labels.slots[id].tally.count)


cdef inline bint is_sparse(Labels labels, size_t cost) noexcept:
    # Renumbering visits `cost` things, so it waits until it frees a fair share of that.
    return (
        labels.capacity > 1024
        and labels.live < labels.capacity // 8
        and cost < 16 * <size_t>labels.capacity
    )


cdef void release_unused(Labels labels, int32_t spared) noexcept:
    cdef int32_t position
    for position in reversed(range(labels.live)):
        if labels.order[position] != spared and is_unused(labels, labels.order[position]):
            labels.release(labels.order[position])


cdef inline int count_sample(
    Table table, object row, object column, double weight, int64_t time
) except -1:
    cdef int32_t row_id = table.rows.find(row, True), column_id = -1
    try:
        column_id = table.columns.find(column, True) if table.paired else 0
    finally:
        if column_id < 0 and is_unused(table.rows, row_id):
            table.rows.release(row_id)
    table.settle(pair_key(row_id, column_id), weight, time)
    return table.tidy() if table.retention else 0


cdef class Tracker:
    """A sum that only some measures need. It starts at their first read."""

    cdef int changed(self, Table table, uint64_t key, Fixed cell, Fixed weight) except -1:
        """Hear that `weight` has been added to a cell, which now holds `cell`."""
        raise NotImplementedError


cdef class Reader:
    """A measure, with its options set."""

    cdef double read(self, Table table) except? -1:
        raise NotImplementedError

    cdef double read_guarded(self, Table table) except? -1:
        enter(table._guard)
        try:
            return self.read(table)
        finally:
            leave(table._guard)

    def __call__(self, Table table not None):
        return self.read_guarded(table)


cdef class Table(Windowed):
    """Rows are the true labels, columns the predicted ones."""

    def __cinit__(self):
        self.rows = Labels()
        self.columns = Labels()
        self.readers = {}
        self.drop_trackers()
        open_map(&self.pairs, 0)

    def __dealloc__(self):
        free(self.pairs.places)

    cdef int apply(self, uint64_t key, Fixed weight) except -1:
        cdef Cell* cell
        cdef Fixed count = weight
        cdef bint emptied = False
        if self.paired:
            cell = claim(&self.pairs, key)
            if weight.fraction:
                self.fractional_cells -= cell.tally.count.fraction != 0
                self.fractional_cells += cell.tally.count.fraction + weight.fraction != 0
            bump(&cell.tally, weight, &self.pair_sum)
            bump(&self.columns.slots[column_of(key)].tally, weight, &self.column_sum)
            count = cell.tally.count
            emptied = is_zero(count)
        bump(&self.rows.slots[row_of(key)].tally, weight, &self.row_sum)
        self.weight = plus(self.weight, weight)

        cdef int kind
        if self.tracking:
            for kind in range(<int>TRACKER_KINDS):
                if self.tracking >> kind & 1:
                    (<Tracker>PyList_GET_ITEM(self.trackers, kind)).changed(
                        self, key, count, weight
                    )
        if emptied:
            self.discard_unused(key)
            vacate(&self.pairs, cell)
        elif not self.paired:
            self.discard_unused(key)
        return 0

    cdef void discard_unused(self, uint64_t key) noexcept:
        if is_unused(self.rows, row_of(key)):
            self.rows.release(row_of(key))
        if self.paired and is_unused(self.columns, column_of(key)):
            self.columns.release(column_of(key))

    cdef int settle(self, uint64_t key, double weight, int64_t time) except -1:
        """Admit a sample whose labels have ids, and take new ids back if it does not count."""
        cdef bint counted = False
        if weight == 0:
            # Eviction could free these ids a second time, so they go first.
            self.discard_unused(key)
            return self.admit(key, 0, time)
        try:
            counted = self.admit(key, weight, time)
        finally:
            if not counted:
                self.discard_unused(key)
        return counted

    cdef int put(self, object row, object column, double weight, int64_t time) except -1:
        """`add`, for a caller that holds the guard and has checked the weight and the time."""
        return count_sample(self, row, column, weight, time)

    cdef int add(self, object row, object column, object w, object t) except -1:
        cdef double weight = weight_of(w)
        enter(self._guard)
        try:
            return count_sample(self, row, column, weight, time_of(self, t))
        finally:
            leave(self._guard)

    cdef int remove(self, object row, object column, object w) except -1:
        self.check_revert()
        cdef Fixed weight = from_weight(weight_of(w)), count = fixed(0, 0)
        cdef int32_t row_id, column_id
        enter(self._guard)
        try:
            row_id = self.rows.find(row, False)
            column_id = self.columns.find(column, False) if self.paired else 0
            if row_id >= 0 and column_id >= 0:
                if self.paired:
                    count = locate(&self.pairs, pair_key(row_id, column_id)).tally.count
                else:
                    count = self.rows.slots[row_id].tally.count
            if is_less(count, weight):
                name = (row, column) if self.paired else row
                raise ValueError(
                    f"cannot revert a weight of {w} from {name!r}, which holds {to_double(count)}"
                )
            if not is_zero(weight):
                self.apply(pair_key(row_id, column_id), negated(weight))
                self.tidy()
        finally:
            leave(self._guard)
        return 0

    cdef int rescale(self, double factor, uint64_t arriving) except -1:
        cdef size_t place, count = self.pairs.used if self.paired else self.rows.live
        cdef double total = to_double(self.weight) * factor
        # A rescaled table, with the sample that is arriving, totals at least 2^24.
        cdef double least = max(total, 2.0**24) * NEGLIGIBLE / (count + 1)
        cdef CellMap old = self.pairs, fresh
        cdef Tally* tally
        cdef double scaled
        cdef int32_t position
        open_map(&fresh, self.pairs.used)
        self.pairs = fresh
        self.drop_trackers()
        self.weight = self.row_sum = self.column_sum = self.pair_sum = fixed(0, 0)
        self.fractional_cells = 0
        for position in range(self.columns.live):
            self.columns.slots[self.columns.order[position]].tally = NOTHING
        for position in range(self.rows.live):
            tally = &self.rows.slots[self.rows.order[position]].tally
            scaled = to_double(tally.count) * factor
            tally[0] = NOTHING
            if not self.paired and scaled >= least:
                self.apply(pair_key(self.rows.order[position], 0), from_weight(scaled))
        for place in range(old.capacity):
            scaled = to_double(old.places[place].tally.count) * factor
            if scaled >= least:
                self.apply(old.places[place].key, from_weight(scaled))
        free(old.places)
        release_unused(self.rows, row_of(arriving))
        release_unused(self.columns, column_of(arriving))
        return 0

    cdef uint64_t dense_key(self, uint64_t key) noexcept:
        """The key by its labels' positions, which unlike their ids have no gaps."""
        return pair_key(
            self.rows.slots[row_of(key)].position,
            self.columns.slots[column_of(key)].position if self.paired else 0,
        )

    cdef int tidy(self) except -1:
        cdef size_t place, cost = self.pairs.used + self.ring.count + self.stragglers.count
        if not (is_sparse(self.rows, cost) or is_sparse(self.columns, cost)):
            return 0
        cdef CellMap renumbered
        cdef Cell* cell
        open_map(&renumbered, self.pairs.used)
        for place in range(self.pairs.capacity):
            cell = &self.pairs.places[place]
            if not is_vacant(cell):
                claim(&renumbered, self.dense_key(cell.key)).tally = cell.tally
        free(self.pairs.places)
        self.pairs = renumbered
        for place in range(self.held()):
            self.held_at(place).key = self.dense_key(self.held_at(place).key)
        self.rows.compact()
        self.columns.compact()
        return self.drop_trackers()

    cdef int track(self, TrackerKind kind, Tracker tracker) except -1:
        self.trackers[<int>kind] = tracker
        self.tracking |= 1 << kind
        return 0

    cdef int drop_trackers(self) except -1:
        self.tracking = 0
        self.trackers = [None] * <int>TRACKER_KINDS
        return 0

    cpdef bint _is_whole(self) noexcept:
        return self.fractional_cells == 0 and self.retention != FADE

    def _shape(self):
        """How many labels each variable has now."""
        with self._guard:
            return self.rows.live, self.columns.live

    def _cell_count(self):
        with self._guard:
            return self.pairs.used if self.paired else self.rows.live

    def score(self, measure, **options):
        """The current value of one measure, as a float.

        Costs O(1) for most measures; docs/reference/measures.md has costs and options.

        >>> import incremental_info as ii
        >>> table = ii.Contingency()
        >>> table.update_many([0, 0, 1, 1], ["a", "a", "b", "b"])
        >>> table.score("mutual_info", base=2)
        1.0
        """
        if options or type(measure) is not str:
            reader = self._reader(measure, options)
        else:
            reader = self.readers.get(measure)
            if reader is None:
                reader = self.readers[measure] = self._reader(measure, options)
        return (<Reader?>reader).read_guarded(self)

    def _read_each(self, dict readers not None):
        """The readers' values at one moment, under the same keys."""
        cdef dict values = {}
        enter(self._guard)
        try:
            for name, reader in readers.items():
                values[name] = (<Reader?>reader).read(self)
            return values
        finally:
            leave(self._guard)


cdef class PairTable(Table):
    def __cinit__(self):
        self.paired = True

    def update(self, y_true, y_pred, w=1.0, t=None):
        """Count one pair of labels with weight `w`, at time `t`, in O(1)."""
        self.add(y_true, y_pred, w, t)

    def revert(self, y_true, y_pred, w=1.0):
        """Take back an earlier `update` exactly, in O(1). A window refuses this."""
        self.remove(y_true, y_pred, w)


cdef class SingleTable(Table):
    def update(self, x, w=1.0, t=None):
        """Count one label with weight `w`, at time `t`, in O(1)."""
        self.add(x, None, w, t)

    def revert(self, x, w=1.0):
        """Take back an earlier `update` exactly, in O(1). A window refuses this."""
        self.remove(x, None, w)
