"""The detector on labelled pairs, whose alarms get a verdict.

Labels may come late and out of order, so a change is placed by the rows of the predictions.
"""

from collections import Counter
from collections.abc import Hashable
from functools import partial

import numpy as np
from msgspec import field
from msgspec.structs import replace

from incremental_info._data.columns import Column
from incremental_info._data.recent_labels import RecentLabels
from incremental_info._data.types import Integers
from incremental_info._keyed.cube import Cube
from incremental_info._stream.alarms.detector import AlarmDetector, DetectorState
from incremental_info._stream.alarms.movers import Tally, moves, with_moved_pairs
from incremental_info._stream.alarms.structure import class_changes, renumbering
from incremental_info._stream.findings import Alarm, AlarmFinding
from incremental_info._stream.settings import PAIRS
from incremental_info.drift._change_point import age_of_change
from incremental_info.drift._finding import DetectedChange

_no_pairs = partial(RecentLabels, 10_000)
# A verdict waits until each class with 1% of the rows has 30 pairs, within these bounds.
_FEWEST_AFTER, _MOST_AFTER, _LOOK_EVERY = 300, 5000, 100
_SHARE_THAT_COUNTS, _PAIRS_FOR_A_CLASS = 0.01, 30
# The detector misses small changes while it learns, at first and after each alarm. So after these
# numbers of pairs, their first quarter is compared with their last half. Without this case, a merge
# within the first 3,000 rows was never found.
_SCHEDULED_TESTS = (1024, 2048, 4096, 8192)
# A pair must have moved by this many times the G that would get it named in an alarm.
_CAUTION = 1.5


def _cube(pairs: Tally) -> Cube:
    return Cube.of_cells((true, pred, n) for (true, pred), n in pairs.items() if n)


def _classes(pairs: Tally) -> Counter[Hashable]:
    classes: Counter[Hashable] = Counter()
    for pair, count in pairs.items():
        classes[pair[0]] += count
    return classes


def _diagnosed(alarm: Alarm, before: Tally, after: Tally) -> Alarm:
    old, new = _cube(before), _cube(after)
    amis = old.table().score("ami"), new.table().score("ami")
    found, changes = renumbering(old, new, amis, sum(after.values())), class_changes(old, new)
    return replace(
        alarm,
        verdict="renumbered" if found.is_exact and not any(changes) else "changed",
        renumbered=found.numbers,
        ami_change=amis[1] - amis[0],
        **changes._asdict(),
    )


class PairState(DetectorState):
    """The latest pairs, and those from before the last alarm."""

    # The pairs since the last alarm, with their predictions' rows; and those before it.
    recent: RecentLabels = field(default_factory=_no_pairs)
    earlier: RecentLabels = field(default_factory=_no_pairs)
    # Pairs that were predicted up to this row may be from before the last change.
    stale_up_to: int = 0
    # Where the open alarm's change began, if a scheduled test found it and knows the pairs before.
    found_at: int | None = None


class PairDetector(AlarmDetector):
    """Detects a change in the (class, cluster) pairs, and diagnoses it."""

    state: PairState
    _ready_after = None

    def __init__(self, state: PairState) -> None:
        super().__init__(PAIRS, state)

    def _samples_wanted(self) -> int:
        assert self.state.finding is not None
        size = sum(self.state.after.values())
        if size < _FEWEST_AFTER or size % _LOOK_EVERY:
            return _LOOK_EVERY - size % _LOOK_EVERY
        before, after = _classes(self.state.finding.before), _classes(self.state.after)
        counting = (x for x, n in before.items() if n >= _SHARE_THAT_COUNTS * before.total())
        is_enough = all(after[true] >= _PAIRS_FOR_A_CLASS for true in counting)
        return 0 if is_enough or size >= _MOST_AFTER else _LOOK_EVERY

    def _split_earlier(self, after: Tally) -> tuple[Tally, int | None]:
        """The pairs that were predicted before the change, and the row where that began."""
        (codes, labels), rows = self.state.earlier.contents()
        order = np.argsort(rows, kind="stable")
        codes, rows, half = codes[order], rows[order], len(codes) // 2
        if not half:
            return {}, None
        before = np.bincount(codes[:half], minlength=len(labels) + 1)
        since = [after.get(label, 0) for label in labels]
        since.append(sum(after.values()) - sum(since))
        start = len(codes) - age_of_change(codes[half:], before, np.array(since))
        # The start may be placed late, so the last pairs before it are left out too.
        end = max(half, start - 2 * (len(codes) - start))
        return Column(codes[:end], labels).counts(), int(rows[start])

    def _described(self, alarm: Alarm, finding: DetectedChange, *, is_final: bool) -> Alarm:
        after = self._fairest_sample(finding)
        before: Tally = {}
        began = None
        if is_final:
            found_at = self.state.found_at
            before, began = (finding.before, found_at) if found_at else self._split_earlier(after)
        alarm = with_moved_pairs(alarm, before or finding.before, after, finding.inflation)
        if began is None or min(sum(before.values()), sum(after.values())) < _PAIRS_FOR_A_CLASS:
            return alarm
        return _diagnosed(replace(alarm, began=began), before, after)

    def close(self, row: int) -> list[AlarmFinding]:
        findings, self.state.earlier = super().close(row), _no_pairs()
        return findings

    def begin_a_version(self, row: int) -> list[AlarmFinding]:
        findings = super().begin_a_version(row)
        self.state.recent = _no_pairs()
        return findings

    def _open(self, finding: DetectedChange, row: int) -> list[AlarmFinding]:
        state = self.state
        findings, rows = super()._open(finding, row), state.recent.contents()[1]
        state.found_at = None
        # The pairs that raised the alarm may be a mix of before and after.
        state.steady_from, state.stale_up_to = finding.seen, int(rows.max())
        state.earlier, state.recent = state.recent, _no_pairs()
        return findings

    def _room(self) -> int:
        age = self.state.adaptive._seen - self.state.steady_from
        return min([super()._room(), *(due - age for due in _SCHEDULED_TESTS if due > age)])

    def _run_scheduled_test(self, row: int) -> list[AlarmFinding]:
        state = self.state
        age = state.adaptive._seen - state.steady_from
        if state.open_alarm or age not in _SCHEDULED_TESTS:
            return []
        pairs, rows = state.recent.latest(age)
        first, last = (pairs.take(x).counts() for x in (slice(age // 4), slice(-age // 2, None)))
        has_moved = moves(first, last, _CAUTION * self.overdispersion(age // 4))
        if not (has_moved and any(class_changes(_cube(first), _cube(last)))):
            return []
        findings = self.raise_for(first, last, row)
        assert state.finding is not None
        state.found_at = int(rows[-min(len(rows), sum(state.finding.since.values()))])
        return findings

    def feed(
        self, pairs: Column, rows: Integers, predicted_at: Integers, run_length: float
    ) -> list[AlarmFinding]:
        findings, state = [], self.state
        state.adaptive.mean_run_length = run_length
        while len(rows):
            if not (is_fresh := predicted_at > state.stale_up_to).all():
                fresh = np.flatnonzero(is_fresh)
                pairs, rows, predicted_at = pairs.take(fresh), rows[fresh], predicted_at[fresh]
                continue
            taken, finding = self._take(pairs, rows)
            state.recent.add(pairs.take(slice(taken)), predicted_at[:taken])
            findings += self._decide(finding, int(rows[taken - 1]))
            findings += self._run_scheduled_test(int(rows[taken - 1]))
            rest = slice(taken, None)
            pairs, rows, predicted_at = pairs.take(rest), rows[rest], predicted_at[rest]
        return findings
