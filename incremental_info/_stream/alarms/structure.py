"""What became of the clusters between two tables: new numbers, merges, splits and new labels."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from incremental_info._data.columns import Column, chained
from incremental_info._data.types import Floats
from incremental_info._keyed.cube import Cube
from incremental_info._reports.text import printable
from incremental_info._stream.matching import carried_on

_MOST_CLASSES, _MOST_CLUSTERS = 500, 1000
# Fewer rows say too little about a class, or about a cluster.
_FEWEST_IN_A_CLASS, _FEWEST_IN_A_CLUSTER = 10, 5
# A class belongs to a cluster that has this many standard deviations more of it than chance gives.
# Two classes share one if each has the second number.
_DEVIATIONS, _DEVIATIONS_FOR_TWO = 3, 2
# Two classes have merged if the share of their rows that lie together has risen by this much.
_MERGING_STEP = 0.45
# A class has split if its effective number of clusters has grown by this factor.
_SPLITTING_FACTOR = 1.5
# A mere renumbering leaves no more than this share of the rows in clusters without a match, and
# keeps this share of the AMI, which is noisy in a few hundred rows.
_MOST_UNMATCHED, _SHARE_OF_AMI_KEPT = 0.05, 0.85
# A class has vanished if it has less than this part of its earlier share.
_VANISHED = 0.03


class ClassChanges(NamedTuple):
    """The classes that merged, split or got another label."""

    merged: list[list[str]]
    split: list[str]
    # Each class that has vanished, with the one that now has its rows.
    relabelled: list[list[str]]


class Renumbering(NamedTuple):
    """The old and new number of each cluster that moved, and their share of the rows."""

    # Each old number and its new one.
    numbers: list[list[str]]
    # The share of the later rows whose cluster has a new number.
    share: float
    # Whether all clusters match one to one, and the score is as good.
    is_exact: bool


def renumbering(
    before: Cube, after: Cube, amis: tuple[float, float], rows: int, *, by_features: bool = False
) -> Renumbering:
    """`amis` are the scores of the two, and `rows` those behind the later one."""
    same = carried_on(before, after, by_features=by_features)
    old, new = (x.pred.totals(x.weights * (rows / x.weights.sum())) for x in (before, after))

    def unmatched(sizes: dict[Hashable, float], matched: Iterable[Hashable]) -> float:
        others = (sizes[label] for label in sizes.keys() - set(matched))
        return sum(size for size in others if size >= _FEWEST_IN_A_CLUSTER) / rows

    is_exact = max(unmatched(old, same.values()), unmatched(new, same)) <= _MOST_UNMATCHED
    is_exact &= amis[1] >= _SHARE_OF_AMI_KEPT * amis[0]
    # Damage makes small clusters look like any other.
    fewest = 0 if is_exact else _FEWEST_IN_A_CLASS
    moved = {x: was for x, was in same.items() if x != was and new[x] >= fewest}
    numbers = [[printable(was), printable(label)] for label, was in moved.items()]
    numbers.sort(key=lambda pair: (len(pair[0]), pair))
    return Renumbering(numbers, sum(map(new.__getitem__, moved)) / rows, is_exact and bool(moved))


def _ranks(column: Column, weights: Floats) -> tuple[np.ndarray, list[str]]:
    """For each cell, the rank of its label by weight; and the labels' names in that order."""
    totals = np.bincount(column.codes, weights, len(column.labels)).round(6)
    names = [*map(printable, column.labels)]
    order = sorted(np.flatnonzero(totals).tolist(), key=lambda code: (-totals[code], names[code]))
    (ranks := np.zeros(len(names), np.int64))[order] = np.arange(len(order))
    return ranks[column.codes], [names[code] for code in order]


