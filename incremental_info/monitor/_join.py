"""Pairs predictions with labels that arrive at another time."""

from collections import OrderedDict
from collections.abc import Hashable

import numpy as np

from incremental_info._data.columns import Column, as_column
from incremental_info._data.types import Integers, State
from incremental_info.monitor._timeline import Stamps


class Join:
    """Whichever half comes first waits. Of two like halves with one id, the later counts."""

    def __init__(self, timeout: int, most_pending: int) -> None:
        self._timeout, self._most_pending = timeout, most_pending
        # By id, oldest first: the true label, the prediction, its weight, the deadline, the row.
        self._pending: OrderedDict[Hashable, tuple[Hashable, Hashable, float, int, int]]
        self._pending = OrderedDict()
        self._unmatched = self._duplicates = 0

    def expire(self, clock: int) -> None:
        pending = self._pending
        while pending and (
            len(pending) > self._most_pending or next(iter(pending.values()))[3] < clock
        ):
            pending.popitem(last=False)
            self._unmatched += 1

    def pair(
        self, labels: list[Column], ids: Column, stamps: Stamps, clocks: Integers
    ) -> tuple[list[Column], Stamps, Integers]:
        """The pairs that these rows complete, their stamps, and the rows of their predictions.

        A pair is stamped as its later half is, but has the weight of its prediction.
        """
        pending, places, pairs = self._pending, [], []
        columns = *(each.listed() for each in (*labels, ids)), stamps.all_weights().tolist()
        halves = zip(*columns, clocks.tolist(), stamps.rows.tolist(), strict=True)
        for place, (true, pred, key, weight, clock, row) in enumerate(halves):
            other = None if key is None else pending.pop(key, None)
            if other and other[3] < clock:
                self._unmatched += 1
            elif other and true is None and other[0] is not None:
                true = other[0]
            elif other and pred is None and other[1] is not None:
                _, pred, weight, _, row = other
            elif other:
                self._duplicates += 1
            if true is None or pred is None:
                pending[key] = true, pred, weight, clock + self._timeout, row
                if len(pending) > self._most_pending:
                    self.expire(clock)
            else:
                places.append(place)
                pairs.append((true, pred, weight, row))
        trues, preds, weights, rows = zip(*pairs, strict=True) if pairs else ((), (), (), ())
        stamps = stamps.take(np.array(places, np.int64))._replace(weights=np.array(weights))
        return [as_column(trues), as_column(preds)], stamps, np.array(rows, np.int64)

    def postpone(self, span: int) -> None:
        for key, (true, pred, weight, deadline, row) in self._pending.items() if span else ():
            self._pending[key] = true, pred, weight, deadline + span, row

    def counts(self) -> dict[str, int]:
        return {
            "pending": len(self._pending),
            "unmatched": self._unmatched,
            "duplicates": self._duplicates,
        }

    def state(self) -> State:
        return {**self.counts(), "pending": list(self._pending.items())}

    def restore(self, state: State) -> None:
        self._pending = OrderedDict(
            (key, (true, pred, float(weight), int(deadline), int(row)))
            for key, (true, pred, weight, deadline, row) in state["pending"]
        )
        self._unmatched, self._duplicates = int(state["unmatched"]), int(state["duplicates"])
