"""Carries a source's rows into a monitor, until a signal says to stop."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from incremental_info._cli.output import notice
from incremental_info._data.types import State
from incremental_info._measures import PAIR_MEASURES, find_measures
from incremental_info._reading.blocks import Block, Request, UnseenColumns, listed, missing_column
from incremental_info._reading.lookalikes import Lookalikes
from incremental_info._reading.times import TimeReader
from incremental_info._reading.values import labels_of, readings_of, weights_of
from incremental_info._sources.deliveries import Delivery
from incremental_info._watch.checkpoint import Checkpoint
from incremental_info.monitor import Monitor
from incremental_info.monitor._rows import Rows, has_label, no_labels

_IDLE_SECONDS = 0.2


class Columns(NamedTuple):
    pred: str
    true: str | None
    id: str | None
    weight: str | None
    time: str | None
    drift: Sequence[str]

    def request(self) -> Request:
        labels = [name for name in (self.pred, self.true, self.id) if name]
        numbers = [name for name in (self.weight, self.time) if name]
        names = list(dict.fromkeys([*labels, *numbers, *self.drift]))
        return Request(names, frozenset([*numbers, *self.drift]) - set(labels), lenient=True)


def _read_ahead(
    source: Iterator[Delivery | None], stop: threading.Event, is_pipe: bool
) -> Iterator[Delivery | None]:
    """On a thread, as a read of a pipe may block for ever. Only a pipe's wait means silence."""
    items: queue.Queue[Delivery | Exception | None] = queue.Queue(2)

    def read() -> None:
        try:
            for item in source:
                items.put(item)
                if stop.is_set():
                    return
            items.put(StopIteration())
        except Exception as error:
            items.put(error)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    while not stop.is_set():
        try:
            item = items.get(timeout=_IDLE_SECONDS)
        except queue.Empty:
            if not is_pipe:
                continue
            item = None
        if isinstance(item, StopIteration):
            return
        if isinstance(item, Exception):
            raise item
        yield item
    # Lets the reader reach its end, so that it is not inside Arrow as the interpreter exits.
    while not items.empty():
        items.get()
    reader.join(2 * _IDLE_SECONDS)


class Runner:
    def __init__(
        self,
        monitor: Monitor,
        columns: Columns,
        date_order: str | None,
        checkpoint: Checkpoint | None,
    ) -> None:
        self._monitor, self._columns, self._checkpoint = monitor, columns, checkpoint
        progress = (checkpoint and checkpoint.load()) or {}
        self.position: State | None = progress.get("position")
        self._times = TimeReader(date_order or progress.get("date_order"), notice)
        self._marks = {name: dict(roles) for name, roles in progress.get("marks", {}).items()}
        measures = find_measures(PAIR_MEASURES, monitor._settings["measures"] or [])
        self._need_whole = [measure.name for measure in measures if measure.needs_whole]
        self._watchers = Lookalikes(columns.pred, notice), Lookalikes(columns.true or "", notice)
        awaited = columns.true if columns.id else None
        names = [] if progress else columns.request().names
        self._unseen = UnseenColumns(name for name in names if name != awaited)

    def _rows_of(self, block: Block) -> Rows:
        names = self._columns
        true, pred, ids = (
            labels_of(block.fields[name]) if name else no_labels(block.length)
            for name in (names.true, names.pred, names.id)
        )
        usable, weights, times = np.ones(block.length, bool), np.ones(block.length), None
        if names.weight:
            # A label that comes by itself needs no weight: its prediction has one.
            given, bad = weights_of(block, names.weight, predicted := has_label(pred))
            weights, usable = np.where(predicted, given, 1.0), ~bad
            if self._need_whole and (weights[usable] % 1).any():
                notice(f"while weights are fractional, there is no {listed(self._need_whole)}")
                self._need_whole = []
        if names.time:
            times, bad = self._times.read(block, names.time, usable)
            usable &= ~bad
        features = {name: readings_of(block, name, lenient=True) for name in names.drift}
        for watcher, column in zip(self._watchers, (pred, true), strict=True):
            watcher.see(column.labels)
        return Rows(true, pred, ids, weights, times, features).where(usable)

    def _check_keys(self, block: Block) -> None:
        unseen, first = self._unseen, not self._unseen.keys
        unseen.see(block)
        if first and unseen.keys and unseen.names:
            notice(f"the first records have no {listed(unseen.names)}, only {listed(unseen.keys)}")

    def _take(self, delivery: Delivery) -> None:
        block, self.position = delivery.block, delivery.position
        if block is None:
            return
        place = delivery.place or (lambda line: f"{block.unit} {line}")
        block.separator_roles = self._marks
        self._check_keys(block)
        rows = self._rows_of(block)
        with self._monitor._lock:
            for line, message in sorted(block.faults):
                self._monitor._skip(f"{place(line)}: {message}")
            self._monitor._add(rows)

    def _save(self) -> None:
        if self._checkpoint:
            learned = {"date_order": self._times.date_order, "marks": self._marks}
            self._checkpoint.save({"position": self.position, **learned})

    def _save_if_due(self, saved: object) -> object:
        """`saved` stands for what the last checkpoint held; an idle monitor writes nothing."""
        current = self._monitor._revision(), self.position
        if current == saved or not (self._checkpoint and self._checkpoint.is_due()):
            return saved
        try:
            self._save()
        except OSError as error:
            notice(f"the state could not be saved ({error.strerror}); trying again")
            return saved
        return current

    def run(
        self,
        source: Iterator[Delivery | None],
        stop: threading.Event,
        report: Callable[[], None],
        *,
        is_pipe: bool,
    ) -> None:
        """`report` is called once: when the source ends, or else when the signal comes."""
        saved: object = self._monitor._revision(), self.position
        for delivery in _read_ahead(source, stop, is_pipe):
            if delivery:
                self._take(delivery)
            else:
                self._monitor._idle()
            saved = self._save_if_due(saved)
        if not stop.is_set():
            if self._unseen.keys and self._unseen.names:
                raise missing_column(self._unseen.names, self._unseen.keys)
            self._monitor._idle(ended=True)
        self._save()
        report()
        if not stop.is_set():
            notice("the source has ended; serving on until Ctrl-C")
            while not stop.wait(_IDLE_SECONDS):
                saved = self._save_if_due(saved)
            self._save()
