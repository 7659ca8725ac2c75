"""Merges partitions by time. Read as they are fetched, one would run hours ahead of the others."""

import time
from typing import Generic, TypeVar

import numpy as np
from scipy.ndimage import median_filter

from incremental_info._data.types import Integers

Item = TypeVar("Item")

_MOST_WAITING = 50_000
# A partition that is behind, yet gives nothing for this long, stops holding up the others.
_PATIENCE_SECONDS = 10


class _Partition(Generic[Item]):
    def __init__(self) -> None:
        self.items: list[Item] = []
        self.keys: Integers = np.empty(0, np.int64)
        self.at_end = False
        self.heard_at = time.monotonic()


class TimeMerge(Generic[Item]):
    """Keeps each partition's own order, so what has been let out is a prefix of each."""

    def __init__(self) -> None:
        self._partitions: dict[int, _Partition[Item]] = {}

    def open(self, number: int) -> None:
        self._partitions[number] = _Partition()

    def add(self, number: int, items: list[Item], times: Integers) -> None:
        partition = self._partitions[number]
        if len(times) > 2:
            # The median of three, so that a lone wrong time neither holds back nor lets out.
            times = median_filter(times, 3, mode="mirror")
        partition.items += items
        partition.keys = np.maximum.accumulate(np.append(partition.keys, times))
        partition.heard_at = time.monotonic()

    def mark_end(self, number: int, at_end: bool) -> None:
        self._partitions[number].at_end = at_end

    def holds(self, number: int) -> bool:
        return number in self._partitions and bool(self._partitions[number].items)

    def is_caught_up(self) -> bool:
        return all(each.at_end and not each.items for each in self._partitions.values())

    def crowded(self) -> set[int]:
        return {n for n, each in self._partitions.items() if len(each.items) > _MOST_WAITING}

    def take(self) -> list[Item]:
        """The items that nothing still to be fetched can precede."""
        horizon, now = np.iinfo(np.int64).max, time.monotonic()
        for each in self._partitions.values():
            if not each.at_end and each.items:
                horizon, each.heard_at = min(horizon, int(each.keys[-1])), now
            elif not each.at_end and now < each.heard_at + _PATIENCE_SECONDS:
                return []
        items: list[Item] = []
        keys = [np.empty(0, np.int64)]
        for each in self._partitions.values():
            count = int(np.searchsorted(each.keys, horizon, "right"))
            items += each.items[:count]
            keys.append(each.keys[:count])
            each.items, each.keys = each.items[count:], each.keys[count:]
        return [items[place] for place in np.argsort(np.concatenate(keys), kind="stable").tolist()]
