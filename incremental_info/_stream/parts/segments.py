"""The scores of each group of a stream."""

import logging
from collections.abc import Hashable, Iterable
from typing import Any, cast

import numpy as np
from msgspec import Struct, field

from incremental_info._core.tables.readers import SampleCount
from incremental_info._data.columns import Column
from incremental_info._data.rows import no_labels
from incremental_info._data.samples import Samples
from incremental_info._groups import Grouped
from incremental_info._keyed.table import KeyedTable
from incremental_info._measures.fit import against_other_groups, paired
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._reports.text import plain_key, printable
from incremental_info._stream.batch import Batch, Predictions
from incremental_info._stream.curve import FEATURES, GROUPS, Curve, Gauge
from incremental_info._stream.findings import ConcernFinding, Finding
from incremental_info._stream.losses import group_losses, losses_of_cube
from incremental_info._stream.parts.part import Part
from incremental_info._stream.samples import GROUP, VERSION
from incremental_info._stream.settings import Settings
from incremental_info._windows import Sliding

MOST_GROUPS = 10_000
_POOL = ("(other groups)",)
# Prometheus gets the first groups, the broken ones, and any with this share of all rows so far.
_FIRST_EXPORTED, _SHARE_EXPORTED, _FEWEST_EXPORTED = 200, 0.005, 1000
_LOG = logging.getLogger("incremental_info.monitor")


class GroupActivity(Struct, array_like=True):
    """When a group was first and last seen."""

    first_row: int
    last_row: int
    last_time: float | None
    rows: int


class SegmentState(Struct):
    """The table and the activity of each group."""

    groups: KeyedTable
    seen: dict[Any, GroupActivity] = field(default_factory=dict)
    # The group of each failing slice that has one, as the snapshot names it.
    failing: dict[str, Any] = field(default_factory=dict)


