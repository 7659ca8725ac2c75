"""Gives each row the version of its model: by a column, or by sudden changes of the table."""

import math
import zlib
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct, field

from incremental_info._core.base.counting import number_objects
from incremental_info._core.detectors.numbering import SLOTS, find_changes
from incremental_info._core.selection.codes import SLOT_SHIFT
from incremental_info._data.columns import Column, constant, joined, relabelled
from incremental_info._data.types import Array, Integers
from incremental_info._keyed.table import MOST_VERSIONS, POOL
from incremental_info._stream.batch import Evidence, Predictions
from incremental_info._stream.findings import WarningFinding
from incremental_info._stream.samples import CELL, CLUSTER, GROUP, VERSION, Coded, Pairs
from incremental_info._stream.settings import Settings
from incremental_info._stream.timeline import Timeline

# The detectors follow one version, until it has been absent for so many rows.
ROWS_ABSENT = 100
_MOST_FEATURES = 16
# A version counts towards the limit for so many rows at least, so that ids pass it in any window.
_FEWEST_ROWS_HELD = 4000
# A version with fewer rows may be an id.
_FEWEST_IN_A_VERSION = 10
_TOO_MANY = (
    f"there have lately been over {MOST_VERSIONS:,} versions, so new ones are scored together: "
    "check that the column holds no ids, or shorten the window"
)


def _is_recent(then: tuple[int, int], now: tuple[int, int], reach: float) -> bool:
    return then[0] > now[0] - reach or then[1] > now[1] - _FEWEST_ROWS_HELD


class VersionNames(Struct):
    """The versions in the window. Past a limit new ones are pooled, as they may be ids."""

    # The place and the row at which each was last seen, oldest first; and the same for the pool.
    last_seen: dict[Any, tuple[int, int]] = field(default_factory=dict)
    pooled_at: tuple[int, int] | None = None
    # The rows of each.
    sizes: dict[Any, int] = field(default_factory=dict)

    def _admit(self, name: Hashable, mark: tuple[int, int], reach: float, rows: int = 1) -> bool:
        seen = self.last_seen
        if name not in seen and len(seen) >= MOST_VERSIONS:
            oldest = next(iter(seen))
            # Without a window nothing ever leaves, so the limit is for ids alone.
            is_real = reach == math.inf and self.sizes.get(oldest, math.inf) >= _FEWEST_IN_A_VERSION
            if _is_recent(seen[oldest], mark, 0 if is_real else reach):
                return False
            del seen[oldest]
            self.sizes.pop(oldest, None)
        seen.pop(name, None)
        seen[name], self.sizes[name] = mark, self.sizes.get(name, 0) + rows
        return True

    def limited(
        self, versions: Column, places: Integers, rows: Integers, reach: float
    ) -> tuple[Column, list[WarningFinding]]:
        """A version is in the window while its last place is within `reach`."""
        codes, labels = versions
        if len({*self.last_seen, *labels}) <= MOST_VERSIONS and self.pooled_at is None:
            (lasts := np.full(len(labels), -1))[codes] = np.arange(len(codes))
            sizes = np.bincount(codes).tolist()
            for at in np.sort(lasts[lasts >= 0]).tolist():
                mark = int(places[at]), int(rows[at])
                self._admit(labels[codes[at]], mark, reach, sizes[codes[at]])
            return versions, []
        codes, findings = codes.astype(np.int64), []
        marks = zip(places.tolist(), rows.tolist(), strict=True)
        for at, (code, mark) in enumerate(zip(codes.tolist(), marks, strict=True)):
            was_pooling = self.pooled_at is not None
            if not self._admit(labels[code], mark, reach):
                codes[at], self.pooled_at = len(labels), mark
            elif self.pooled_at is not None and not _is_recent(self.pooled_at, mark, reach):
                self.pooled_at = None
            if was_pooling != (self.pooled_at is not None):
                findings.append(WarningFinding(mark[1], "many_versions", self.warning()))
        return relabelled(codes, [*labels, POOL]), findings

    def warning(self) -> str | None:
        return None if self.pooled_at is None else _TOO_MANY


