"""What the two detectors share: settings that can be assigned, bulk updates and saved state."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from incremental_info._data.types import State
from incremental_info._state import saving


def checked_run_length(length: object) -> float:
    if not (isinstance(length, int | float | np.number) and 1 < length <= 1e100):
        raise ValueError(f"mean_run_length must be above 1 and at most 1e100, not {length!r}")
    return float(length)


def largest_first(change: dict[Hashable, float]) -> dict[Hashable, float]:
    return dict(sorted(change.items(), key=lambda item: (-abs(item[1]), -item[1])))


class SavedDetector(saving.SavedAsBytes):
    def __reduce__(self) -> tuple[Any, ...]:
        return saving.reduced(self, {"detector": self._state(), "attributes": vars(self)})

    def __setstate__(self, state: State) -> None:
        state = saving.unpickled(self._KIND, state)
        self._restore(state["detector"])
        saving.set_attributes(self, state)