class Segments(Part[SegmentState]):
    """Past a limit, new groups are pooled, so that a column of ids cannot exhaust memory."""

    name = "segments"

    def _start(self) -> None:
        window, has_versions = self.settings.window, bool(self.settings.model_version)
        groups = KeyedTable.empty(window, has_groups=True, has_versions=has_versions)
        self._adopt(SegmentState(groups), self.settings)
        self._has_told = False

    def _adopt(self, saved: SegmentState, then: Settings) -> None:
        if then.by == self.settings.by:
            self.state = saved
            self._keys._most_groups, self._keys._pool = MOST_GROUPS, _POOL
            if not (self.settings.labelled or self.settings.has_the_features_of(then)):
                saved.failing = {}

    @property
    def _keys(self) -> Grouped:
        return cast(Grouped, self.state.groups.storage)

    def _note(self, batch: Batch, rows: Predictions, keys: Column) -> None:
        timeline, seen = batch.timeline, self.state.seen
        counts, (firsts, lasts) = np.bincount(keys.codes), np.zeros((2, len(keys.labels)), np.int64)
        lasts[keys.codes], firsts[keys.codes[::-1]] = rows.stamps.rows, rows.stamps.rows[::-1]
        used = np.flatnonzero(counts)
        times = (timeline.clocks[lasts[used] - timeline.rows_before - 1] - timeline.shift) / 1e6
        columns = (
            Column(used, keys.labels).listed(),
            *(x[used].tolist() for x in (firsts, lasts, counts)),
        )
        for key, first, last, count, time in zip(*columns, times.tolist(), strict=True):
            each = seen.get(key) or seen.setdefault(key, GroupActivity(first, 0, None, 0))
            each.last_row, each.rows = last, each.rows + count
            each.last_time = time if timeline.has_times else None
        if len(seen) > 2 * MOST_GROUPS:
            self.state.seen = {key: seen[key] for key in self._keys if key in seen}

    def add(self, batch: Batch) -> Iterable[Finding]:
        settings, rows, groups = self.settings, batch.scored, self.state.groups
        if not (by := settings.by):
            return ()
        true = rows.true if settings.labelled else no_labels(len(rows.predicted_at))
        variables = groups.variables(true, rows.pred, rows.versions, rows.side_labels[by])
        groups.add(Samples(variables, rows.stamps.weights, rows.stamps.times))
        self._note(batch, rows := rows.with_weight(), rows.side_labels[by])
        if not self._has_told and _POOL in self._keys:
            self._has_told = True
            text = "Note: %r has over %s groups, so the rest are pooled as %s."
            _LOG.warning(text, printable(by), f"{MOST_GROUPS:,}", _POOL[0])
        for each in batch.found:
            if isinstance(each, ConcernFinding) and each.kind == "segment" and each.subject:
                self.state.failing.pop(each.subject, None)
                for group in each.details.segment if each.details else ():
                    self.state.failing[each.subject] = group
        return ()

    def _tables(self) -> Iterable[KeyedTable]:
        return [self.state.groups]

    def reset(self, row: int) -> Iterable[Finding]:
        self.state.failing = {}
        return ()

    def _feature_amis(self) -> dict[Hashable, float | None]:
        if not (rows := self._inputs.window(of_groups=True)):
            return {}
        codes, labels = rows.column(GROUP)
        means = rows.amis_of_parts(codes).tolist()
        return {
            labels[x]: None if np.isnan(means[x]) else means[x] for x in np.unique(codes).tolist()
        }

    def _rows(self) -> dict[Hashable, float]:
        """Behind each group's scores, whatever they weigh."""
        found, span = self.state.groups.read_each(SampleCount()), self.settings.span
        if isinstance(self.settings.window, Sliding):
            return found
        most = span.length / np.log(2) if span and not span.timed else np.inf
        seen = self.state.seen
        return {x: min(seen[x].rows, most) if x in seen else found[x] for x in found}

    def _losses(self, rows: dict[Hashable, float]) -> dict[Hashable, float]:
        if self.settings.labelled:
            return losses_of_cube(self.state.groups.cube(), rows)
        if not (own := self._inputs.window(of_groups=True)):
            return {}
        kinds, ones = paired(own.column(VERSION).codes, own.kinds), np.ones(len(own))
        found = against_other_groups(own.fits(), kinds, own.column(GROUP).codes, ones)
        return group_losses(own.column(GROUP), found, ones, own.column(GROUP).counts())

    def read(self, board: Scoreboard) -> list[dict[str, Any]]:
        """Worst first."""
        seen, rows, amis, found = self.state.seen, self._rows(), self._feature_amis(), []
        losses, firsts = self._losses(rows), sorted(x.first_row for x in seen.values())
        failing = set(map(repr, self.state.failing.values()))
        last_exported = max(firsts[:_FIRST_EXPORTED], default=0)
        large = max(_FEWEST_EXPORTED, _SHARE_EXPORTED * sum(x.rows for x in seen.values()))
        for number, (key, (total, scores)) in enumerate(
            self.state.groups.group_scores(board).items()
        ):
            own = seen.get(key)
            is_exported = (
                own.first_row <= last_exported or own.rows >= large
                if own
                else key == _POOL or number < _FIRST_EXPORTED
            )
            found.append(
                {
                    "group": _POOL[0] if key == _POOL else plain_key(key),
                    "total": total,
                    "scores": dict(scores)
                    | ({FEATURES.text: amis.get(key)} if self.settings.features else {}),
                    "loss": losses.get(key),
                    "rows": round(rows[key]),
                    "last_row": own and own.last_row,
                    "last_time": own and own.last_time,
                    "exported": is_exported or repr(plain_key(key)) in failing,
                }
            )
        return sorted(
            found, key=lambda x: (-(x["loss"] or 0), board.badness(x["scores"]), repr(x["group"]))
        )

    def gauge(self, curve: Curve) -> Gauge | None:
        if curve.owners != "group":
            return {(): (len(self._keys), 0)} if curve == GROUPS else None
        name, rows, settings = curve.quantity, self._rows(), self.settings
        values: Any
        if name == "loss":
            values = self._losses(rows)
        elif name == FEATURES.text:
            values = self._feature_amis()
        else:
            board = Scoreboard(
                [] if name == "weight" else [name], settings.options, None, lenient=True
            )
            found = self.state.groups.group_scores(board).items()
            values = {key: scores.get(name, total) for key, (total, scores) in found}
        return {(key,): (value, rows.get(key, 0)) for key, value in values.items()}

    def summary(self) -> dict[str, Any]:
        return {"groups": self.read(self.settings.board) if self.settings.by else []}
