"""Carries a source's rows into a monitor, until a signal says to stop."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from incremental_info._data.types import State
from incremental_info._measures.registry import PAIR_MEASURES
from incremental_info._reading.blocks import Block, Notice, UnseenColumns, listed, missing_column
from incremental_info._reading.guessing.look_ahead import held_while_in_doubt
from incremental_info._reading.rows import ReadRows, RowReader
from incremental_info._sources.source import Delivery, Gap, Outage, Source
from incremental_info._stream.stream import Problem, Stream
from incremental_info._watch.checkpoint import Checkpoint, Progress
from incremental_info._watch.read_ahead import IDLE_SECONDS, read_ahead

if TYPE_CHECKING:
    from incremental_info._serving.webhook import Webhook

_MOST_FILES = 20


class Runner:
    """The loop that reads, counts and saves."""

    def __init__(
        self,
        source: Source,
        stream: Stream,
        reader: RowReader,
        checkpoint: Checkpoint | None,
        progress: Progress | None,
        notice: Notice,
        wording: Callable[[str], str],
    ) -> None:
        """`wording` adapts a message that names options to how the user gave them."""
        self._wording = wording
        self._source, self.stream, self._reader = source, stream, reader
        self._checkpoint, self._notice = checkpoint, notice
        positions = progress.positions if progress else []
        self._position = source.own_position(positions, notice)
        # Those in other files, should the state come back to them.
        self._elsewhere = [each for each in positions if each is not self._position][:_MOST_FILES]
        if progress:
            reader.restore(progress.reader)
        self._deliveries = source.deliveries(reader, self._position, notice)
        self._delivered = progress.delivered if progress else None
        self.webhook: Webhook | None = None
        settings = stream.settings
        self._need_whole = [x for x in settings.named_measures if PAIR_MEASURES[x].needs_whole]
        if not reader.columns.time and any(rule.needs_times for rule in settings.rules):
            notice(
                "without --time, a rule's duration is wall-clock time, so a replay may end first"
            )
        awaited = reader.columns.true if reader.columns.id else None
        names = [] if progress and progress.positions else reader.request.names
        # Hears of the position whenever that has been saved.
        self.on_saved: Callable[[State | None], None] = lambda position: None
        self._unseen = UnseenColumns(name for name in names if name != awaited)

    def _check_keys(self, block: Block) -> None:
        unseen, first = self._unseen, not self._unseen.keys
        unseen.see(block)
        if first and unseen.keys and unseen.names:
            self._notice(
                f"the first records have no {listed(unseen.names)}, only {listed(unseen.keys)}"
            )

    def _report_interruption(self, interruption: Gap | Outage) -> None:
        if isinstance(interruption, Gap):
            self.stream.warn_of_loss(interruption.rows, self._wording(interruption.text))
        else:
            self.stream.warn("source_down", interruption.text)
            self.stream.pause(interruption.seconds)

    def _take(self, delivery: Delivery) -> None:
        block, self._position = delivery.block, delivery.position
        if delivery.interruption:
            self._report_interruption(delivery.interruption)
        if block:
            self._check_keys(block)
        if read := self._reader.read_with_faults(block) if block else delivery.read:
            unit = block and block.unit
            self._count(read, delivery.place or (lambda line: f"{unit} {line}"))

    def _count(self, read: ReadRows, place: Callable[[int], str]) -> None:
        if self._need_whole and read.rows.weights is not None and (read.rows.weights % 1).any():
            self._notice(f"while weights are fractional, there is no {listed(self._need_whole)}")
            self._need_whole = []
        faults = [
            (before, Problem(x.code, f"{place(x.line)}: {self._wording(x.message)}"))
            for before, x in read.faults
        ]
        self.stream.add(read.rows, faults, lambda row: place(read.line_of(row)))

    def _revision(self) -> object:
        return self.stream.revision(), self._position, self.webhook and self.webhook.delivered

    def _save(self) -> str | None:
        """Gives what went wrong, if anything did. What it has tried to save may then be sent."""
        problem, last_event = None, self.stream.log.last_id
        if self._checkpoint:
            positions = [*filter(None, [self._position]), *self._elsewhere]
            delivered = self.webhook.delivered if self.webhook else self._delivered
            try:
                self._checkpoint.save(
                    self.stream, Progress(positions, delivered, self._reader.to_state())
                )
            except OSError as error:
                problem = f"the state cannot be saved to {self._checkpoint.path} ({error.strerror})"
            else:
                self.on_saved(self._position)
            self.stream.warn("state_not_saved", problem)
        if self.webhook:
            self.webhook.released = last_event
        return problem

    def _save_if_due(self, saved: object) -> object:
        """`saved` stands for what the last checkpoint held; an idle monitor writes nothing."""
        current = self._revision()
        if current == saved or (self._checkpoint and not self._checkpoint.is_due()):
            return saved
        return None if self._save() else current

    def _read(self, stop: threading.Event) -> None:
        saved = self._revision()
        deliveries = held_while_in_doubt(
            read_ahead(self._deliveries, stop, self._source.blocks_while_silent),
            lambda delivery: delivery and delivery.block,
            self._reader.is_in_doubt,
        )
        for delivery in deliveries:
            if delivery:
                self._take(delivery)
            else:
                self.stream.idle()
            saved = self._save_if_due(saved)
        if not stop.is_set():
            if self._unseen.keys and self._unseen.names:
                raise missing_column(self._unseen.names, self._unseen.keys)
            self._reader.finish()
            self.stream.end()

    def _drain_webhook(self, stop: threading.Event) -> int:
        """Gives how many events are lost."""
        if self.webhook is None:
            return 0
        if left := self.webhook.wait(stop):
            fate = (
                "the next run sends them" if self._checkpoint else "without --state they are lost"
            )
            self._notice(f"the webhook has not taken {left:,} of the events; {fate}")
        self.webhook.close()
        return self.webhook.lost + left * (not self._checkpoint)

    def run(self, stop: threading.Event, report: Callable[[], None], *, once: bool) -> None:
        """`report` is called once: when the source ends, or else when the signal comes."""
        self._read(stop)
        problem = self._save()
        saved = None if problem else self._revision()
        self.stream.log.deliver()
        report()
        if not (once or stop.is_set()):
            self._notice("the source has ended; the dashboard stays up until Ctrl-C")
            while not stop.wait(IDLE_SECONDS):
                saved = self._save_if_due(saved)
        lost = self._drain_webhook(stop)
        if saved != self._revision():
            problem = self._save()
        if problem:
            raise ValueError(
                f"{problem}, so the next run goes on from the last state that was saved"
            )
        if lost and once:
            raise ValueError(f"{lost:,} of the events did not reach the webhook")
