"""Two columns as one, over bins so coarse that each pair of them gets enough rows."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Self

import numpy as np

from incremental_info._data.columns import Column, relabelled
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.types import State
from incremental_info._profiling.binner import Binner
from incremental_info._reports.text import printable
from incremental_info._tables import Contingency

COARSE_BINS = 4
_MOST_LABELS = 8
_OTHERS = "(others)"


def relation_name(columns: Sequence[str]) -> str:
    return " ~ ".join(columns)


def _commonest_first(item: tuple[Hashable, float]) -> tuple[float, str]:
    return -item[1], str(item[0])


class JointBinner:
    """Each side keeps its commonest labels, and pools the rest."""

    def __init__(self, binners: Sequence[Binner], kept: Sequence[Sequence[Hashable]]) -> None:
        self._binners, self._kept = binners, kept
        self._places = [{label: place for place, label in enumerate(each)} for each in kept]
        first, second = ([*map(printable, each), _OTHERS] for each in kept)
        self._names = [relation_name([one, other]) for one in first for other in second]
        self._width = len(second)

    @classmethod
    def of(cls, binners: Sequence[Binner], counts: Sequence[Mapping[Hashable, float]]) -> Self:
        ranked = ([x for x, _ in sorted(each.items(), key=_commonest_first)] for each in counts)
        return cls(binners, [[*dict.fromkeys([*each[:_MOST_LABELS], None])] for each in ranked])

    def column(self, *values: MixedColumn) -> Column:
        sides = []
        for binner, places, own in zip(self._binners, self._places, values, strict=True):
            codes, labels = binner.column(own)
            sides.append(np.array([places.get(x, len(places)) for x in labels], np.int64)[codes])
        return relabelled(sides[0] * self._width + sides[1], list(self._names))

    def mutual_info(self, counts: Mapping[Hashable, float], base: float) -> float:
        weights, table = np.array([counts.get(name, 0) for name in self._names]), Contingency()
        weights = np.where(weights > 1e-18 * weights.max(), weights / weights.max(), 0)
        table.update_many(*np.divmod(np.arange(len(weights)), self._width), weights)
        return table.score("mutual_info", base=base)

    def to_state(self) -> State:
        return {"sides": [binner.to_state() for binner in self._binners], "kept": self._kept}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls([Binner.from_state(each) for each in state["sides"]], state["kept"])
