"""Expected mutual information, by walking every cell's hypergeometric distribution at once."""

import numpy as np

from incremental_info._data.types import Floats

# Cells times steps in one round of array operations; this many stay in cache.
_ROUND = 1 << 13
_NEGLIGIBLE = 1e-18
# Below this, `log` loses no digit that matters, and it is faster than `log1p`.
_SMALL_MEAN = 1000


def _surprise(n: Floats, mean: Floats) -> Floats:
    """n ln(n / mean) - (n - mean); the second part has expectation 0 and spares cancellation."""
    excess = n - mean
    if mean.max() < _SMALL_MEAN:
        return n * np.log(np.maximum(n / mean, 2.0**-1000)) - excess
    return n * np.log1p(np.maximum(excess / mean, -1 + 2.0**-53)) - excess


def _expected_surprise(a: Floats, b: Floats, total: float) -> Floats:
    mean, rest = a * b / total, total - a - b
    start = np.clip(np.rint(mean), -rest, np.minimum(a, b))
    mass, result = np.ones_like(a), _surprise(start, mean)
    steps = np.arange(max(1, _ROUND // len(a)), dtype=np.float64)[:, None]
    for direction in (1, -1):
        n, chance = start + direction * steps, np.ones_like(a)
        while chance.max() > _NEGLIGIBLE:
            # The odds are zero at the edge of the support, which zeroes all beyond it.
            if direction > 0:
                after = n + 1
                odds = (a - n) * (b - n) / (after * (rest + after))
            else:
                after = n - 1
                odds = n * (rest + n) / ((a - after) * (b - after))
            if len(steps) == 1:
                chance = chance * odds[0]
                mass += chance
                result += chance * _surprise(after[0], mean)
                n = after
            else:
                # First, or a finished walk's odds from beyond the edge would overflow.
                odds[0] *= chance
                chances = np.cumprod(odds, axis=0)
                mass += chances.sum(axis=0)
                result += (chances * _surprise(after, mean)).sum(axis=0)
                chance, n = chances[-1], n + direction * len(steps)
    return result / mass


def expected_mutual_info(classes: Floats, clusters: Floats, total: float) -> float:
    class_sizes, class_repeats = np.unique(classes, return_counts=True)
    cluster_sizes, cluster_repeats = np.unique(clusters, return_counts=True)
    expected = 0.0
    # Sorted sizes put walks of like length in the same round.
    cell_count = len(class_sizes) * len(cluster_sizes)
    for start in range(0, cell_count, _ROUND):
        cells = np.arange(start, min(start + _ROUND, cell_count))
        rows, columns = np.divmod(cells, len(cluster_sizes))
        surprise = _expected_surprise(class_sizes[rows], cluster_sizes[columns], total)
        expected += float(np.sum(class_repeats[rows] * cluster_repeats[columns] * surprise))
    return max(expected / total, 0.0)
