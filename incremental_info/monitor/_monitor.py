"""The monitor's public face."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from incremental_info._core.base.arguments import checked_weight, microseconds
from incremental_info._core.base.labels import canonical
from incremental_info._core.base.windowed import NEVER
from incremental_info._data.distributions import checked_pseudocount
from incremental_info._data.mixed_column import ABSENT, MixedColumn
from incremental_info._data.rows import Rows
from incremental_info._data.types import State, Time, Times, Values, Weights
from incremental_info._measures.registry import PAIR_MEASURES, find_measures
from incremental_info._profiling.relation import relation_name
from incremental_info._profiling.survey import checked_kinds
from incremental_info._state import saving
from incremental_info._windows import Sliding, Window, checked_window, window_state
from incremental_info.drift._base import checked_run_length
from incremental_info.monitor._feed import Feed
from incremental_info.monitor._pair_watch import PAIRS

if TYPE_CHECKING:
    from prometheus_client.core import Metric

    from incremental_info._dashboard.server import Server

_AN_HOUR = timedelta(hours=1)


def _checked_relations(relations: Iterable[tuple[str, str]]) -> tuple[tuple[str, ...], ...]:
    pairs = [() if isinstance(pair, str) else tuple(pair) for pair in relations]
    if not all(
        len(set(pair)) == len(pair) == 2 and set(map(type, pair)) == {str} for pair in pairs
    ):
        raise ValueError("each relation must be two different names, as in [('price', 'size')]")
    return tuple(dict.fromkeys(pairs))


class Monitor(saving.SavedAsBytes):
    """Keeps a stream's scores, drift and alarms, and serves them as a page and to Prometheus.

    With `labelled=False` it watches the predictions alone. `drift` names features to watch
    beside them, `relations` pairs of features to watch together, and `kinds` says where one
    is "labels" or "numbers". `reference` maps those names, and `prediction`, to samples of
    values; by default the first window serves. `mean_run_length` is the rows between false
    alarms for each column; by default they all share one in a million. A prediction and a
    label with one `id` are paired if they come within `join_timeout`, in rows or time. A row
    costs O(1) for each column.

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
        join_timeout: int | timedelta = _AN_HOUR,
        max_pending: int = 1_000_000,
        base: float = math.e,
        beta: float = 1.0,
        average_method: str = "arithmetic",
    ) -> None:
        named: dict[Any, str] = checked_kinds(kinds)
        if named.pop(prediction, "labels") != "labels":
            raise ValueError(f"{prediction!r} names the predictions, which are always labels")
        pairs = _checked_relations(relations)
        unrelated = (column for column in named if not any(column in pair for pair in pairs))
        features = list(
            dict.fromkeys([*([drift] if isinstance(drift, str) else drift), *unrelated])
        )
        if not all(isinstance(n, str) and n != PAIRS for n in (name, prediction, *features)):
            raise TypeError("name, prediction and the names in drift must be text")
        if prediction in features:
            raise ValueError(f"{prediction!r} names the predictions, which are watched anyway")
        if clash := {*map(relation_name, pairs)} & {prediction, *features}:
            raise ValueError(f"{clash.pop()!r} names both a column and a relation")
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
                "relations": pairs,
                "kinds": named,
                "pseudocount": checked_pseudocount(pseudocount),
                "mean_run_length": None
                if mean_run_length is None
                else checked_run_length(float(mean_run_length)),
                "join_timeout": window_state(Sliding(join_timeout)),
                "max_pending": max_pending,
                "base": float(base),
                "beta": float(beta),
                "average_method": average_method,
            },
            name,
        )
        samples = {
            column: MixedColumn.of(sample if hasattr(sample, "__array__") else list(sample))
            for column, sample in ({} if reference is None else reference).items()
        }
        for column, values in samples.items():
            if (
                column not in (watched := (prediction, *self._features))
                or not values.has_value().any()
            ):
                names = ", ".join(map(repr, watched))
                raise ValueError(
                    f"the reference for {column!r} must have values, and be for {names}"
                )
        self._feed.start_from_samples(samples)

    def _start(self, settings: State, name: str) -> None:
        self._feed = Feed(name, settings)
        self._features = self._feed.features
        self._needs_time = bool(settings["window"] and settings["window"]["timed"])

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
        time = NEVER if t is None and not self._needs_time else microseconds(t)
        record = canonical(y_true), canonical(y_pred), canonical(id), checked_weight(w), time
        if self._features:
            get = ({} if features is None else features).get
            record += tuple([get(name, ABSENT) for name in self._features])  # type: ignore[assignment]
        hash(record)
        self._feed.add_record(record)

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
        `features` is a dataframe or a mapping of columns.

        >>> monitor = Monitor(measures=["nmi"], drift=["price"])
        >>> monitor.update_many(None, [0, 1], id=[7, 8], features={"price": [9.5, 12.0]})
        >>> monitor.update_many(["dog", "cat"], None, id=[8, 7])
        >>> monitor.snapshot()["scores"]
        {'nmi': 1.0}
        """
        labels, names = (y_true, y_pred, id), self._features
        self._feed.add(Rows.checked(labels, w, t, features, names, needs_time=self._needs_time))

    def advance(self, t: Time) -> None:
        """Move event time on to `t` without a row, in O(1) for each row that expires."""
        self._feed.advance(microseconds(t))

    def reset_reference(self) -> None:
        """Take the next window of rows as every column's reference."""
        self._feed.reset_reference()

    def snapshot(self) -> dict[str, Any]:
        """Everything at one moment, as plain values, in about O(labels) and the cost of AMI.

        docs/monitor.md lists the keys. The scores of an empty window are None.
        """
        return self._feed.snapshot()

    def collect(self) -> Iterator["Metric"]:
        """For `prometheus_client.REGISTRY.register(monitor)`. For several, use a `Collector`."""
        return self._feed.collect()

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
        from incremental_info._dashboard.server import Server

        return Server(self._feed, host, port, allowed_hosts)

    def _restore(self, state: State) -> None:
        self._start(state["settings"], state["name"])
        self._feed.restore(state)

    def _state(self) -> State:
        return self._feed.state()

    def __reduce__(self) -> tuple[Any, ...]:
        return saving.reduced(self, self._state())

    def __setstate__(self, state: State) -> None:
        self._restore(saving.unpickled(self._KIND, state))


def feed_of(monitor: Monitor) -> Feed:
    """For `watch`, which also has bad rows, silence and a checkpoint to tell of."""
    return monitor._feed
