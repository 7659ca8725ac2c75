"""How much worse each group's rows fit than the same classes do elsewhere, in nats a row."""

from collections.abc import Hashable, Mapping

import numpy as np

from incremental_info._data.columns import Column
from incremental_info._data.numbers import steady
from incremental_info._data.types import Floats
from incremental_info._keyed.cube import Cube
from incremental_info._measures.fit import GroupComparison, against_other_groups, fits, paired

# A group is taken to have so many more rows that lose nothing, so that a few cannot put it first.
_ROWS_OF_DOUBT = 10


def group_losses(
    groups: Column, found: GroupComparison, weights: Floats, rows: Mapping[Hashable, float]
) -> dict[Hashable, float]:
    totals, sums = (np.bincount(groups.codes, x) for x in (weights, weights * found.shortfall))
    used = np.flatnonzero(totals)
    means = zip(
        Column(used, groups.labels).listed(), (sums[used] / totals[used]).tolist(), strict=True
    )
    return {key: steady(mean * rows[key] / (rows[key] + _ROWS_OF_DOUBT)) for key, mean in means}


def losses_of_cube(cube: Cube, rows: Mapping[Hashable, float]) -> dict[Hashable, float]:
    if not len(cube.weights):
        return {}
    unit = cube.weights.sum() / max(1, sum(rows.values()))
    kinds, weights = paired(cube.versions.codes, cube.true.codes), cube.weights / unit
    fit = fits(cube.true.codes, cube.pred.codes, cube.versions.codes, weights, weights.clip(max=1))
    found = against_other_groups(fit, kinds, cube.groups.codes, weights)
    return group_losses(cube.groups, found, weights, rows)
