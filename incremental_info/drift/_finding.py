"""What an alarm found: when the change began, and the counts on either side of that."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from msgspec import Struct, structs

from incremental_info._data.types import Integers, State

_LABELS_IN_SIGNATURE = 8
_MOST_REMEMBERED = 24
# Changes are alike if the angle between them has this cosine, and neither is twice the other.
_ALIKE = 0.8
# Gaps are regular if they differ by less than this share.
_REGULAR = 0.2


class DetectedChange(Struct):
    # How many samples came before the change, and up to the alarm.
    began: int
    seen: int
    before: dict[Any, int]
    since: dict[Any, int]
    # How many times as much the counts usually vary as those of independent samples.
    inflation: float

    @classmethod
    def of(
        cls,
        seen: int,
        labels: Sequence[Hashable],
        before: Integers,
        since: Integers,
        inflation: float,
    ) -> Self:
        sides = (
            {labels[id]: int(side[id]) for id in np.flatnonzero(side).tolist()}
            for side in (before, since)
        )
        return cls(seen - int(since.sum()), seen, next(sides), next(sides), inflation)

    def change(self) -> dict[Hashable, float]:
        then, now = max(1, sum(self.before.values())), max(1, sum(self.since.values()))
        return {
            label: self.since.get(label, 0) / now - self.before.get(label, 0) / then
            for label in self.before | self.since
        }

    def to_state(self) -> State:
        sides = {"before": [*self.before.items()], "since": [*self.since.items()]}
        return structs.asdict(self) | sides

    @classmethod
    def from_state(cls, state: State) -> Self:
        sides = ({label: int(n) for label, n in state[side]} for side in ("before", "since"))
        began, seen = int(state["began"]), int(state["seen"])
        return cls(began, seen, next(sides), next(sides), float(state["inflation"]))


def _are_alike(one: dict[Hashable, float], other: dict[Hashable, float]) -> bool:
    sizes = [math.hypot(*each.values()) for each in (one, other)]
    product = math.fsum(value * other.get(label, 0) for label, value in one.items())
    return product > _ALIKE * sizes[0] * sizes[1] and max(sizes) < 2 * min(sizes)


class Rhythm:
    """Tells a change that has come twice before at regular gaps, as a nightly job does."""

    def __init__(self, saved: Sequence[tuple[int, Sequence[tuple[Hashable, float]]]] = ()) -> None:
        self._earlier = [(int(at), {x: float(d) for x, d in change}) for at, change in saved]

    def is_expected(self, finding: DetectedChange) -> bool:
        largest = sorted(finding.change().items(), key=lambda item: -abs(item[1]))
        change = dict(largest[:_LABELS_IN_SIGNATURE])
        starts = [at for at, other in self._earlier if _are_alike(change, other)]
        self._earlier = [*self._earlier, (finding.began, change)][-_MOST_REMEMBERED:]
        if len(starts) < 2:
            return False
        period = float(np.median(np.diff(starts)))
        # Once it is a habit, neither one that passed unseen nor one out of turn breaks it.
        due = [starts[-1] + period]
        if len(starts) > 2:
            due += [starts[-1] + 2 * period, starts[-2] + period]
        return any(abs(finding.began - at) < _REGULAR * period for at in due)

    def to_state(self) -> list[tuple[int, list[tuple[Hashable, float]]]]:
        return [(at, list(change.items())) for at, change in self._earlier]
