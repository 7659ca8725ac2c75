"""The one way into a monitor. `Monitor` is its public face, and `watch` drives it too."""

import copy
import logging
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.rows import Rows
from incremental_info._data.types import State
from incremental_info._profiling.reference import Reference, Values
from incremental_info._reports.text import printable
from incremental_info._state.structs import from_state, to_state
from incremental_info._stream.intake.clock import now
from incremental_info._stream.intake.gate import Admitted, Gate
from incremental_info._stream.intake.queue import LARGEST_SHARE, RowQueue
from incremental_info._stream.intake.skips import PlaceOf, Problem
from incremental_info._stream.intake.throughput import Throughput, ThroughputState
from incremental_info._stream.intake.values import ValueCheck
from incremental_info._stream.parts.column import notice_binned_integers
from incremental_info._stream.parts.columns import DriftColumns
from incremental_info._stream.pipeline import Pipeline
from incremental_info._stream.record.events import KINDS as EVENT_KINDS
from incremental_info._stream.record.events import EventLog, as_plain
from incremental_info._stream.record.periods import Period
from incremental_info._stream.settings import Settings

__all__ = ["EVENT_KINDS", "Problem", "Stream"]

# A batch is counted in slices of about so many values, and readers get their turn in between.
_SLICE_VALUES, _MOST_ROWS_IN_SLICE, _FEWEST_ROWS_IN_SLICE = 1 << 21, 1 << 17, 256
_TICK_SECONDS, _IDLE_AFTER_SECONDS = 0.25, 1
_LOG = logging.getLogger("incremental_info.monitor")


def _tick_while_in_use(reference: "weakref.ref[Stream]") -> None:
    while True:
        time.sleep(_TICK_SECONDS)
        if (stream := reference()) is None:
            return
        with stream.reading():
            stream._check_silence()
        stream.log.deliver(patience=0)
        del stream


def _from_row(place_of: PlaceOf, start: int, row: int) -> str:
    return place_of(start + row)


