"""The one-to-one matching of classes and clusters that covers the most weight."""

import math

import numpy as np

from incremental_info._data.types import Array, Floats, Integers

_LARGEST_DENSE = 250_000


def _best_rival(labels: Integers, weights: Floats) -> Floats:
    """For each cell, the largest other cell of its label."""
    order = np.lexsort((-weights, labels))
    leaders = order[np.diff(labels[order], prepend=-1) != 0]
    largest, second = np.zeros((2, labels.max() + 1))
    largest[labels[leaders]] = weights[leaders]
    others = weights.copy()
    others[leaders] = 0
    np.maximum.at(second, labels, others)
    rivals: Floats = largest[labels]
    rivals[leaders] = second[labels[leaders]]
    return rivals


def _solved(rows: Integers, columns: Integers, weights: Floats) -> Array:
    from scipy.optimize import linear_sum_assignment
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    rows, columns = (np.unique(side, return_inverse=True)[1] for side in (rows, columns))
    if rows.max() > columns.max():
        rows, columns = columns, rows
    height, width = rows.max() + 1, columns.max() + 1
    if height * width <= _LARGEST_DENSE:
        grid = np.zeros((height, width))
        grid[rows, columns] = weights
        _, partners = linear_sum_assignment(grid, maximize=True)
    else:
        # This solver must match every row, so each gets a spare column that is worth nothing.
        spares, most = np.arange(height), 2 * weights.max()
        places = np.append(rows, spares), np.append(columns, width + spares)
        costs = np.append(most - weights, np.full(height, most))
        graph = csr_array((costs, tuple(each.astype(np.int32) for each in places)))
        _, partners = min_weight_full_bipartite_matching(graph)
    return np.flatnonzero(partners[rows] == columns)


def matched_cells(rows: Integers, columns: Integers, weights: Floats) -> Array:
    """The places of the cells in a best matching."""
    if not len(weights):
        return np.empty(0, np.int64)
    # A cell that outweighs its two best rivals together is in it, which settles most of a model.
    sure = weights > _best_rival(rows, weights) + _best_rival(columns, weights)
    rest = np.flatnonzero(~(np.isin(rows, rows[sure]) | np.isin(columns, columns[sure])))
    if len(rest):
        sure[rest[_solved(rows[rest], columns[rest], weights[rest])]] = True
    return np.flatnonzero(sure)


def matched_accuracy(rows: Integers, columns: Integers, weights: Floats) -> float:
    matched = weights[matched_cells(rows, columns, weights)]
    return math.fsum(matched.tolist()) / math.fsum(weights.tolist()) if len(weights) else 1.0
