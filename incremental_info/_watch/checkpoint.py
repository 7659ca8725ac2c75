"""`--state`: a monitor and its source's position, in one file."""

import time
from collections.abc import Mapping
from pathlib import Path

from incremental_info._data.types import State
from incremental_info._profiling.reference import Reference
from incremental_info._state import saving
from incremental_info._state.atomic_write import write_atomically
from incremental_info._watch.references import ReferenceFile, checksum
from incremental_info.monitor._feed import Feed

_KIND = "Checkpoint"
_LEAST_SECONDS = 1.0
_OPTIONS = {"window": "--window or --half-life", "labelled": "--true", "prediction": "--pred"}


class Checkpoint:
    def __init__(self, path: Path, feed: Feed, reading: State) -> None:
        """`reading` holds the settings that say how rows are read."""
        self._path, self._feed, self._reading = path, feed, reading
        self._due_at = 0.0

    def _has_the_reference(self, state: State, file: ReferenceFile | None) -> bool:
        saved = state["reference"]
        if isinstance(saved, dict):
            return saved == self._references
        columns = state["monitor"]["pipeline"]["columns"].items()
        profiles = {
            n: Reference.from_state(each["reference"]) for n, each in columns if each["table"]
        }
        return file.may_be_that_of_format_1(saved, profiles) if file else saved == checksum({})

    def load(self, references: Mapping[str, Reference], file: ReferenceFile | None) -> State | None:
        """Restore the monitor from the file if there is one, and give the saved progress."""
        self._references = {
            name: checksum({name: each.counts}) for name, each in references.items()
        }
        if not self._path.exists():
            return None
        try:
            state = saving.unpack(saving.read_state(self._path), _KIND)
            with saving.refusing_damage():
                saved = state["monitor"]["settings"] | state["reading"]
                wanted = self._feed.settings | self._reading
                other = [name for name in wanted if saved[name] != wanted[name]]
                if not (other or self._has_the_reference(state, file)):
                    other = ["reference"]
                if not other:
                    self._feed.restore(state["monitor"])
                    return dict(state["progress"])
        except ValueError as error:
            raise ValueError(f"{self._path}: {error}; name another --state") from None
        option = "source" if other[0] == "source" else f"--{other[0].replace('_', '-')}"
        raise ValueError(
            f"{self._path} was saved with another {_OPTIONS.get(other[0], option)}: "
            "use the same settings, or name another --state"
        )

    def is_due(self) -> bool:
        return time.monotonic() >= self._due_at

    def save(self, progress: State) -> None:
        start = time.monotonic()
        state = {
            "reading": self._reading,
            "reference": self._references,
            "monitor": self._feed.state(),
            "progress": progress,
        }
        try:
            write_atomically(self._path, saving.pack(_KIND, state))
        finally:
            # However large the state, saving takes a tenth of the time at most.
            self._due_at = start + max(_LEAST_SECONDS, 10 * (time.monotonic() - start))
