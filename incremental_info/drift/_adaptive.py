"""The detector for real streams, as River and saved state meet it."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

from river.base import DriftDetector

from incremental_info._core.detectors.adaptive import Adaptive
from incremental_info._core.detectors.adaptive_state import export_state, import_state
from incremental_info._data.columns import as_column
from incremental_info._data.types import Integers, State, Values
from incremental_info.drift._base import SavedDetector, checked_run_length, largest_first
from incremental_info.drift._change_point import split_blocks, split_samples
from incremental_info.drift._finding import DetectedChange, Rhythm


class AdaptiveDrift(Adaptive, SavedDetector, DriftDetector):
    """Raises an alarm when a stream of labels changes by more than it normally varies.

    It learns that at every time scale from 32 to 65,536 samples, so runs, cycles, bursts and
    interleaved sessions are no reason for alarm. It aims at one false alarm in
    `mean_run_length` samples, and one alarm for one change. A sample costs O(1), amortised.

    >>> detector = AdaptiveDrift()
    >>> detector.update_many((["day"] * 30 + ["night"] * 20) * 100 + ["down"] * 100)
    [5015]
    >>> detector.last_change_began
    5000
    """

    _KIND = "AdaptiveDrift"
    # Out of the instance's dict, which is what gets pickled and cloned.
    __slots__ = ("_finding", "_rhythm")

    def __init__(self, mean_run_length: float = 1e6) -> None:
        self.mean_run_length = mean_run_length
        self._reset()

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "mean_run_length":
            self._configure(checked_run_length(value))
        super().__setattr__(name, value)

    def _reset(self) -> None:
        self._forget()
        self._finding: DetectedChange | None = None
        self._rhythm = Rhythm()

    def _judge(
        self, labels: Sequence[Hashable], history: Integers, oldest: int, inflation: float
    ) -> DetectedChange | None:
        """The core calls this at a change; None means that it is no news.

        `history` holds the latest samples' ids or, for a slow change, the counts of blocks.
        """
        is_slow = history.ndim == 2
        before, since = (
            split_blocks(history) if is_slow else split_samples(history, len(labels), oldest)
        )
        return self._if_news(DetectedChange.of(self._seen, labels, before, since, inflation))

    def _if_news(self, finding: DetectedChange) -> DetectedChange | None:
        if self._rhythm.is_expected(finding):
            return None
        self._finding = finding
        return finding

    def update_many(self, xs: Values) -> list[int]:
        """`update` for each label, all or none, in O(samples). Gives the positions of alarms."""
        return [position for position, _ in self._feed(as_column(xs))]

    @property
    def last_change(self) -> dict[Hashable, float]:
        """At the latest alarm, each label's recent share less its earlier one, largest first."""
        return largest_first(self._finding.change()) if self._finding else {}

    @property
    def last_change_began(self) -> int | None:
        """The likeliest position, from 0, of the latest change's first sample; None if none."""
        return self._finding.began if self._finding else None

    def _state(self) -> State:
        with self._guard:
            return {
                "mean_run_length": float(self.mean_run_length),
                "finding": self._finding and self._finding.to_state(),
                "rhythm": self._rhythm.to_state(),
                **export_state(self),
            }

    def _restore(self, state: State) -> None:
        AdaptiveDrift.__init__(self, state["mean_run_length"])
        import_state(self, state)
        self._finding = state["finding"] and DetectedChange.from_state(state["finding"])
        self._rhythm = Rhythm(state["rhythm"])

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A fresh copy with the same settings; with `include_attributes`, the same history too."""
        clone = super().clone(new_params, include_attributes)
        if include_attributes:
            clone._restore({**self._state(), "mean_run_length": clone.mean_run_length})
        return clone
