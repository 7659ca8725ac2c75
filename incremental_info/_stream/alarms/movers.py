"""Which labels moved in a change by more than chance, and by how much."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.special import chdtri

from incremental_info._profiling.g_test import g_against_the_rest
from incremental_info._reports.text import printable
from incremental_info._stream.findings import Alarm, Mover
from incremental_info.drift._finding import DetectedChange

Tally = Mapping[Any, int]

_MOST_NAMED = 3
# The chance of naming any label that has not moved.
_LEVEL = 0.002
# With fewer rows since the alarm, those that raised it have to be measured too.
_FEWEST_AFTER = 200
# A cluster is born or dead if its share on one side is below this much of that on the other.
_NEXT_TO_NOTHING = 0.03


class Move(NamedTuple):
    """A label's shares before and after a change."""

    label: Hashable
    before: float
    after: float

    @property
    def change(self) -> float:
        return self.after - self.before


def moves(before: Tally, after: Tally, inflation: float) -> list[Move]:
    """By a G test of each label against the rest, largest fall first."""
    labels = list({**before, **after})
    cells = np.array([(before.get(x, 0), after.get(x, 0)) for x in labels], np.float64)
    if not (len(labels) and (totals := cells.sum(0)).all()):
        return []
    g = g_against_the_rest(cells[:, 0], cells.sum(1))
    moved = g > inflation * chdtri(1, _LEVEL / len(labels))
    found = [Move(labels[at], *(cells[at] / totals).tolist()) for at in np.flatnonzero(moved)]
    return sorted(found, key=lambda move: (move.change, str(move.label)))


def fairest_sample(finding: DetectedChange, after: Counter[Hashable], early: Tally) -> Tally:
    """The rows that raised an alarm overstate its change, so later ones serve if it lasted.

    `early` is the first part of `after`, once there is more than that.
    """
    if after.total() < _FEWEST_AFTER:
        return Counter(finding.since) + after
    found, first = moves(finding.before, after, finding.inflation), dict(early)
    if not found:
        found, first = moves(finding.before, finding.since, 1), finding.since

    def size(rows: Tally) -> float:
        total = sum(rows.values())
        return math.fsum(x.change * (rows.get(x.label, 0) / total - x.before) for x in found)

    late = after - Counter(early)
    has_passed = first and late.total() >= _FEWEST_AFTER and size(late) < size(first) / 4
    return finding.since if has_passed else after


def with_movers(alarm: Alarm, found: list[Move], name: Callable[[Any], str] = printable) -> Alarm:
    def listed(side: list[Move]) -> list[Mover]:
        return [Mover(name(x.label), x.change, x.before, x.after) for x in side[:_MOST_NAMED]]

    rose, fell = [x for x in found[::-1] if x.change > 0], [x for x in found if x.change < 0]
    return replace(alarm, rose=listed(rose), fell=listed(fell))


def born(found: list[Move]) -> list[Any]:
    return [x.label for x in found[::-1] if x.before < _NEXT_TO_NOTHING * x.after]


def died(found: list[Move]) -> list[Any]:
    return [x.label for x in found if x.after < _NEXT_TO_NOTHING * x.before]


def _by_cluster(pairs: Tally) -> Counter[Hashable]:
    clusters: Counter[Hashable] = Counter()
    for (_, pred), count in pairs.items():
        clusters[(pred,)] += count
    return clusters


def with_moved_pairs(alarm: Alarm, before: Tally, after: Tally, inflation: float) -> Alarm:
    """Each pair, and each cluster whose change is spread too thinly over its pairs to show."""
    found = moves(before, after, inflation)
    largest: Counter[Hashable] = Counter()
    for move in found:
        cluster = move.label[1:]  # type: ignore[index]
        largest[cluster] = max(largest[cluster], abs(move.change))  # type: ignore[assignment]
    clusters = moves(_by_cluster(before), _by_cluster(after), inflation)
    found += [move for move in clusters if abs(move.change) > 3 * largest[move.label]]
    found.sort(key=lambda move: (move.change, str(move.label)))
    return with_movers(alarm, found, lambda x: " → ".join(["any", *map(printable, x)][-2:]))
