"""What became of the clusters, from the (true, predicted) pairs before and after a change."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from incremental_info._data.types import Array, Floats, Integers
from incremental_info._profiling.chance import p_value
from incremental_info._reports.text import printable
from incremental_info.monitor._movers import Tally, moves

_MOST_CLASSES, _MOST_CLUSTERS = 500, 1000
_FEWEST_IN_CLASS = 10
# The chance of finding any class changed when none is.
_LEVEL = 0.005
# A class has changed only if so much of it went elsewhere.
_LEAST_MOVED = 0.1
_MERGING_STEP, _SPLITTING_STEP = 0.3, 0.25


def _commonest(totals: Counter[Hashable], most: int) -> list[Hashable]:
    return sorted(totals, key=lambda label: (-totals[label], printable(label)))[:most]


def _grids(before: Tally, after: Tally) -> tuple[Integers, list[str], list[str]]:
    """The two tables over the same classes and clusters, and the names of those."""
    totals: tuple[Counter[Hashable], Counter[Hashable]] = Counter(), Counter()
    for (true, pred), count in (*before.items(), *after.items()):
        totals[0][true] += count
        totals[1][pred] += count
    classes, clusters = _commonest(totals[0], _MOST_CLASSES), _commonest(totals[1], _MOST_CLUSTERS)
    rows, columns = ({x: place for place, x in enumerate(each)} for each in (classes, clusters))
    grids = np.zeros((2, len(classes), len(clusters)), np.int64)
    for grid, pairs in zip(grids, (before, after), strict=True):
        for (true, pred), count in pairs.items():
            if true in rows and pred in columns:
                grid[rows[true], columns[pred]] = count
    return grids, [*map(printable, classes)], [*map(printable, clusters)]


def _shared(one: Array, other: Array) -> Floats:
    """For each column of one and each of the other: the sum over the rows of the smaller value."""
    shared = np.zeros((one.shape[1], other.shape[1]))
    for first, second in zip(one, other, strict=True):
        here, there = np.flatnonzero(first), np.flatnonzero(second)
        shared[np.ix_(here, there)] += np.minimum.outer(first[here], second[there])
    return shared


def _matchings(before: Integers, after: Integers) -> Iterator[tuple[Integers, Array]]:
    """For each cluster, the earlier one that it carries on; and whether the rows show that.

    In the first matching a cluster that still holds what it held keeps its name, whatever has
    joined it. The second is free, as clusters of like classes may hold much the same.
    """
    from scipy.optimize import linear_sum_assignment

    # What each class would have put into each old cluster, at its present size.
    expected = before * (after.sum(1) / before.sum(1).clip(1))[:, None]
    shared, sizes, old_sizes = _shared(after, expected), after.sum(0), expected.sum(0)
    held = np.where(old_sizes >= _FEWEST_IN_CLASS, old_sizes, np.maximum(sizes, old_sizes))
    stays = shared.diagonal() >= np.maximum(0.7 * held - 2 * np.sqrt(held), 0.3 * held)
    for bonus in (stays * after.sum(), stays * 0):
        _, old = linear_sum_assignment(shared + np.diag(bonus + 1e-6), maximize=True)
        carried = shared[np.arange(len(old)), old]
        yield old, (carried >= 5) & (carried >= 0.5 * np.minimum(sizes, old_sizes[old]))


def _has_changed(before: Integers, after: Integers, level: float) -> bool:
    cells = np.array([before, after]).T
    is_main = (cells / cells.sum(0)).max(1) >= _LEAST_MOVED / 2
    cells = np.vstack([cells[is_main], cells[~is_main].sum(0)])
    moved = np.abs(np.diff(cells / cells.sum(0))).sum() / 2
    return bool(moved >= _LEAST_MOVED and p_value(cells, level) < level)


def _spread(grid: Integers) -> Floats:
    """The entropy of order 2 of each class's clusters, which a few stray rows hardly move."""
    sizes = grid.sum(1)
    together = (grid * (grid - 1)).sum(1).clip(1) / (sizes * (sizes - 1)).clip(1)
    return -np.log(together)  # type: ignore[no-any-return]


def _merged(grids: Integers, is_judged: Array, has_changed: Array) -> list[Integers]:
    """Groups of classes that have come to share their clusters."""
    from scipy.sparse.csgraph import connected_components

    shares = grids / grids.sum(2, keepdims=True).clip(1)
    before, after = (_shared(each.T, each.T) for each in shares)
    joined = (after - before >= _MERGING_STEP) & np.outer(has_changed, is_judged)
    count, groups = connected_components(joined, directed=False)
    return [each for group in range(count) if len(each := np.flatnonzero(groups == group)) > 1]


def diagnose(before: Tally, after: Tally, inflation: float) -> dict[str, Any]:
    grids, classes, clusters = _grids(before, after)
    is_judged = grids.sum(2).min(0) >= _FEWEST_IN_CLASS
    level, outcomes = _LEVEL / max(1, is_judged.sum()), []
    for old, is_shown in _matchings(*grids):
        rows = zip(is_judged, grids[0], grids[1][:, np.argsort(old)], strict=True)
        has_changed = np.array(
            [judged and _has_changed(then, now, level) for judged, then, now in rows]
        )
        outcomes.append((has_changed, old, is_shown))
    has_changed, old, is_shown = min(outcomes, key=lambda outcome: outcome[0].sum())
    renamed = np.flatnonzero(is_shown & (old != np.arange(len(old))))
    renumbered = sorted(
        ([clusters[old[new]], clusters[new]] for new in renamed), key=lambda x: (len(x[0]), x)
    )
    sizes = (dict(enumerate(each)) for each in grids.sum(2).tolist())
    resized = sum(abs(move.change) for move in moves(next(sizes), next(sizes), inflation))
    if renumbered and not has_changed.any() and resized < _LEAST_MOVED:
        return {"verdict": "renumbered", "renumbered": renumbered}
    is_split = has_changed & (_spread(grids[1]) - _spread(grids[0]) >= _SPLITTING_STEP)
    return {
        "verdict": "changed",
        "split": sorted(classes[place] for place in np.flatnonzero(is_split)),
        "merged": sorted(
            sorted(classes[place] for place in group)
            for group in _merged(grids, is_judged, has_changed)
        ),
        "renumbered": renumbered,
    }