class Stream:
    """Any thread may call any method. Reading changes nothing that later rows will meet."""

    def __init__(self, settings: Settings, state: State | None = None) -> None:
        """`state` must have been saved with this window and these columns of labels."""
        self.settings, self.log = settings, EventLog()
        self._lock, self._next_in_line = threading.RLock(), threading.Lock()
        self._reader: int | None = None
        self._gate = Gate(settings)
        self._pipeline = Pipeline(settings)
        self._throughput = Throughput()
        self.values = ValueCheck(settings)
        self.waiting = RowQueue(settings, self.values)
        self._changes, self._is_ticking = 0, False
        # While a long piece of a batch is counted, the snapshot from before it.
        self._meanwhile: dict[str, Any] | None = None
        if state is not None:
            self._throughput.state = from_state(ThroughputState, state["throughput"])
            self.log.restore(state["events"])
            self._gate.restore(state["gate"])
            self._pipeline.restore(state["pipeline"], self.settings_in(state))
        elif settings.span is None and any(rule.curve.is_of_pairs for rule in settings.rules):
            _LOG.warning(
                "Note: without a window a score covers all rows so far, so a rule on it reacts "
                "more and more slowly. Set a window."
            )
        self.listen(None)

    @staticmethod
    def settings_in(state: State) -> Settings:
        return from_state(Settings, state["settings"])

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(cls.settings_in(state), state)

    def listen(self, listener: Callable[[dict[str, Any]], object] | None) -> None:
        """What must not wait for the next call then gets a thread: single rows, and silence."""
        self.log.listener = listener
        if not self._is_ticking and (self.settings.alerts or listener is not None):
            self._is_ticking = True
            threading.Thread(
                target=_tick_while_in_use, args=(weakref.ref(self),), daemon=True
            ).start()

    @contextmanager
    def reading(self) -> Iterator[Pipeline]:
        """Holds the lock, with every row so far counted. It may be nested."""
        if self._reader == threading.get_ident():  # It must not queue behind those who wait for it.
            yield self._pipeline
            return
        # A plain lock is not fair, so a long batch would keep taking it from a waiting reader.
        with self._next_in_line:
            self._lock.acquire()
        try:
            self._reader = threading.get_ident()
            self._flush()
            yield self._pipeline
        finally:
            self._reader = None
            self._lock.release()

    def start_from(self, references: Mapping[str, Reference]) -> None:
        with self.reading() as pipeline:
            pipeline.part(DriftColumns).start_from(references)

    def start_from_samples(self, samples: Mapping[str, MixedColumn]) -> None:
        """A relation gets a reference if both its columns have a sample, of the same rows."""
        for name, sources in self.settings.watched.items():
            if all(source in samples for source in sources):
                block = Values({source: samples[source] for source in sources})
                if len({each.length for each in block.columns.values()}) > 1:
                    raise ValueError(f"the references of the columns of {name!r} differ in length")
                found = Reference.of(
                    [block].__iter__, [sources], self.settings.kinds_with_prediction
                )
                notice_binned_integers(found.binned_integers)
                self.start_from(found.by_name)

    def flush(self) -> None:
        """Count the rows that are `waiting`, and report their events."""
        with self.reading():
            pass
        self.log.deliver()

    def _flush(self) -> None:
        for rows, arrived_at in self.waiting.take() if self.waiting else ():
            self._offer(rows, (), arrived_at)

    def add_soon(self, rows: Rows) -> None:
        """`add`, but a short batch may wait for others unless a listener expects its events."""
        share = self.waiting.share_of(rows)
        if self.log.listener is not None or share >= LARGEST_SHARE:
            self.add(rows)
            return
        while share and not self.waiting.add(rows, share):
            self.flush()

    def add(
        self,
        rows: Rows,
        faults: Sequence[tuple[int, Problem]] = (),
        place_of: PlaceOf | None = None,
    ) -> None:
        """`faults` are the rows that could not be read, in order, each after so many good ones."""
        size = _SLICE_VALUES // (1 + rows.values_a_row)
        size = max(_FEWEST_ROWS_IN_SLICE, min(_MOST_ROWS_IN_SLICE, size))
        for start in range(0, rows.length + bool(faults), size):
            part = (
                rows if rows.length <= size and not start else rows.take(slice(start, start + size))
            )
            own = [(at - start, problem) for at, problem in faults if start <= at < start + size]
            if part.length or own:
                with self.reading():
                    self._offer(
                        part,
                        own,
                        time.monotonic(),
                        place_of and partial(_from_row, place_of, start),
                    )
                self.log.deliver()

    def certain_problems(self, rows: Rows) -> dict[int, str]:
        """The rows that `add` will skip, with the reasons, but for times that neighbours decide."""
        return {place: each.text for place, each in self._gate.certain_problems(rows).items()}

    def _offer(
        self,
        rows: Rows,
        faults: Sequence[tuple[int, Problem]],
        arrived_at: float,
        place_of: PlaceOf | None = None,
    ) -> None:
        if rows.length:
            self._throughput.beat(rows.length, arrived_at)
        arrival = now() - int(1e6 * (time.monotonic() - arrived_at))
        self._count(self._gate.admit(rows, faults, arrival, place_of))
        self._check_silence()

    def _count(self, admitted: Iterable[Admitted]) -> None:
        self._changes += 1
        for each in admitted:
            if each.rows.length and self._will_take_long(each):
                self._meanwhile = self._snapshot()
            try:
                self.log.add(self._pipeline.add(each))
            finally:
                self._meanwhile = None

    def _will_take_long(self, admitted: Admitted) -> bool:
        """Long first windows become references at one row, so no slice can spread that work."""
        first, last = (int(admitted.clocks[end]) + admitted.shift for end in (0, -1))
        due = self._pipeline.part(DriftColumns).values_due(admitted.rows.length, first, last)
        return due > _SLICE_VALUES / 4

    def _warn(self, kind: str, text: str | None) -> None:
        emitter, row = self._pipeline.emitter, self._pipeline.received
        self.log.add(emitter.warning_events(emitter.warnings.report(row, kind, text), row))

    def warn(self, kind: str, text: str | None) -> None:
        """Of the source, the checkpoint or the webhook. None takes it back."""
        with self.reading():
            self._warn(kind, text)

    def warn_of_loss(self, rows: int, text: str) -> None:
        """`rows` is 0 for a gap of unknown size."""
        with self.reading() as pipeline:
            emitter, row = pipeline.emitter, pipeline.received
            self.log.add(emitter.warning_events(emitter.warnings.report_loss(row, rows, text), row))

    def _check_silence(self) -> None:
        throughput, pipeline = self._throughput, self._pipeline
        self._warn("source_silent", throughput.unusual_silence(pipeline.budget.seconds_a_row))
        row, recorder = pipeline.received, pipeline.recorder
        self.log.add(recorder.clear_dropped(row, time := pipeline.emitter.time_at(row)))
        if self.settings.alerts and not throughput.ended:
            silences = throughput.age() or throughput.silence(), throughput.silence()
            if (clock := self._gate.clock.event_time) is not None:
                time = clock / 1e6
            self.log.add(recorder.check_silence(*silences, row, time))

    def _move_clock(self) -> None:
        if (moment := self._gate.clock.time) is not None:
            self._pipeline.move_clock(moment + self._gate.clock.state.shift)

    def pause(self, seconds: float) -> None:
        """Rows could not come for so long, which must not age the window or the joins."""
        with self.reading():
            self._gate.clock.pause(int(1e6 * seconds))

    def idle(self) -> None:
        """The source has nothing for now."""
        with self.reading():
            if self._throughput.silence() > _IDLE_AFTER_SECONDS:
                if self._gate.holds_a_live_row():
                    self._count(self._gate.release(now()))
                self._gate.clock.follow_the_wall()
                self._move_clock()

    def end(self) -> None:
        """The source has ended, so what waits for later rows is taken as it stands."""
        with self.reading() as pipeline:
            self._count(self._gate.release(now()))
            self._throughput.ended = True
            self.log.add(pipeline.last_events())

    def advance(self, moment: int) -> None:
        with self.reading():
            self._count(self._gate.release(now()))
            self._gate.clock.advance(moment)
            self._move_clock()

    def reset_reference(self) -> None:
        with self.reading() as pipeline:
            if self._throughput.ended:
                raise ValueError(
                    "the source has ended, so there will be no rows for a new baseline"
                )
            self.values.forget()
            self.log.add(pipeline.reset())

    @property
    def has_ended(self) -> bool:
        return self._throughput.ended

    def status(self) -> dict[str, Any]:
        """The keys of a snapshot that cost O(columns). The caller is `reading`."""
        self._check_silence()
        event_time = self._gate.clock.event_time
        return {
            "stream": printable(self.settings.name),
            **self._pipeline.status(has_ended=self._throughput.ended),
            **self._gate.skips.summary(),
            "held": self._gate.held,
            "event_time": None if event_time is None else event_time / 1e6,
            **self._throughput.summary(),
        }

    def obstacles(self) -> list[str]:
        """What keeps rows from being read or kept."""
        with self.reading() as pipeline:
            return pipeline.emitter.warnings.blocking()

    def _snapshot(self) -> dict[str, Any]:
        return self.status() | self._pipeline.summary(has_ended=self._throughput.ended)

    def snapshot(self) -> dict[str, Any]:
        if (earlier := self._meanwhile) and not self.waiting:
            return copy.deepcopy(earlier)
        with self.reading():
            return self._snapshot()

    def events(self, after: int, most: int | None = None) -> list[dict[str, Any]]:
        with self.reading():
            events: list[dict[str, Any]] = as_plain(self.log.after(after, most))
            return events

    def history(
        self, start: int | None, end: int | None, points: int, names: Sequence[str] | None = None
    ) -> dict[str, Any]:
        """The ends are in microseconds, which for a stream without times are millionths of rows."""
        with self.reading() as pipeline:
            history = pipeline.recorder.history
            if not history.by_time:
                start, end = (x if x is None else x // 10**6 - 1 for x in (start, end))
            return history.read(start, end, points, now=self._gate.clock.event_time, names=names)

    def periods(self, start: int | None, end: int | None) -> list[Period]:
        """The ends are as for `history`, and none means the window. The caller is `reading`."""
        past = self._pipeline.past
        if start is None and end is None:
            return past.of_the_window(self._gate.clock.event_time)
        if not past.periods.state.by_time:
            start, end = (None if start is None else start // 10**6 - 1), end and end // 10**6
        return past.between(start, end if end != start or end is None else end + 1)

    def explain(self, start: int | None, end: int | None) -> dict[str, Any]:
        with self.reading() as pipeline:
            return pipeline.explain(self.periods(start, end))

    def revision(self) -> object:
        """Changes whenever there is something new to save."""
        with self._lock:
            return self._changes, self.log.last_id

    def to_state(self) -> State:
        with self.reading() as pipeline:
            row = pipeline.received
            self.log.add(pipeline.recorder.clear_dropped(row, pipeline.emitter.time_at(row)))
            return {
                "settings": to_state(self.settings),
                "throughput": to_state(self._throughput.state),
                "gate": self._gate.to_state(),
                "pipeline": pipeline.to_state(),
                "events": self.log.to_state(),
            }
