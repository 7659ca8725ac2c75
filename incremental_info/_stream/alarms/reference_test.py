"""A scheduled G-test of a column's window against its reference.

The statistic is the Jensen-Shannon divergence, which is G on another scale. Its mean under the null
hypothesis is exact for rare labels too, and its limit is widened by the column's overdispersion.
A sudden change is found sooner by the column's detector. This test finds a gradual one, and one
that came while the detector was still learning, and it says for how long the column has drifted.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from scipy.special import chdtri

from incremental_info._data.types import Floats, Integers
from incremental_info._profiling.binner import in_plain_words
from incremental_info._profiling.chance import js_by_chance, js_of
from incremental_info._profiling.comparing import moved_most, side_by_side
from incremental_info._reports.text import percent, printable
from incremental_info._stream.alarms.detector import AlarmDetector
from incremental_info._stream.findings import AlarmFinding, ConcernFinding, Details, Finding

# The divergence is read every this many rows. One that is not small is tested at once, and then at
# intervals that double up to the second number while nothing comes of it.
READ_EVERY, _LONGEST_WAIT = 200, 6400
# The smallest divergence that matters, in nats. A drift ends at this share of its limit.
_LEAST, _SHARE_TO_END = 0.01, 0.5
_FEWEST_ROWS = 100
# The test's level, and the multiple of the divergence that overdispersion gives which is tolerated:
# without an alarm that supports the drift, and with one.
_LEVEL, _TIMES_OVERDISPERSION = {False: 1e-6, True: 1e-3}, {False: 10, True: 4}
_MOST_ALARMS = 20


class DivergenceReadings(NamedTuple):
    """At some rows of a batch: the window's divergence from the reference, and its samples."""

    rows: Integers
    nats: Floats
    samples: Floats

    def after(self, count: int) -> "DivergenceReadings":
        return DivergenceReadings(self.rows[count:], self.nats[count:], self.samples[count:])


_NO_TRACK = DivergenceReadings(np.empty(0, np.int64), np.empty(0), np.empty(0))


class ReferenceTestState(Struct):
    """Whether the column has drifted, and when it is next tested."""

    details: Details | None = None
    # The last row at which it was near the reference.
    last_near: int = 0
    # If it has been far since then: the row from which that can no longer be due to a burst.
    lasting_from: int = 0
    # The row and the start of each recent alarm.
    alarms: list[tuple[int, int]] = field(default_factory=list)
    # The divergence that chance gave at the last test.
    by_chance: float = 0.0
    due: int = 0
    wait: int = READ_EVERY


def _what_moved(
    details: Details,
    counts: Mapping[Hashable, int],
    reference: Mapping[Hashable, int],
    *,
    of_clusters: bool,
) -> Details:
    most = moved_most(counts, reference)[0]
    unseen = sum(n for label, n in counts.items() if label not in reference) / sum(counts.values())
    direction = "up" if most["share"] > most["reference_share"] else "down"
    now, before = percent(most["share"]), f"{direction} from {percent(most['reference_share'])}"
    if of_clusters:
        details.headline = "Cluster sizes shifted"
    if unseen - most["share"] > 0.5:
        details.evidence = f"{percent(unseen)} of its values are not in the reference"
    elif of_clusters:
        details.cluster, details.evidence = [most["label"]], f"gets {now} of the rows, {before}"
    else:
        details.evidence = f"{now} of its values are {in_plain_words(most['label'])}, {before}"
    return details


