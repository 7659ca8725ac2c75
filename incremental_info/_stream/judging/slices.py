"""Whether a segment, a class, or a class within a segment is failing.

The charts are in `_core/detectors/slices.pyx`. This module names them, and keeps them bounded.
"""

from collections.abc import Hashable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import Struct, field

from incremental_info._core.detectors.slices import CHART, FORGOTTEN_AFTER, SliceCharts, block_ends
from incremental_info._data.columns import Column, joined
from incremental_info._data.types import Array, Integers
from incremental_info._reports.text import plain_key
from incremental_info._stream.findings import ConcernFinding, Details
from incremental_info._stream.judging.blocks import Blocks
from incremental_info._stream.samples import GROUP, VERSION, Pairs, Sample
from incremental_info._stream.versions import LeadingVersion

# The share of its expected PMI that may be lacking in a class within a segment, in a segment, and
# in a class. Without labels it is larger, as a healthy segment may hold only the rarer sort of rows
# of its clusters.
_TOLERANCES = {True: (0.4, 0.27, 0.4), False: (0.0, 0.7, 0.0)}
_FEWEST_TO_PRUNE = 10_000

# A slice is its segment and its class, each in a tuple that is empty for "all".
Slice = tuple[tuple[Hashable, ...], tuple[Hashable, ...]]


def _finding(row: int, key: Slice, starts: tuple[int, int] | None) -> ConcernFinding:
    segment, label = ([plain_key(each) for each in side] for side in key)
    details = starts and Details("", *starts, segment=segment, label=label)
    return ConcernFinding(row, "segment", repr(key), details)


class SliceTests(Struct):
    """Runs a CUSUM chart for each slice, and turns its signals into concerns."""

    numbers: dict[Any, int] = field(default_factory=dict)
    table: np.ndarray = field(default_factory=lambda: np.zeros((0, CHART.itemsize // 8)))
    size_when_pruned: int = 0
    # The stream's latest samples that are in no block yet.
    open_samples: int = 0
    lead: LeadingVersion = field(default_factory=LeadingVersion)

    @property
    def _charts(self) -> Array:
        return self.table.view(CHART)[:, 0]

    def _layout(self, parts: Column, *, has_segments: bool, has_labels: bool) -> Integers:
        """`parts` are triples of a version, a segment and a class."""
        numbers, kinds, layout = self.numbers, dict[Hashable, int](), []
        for version, segment, label in parts.labels:
            slices = ((segment,), (label,)), ((segment,), ()), ((), (label,))
            are_used = has_segments and has_labels, has_segments, has_labels
            charts = (
                numbers.setdefault(key, len(numbers)) if is_used else -1
                for key, is_used in zip(slices, are_used, strict=True)
            )
            layout.append([kinds.setdefault((version, label), len(kinds)), *charts])
        if len(numbers) > len(self.table):
            self.table = np.pad(self.table, [(0, len(numbers) - len(self.table)), (0, 0)])
        return np.array(layout, np.int64)

    def _restart_classes(self) -> None:
        """A new version has other strengths. A class that has begun to fail must still recover."""
        numbers = np.array([at for (segment, _), at in self.numbers.items() if not segment], int)
        self.table[numbers[self._charts["total"][numbers] == 0]] = 0

    def _prune(self, samples: int) -> None:
        """The charts that are removed have been forgotten, so no result depends on when this is."""
        if len(self.numbers) > max(_FEWEST_TO_PRUNE, 2 * self.size_when_pruned):
            is_kept = samples - self._charts["last_seen"] < FORGOTTEN_AFTER
            is_kept |= self._charts["accepted"] > 0
            kept = [key for key, number in self.numbers.items() if is_kept[number]]
            self.numbers, self.table = {x: at for at, x in enumerate(kept)}, self.table[is_kept]
            self.size_when_pruned = len(kept)

    def _signals(self, rows: Sample, ends: Integers, before: int) -> list[tuple[int, int, int]]:
        has_labels, versions = isinstance(rows, Pairs), rows.column(VERSION)
        parts = joined([versions, rows.column(GROUP), rows.kind_column()])
        layout = self._layout(parts, has_segments=GROUP in rows.labels, has_labels=has_labels)
        charts = SliceCharts(self._charts, layout, _TOLERANCES[has_labels])
        takeovers = self.lead.takeovers(versions)
        restarts = sorted({int(ends.searchsorted(place, "right")) + 1 for place in takeovers})
        pmi = rows.pointwise_information(ends)
        for number, (first, last) in enumerate(pairwise([0, *restarts, len(ends)])):
            start = int(ends[first - 1]) if first else 0
            charts.add(ends[first:last], parts.codes, pmi, start, before)
            if number < len(restarts):
                self._restart_classes()
        return charts.signals

    def add(self, stream: Blocks, new_rows: Integers) -> Iterator[ConcernFinding]:
        """`new_rows` are the rows at which the stream's newest samples were scored."""
        self.open_samples += len(new_rows)
        rows = stream.latest(self.open_samples, stream.samples)
        if not len(ends := block_ends(np.ascontiguousarray(rows.kinds, np.int64))):
            return
        before, self.open_samples = stream.samples - len(rows), len(rows) - int(ends[-1])
        signals = self._signals(rows.take(slice(ends[-1])), ends, before)
        keys = list(self.numbers) if signals else []
        for end, number, began in sorted(signals, key=lambda x: (x[0], repr(keys[x[1]]))):
            row = int(new_rows[end - 1 - stream.samples])
            yield _finding(row, keys[number], None if began < 0 else stream.start_of(began, end))
        self._prune(before + int(ends[-1]))

    def reset(self, row: int) -> list[ConcernFinding]:
        """Accept the shortfall that each failing slice has now."""
        charts, keys = self._charts, list(self.numbers)
        failing = np.flatnonzero(charts["is_failing"])
        charts["accepted"][failing] = charts["shortfall"][failing].clip(0)
        charts["total"] = charts["is_failing"] = self.open_samples = 0
        self._restart_classes()
        return [_finding(row, key, None) for key in sorted((keys[x] for x in failing), key=repr)]
