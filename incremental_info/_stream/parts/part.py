"""What the pipeline asks of each part. A part overrides what it has a use for."""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from msgspec import Struct

from incremental_info._core.base.windowed import Windowed
from incremental_info._data.types import State
from incremental_info._keyed.table import KeyedTable
from incremental_info._state.structs import from_state, to_state
from incremental_info._stream.batch import Batch
from incremental_info._stream.curve import Curve, Gauge
from incremental_info._stream.findings import Alarm, Finding
from incremental_info._stream.inputs import Inputs
from incremental_info._stream.settings import Settings

PartState = TypeVar("PartState", bound=Struct)


class Part(Generic[PartState]):
    """One stage of the pipeline, with its own saved state."""

    # Its key in saved state.
    name: str
    # All that it must keep across a restart.
    state: PartState

    def __init__(self, settings: Settings, inputs: Inputs) -> None:
        self.settings, self._inputs = settings, inputs
        self._start()

    def _start(self) -> None:
        """Begin with an empty memory."""
        raise NotImplementedError

    def curves(self) -> Iterable[Curve]:
        """Those that the history is to keep. `add` has the batch's timeline read them."""
        return ()

    def add(self, batch: Batch) -> Iterable[Finding]:
        raise NotImplementedError

    def annotate(self, batch: Batch) -> None:
        """Add to what any part has found, once all have had the batch."""

    def _tables(self) -> Iterable[Windowed | KeyedTable]:
        return ()

    def move_clock(self, time: int) -> None:
        """Is called only where the window goes by time."""
        for table in self._tables():
            table._move_clock(time)

    def reset(self, row: int) -> Iterable[Finding]:
        """Take the current data for the baseline."""
        return ()

    def open_alarms(self, *, is_final: bool) -> Iterable[Alarm]:
        return ()

    def waits_for(self) -> str | None:
        """What it needs before the stream can be judged."""
        return None

    def caveat(self) -> str | None:
        """What it cannot judge yet, though the rest of the stream can be."""
        return None

    def gauge(self, curve: Curve) -> Gauge | None:
        """For a rule on something that no table traces. None if it is another part's."""
        return None

    def counts(self) -> dict[str, Any]:
        """Those of its keys of the snapshot that cost next to nothing."""
        return {}

    def summary(self) -> dict[str, Any]:
        """The rest of them. Several parts may add to `scores`."""
        return {}

    def to_state(self) -> State:
        state: State = to_state(self.state)
        return state

    def restore(self, state: State, then: Settings) -> None:
        """`then` are the settings that it was saved with."""
        self._adopt(from_state(type(self.state), state), then)

    def _adopt(self, saved: PartState, then: Settings) -> None:
        self.state = saved
