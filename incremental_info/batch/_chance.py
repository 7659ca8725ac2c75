"""Expected mutual information, by walking every cell's hypergeometric distribution at once."""

import math
from collections.abc import Iterator

import numpy as np

from incremental_info._data.types import Floats

# Cells times steps in one round of array operations; this many stay in cache.
_ROUND = 1 << 13
_NEGLIGIBLE = 1e-17
# Below this, `log` loses no digit that matters, and it is faster than `log1p`.
_SMALL_MEAN = 1000


def _surprise(n: Floats, mean: Floats) -> Floats:
    """n ln(n / mean) - (n - mean); the second part has expectation 0 and spares cancellation."""
    excess = n - mean
    if mean.max() < _SMALL_MEAN:
        return n * np.log(np.maximum(n / mean, 2.0**-1000)) - excess
    return n * np.log1p(np.maximum(excess / mean, -1 + 2.0**-53)) - excess


def _stride(a: Floats, b: Floats, total: float) -> int:
    """A wide distribution is so smooth that every so-manieth count gives the same mean.

    The error is about exp(-variance (1 - cos(2 pi / stride))), which this keeps under e^-50.
    """
    variance = float((a * b / total * (1 - a / total) * (1 - b / total)).min())
    return int(2 * math.pi / math.acos(1 - 50 / variance)) if variance > 40 else 1


def _walk(
    n: Floats, corners: Floats, direction: int, stride: int
) -> Iterator[tuple[Floats, Floats]]:
    """Every `stride`-th count beyond `n`, a row for each, with its chance relative to n's.

    `corners` are those of the cell's 2 x 2 table: the two that a step lessens, then the two that
    it raises. Its odds are zero at the edge of the support, which zeroes all beyond it.
    """
    steps = np.arange(max(1, _ROUND // len(n)) if stride == 1 else 1, dtype=np.float64)[:, None]
    falling, rising = corners[:2, None] - steps, corners[2:, None] + steps + 1
    n, chances = n + direction * (steps + stride), np.ones((1, len(n)))
    while chances[-1].max() > _NEGLIGIBLE:
        for _ in range(stride):
            odds = falling[0] * falling[1]
            odds /= rising[0] * rising[1]
            odds[0] *= chances[-1]  # First, or odds from beyond the edge would overflow.
            chances = np.cumprod(odds, axis=0) if len(steps) > 1 else odds
            falling -= len(steps)
            rising += len(steps)
        yield n, chances
        n = n + direction * len(steps) * stride


def _expected_surprise(a: Floats, b: Floats, total: float) -> Floats:
    mean, rest = a * b / total, total - a - b
    start = np.clip(np.rint(mean), -rest, np.minimum(a, b))
    mass, result = np.ones_like(a), _surprise(start, mean)
    corners = np.array([a - start, b - start, start, rest + start])
    stride = _stride(a, b, total) if len(a) > _ROUND // 8 else 1
    for direction in (1, -1):
        for n, chances in _walk(start, corners[::direction], direction, stride):
            mass += chances.sum(axis=0)
            result += (chances * _surprise(n, mean)).sum(axis=0)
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