class ReferenceTest:
    """Tests one column at the rows where its divergence calls for that."""

    def __init__(self, column: str, state: ReferenceTestState, detector: AlarmDetector) -> None:
        self._column, self.state, self._detector = column, state, detector
        self._track = _NO_TRACK

    def begin(self, track: DivergenceReadings | None) -> None:
        self._track = track or _NO_TRACK

    def pass_over(self, row: int) -> None:
        """The readings before this row, none of which called for a test."""
        rows, nats, _ = self._track
        end = rows.searchsorted(row)
        if len(near := rows[:end][nats[:end] <= self.state.by_chance + _LEAST]):
            self.state.last_near, self.state.wait = int(near[-1]), READ_EVERY
        self._track = self._track.after(int(end))

    def hear(self, findings: Iterable[AlarmFinding]) -> None:
        state = self.state
        for row, _, alarm in (each for each in findings if each.stage == "raised"):
            self.pass_over(row)
            state.alarms = [*state.alarms, (row, alarm.began)][-_MOST_ALARMS:]
            state.due, state.wait = 0, READ_EVERY

    def next_row(self) -> int | None:
        """The row of the first reading that calls for a test."""
        (rows, nats, _), has_drifted = self._track, bool(self.state.details)
        least = self.state.by_chance + _LEAST * (_SHARE_TO_END if has_drifted else 1)
        if not (is_due := nats > least).any() and not has_drifted:
            return None
        is_due = (is_due & (rows >= self.state.due)) | ((nats <= least) & has_drifted)
        return int(rows[is_due.argmax()]) if is_due.any() else None

    def _limit(self, cells: Integers, by_chance: float, *, has_alarm: bool) -> float:
        """Of the divergence beyond chance."""
        # A label with one row adds the same wherever that falls, so chance varies only in the rest.
        is_single, sizes = cells.sum(1) == 1, cells.sum(0)
        varying = max(0, by_chance - (cells / sizes)[is_single].sum() * np.log(2) / 2)
        freedom = max(1, len(cells) - 1 - is_single.sum())
        surplus = self._detector.overdispersion(int(sizes[0])) - 1
        return float(
            max(
                _LEAST,
                varying * (chdtri(freedom, _LEVEL[has_alarm]) / freedom - 1),
                _TIMES_OVERDISPERSION[has_alarm] * freedom * surplus * (1 / sizes).sum() / 8,
            )
        )

    def run(self, row: int, reference: Mapping[Hashable, int]) -> list[Finding]:
        """The detector has had the rows up to this one."""
        self.pass_over(row)
        nats, samples = float(self._track.nats[0]), int(self._track.samples[0])
        self._track = self._track.after(1)
        state, labels = self.state, self._detector.latest(max(_FEWEST_ROWS, samples))
        if len(labels.codes) < _FEWEST_ROWS or not reference:
            return []
        state.due, state.wait = row + state.wait, min(2 * state.wait, _LONGEST_WAIT)
        cells = side_by_side(counts := labels.counts(), reference)
        shares, by_chance = cells / cells.sum(0), js_by_chance(cells, 0)
        excess = min(nats, js_of(cells) - by_chance)
        starts = [began for at, began in state.alarms if at > state.last_near - 2 * samples]
        # While a change is still entering the window, no reading may pass for one of chance.
        state.by_chance = 0 if any(row - x < samples for x in starts) else min(by_chance, nats)
        limit = self._limit(cells, by_chance, has_alarm=bool(starts))
        if excess < limit * (_SHARE_TO_END if state.details else 1):
            had_drifted, state.details = state.details, None
            state.last_near, state.lasting_from = row, 0
            return [ConcernFinding(row, "drift", self._column, None)] if had_drifted else []
        alarms = list[AlarmFinding]()
        if not (state.details or starts):
            if state.lasting_from <= state.last_near:
                state.lasting_from = row + len(labels.codes)
            if row < state.lasting_from:
                state.due = min(state.due, state.lasting_from)
                return []
            self.hear(alarms := self._detector.raise_for(reference, counts, row))
            starts = [state.alarms[-1][1]]
        began = state.details.began if state.details else min(starts)
        details = Details(f"Column {printable(self._column)} changed", began, began)
        details.is_of_new_labels = bool(shares[cells[:, 1] == 0, 0].sum() > excess)
        state.details = _what_moved(
            details, counts, reference, of_clusters=self._detector.of_clusters
        )
        return [*alarms, ConcernFinding(row, "drift", self._column, state.details)]
