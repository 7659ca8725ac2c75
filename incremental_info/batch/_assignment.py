"""The most weight that a one-to-one matching covers, by SciPy's solver alone."""

import math

import numpy as np

from incremental_info._data.types import Array, Floats


def most_matched(rows: Array, columns: Array, cells: Floats) -> float:
    from scipy.sparse import csr_array, eye_array, hstack
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    rows, columns = (np.unique(side, return_inverse=True)[1] for side in (rows, columns))
    # Every class may go unmatched instead, in a column of its own.
    base = cells.max()
    graph = csr_array((cells + base, (rows.astype(np.int32), columns.astype(np.int32))))
    graph = hstack([graph, base * eye_array(graph.shape[0])], format="csr")
    _, partners = min_weight_full_bipartite_matching(graph, maximize=True)
    return math.fsum(cells[partners[rows] == columns].tolist())