class LeadingVersion(Struct):
    """The version that a detector follows, where several run side by side."""

    # In a tuple; and for how many rows it has been absent.
    version: tuple[Any, ...] = ()
    absent: int = 0

    def takeovers(self, versions: Column) -> list[int]:
        """The places at which another version takes the lead."""
        if tuple(versions.labels) == self.version:
            self.absent = 0
            return []
        return [int(places[0]) for places, is_new in self.turns(versions) if is_new]

    def turns(self, versions: Column) -> Iterator[tuple[Array, bool]]:
        """The places of each lead's own rows, and whether it has just taken over."""
        (codes, labels), done, is_new = versions, 0, False
        while done < len(codes):
            self.version = self.version or (labels[codes[done]],)
            code = labels.index(self.version[0]) if self.version[0] in labels else -1
            own = done + np.flatnonzero(codes[done:] == code)
            marks = np.concatenate([[done - 1 - self.absent], own, [len(codes)]])
            gaps = np.flatnonzero(np.diff(marks) > ROWS_ABSENT + 1)
            yield own[: gaps[0]] if len(gaps) else own, is_new
            if not len(gaps):
                self.absent = len(codes) - 1 - int(marks[-2])
                return
            done, is_new = int(marks[gaps[0]]) + ROWS_ABSENT + 1, True
            self.version, self.absent = (), 0


def _hashes(labels: Sequence[Hashable], salt: int = 0) -> Array:
    """The same in every process."""
    codes, distinct = number_objects([*labels])
    return np.array([zlib.crc32(ascii(x).encode(), salt) for x in distinct], np.uint32)[codes]


class Numbering(Struct):
    """Counts the sudden changes in what the clusters mean. Each begins a version of its own."""

    number: int = 0
    counts: np.ndarray = field(default_factory=lambda: np.zeros(SLOTS, np.int32))
    sums: np.ndarray = field(default_factory=lambda: np.zeros(6))

    def changes(self, sample: Pairs | Coded, rows: Integers) -> list[int]:
        """The rows at which one begins."""
        if isinstance(sample, Pairs):
            labels: Sequence[Any] = sample.cells.labels
            true, pred = (_hashes([pair[side] for pair in labels]) for side in (0, 1))
            return self._changes(true[sample.cells.codes][:, None], pred[sample.cells.codes], rows)
        clusters, found = _hashes(sample.labels[CLUSTER].labels)[sample.kinds], []
        for part, slots in sample.by_features_known(_MOST_FEATURES):
            values = sample.take(part).matrix(slots) % (1 << SLOT_SHIFT) + _hashes(slots, 1)
            found += self._changes(values.astype(np.uint32), clusters[part], rows[part])
        return found

    def _changes(self, values: Array, clusters: Array, rows: Integers) -> list[int]:
        found: list[int] = rows[find_changes(values, clusters, self.counts, self.sums)].tolist()
        self.number += len(found)
        return found

    def versions(self, rows: Integers, changes: list[int]) -> Column:
        """`changes` are the latest that it has found."""
        if not changes:
            return constant(self.number, len(rows))
        numbers = range(self.number - len(changes), self.number + 1)
        return Column(np.searchsorted(changes, rows, "right"), [*numbers])


def named(rows: Predictions, settings: Settings) -> Predictions:
    """With the versions that their column names, if there is one."""
    column = settings.model_version
    return rows._replace(versions=rows.side_labels[column]) if column else rows


class Versions(Struct):
    """The named versions, and the inferred ones."""

    names: VersionNames = field(default_factory=VersionNames)
    numbering: Numbering = field(default_factory=Numbering)

    def limit(
        self, rows: Predictions, is_predicted: Array, timeline: Timeline, settings: Settings
    ) -> tuple[Predictions, list[WarningFinding]]:
        """Before the join, where a version waits with its prediction. Other rows have none."""
        if not (column := settings.model_version):
            return rows, []
        places, numbers, span = np.flatnonzero(is_predicted), rows.stamps.rows, settings.span
        marks = (timeline.clocks if settings.period else numbers)[places]
        own = rows.side_labels[column].take(places)
        own, findings = self.names.limited(
            own, marks, numbers[places], span.reach if span else math.inf
        )
        if len(places) < len(numbers):
            (codes := np.full(len(numbers), -1))[places] = own.codes
            own = relabelled(codes, [*own.labels, None])
        return rows._replace(side_labels={**rows.side_labels, column: own}), findings

    def judge(self, scored: Predictions, settings: Settings) -> tuple[Predictions, Evidence[Pairs]]:
        """The scored rows with their versions, and as evidence on the model."""
        rows, changes = (scored := named(scored, settings)).with_weight(), []
        true = rows.true if settings.labelled else constant(None, len(rows.predicted_at))
        pairs = Pairs({CELL: joined([true, rows.pred])}, {"predicted_at": rows.predicted_at})
        if settings.labelled and not settings.model_version:
            changes = self.numbering.changes(pairs, rows.stamps.rows)
            scored = scored._replace(versions=self.numbering.versions(scored.stamps.rows, changes))
            rows = scored.with_weight()
        groups = rows.side_labels[settings.by] if settings.by else None
        return scored, Evidence(
            pairs.with_labels({VERSION: rows.versions, GROUP: groups}), rows.stamps, changes
        )

    def warning(self) -> str | None:
        return self.names.warning()
