"""The drift detector, as River and saved state meet it."""

from collections.abc import Hashable
from typing import Any, Self

from river.base import DriftAndWarningDetector

from incremental_info._core.detectors.info_drift import Detector
from incremental_info._data.columns import as_column
from incremental_info._data.samples import is_count
from incremental_info._data.types import State, Values
from incremental_info.drift._base import SavedDetector, checked_run_length, largest_first


class InfoDrift(Detector, SavedDetector, DriftAndWarningDetector):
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

    _KIND = "InfoDrift"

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
        return largest_first(self._change)

    def _state(self) -> State:
        with self._guard:
            settings = {"mean_run_length": float(self.mean_run_length), "thin": int(self.thin)}
            return {**settings, **self._export()}

    def _restore(self, state: State) -> None:
        InfoDrift.__init__(self, mean_run_length=state["mean_run_length"], thin=state["thin"])
        self._import(state)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A fresh copy with the same settings; with `include_attributes`, the same history too."""
        clone = super().clone(new_params, include_attributes)
        if include_attributes:
            state = self._state()
            clone._import({**state, "wait": state["wait"] % clone.thin})
        return clone
