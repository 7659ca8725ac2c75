"""How two samples' counts differ, for reports to people."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from incremental_info._data.types import Array
from incremental_info._profiling.chance import js_by_chance
from incremental_info._reports.text import printable

LabelCounts = Mapping[Hashable, float]


def side_by_side(now: LabelCounts, before: LabelCounts) -> Array:
    """A row of two counts for each label, in an order that does not depend on theirs."""
    cells = np.array([(now.get(x, 0), before.get(x, 0)) for x in {**now, **before}])
    return cells[np.lexsort(cells.T)]


def excess(
    js: float, now: LabelCounts, before: LabelCounts, pseudocount: float, base: float
) -> float:
    """The Jensen-Shannon divergence less what sampling alone gives at these sizes."""
    difference = js - js_by_chance(side_by_side(now, before), pseudocount) / math.log(base)
    return difference if difference > 1e-12 else 0.0


def moved_most(now: LabelCounts, before: LabelCounts) -> list[dict[str, Any]]:
    """The three labels whose shares differ most."""
    here, there = math.fsum(now.values()), math.fsum(before.values())
    shares = {x: (now.get(x, 0) / here, before.get(x, 0) / there) for x in {**before, **now}}
    moved = sorted(shares, key=lambda x: (-abs(shares[x][0] - shares[x][1]), str(x)))
    return [
        {"label": printable(x), "share": shares[x][0], "reference_share": shares[x][1]}
        for x in moved[:3]
        if shares[x][0] != shares[x][1]
    ]
