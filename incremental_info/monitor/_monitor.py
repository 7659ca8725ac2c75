"""The monitor's public face."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

from incremental_info._core.base.arguments import checked_weight, microseconds
from incremental_info._core.base.labels import canonical
from incremental_info._data.distributions import checked_pseudocount
from incremental_info._data.mixed_column import MixedColumn, value_of
from incremental_info._data.types import State, Time, Values
from incremental_info._measures import PAIR_MEASURES, find_measures
from incremental_info._profiling.reference import ReferenceProfile
from incremental_info._reports.heat_map import heat_map
from incremental_info._reports.text import printable
from incremental_info._state import saving
from incremental_info._windows import Sliding, Window, checked_window, window_state
from incremental_info.monitor._alarms import PAIRS
from incremental_info.monitor._future_times import FutureTimeFilter
from incremental_info.monitor._pipeline import Pipeline
from incremental_info.monitor._rows import Record, Rows
from incremental_info.monitor._throughput import Throughput

if TYPE_CHECKING:
    from prometheus_client.core import Metric

    from incremental_info._dashboard.server import Server

_LOG = logging.getLogger("incremental_info.monitor")
_AN_HOUR = timedelta(hours=1)
_BATCH = 4096
_LOGGED_IN_FULL = 20
# A million rows of this weight still total less than 2^53.
_HEAVIEST = 1e9


class Monitor:
    """Keeps a stream's scores, drift and alarms, and serves them as a page and to Prometheus.

    With `labelled=False` it watches the predictions alone. `drift` names features to watch
    beside them. `reference` maps those names, and `prediction`, to samples of values; by
    default the first window serves. A prediction and a label with one `id` are paired if
    they come within `join_timeout`, in rows or time. A row costs O(1) for each column.

    >>> monitor = Monitor(measures=["nmi"], window=Sliding(1000))
    >>> monitor.update("cat", 0)
    >>> monitor.update(None, 1, id=7)
    >>> monitor.update("dog", None, id=7)
    >>> snapshot = monitor.snapshot()
    >>> snapshot["rows"], snapshot["scores"]
    (2, {'nmi': 1.0})
    """

    def __init__(
        self,
        *,
        name: str = "stream",
        measures: Iterable[str] | None = None,
        window: Window = None,
        labelled: bool = True,
        prediction: str = "prediction",
        drift: Iterable[str] = (),
        reference: Mapping[str, Values] | None = None,
        pseudocount: float = 0.5,
        mean_run_length: float = 1e6,
        join_timeout: int | timedelta = _AN_HOUR,
        max_pending: int = 1_000_000,
        base: float = math.e,
        beta: float = 1.0,
        average_method: str = "arithmetic",
    ) -> None:
        features = [drift] if isinstance(drift, str) else list(dict.fromkeys(drift))
        if not all(isinstance(n, str) and n != PAIRS for n in (name, prediction, *features)):
            raise TypeError("name, prediction and the names in drift must be text")
        if prediction in features:
            raise ValueError(f"{prediction!r} names the predictions, which are watched anyway")
        if type(max_pending) is not int or max_pending < 1:
            raise ValueError(f"max_pending must be a whole number, 1 or more, not {max_pending!r}")
        chosen = None if measures is None else find_measures(PAIR_MEASURES, measures)
        self._start(
            {
                "measures": chosen and tuple(measure.name for measure in chosen),
                "window": window_state(checked_window(window)),
                "labelled": bool(labelled),
                "prediction": prediction,
                "drift": tuple(features),
                "pseudocount": checked_pseudocount(pseudocount),
                "mean_run_length": float(mean_run_length),
                "join_timeout": window_state(Sliding(join_timeout)),
                "max_pending": max_pending,
                "base": float(base),
                "beta": float(beta),
                "average_method": average_method,
            },
            name,
        )
        for column, sample in ({} if reference is None else reference).items():
            readings = MixedColumn.of([value_of(value) for value in sample])
            self._set_reference(column, ReferenceProfile.of(readings, None, column != prediction))

    def _start(self, settings: State, name: str) -> None:
        self._settings, self._name = settings, name
        self._lock = threading.RLock()
        self._pipeline, self._throughput = Pipeline(settings), Throughput()
        self._timed = self._pipeline.table._timed
        window, join_timeout = (
            each["length"] if each and each["timed"] else None
            for each in (settings["window"], settings["join_timeout"])
        )
        self._gate = FutureTimeFilter(window, join_timeout, self._skip)
        self._buffer: list[Record] = []
        self._fed_singly = False
        self._problems: deque[str] = deque(maxlen=5)
        self._faults = self._resets = 0
        self._logged_at = self._marked_at = self._buffered_at = 0.0

    def _set_reference(self, column: str, reference: ReferenceProfile) -> None:
        if column not in self._pipeline.columns or not reference.counts:
            watched = ", ".join(map(repr, self._pipeline.columns))
            raise ValueError(f"the reference for {column!r} must have values, and be for {watched}")
        self._pipeline.columns[column].start_from(reference)

    def update(
        self,
        y_true: Hashable,
        y_pred: Hashable,
        w: float = 1.0,
        t: Time | None = None,
        *,
        id: Hashable = None,
        features: Mapping[str, Any] | None = None,
    ) -> None:
        """Take one row, in O(1) amortised. A label that is None has not arrived."""
        values = {} if features is None else features
        record = Record(
            canonical(y_true),
            canonical(y_pred),
            canonical(id),
            checked_weight(w),
            None if t is None and not self._timed else microseconds(t),
            {name: value_of(values.get(name)) for name in self._settings["drift"]},
        )
        hash((record[:3], *record.features.values()))
        with self._lock:
            if self._buffer and (self._buffer[0].time is None) != (t is None):
                self._flush()
            self._buffer.append(record)
            self._fed_singly = True
            self._throughput.beat(1)
            if len(self._buffer) == _BATCH or time.monotonic() > self._buffered_at + 1:
                self._flush()

    def _flush(self) -> None:
        self._buffered_at = time.monotonic()
        if self._buffer:
            records, self._buffer = self._buffer, []
            self._count(Rows.of(records, self._settings["drift"]))

    def _add(self, rows: Rows) -> None:
        with self._lock:
            self._flush()
            if rows.length:
                self._throughput.beat(rows.length)
                self._count(rows)

    def _count(self, rows: Rows) -> None:
        too_heavy = rows.weights > _HEAVIEST
        for weight in rows.weights[too_heavy].tolist():
            self._skip(f"the weight {weight:g} is above the monitor's limit of 1e9")
        self._admit(self._gate.screen(rows.where(~too_heavy)))
        self._mark()

    def _admit(self, batches: list[Rows]) -> None:
        for rows in batches:
            self._pipeline.add(rows)

    def _mark(self) -> None:
        if time.monotonic() > self._marked_at + 1:
            self._marked_at = time.monotonic()
            self._pipeline.mark()

    def _skip(self, problem: str) -> None:
        """Every bad row is counted, but a flood of them is logged only once a second."""
        with self._lock:
            self._pipeline.skipped += 1
            self._faults += 1
            self._problems.append(problem)
            if self._faults <= _LOGGED_IN_FULL or time.monotonic() > self._logged_at + 1:
                self._logged_at = time.monotonic()
                _LOG.warning("Skipped a row (%d so far): %s.", self._pipeline.skipped, problem)

    def _settle(self, *, for_good: bool = False) -> None:
        self._flush()
        self._admit(self._gate.release(for_good=for_good))

    def _idle(self, *, ended: bool = False) -> None:
        """The source has nothing for now. Silence ages a live stream's window, not a replay's."""
        with self._lock:
            self._settle(for_good=ended)
            self._throughput.ended = ended
            if ended:
                self._pipeline.alarms.conclude()
            elif self._throughput.silence() > 1 and (moment := self._gate.time_by_wall_clock()):
                self._pipeline.move_clock(moment)
            else:
                self._pipeline.pass_idle_time()
            self._mark()

    def advance(self, t: Time) -> None:
        """Move event time on to `t` without a row, in O(1) for each row that expires."""
        moment = microseconds(t)
        with self._lock:
            self._settle(for_good=True)
            self._pipeline.move_clock(moment)

    def reset_reference(self) -> None:
        """Take the next window of rows as every column's reference."""
        with self._lock:
            self._flush()
            self._resets += 1
            for column in self._pipeline.columns.values():
                column.reset()

    def snapshot(self) -> dict[str, Any]:
        """Everything at one moment, as plain values, in about O(labels) and the cost of AMI.

        docs/monitor.md lists the keys. The scores of an empty window are None.
        """
        with self._lock:
            if self._fed_singly:
                self._settle()
            return {
                **self._pipeline.summary(),
                "stream": printable(self._name),
                **self._throughput.summary(),
                "problems": list(self._problems),
            }

    def _view(self) -> dict[str, Any]:
        """What the page shows."""
        with self._lock:
            return {
                **self.snapshot(),
                "settings": self._settings,
                "curves": self._pipeline.curves(),
                "heat_map": heat_map(self._pipeline.table, most=24),
            }

    def collect(self) -> Iterator["Metric"]:
        """Makes this a collector, for `prometheus_client.REGISTRY.register(monitor)`."""
        from incremental_info.monitor._prometheus import metric_families

        return metric_families(self.snapshot())

    def describe(self) -> list["Metric"]:
        """Claims no names in a registry, so that monitors of several streams can share one."""
        return []

    def serve(
        self, *, host: str = "127.0.0.1", port: int = 8765, allowed_hosts: Iterable[str] = ()
    ) -> "Server":
        """Serve the page, /metrics and /api/snapshot from a thread, until the result is closed.

        Port 0 picks a free one. `allowed_hosts` adds names that it may be reached under.

        >>> with Monitor().serve(port=0) as server:
        ...     server.url.startswith("http://127.0.0.1:")
        True
        """
        from incremental_info._dashboard.server import Server

        return Server(self, host, port, allowed_hosts)

    def _revision(self) -> object:
        """Changes whenever there is something new to save."""
        with self._lock:
            return self._pipeline.received, self._pipeline.skipped, self._resets

    def _state(self) -> State:
        with self._lock:
            self._flush()
            return {
                "name": self._name,
                "settings": self._settings,
                "gate": self._gate.state(),
                "pipeline": self._pipeline.state(),
            }

    def _restore(self, state: State) -> None:
        self._start(state["settings"], state["name"])
        self._gate.restore(state["gate"])
        self._pipeline.restore(state["pipeline"])

    def to_bytes(self) -> bytes:
        """The whole state, versioned and checksummed, in time near linear in its size.

        >>> Monitor.from_bytes(Monitor(name="shop").to_bytes()).snapshot()["stream"]
        'shop'
        """
        return saving.pack("Monitor", self._state())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """What `to_bytes` saved. Runs no code from the data; damage raises ValueError."""
        state, monitor = saving.unpack(data, "Monitor"), cls.__new__(cls)
        with saving.refusing_damage():
            monitor._restore(state)
        return monitor

    def __reduce__(self) -> tuple[Any, ...]:
        return saving.reduced(self, self._state())

    def __setstate__(self, state: State) -> None:
        state = saving.unpickled("Monitor", state)
        self._restore(state)
