"""The clusters that are new: how many, and whether the model is making far more than usual."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from msgspec import Struct, field

from incremental_info._data.columns import Column
from incremental_info._data.types import Integers
from incremental_info._reports.text import percent
from incremental_info._stream.findings import ConcernFinding, Details, Finding, GrowthFinding
from incremental_info._stream.judging.shares import BLOCK_ROWS, ShareTest

# Past this many clusters, the half that was seen first is forgotten.
_MOST_KNOWN = 200_000
# In this many first blocks, all clusters are new.
_FIRST_BLOCKS = 4
# A model keeps making clusters if the first number of its latest blocks had a birth.
_BLOCKS_WITH_BIRTHS, _LATEST_BLOCKS = 3, 80
SUBJECT = "new_clusters"


class Births(Struct):
    """Remembers the clusters seen so far, and charts the share of rows that start a new one."""

    known: dict[Any, None] = field(default_factory=dict)
    # Where each birth that the window may hold stands: in rows with a prediction, or in time.
    places: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    # Those that are no longer among them.
    earlier: int = 0
    rows: int = 0
    flood: ShareTest = field(default_factory=ShareTest)
    # The numbers of the latest blocks that had a birth.
    birth_blocks: list[int] = field(default_factory=list)
    is_growing: bool = False

    def _first_seen(self, pred: Column) -> Integers:
        """The places of the rows whose cluster is new."""
        is_new = np.array([label not in self.known for label in pred.labels], bool)
        if not is_new.any():
            return np.empty(0, np.int64)
        firsts = np.full(len(is_new), length := len(pred.codes))
        np.minimum.at(firsts, pred.codes, np.arange(length))
        places = np.sort(firsts[is_new & (firsts < length)])
        self.known |= dict.fromkeys(pred.take(places).listed())
        if len(self.known) > _MOST_KNOWN:
            self.known = dict.fromkeys(islice(self.known, len(self.known) - _MOST_KNOWN // 2, None))
        return places

    def _growth(self, born: Integers, rows: Integers) -> Iterator[GrowthFinding]:
        before = self.rows - len(rows)
        blocks = np.unique(np.append(self.birth_blocks, (before + born) // BLOCK_ROWS).astype(int))
        blocks = blocks[blocks >= _FIRST_BLOCKS]
        self.birth_blocks = blocks[-_LATEST_BLOCKS - 1 :].tolist()
        ended = np.arange(before // BLOCK_ROWS, self.rows // BLOCK_ROWS)
        counts = np.diff(blocks.searchsorted([ended - _LATEST_BLOCKS, ended], "right"), axis=0)[0]
        are_growing = counts >= _BLOCKS_WITH_BIRTHS
        for block in ended[np.diff(are_growing, prepend=self.is_growing)].tolist():
            self.is_growing = not self.is_growing
            yield GrowthFinding(int(rows[(block + 1) * BLOCK_ROWS - before - 1]), self.is_growing)

    def add(self, pred: Column, rows: Integers, clocks: Integers | None) -> list[Finding]:
        """`clocks` are given where the window goes by time."""
        born, before, findings = self._first_seen(pred), self.rows, list[Finding]()
        self.places = np.append(self.places, before + born + 1 if clocks is None else clocks[born])
        self.rows += len(rows)
        for row, rise in self.flood.add(born, rows):
            details = rise and Details(
                "The model began to make many new clusters",
                rise.began,
                rise.began,
                f"{percent(rise.share)} of the rows start one, up from {percent(rise.baseline)}",
            )
            findings.append(ConcernFinding(row, "changed", SUBJECT, details))
        findings += self._growth(born, rows) if len(born) or self.birth_blocks else ()
        return findings

    def within(self, length: float | None, places: Integers) -> Integers:
        """How many there are in a window of that length which ends at each place."""
        so_far = self.places.searchsorted(places, "right")
        return (
            so_far + self.earlier
            if length is None
            else so_far - self.places.searchsorted(places - length, "right")
        )

    def trim(self, horizon: float) -> None:
        gone = int(self.places.searchsorted(horizon, "right"))
        self.places, self.earlier = self.places[gone:], self.earlier + gone

    def reset(self, row: int) -> list[Finding]:
        self.flood.reset()
        return [ConcernFinding(row, "changed", SUBJECT, None)]
