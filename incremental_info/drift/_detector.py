"""The drift detector, as River and saved state meet it."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
from river.base import DriftAndWarningDetector

from incremental_info._core.detectors.info_drift import Detector
from incremental_info._data.columns import as_column
from incremental_info._data.samples import is_count
from incremental_info._data.types import State, Values
from incremental_info._state import saving


def checked_run_length(length: object) -> float:
    if not (isinstance(length, int | float | np.number) and 1 < length <= 1e100):
        raise ValueError(f"mean_run_length must be above 1 and at most 1e100, not {length!r}")
    return float(length)


class InfoDrift(Detector, DriftAndWarningDetector):
    """Raises an alarm when the distribution of a stream of labels changes.

    On a steady stream of independent samples, false alarms come about `mean_run_length`
    kept samples apart or more: a calibration, not a theorem. Autocorrelation brings them
    far closer, and `thin=m`, which keeps every m-th sample, undoes that. After an alarm
    the detector starts afresh. A sample costs O(1), and at most 65,536 labels are kept.

    >>> detector = InfoDrift()
    >>> detector.update_many(["a", "b"] * 500 + ["a"] * 100)
    [1032]
    >>> detector.last_change['a']
    0.5
    """

    def __init__(self, *, mean_run_length: float = 1e6, thin: int = 1) -> None:
        self.mean_run_length = mean_run_length
        self.thin = thin
        self._reset()

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "mean_run_length":
            self._configure(checked_run_length(value), getattr(self, "thin", 1))
        elif name == "thin":
            if not (is_count(value) and value <= 2**53):
                raise ValueError(f"thin must be a whole number, 1 or more, not {value!r}")
            self._configure(self.mean_run_length, value)
        super().__setattr__(name, value)

    def _reset(self) -> None:
        self._forget()

    def update_many(self, xs: Values) -> list[int]:
        """`update` for each label, all or none, in O(samples). Gives the positions of alarms."""
        return [position for position, _ in self._feed(as_column(xs))]

    @property
    def last_change(self) -> dict[Hashable, float]:
        """At the latest alarm, each label's recent share less its earlier one, largest first."""
        return dict(sorted(self._change.items(), key=lambda item: (-abs(item[1]), -item[1])))

    def _state(self) -> State:
        with self._guard:
            settings = {"mean_run_length": float(self.mean_run_length), "thin": int(self.thin)}
            return {**settings, **self._export()}

    def _restore(self, state: State) -> None:
        InfoDrift.__init__(self, mean_run_length=state["mean_run_length"], thin=state["thin"])
        self._import(state)

    @classmethod
    def _from_state(cls, state: State) -> Self:
        detector = cls.__new__(cls)
        detector._restore(state)
        return detector

    def to_bytes(self) -> bytes:
        """The whole state, versioned and checksummed, in O(labels).

        >>> InfoDrift.from_bytes(InfoDrift(thin=3).to_bytes()).thin
        3
        """
        return saving.pack("InfoDrift", self._state())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """What `to_bytes` saved. Runs no code from the data; damage raises ValueError."""
        state = saving.unpack(data, "InfoDrift")
        with saving.refusing_damage():
            return cls._from_state(state)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A fresh copy with the same settings; with `include_attributes`, the same history too."""
        clone = super().clone(new_params, include_attributes)
        if include_attributes:
            state = self._state()
            clone._import({**state, "wait": state["wait"] % clone.thin})
        return clone

    def __reduce__(self) -> tuple[Any, ...]:
        return saving.reduced(self, {"detector": self._state(), "attributes": vars(self)})

    def __setstate__(self, state: State) -> None:
        state = saving.unpickled("InfoDrift", state)
        self._restore(state["detector"])
        saving.set_attributes(self, state)
