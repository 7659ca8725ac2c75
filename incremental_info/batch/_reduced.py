"""Reduced mutual information, term by term as in arXiv 2405.05393."""

import math
from itertools import pairwise

import numpy as np

from incremental_info._data.types import Floats

# The cost can have several valleys, so each of these stretches is searched on its own.
_LOG_ALPHAS = np.linspace(math.log(1e-4), math.log(1e4), 9)


def reduced_information(classes: Floats, clusters: Floats, cells: Floats) -> float:
    """In nats, for all the samples together."""
    from scipy.optimize import minimize_scalar
    from scipy.special import gammaln

    def log_factorials(counts: Floats) -> float:
        return float(gammaln(counts + 1).sum())

    def log_binomials(counts: Floats, x: float) -> float:
        return float((gammaln(counts + x) - gammaln(x)).sum()) - log_factorials(counts)

    def least_cost(sums: Floats, parts: Floats) -> float:
        def cost(log_alpha: float) -> float:
            alpha = math.exp(log_alpha)
            return log_binomials(sums, len(classes) * alpha) - log_binomials(parts, alpha)

        searches = (
            minimize_scalar(cost, bounds=bounds, method="bounded", options={"xatol": 1e-7})
            for bounds in pairwise(_LOG_ALPHAS)
        )
        return float(min(*(found.fun for found in searches), *map(cost, _LOG_ALPHAS)))

    total = np.array([classes.sum()])
    plain = log_factorials(np.append(total, cells)) - log_factorials(np.append(classes, clusters))
    return plain + least_cost(total, classes) - least_cost(clusters, cells)
