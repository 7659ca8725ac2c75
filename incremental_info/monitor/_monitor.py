"""The monitor's public face."""

import math
import operator
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from incremental_info._core.base.arguments import microseconds
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.rows import FeatureNames, Rows, mixed_columns
from incremental_info._data.samples import is_count
from incremental_info._data.types import State, Time, Times, Values, Weights
from incremental_info._state import saving
from incremental_info._stream.settings import JOIN_TIMEOUT, MAX_PENDING, Settings
from incremental_info._stream.stream import Stream
from incremental_info._windows import Sliding, Window  # noqa: F401 (the examples use it)

if TYPE_CHECKING:
    from prometheus_client.core import Metric

    from incremental_info._serving.server import Server

Result = TypeVar("Result")


def _reference_column(name: str, sample: Values) -> MixedColumn:
    values = sample if hasattr(sample, "__array__") else list(sample)
    return mixed_columns({name: values}, FeatureNames([name], (), ()))[name]


class Monitor(saving.SavedAsBytes):
    """Keeps a stream's scores, drift and verdict, and serves them as a page and to Prometheus.

    With `labelled=False` it watches the predictions alone. `drift` names features to watch
    beside them, `relations` pairs of features to watch together, and `kinds` says where one
    is "labels" or "numbers". `reference` maps those names, and `prediction`, to samples of
    values; by default the first window serves. `mean_run_length` is the rows between false
    alarms for each column; by default they all share one in 30 days or, without times, in a
    million rows. A prediction and a label with one `id` are paired if they come within
    `join_timeout`, in rows or time. A row costs O(1) for each column.

    `features` names the model's inputs, by which its clusters are judged with or without labels.
    `by` names a feature whose values are scored apart, `challengers` those that hold other
    models' predictions, and `model_version` that which says which model made a prediction.
    `text` names the entry with each row's text, which gives the clusters words and examples.
    `noise` names the prediction that means "no cluster", and leaves it out of the scores.
    `alerts` are rules such as "nmi < 0.6 for 10min", and `on_event` hears of them, and of
    incidents, versions, alarms and warnings.

    >>> monitor = Monitor(measures=["nmi"], window=Sliding(1000))
    >>> monitor.update("cat", 0)
    >>> monitor.update(None, 1, id=7)
    >>> monitor.update("dog", None, id=7)
    >>> snapshot = monitor.snapshot()
    >>> snapshot["rows"], snapshot["scores"]
    (2, {'nmi': 1.0})
    """

    _KIND = "Monitor"

    def __init__(
        self,
        *,
        name: str = "stream",
        measures: Iterable[str] | None = None,
        window: Window = None,
        labelled: bool = True,
        prediction: str = "prediction",
        drift: Iterable[str] = (),
        relations: Iterable[tuple[str, str]] = (),
        kinds: Mapping[str, str] | None = None,
        reference: Mapping[str, Values] | None = None,
        pseudocount: float = 0.5,
        mean_run_length: float | None = None,
        join_timeout: int | timedelta = JOIN_TIMEOUT,
        max_pending: int = MAX_PENDING,
        base: float = math.e,
        beta: float = 1.0,
        average_method: str = "arithmetic",
        by: str | None = None,
        challengers: Iterable[str] = (),
        features: Iterable[str] = (),
        model_version: str | None = None,
        noise: Hashable | Iterable[Hashable] = None,
        text: str | None = None,
        alerts: Iterable[str] = (),
        on_event: Callable[[dict[str, Any]], object] | None = None,
    ) -> None:
        settings = Settings.checked(
            name=name,
            measures=measures,
            window=window,
            labelled=labelled,
            prediction=prediction,
            drift=drift,
            relations=relations,
            kinds=kinds,
            pseudocount=pseudocount,
            mean_run_length=mean_run_length,
            join_timeout=join_timeout,
            max_pending=max_pending,
            base=base,
            beta=beta,
            average_method=average_method,
            by=by,
            challengers=challengers,
            alerts=alerts,
            features=features,
            model_version=model_version,
            noise=noise,
            text=text,
        )
        self._start(Stream(settings))
        samples = {
            column: _reference_column(column, sample)
            for column, sample in ({} if reference is None else reference).items()
        }
        for column, values in samples.items():
            watched = prediction, *settings.drift_features
            if column not in watched or not values.has_value().any():
                choices = ", ".join(map(repr, watched))
                raise ValueError(
                    f"the reference for {column!r} must have values, and be for {choices}"
                )
        self._stream.start_from_samples(samples)
        self.on_event = on_event

    def _start(self, stream: Stream) -> None:
        self._stream, self._add = stream, stream.waiting.singles.add

    @property
    def on_event(self) -> Callable[[dict[str, Any]], object] | None:
        """Is called with each new event, in order, maybe on another thread. It is never saved.

        It may call the monitor. If it raises, that is logged and the monitor goes on.
        """
        return self._stream.log.listener

    @on_event.setter
    def on_event(self, listener: Callable[[dict[str, Any]], object] | None) -> None:
        if not (listener is None or callable(listener)):
            raise TypeError(f"on_event must be a function of one event, or None, not {listener!r}")
        self._stream.listen(listener)

    def _after_delivery(self, result: Result) -> Result:
        """A read counts the rows that were waiting, whose events the caller then expects
        reported."""
        self._stream.log.deliver(patience=1)
        return result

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
        while not self._add(y_true, y_pred, w, t, id, features):
            self._stream.flush()

    def update_many(
        self,
        y_true: Values | None,
        y_pred: Values | None,
        w: Weights = None,
        t: Times = None,
        *,
        id: Values | None = None,
        features: Any = None,
    ) -> None:
        """`update` for each row, all or none, in O(rows) for each column.

        `y_true` is None for rows without labels, and `y_pred` for labels that come alone.
        `features` is a dataframe or a mapping of columns. Short batches are checked at once, and
        counted together at the next read at the latest; with `on_event`, before the call returns.

        >>> monitor = Monitor(measures=["nmi"], drift=["price"])
        >>> monitor.update_many(None, [0, 1], id=[7, 8], features={"price": [9.5, 12.0]})
        >>> monitor.update_many(["dog", "cat"], None, id=[8, 7])
        >>> monitor.snapshot()["scores"]
        {'nmi': 1.0}
        """
        labels, settings = (y_true, y_pred, id), self._stream.settings
        needs_time = bool(settings.period)
        rows = Rows.checked(labels, w, t, features, settings.feature_names, needs_time=needs_time)
        self._stream.values.check(rows)
        self._stream.add_soon(rows)

    def advance(self, t: Time) -> None:
        """Move event time on to `t` without a row, in O(1) for each row that expires."""
        self._stream.advance(microseconds(t))

    def reset_reference(self) -> None:
        """Accept the present: the next window is each column's reference, and the level is usual.

        A model that is no better than chance stays a concern.
        """
        self._after_delivery(self._stream.reset_reference())  # type: ignore[func-returns-value]

    def snapshot(self) -> dict[str, Any]:
        """Everything at one moment, as plain values, in about O(labels) and the cost of AMI.

        docs/reference/monitor.md lists the keys. The scores of an empty window are None.
        """
        return self._after_delivery(self._stream.snapshot())

    def events(self, after: int = 0) -> list[dict[str, Any]]:
        """Those of the latest 10,000 events whose id is above `after`, in O(events).

        >>> monitor = Monitor(alerts=["nmi < 0.5 for 100"])
        >>> monitor.update_many([0, 1] * 100, [0] * 200)
        >>> [(event["id"], event["kind"], event["row"]) for event in monitor.events()]
        [(1, 'firing', 130)]
        """
        return self._after_delivery(self._stream.events(operator.index(after)))

    def history(
        self, start: Time | None = None, end: Time | None = None, points: int = 600
    ) -> dict[str, Any]:
        """Each curve's `low`, `high` and `last` in at most `points` even buckets, in O(points).

        `time` has each bucket's start in epoch seconds, and `row` the rows up to its end. A
        bucket without rows has None for its values. In a stream without times, `start` and
        `end` are rows, and `time` is all None.

        >>> monitor = Monitor(window=Sliding(2))
        >>> monitor.update_many([0, 1, 0, 1], [0, 1, 0, 0], t=[0, 1, 2, 5])
        >>> history = monitor.history(points=3)
        >>> history["row"], history["curves"]["purity"]["low"]
        ([2, 3, 4], [1.0, 1.0, 0.5])
        """
        if not is_count(points):
            raise ValueError(f"points must be a whole number, 1 or more, not {points!r}")
        ends = [None if each is None else microseconds(each) for each in (start, end)]
        return self._after_delivery(self._stream.history(ends[0], ends[1], int(points)))

    def explain(self, start: Time | None = None, end: Time | None = None) -> dict[str, Any]:
        """The scores of a past stretch, and the `causes`: what was worse there than `usual`.

        The ends are as for `history`, and by default those of the window. It adds up whole
        periods, in O(their cells), and gives their `start` and `end`.

        >>> monitor = Monitor(measures=["nmi"])
        >>> monitor.update_many(list("abcd") * 1000, [0, 1, 2, 3] * 750 + [0, 1, 2, 2] * 250)
        >>> answer = monitor.explain(3001, 4000)
        >>> answer["scores"], answer["usual"], answer["causes"][0]["label"]
        ({'nmi': 0.857}, {'nmi': 1.0}, 'd')
        """
        ends = [None if each is None else microseconds(each) for each in (start, end)]
        return self._after_delivery(self._stream.explain(*ends))

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the dashboard as it stands to one HTML file, which needs no server or network."""
        from incremental_info._serving.report import write_report

        write_report(self._stream, Path(path))

    def collect(self) -> Iterator["Metric"]:
        """For `prometheus_client.REGISTRY.register(monitor)`. For several, use a `Collector`."""
        from incremental_info._serving.prometheus import metric_families

        return metric_families(self._stream.snapshot())

    def describe(self) -> list["Metric"]:
        """Claims no names in a registry, since which metrics there are depends on the rows."""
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
        from incremental_info._serving.app import make_app
        from incremental_info._serving.server import Server, listening_on

        return Server(make_app(self._stream), listening_on(host, port), host, allowed_hosts)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """What `to_bytes` saved, or the state file of `watch`. Damage raises ValueError."""
        kind, state = saving.unpack_any(data, [cls._KIND, saving.CHECKPOINT])
        with saving.refusing_damage():
            return cls._from_state(state if kind == cls._KIND else state["monitor"])

    def _restore(self, state: State) -> None:
        self._start(Stream.from_state(state))

    def _state(self) -> State:
        return self._stream.to_state()

    def __reduce__(self) -> tuple[Any, ...]:
        return saving.reduced(self, self._state())

    def __setstate__(self, state: State) -> None:
        self._restore(saving.unpickled(self._KIND, state))
