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
    """The window's counts, and the chart of their share."""

    counts: Counts
    test: ShareTest = field(default_factory=ShareTest)


class Unassigned(Part[UnassignedState]):
    """Each row counts once, whatever it weighs."""

    name = "unassigned"

    def _start(self) -> None:
        self.state = UnassignedState(Counts(self.settings.window))

    def curves(self) -> Iterable[Curve]:
        return [UNASSIGNED]

    def add(self, batch: Batch) -> Iterable[Finding]:
        stamps, is_unassigned = batch.assignments
        labels = Column(is_unassigned.view(np.uint8), (False, True))
        batch.timeline.feed(self.state.counts, [labels], stamps, {UNASSIGNED: _READER})
        for row, rise in self.state.test.add(np.flatnonzero(is_unassigned), stamps.rows):
            details = rise and Details(
                "The share of rows without a cluster rose",
                rise.began,
                rise.began,
                f"{percent(rise.share)} of the rows get none, up from {percent(rise.baseline)}",
            )
            yield ConcernFinding(row, "unassigned", None, details)

    def _tables(self) -> Iterable[Counts]:
        return [self.state.counts]

    def reset(self, row: int) -> Iterable[Finding]:
        self.state.test.reset()
        return [ConcernFinding(row, "unassigned", None, None)]

    def counts(self) -> dict[str, Any]:
        counts = self.state.counts
        return {UNASSIGNED.text: _READER(counts) if counts.total else None}
