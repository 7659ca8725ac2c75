"""How two samples' counts differ, for reports to people."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from incremental_info._reports.text import printable


def p_value(now: Mapping[Any, float], before: Mapping[Any, float]) -> float:
    """Pearson's test that both samples come from one distribution, with rare labels pooled."""
    from scipy.special import chdtrc

    cells = np.array([(now.get(x, 0), before.get(x, 0)) for x in {**now, **before}], np.float64)
    shares = cells.sum(0) / cells.sum()
    least = 5 / shares.min()
    rare = cells.sum(1) < least
    pool, cells = cells[rare].sum(0), cells[~rare]
    if pool.sum() >= least or not len(cells):
        cells = np.vstack([cells, pool])
    else:
        cells[cells.sum(1).argmin()] += pool
    expected = np.outer(cells.sum(1), shares)
    statistic = ((cells - expected) ** 2 / expected).sum()
    return float(chdtrc(len(cells) - 1, statistic)) if len(cells) > 1 else 1.0


def moved_most(
    now: Mapping[Hashable, float], before: Mapping[Hashable, float]
) -> list[dict[str, Any]]:
    """The three labels whose shares differ most."""
    here, there = math.fsum(now.values()), math.fsum(before.values())
    shares = {x: (now.get(x, 0) / here, before.get(x, 0) / there) for x in {**before, **now}}
    moved = sorted(shares, key=lambda x: (-abs(shares[x][0] - shares[x][1]), str(x)))
    return [
        {"label": printable(x), "share": shares[x][0], "reference_share": shares[x][1]}
        for x in moved[:3]
        if shares[x][0] != shares[x][1]
    ]
