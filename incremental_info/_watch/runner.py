"""Carries a source's rows into a monitor, until a signal says to stop."""

import threading
from collections.abc import Callable, Iterator

from incremental_info._data.types import State
from incremental_info._measures import PAIR_MEASURES, find_measures
from incremental_info._reading.blocks import Block, Notice, UnseenColumns, listed, missing_column
from incremental_info._reading.look_ahead import held_while_in_doubt
from incremental_info._reading.rows import RowReader
from incremental_info._sources.deliveries import Delivery
from incremental_info._watch.checkpoint import Checkpoint
from incremental_info._watch.read_ahead import IDLE_SECONDS, read_ahead
from incremental_info.monitor._feed import Feed


class Runner:
    def __init__(
        self,
        feed: Feed,
        reader: RowReader,
        checkpoint: Checkpoint | None,
        progress: State | None,
        notice: Notice,
    ) -> None:
        self._feed, self._reader, self._checkpoint, self._notice = feed, reader, checkpoint, notice
        self.position: State | None = progress["position"] if progress else None
        if progress:
            reader.restore(progress)
        measures = find_measures(PAIR_MEASURES, feed.settings["measures"] or [])
        self._need_whole = [measure.name for measure in measures if measure.needs_whole]
        awaited = reader.columns.true if reader.columns.id else None
        names = [] if progress else reader.request.names
        self._unseen = UnseenColumns(name for name in names if name != awaited)

    def _check_keys(self, block: Block) -> None:
        unseen, first = self._unseen, not self._unseen.keys
        unseen.see(block)
        if first and unseen.keys and unseen.names:
            self._notice(
                f"the first records have no {listed(unseen.names)}, only {listed(unseen.keys)}"
            )

    def _take(self, delivery: Delivery) -> None:
        block, self.position = delivery.block, delivery.position
        if block is None:
            return
        place = delivery.place or (lambda line: f"{block.unit} {line}")
        self._check_keys(block)
        rows, _ = self._reader.read(block)
        if self._need_whole and rows.weights is not None and (rows.weights % 1).any():
            self._notice(f"while weights are fractional, there is no {listed(self._need_whole)}")
            self._need_whole = []
        self._feed.skip(
            (code, f"{place(line)}: {text}") for line, text, code in sorted(block.faults)
        )
        self._feed.add(rows)

    def _save(self) -> None:
        if self._checkpoint:
            self._checkpoint.save({"position": self.position, **self._reader.state()})

    def _save_if_due(self, saved: object) -> object:
        """`saved` stands for what the last checkpoint held; an idle monitor writes nothing."""
        current = self._feed.revision(), self.position
        if current == saved or not (self._checkpoint and self._checkpoint.is_due()):
            return saved
        try:
            self._save()
        except OSError as error:
            self._notice(f"the state could not be saved ({error.strerror}); trying again")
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
        saved: object = self._feed.revision(), self.position
        deliveries = held_while_in_doubt(
            read_ahead(source, stop, is_pipe),
            lambda delivery: delivery and delivery.block,
            self._reader.is_in_doubt,
        )
        for delivery in deliveries:
            if delivery:
                self._take(delivery)
            else:
                self._feed.idle()
            saved = self._save_if_due(saved)
        if not stop.is_set():
            if self._unseen.keys and self._unseen.names:
                raise missing_column(self._unseen.names, self._unseen.keys)
            self._feed.end()
        self._save()
        report()
        if not stop.is_set():
            self._notice("the source has ended; serving on until Ctrl-C")
            while not stop.wait(IDLE_SECONDS):
                saved = self._save_if_due(saved)
            self._save()
