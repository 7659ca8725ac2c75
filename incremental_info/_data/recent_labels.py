"""The latest labels of a stream, each with a number, in bounded memory."""

from collections import deque
from collections.abc import Hashable

import numpy as np

from incremental_info._data.columns import Column, relabelled
from incremental_info._data.types import Integers, State


class RecentLabels:
    def __init__(self, most: int) -> None:
        self._most = most
        self._parts: deque[tuple[Column, Integers]] = deque()
        self._length = 0

    def add(self, labels: Column, numbers: Integers | None = None) -> None:
        codes, names = labels.take(slice(-self._most, None))
        numbers = np.zeros(len(codes), np.int64) if numbers is None else numbers[-self._most :]
        self._parts.append((Column(codes.astype(np.int32), names), numbers.copy()))
        self._length += len(codes)
        while self._length - len(self._parts[0][1]) >= self._most:
            self._length -= len(self._parts.popleft()[1])

    def contents(self) -> tuple[Column, Integers]:
        """The codes number the labels in the order in which they first occur."""
        labels: list[Hashable] = []
        codes, numbers = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for column, own in self._parts:
            codes.append(column.codes + len(labels))
            numbers.append(own)
            labels += column.labels
        column = relabelled(np.concatenate(codes)[-self._most :], labels)
        used, firsts, places = np.unique(column.codes, return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        column = Column(np.argsort(order)[places], Column(used[order], column.labels).listed())
        self._parts = deque([(column, np.concatenate(numbers)[-self._most :])])
        self._length = len(places)
        return self._parts[0]

    def state(self) -> State:
        (codes, labels), numbers = self.contents()
        packed = codes.astype("<u4").tobytes(), numbers.astype("<i8").tobytes()
        return {"labels": list(labels), "codes": packed[0], "numbers": packed[1]}

    def restore(self, state: State) -> None:
        codes, numbers = (
            np.frombuffer(state["codes"], "<u4"),
            np.frombuffer(state["numbers"], "<i8"),
        )
        if len(codes) != len(numbers) or (codes >= len(state["labels"])).any():
            raise ValueError("a code without a label")
        self.add(relabelled(codes.astype(np.int64), list(state["labels"])), numbers)
