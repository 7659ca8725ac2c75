"""The share of rows that get no cluster: their prediction is missing, or is the noise label."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec import Struct, field

from incremental_info._core.tables.readers import OrNan, ShareOf
from incremental_info._data.columns import Column
from incremental_info._reports.text import percent
from incremental_info._stream.batch import Batch
from incremental_info._stream.curve import UNASSIGNED, Curve
from incremental_info._stream.findings import ConcernFinding, Details, Finding
from incremental_info._stream.judging.shares import ShareTest
from incremental_info._stream.parts.part import Part
from incremental_info._tables import Counts

_READER = OrNan(ShareOf(True))


class UnassignedState(Struct):
    counts: Counts
    test: ShareTest = field(default_factory=ShareTest)


class Unassigned(Part[UnassignedState]):
    """Each row counts once, whatever it weighs."""

    name = "unassigned"

    def _start(self) -> None:
        self.memory = UnassignedState(Counts(self.settings.window))

    def curves(self) -> Iterable[Curve]:
        return [UNASSIGNED]

    def add(self, batch: Batch) -> Iterable[Finding]:
        stamps, is_unassigned = batch.assignments
        labels = Column(is_unassigned.view(np.uint8), (False, True))
        batch.timeline.feed(self.memory.counts, [labels], stamps, {UNASSIGNED: _READER})
        for row, rise in self.memory.test.add(np.flatnonzero(is_unassigned), stamps.rows):
            details = rise and Details(
                "More rows began to get no cluster",
                rise.began,
                rise.began,
                f"{percent(rise.share)} of the rows have none, up from {percent(rise.baseline)}",
            )
            yield ConcernFinding(row, "unassigned", None, details)

    def _tables(self) -> Iterable[Counts]:
        return [self.memory.counts]

    def reset(self, row: int) -> Iterable[Finding]:
        self.memory.test.reset()
        return [ConcernFinding(row, "unassigned", None, None)]

    def counts(self) -> dict[str, Any]:
        counts = self.memory.counts
        return {UNASSIGNED.text: _READER(counts) if counts.total else None}
