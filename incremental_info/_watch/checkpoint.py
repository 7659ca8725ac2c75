"""`--state`: a monitor and its sources' positions, in one file."""

import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from incremental_info._data.types import State
from incremental_info._profiling.reference import Reference
from incremental_info._reading.blocks import Notice, listed
from incremental_info._state import migrations, saving
from incremental_info._state.atomic_write import remove_drafts, write_atomically
from incremental_info._state.lock import locked
from incremental_info._state.structs import from_state, to_state
from incremental_info._stream.settings import Settings
from incremental_info._stream.stream import Stream
from incremental_info._watch.references import ReferenceFile

_LEAST_SECONDS = 1.0
# However large the state, saving takes this share of the time at most.
_SHARE_OF_THE_TIME = 0.1


def _checksum(name: str, reference: Reference) -> int:
    return zlib.crc32(ascii([(name, sorted(map(str, reference.counts.items())))]).encode())


class Reading(Struct):
    """The settings that say how rows are read."""

    source: str
    true: str | None
    id: str | None
    weight: str | None
    time: str | None
    encoding: str | None
    date_order: str | None
    time_unit: str | None
    timezone: str | None


class Progress(Struct):
    """How far the source and the webhook have got."""

    # In each file that has been read, the latest first.
    positions: list[State]
    # The last event that a webhook took; a run without one passes that on untouched.
    delivered: int | None
    reader: State


class Resumed(NamedTuple):
    """What a saved state gives a new run."""

    stream: Stream
    progress: Progress
    # The columns whose drift goes on.
    kept: list[str]


class Checkpoint:
    """Loads and saves the state file, which it keeps locked."""

    def __init__(self, path: Path, settings: Settings, reading: Reading) -> None:
        self.path, self._settings, self._reading = path, settings, reading
        self._checksums: dict[str, int] = {}
        self._due_at = 0.0

    @contextmanager
    def held(self) -> Iterator[None]:
        """No other run can use the file meanwhile."""
        lock = locked(self.path)
        try:
            remove_drafts(self.path.resolve())
            yield
        finally:
            lock.release()

    def _obstacle(self, then: Settings, read: Reading) -> str | None:
        """The option that differs, of those that decided what was counted."""
        now, reading = self._settings, self._reading
        fixed = ("true", "id", "weight", "time", "encoding", "timezone", "time_unit")
        differs = {
            "--window or --half-life": then.span != now.span,
            "--pred": then.prediction != now.prediction,
            "--model-version": then.model_version != now.model_version,
            "--noise": then.noise != now.noise,
            "source": read.source != reading.source,
            **{
                f"--{'-'.join(x.split('_'))}": getattr(read, x) != getattr(reading, x)
                for x in fixed
            },
            "--join-timeout": read.id and then.join_timeout.timed != now.join_timeout.timed,
            "--date-order": read.date_order and reading.date_order not in (None, read.date_order),
        }
        return next((option for option, is_other in differs.items() if is_other), None)

    def _has_another_reference(
        self, state: State, kept: list[str], file: ReferenceFile | None
    ) -> bool:
        if (saved := state["checksums"]) is None:
            return migrations.has_another_reference(state, file.counts_under if file else None)
        return any(saved.get(name) != self._checksums.get(name) for name in kept)

    def load(
        self, references: Mapping[str, Reference], file: ReferenceFile | None, notice: Notice
    ) -> Resumed | None:
        """Restore what still applies."""
        self._checksums = {name: _checksum(name, x) for name, x in references.items()}
        if not self.path.exists():
            return None
        try:
            state = saving.unpack(saving.read_state(self.path), saving.CHECKPOINT)
            with saving.refusing_damage():
                then = Stream.settings_in(state["monitor"])
                kept = self._settings.watched_as_in(then)
                obstacle = self._obstacle(then, from_state(Reading, state["reading"]))
                if not obstacle and self._has_another_reference(state, kept, file):
                    obstacle = "--reference"
                if not obstacle:
                    stream = Stream(self._settings, state["monitor"])
                    progress = from_state(Progress, state["progress"])
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}; name another --state") from None
        if obstacle:
            raise ValueError(
                f"{self.path} was saved with another {obstacle}: "
                "use the same settings, or name another --state"
            )
        if dropped := [name for name in then.watched if name not in kept]:
            notice(f"the saved drift of {listed(dropped)} no longer applies, and is dropped")
        if gone := [name for name in then.side_labels if name not in self._settings.side_labels]:
            notice(f"the saved scores for {listed(gone)} no longer apply, and are dropped")
        if then.features and not self._settings.has_the_features_of(then):
            notice("the features have changed, so feature_ami starts afresh")
        return Resumed(stream, progress, kept)

    def is_due(self) -> bool:
        return time.monotonic() >= self._due_at

    def save(self, stream: Stream, progress: Progress) -> None:
        start = time.monotonic()
        state = {
            "reading": to_state(self._reading),
            "checksums": self._checksums,
            "monitor": stream.to_state(),
            "progress": to_state(progress),
        }
        try:
            write_atomically(self.path, saving.pack(saving.CHECKPOINT, state))
        finally:
            self._due_at = start + max(
                _LEAST_SECONDS, (time.monotonic() - start) / _SHARE_OF_THE_TIME
            )
