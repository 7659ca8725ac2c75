"""Mutual information less the cost of the table itself (Jerdee, Kirkley and Newman)."""

import math

import numpy as np

from incremental_info._data.types import Floats, Integers

_LOG_ALPHAS = np.linspace(math.log(1e-4), math.log(1e4), 33)


def _code_length(groups: Floats, cells: Floats, classes: int) -> float:
    """The nats that say each sample's class, given its group, by the best Dirichlet prior."""
    from scipy.optimize import minimize_scalar
    from scipy.special import gammaln

    group_sizes, cell_sizes = (np.unique(each, return_counts=True) for each in (groups, cells))

    def log_rising(alpha: Floats, sizes: Floats, repeats: Integers) -> Floats:
        return np.asarray((gammaln(alpha + sizes) - gammaln(alpha)) @ repeats)

    def length(log_alpha: Floats) -> Floats:
        alpha = np.exp(log_alpha)[..., None]
        return log_rising(classes * alpha, *group_sizes) - log_rising(alpha, *cell_sizes)

    lengths = length(_LOG_ALPHAS)
    best = int(lengths.argmin())
    near = _LOG_ALPHAS[max(0, best - 1) : best + 2][[0, -1]]
    found = minimize_scalar(length, bounds=near, method="bounded", options={"xatol": 1e-7})
    return float(min(found.fun, lengths[best]))


def reduced_nmi(rows: Integers, columns: Integers, counts: Floats) -> float:
    classes, clusters = (np.bincount(side, counts).astype(np.float64) for side in (rows, columns))
    if len(counts) == len(classes) == len(clusters):
        return 1.0
    if len(classes) == 1:
        return 0.0
    alone = _code_length(classes.sum(keepdims=True), classes, len(classes))
    most = alone - _code_length(classes, classes, len(classes))
    saved = alone - _code_length(clusters, counts, len(classes))
    return min(1.0, saved / most) if most > 0 else 0.0