def _grids(before: Cube, after: Cube) -> tuple[Floats, list[str]]:
    """The two tables over the same classes and clusters, and the names of the classes."""
    weights = np.append(before.weights, after.weights)
    rows, classes = _ranks(chained([before.true, after.true]), weights)
    columns, clusters = _ranks(chained([before.pred, after.pred]), weights)
    grids = np.zeros((2, min(len(classes), _MOST_CLASSES), min(len(clusters), _MOST_CLUSTERS)))
    sides = np.arange(len(weights)) >= len(before.weights)
    kept = (rows < _MOST_CLASSES) & (columns < _MOST_CLUSTERS)
    np.add.at(grids, (sides[kept].astype(int), rows[kept], columns[kept]), weights[kept])
    return grids, classes


def _profiles(grid: Floats, deviations: float) -> Floats:
    """For each class, how its rows beyond chance are shared among the clusters.

    Uniform noise scales all of those alike, so it is taken for neither a merge nor a split.
    """
    expected = np.outer(grid.sum(1), grid.sum(0)) / max(1, grid.sum())
    spread = np.sqrt(expected * (1 - grid.sum(0) / max(1, grid.sum())) + 1)
    excess = np.where(grid - expected > deviations * spread, grid - expected, 0)
    return excess / excess.sum(1, keepdims=True).clip(1e-9)  # type: ignore[no-any-return]


def _overlaps(profiles: Floats) -> Floats:
    """For each two classes: the sum over the clusters of the smaller share."""
    overlaps = np.zeros((len(profiles), len(profiles)))
    for column in profiles.T:
        rows = np.flatnonzero(column)
        overlaps[np.ix_(rows, rows)] += np.minimum.outer(column[rows], column[rows])
    return overlaps


def _relabelled(before: Floats, after: Floats) -> list[tuple[int, int]]:
    expected, found = before * after.sum() / max(1, before.sum()), []
    sizes, gains = expected.sum(1), (after - expected).clip(0)
    for gone in np.flatnonzero((sizes >= _FEWEST_IN_A_CLASS) & (after.sum(1) < _VANISHED * sizes)):
        if (taken := np.minimum(gains, expected[gone]).sum(1)).max() > sizes[gone] / 2:
            found.append((int(gone), int(taken.argmax())))
    return found


def class_changes(before: Cube, after: Cube) -> ClassChanges:
    """The weights must be in rows. Neither a merge nor a split depends on the clusters' numbers."""
    from scipy.sparse.csgraph import connected_components

    (old, new), classes = _grids(before, after)
    # What the labels did upstream must not be put down to the model.
    for gone, heir in (relabelled := _relabelled(old, new)):
        old[heir], old[gone] = old[heir] + old[gone], 0
    # Weak cells count before the change, so that none can seem to be new.
    then, now = _profiles(old, 0), _profiles(new, _DEVIATIONS)
    is_judged = (np.minimum(old.sum(1), new.sum(1)) >= _FEWEST_IN_A_CLASS) & then.any(1)
    is_together = _overlaps(_profiles(new, _DEVIATIONS_FOR_TWO)) > 0
    gains = _overlaps(_profiles(new, 0)) * is_together - _overlaps(then)
    gains *= np.outer(is_judged, is_judged) * ~np.eye(len(gains), dtype=bool)
    # Where many classes share each cluster, one that changes its neighbours has only moved.
    stays = is_judged & ~((gains <= -_MERGING_STEP) & now.any(1)).any(1)
    groups = connected_components((gains >= _MERGING_STEP) & np.outer(stays, stays), False)[1]
    is_merged = np.bincount(groups)[groups] > 1
    is_spread = (then**2).sum(1) >= _SPLITTING_FACTOR * (now**2).sum(1)
    is_split = is_judged & now.any(1) & is_spread & (gains.max(1, initial=0) < _MERGING_STEP / 2)
    return ClassChanges(
        sorted(
            sorted(classes[place] for place in np.flatnonzero(groups == group))
            for group in np.unique(groups[is_merged])
        ),
        sorted(classes[place] for place in np.flatnonzero(is_split)),
        sorted([classes[gone], classes[heir]] for gone, heir in relabelled),
    )
