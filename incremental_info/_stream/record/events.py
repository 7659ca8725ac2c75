"""The log of events, and the callback that hears of them."""

import logging
import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import msgspec
from msgspec import UNSET, Struct

from incremental_info._data.types import State
from incremental_info._stream.findings import Alarm, Version

KINDS = ("opened", "resolved", "firing", "cleared", "warning", "alarm", "version", "reset")
MOST_KEPT = 10_000
_LOG = logging.getLogger("incremental_info.monitor")


class RuleReading(Struct, omit_defaults=True):
    """The rule that an event is about, and its value."""

    text: str
    name: str
    threshold: float
    # None for a rule that was dropped before it had a value.
    value: float | None
    # Whose it is, for a rule on each group or challenger.
    group: Any = UNSET
    model: str | None = None


class WarningText(Struct):
    """A warning, as events and the snapshot give it."""

    kind: str
    text: str


class Concern(Struct, omit_defaults=True):
    """Something that needs attention, as events and the verdict give it."""

    kind: str
    text: str
    began: int
    began_time: float | None
    # The segment and the class that it is about, if any.
    group: Any
    label: Any
    # That which has drifted, or which has a new topic.
    column: str | None = None
    # Those of a new topic. An event never has its examples.
    share: float | None = None
    clusters: list[Any] | None = None
    words: list[str] | None = None
    examples: list[str] | None = None


class Event(Struct, omit_defaults=True, kw_only=True):
    """An entry of the event log."""

    # The log gives it.
    id: int = 0
    kind: str
    text: str
    row: int
    time: float
    alarm: Alarm | None = None
    rule: RuleReading | None = None
    warning: WarningText | None = None
    concern: Concern | None = None
    version: Version | None = None


def as_plain(value: object) -> Any:
    """As a snapshot holds it."""
    return msgspec.to_builtins(value)


class EventLog:
    """Its owner's lock guards all but `deliver`, which is to be called without that lock."""

    def __init__(self) -> None:
        self.last_id = 0
        self.listener: Callable[[dict[str, Any]], object] | None = None
        self.undelivered: deque[Event] = deque()
        self._events: deque[Event] = deque(maxlen=MOST_KEPT)
        self._turn, self._is_delivering = threading.RLock(), False

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            event.id = self.last_id = self.last_id + 1
            self._events.append(event)
            if self.listener is not None:
                self.undelivered.append(event)

    def after(self, id: int, most: int | None = None) -> list[Event]:
        skipped = bisect_right(self._events, id, key=lambda event: event.id)
        return list(islice(self._events, skipped, most and skipped + most))

    def has_dropped(self, id: int) -> bool:
        """Whether events after this one may have been pushed out. Ids can also have gaps."""
        return len(self._events) == MOST_KEPT and self._events[0].id > id + 1

    def deliver(self, patience: float = -1) -> None:
        """In order and one at a time. `patience` is how long to wait for another thread's turn."""
        if not (self.undelivered or self._is_delivering) or not self._turn.acquire(
            timeout=patience
        ):
            return
        try:
            # A listener that calls the monitor comes back here, and its events wait their turn.
            if not self._is_delivering:
                self._call_listener()
        finally:
            self._turn.release()

    def _call_listener(self) -> None:
        self._is_delivering = True
        try:
            while self.undelivered:
                event, listener = self.undelivered.popleft(), self.listener
                try:
                    if listener is not None:
                        listener(as_plain(event))
                except Exception:
                    _LOG.exception("on_event failed on event %d; the monitor goes on.", event.id)
        finally:
            self._is_delivering = False

    def to_state(self) -> State:
        return {"last_id": self.last_id, "events": as_plain(list(self._events))}

    def restore(self, state: State) -> None:
        self.last_id = int(state["last_id"])
        self._events = deque(msgspec.convert(state["events"], list[Event]), MOST_KEPT)
