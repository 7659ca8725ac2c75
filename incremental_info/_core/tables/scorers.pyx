"""The per-sample methods of the River classes, which inherit them to save a call."""

cimport cython
from cpython.dict cimport PyDict_SetItem, PyDict_Update

from ..base.guard cimport enter, leave
from .table cimport Reader, Table


cdef class Scorer:
    cdef readonly Table _table
    cdef readonly Reader _reader

    def _bind(self, Table table not None, Reader reader not None):
        self._table = table
        self._reader = reader

    def get(self):
        """The current value."""
        return self._reader.read_guarded(table_of(self))


cdef inline Table table_of(Scorer scorer):
    if scorer._table is None:
        raise RuntimeError(f"{type(scorer).__name__}.__init__ has not been called")
    return scorer._table


cdef class MetricScorer(Scorer):
    def update(self, y_true, y_pred, w=1.0, t=None):
        """Count one sample with weight `w`, at time `t`, in O(1)."""
        table_of(self).add(y_true, y_pred, w, t)

    def revert(self, y_true, y_pred, w=1.0):
        """Take back an earlier `update` exactly, in O(1). A window refuses this."""
        table_of(self).remove(y_true, y_pred, w)


@cython.final
cdef class Scores(dict):
    """A dict that is ordered by its first value, as River's model selection needs."""

    def __lt__(self, other):
        name = next(iter(self))
        return self[name] < other[name]

    def __gt__(self, other):
        name = next(iter(self))
        return self[name] > other[name]

    def __reduce__(self):
        return dict, (dict(self),)


cdef class ReportScorer(MetricScorer):
    cdef readonly dict _readers
    cdef tuple names, listed

    def _bind_all(self, dict readers not None):
        self.listed = tuple([<Reader?>reader for reader in readers.values()])
        self._readers, self.names = readers, tuple(readers)

    def get(self):
        """Every measure's current value, by name."""
        cdef Table table = table_of(self)
        cdef tuple names = self.names, listed = self.listed
        cdef Py_ssize_t place
        values = Scores.__new__(Scores)
        PyDict_Update(values, self._readers)  # Copies the keys whole, which saves growing.
        enter(table._guard)
        try:
            for place in range(len(listed)):
                PyDict_SetItem(values, names[place], (<Reader>listed[place]).read(table))
        finally:
            leave(table._guard)
        return values


cdef class UnivariateScorer(Scorer):
    cdef public object _binner

    def update(self, x, w=1.0, t=None):
        """Count one value with weight `w`, at time `t`, in O(1)."""
        table_of(self).add(x if self._binner is None else self._binner(x), None, w, t)

    def revert(self, x, w=1.0):
        """Take back an earlier `update` exactly, in O(1). A window refuses this."""
        table_of(self).remove(x if self._binner is None else self._binner(x), None, w)


cdef class BivariateScorer(Scorer):
    cdef public object _x_binner, _y_binner

    def update(self, x, y, w=1.0, t=None):
        """Count one pair of values with weight `w`, at time `t`, in O(1)."""
        table_of(self).add(
            x if self._x_binner is None else self._x_binner(x),
            y if self._y_binner is None else self._y_binner(y),
            w,
            t,
        )

    def revert(self, x, y, w=1.0):
        """Take back an earlier `update` exactly, in O(1). A window refuses this."""
        table_of(self).remove(
            x if self._x_binner is None else self._x_binner(x),
            y if self._y_binner is None else self._y_binner(y),
            w,
        )


cdef class ComparisonScorer:
    """`UnivariateScorer` for several measures, which are asked for by name."""

    cdef readonly Table _table
    cdef public object _binner
    cdef dict readers

    def __cinit__(self):
        self._table = Table()
        self.readers = {}

    def _bind(self, Table table not None):
        self._table = table
        self.readers = {}

    def update(self, x, w=1.0, t=None):
        """Count one value with weight `w`, at time `t`, in O(1)."""
        self._table.add(x if self._binner is None else self._binner(x), None, w, t)

    def revert(self, x, w=1.0):
        """Take back an earlier `update` exactly, in O(1). A window refuses this."""
        self._table.remove(x if self._binner is None else self._binner(x), None, w)

    def score(self, measure, *, base=None):
        """The current value of one divergence; 0 while the stream is empty.

        Costs O(1) for "kl" and "cross_entropy" against a fixed reference (unless a
        pseudocount meets fading), and O(labels) otherwise.
        """
        if base is not None or type(measure) is not str:
            reader = self._reader(measure, base)
        else:
            reader = self.readers.get(measure)
            if reader is None:
                reader = self.readers[measure] = self._reader(measure, base)
        return (<Reader?>reader).read_guarded(self._table)
