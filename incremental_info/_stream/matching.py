"""Which clusters of one version carry on those of another, by their classes or their features."""

from collections.abc import Hashable

import numpy as np

from incremental_info._data.columns import chained
from incremental_info._keyed.cube import Cube
from incremental_info._measures.matching import matched_cells

# How alike two clusters must be, from -1 to 1.
_LEAST_LIKENESS = 0.55
# Among those that are, these are added for having one size, and for having one name as well.
_FOR_THE_SIZE, _FOR_THE_NAME = 0.1, 0.4


def carried_on(old: Cube, new: Cube, *, by_features: bool) -> dict[Hashable, Hashable]:
    """For each new cluster that has one, the old cluster that it is most like, one to one.

    Likeness is the sum of sqrt(p q) over two clusters' shares, less what each has in common with
    all rows, as a cosine. A new class makes a new cluster, but a feature's values may come and go
    under the same clusters. So only the values that both sides have are compared.
    """
    from scipy.sparse import csr_array

    values = chained([old.true, new.true])
    if by_features:
        before, after = np.split(values.codes, [len(old.weights)])
        is_shared = np.isin(before, after), np.isin(after, before)
        old, new = old.where(is_shared[0]), new.where(is_shared[1])
        values = values.take(np.flatnonzero(np.concatenate(is_shared)))
    if not (len(old.weights) and len(new.weights)):
        return {}
    roots = []
    for cube, codes in zip((old, new), np.split(values.codes, [len(old.weights)]), strict=True):
        shares = cube.weights / np.bincount(cube.pred.codes, cube.weights)[cube.pred.codes]
        shape = len(cube.pred.labels), len(values.labels)
        roots.append(csr_array((shares, (cube.pred.codes, codes)), shape).sqrt())
    weights = np.append(*(each.weights / each.weights.sum() for each in (old, new))) / 2
    everyone = np.sqrt(np.bincount(values.codes, weights, len(values.labels)))
    both = (roots[0] @ roots[1].T).tocoo()
    one, other = (roots[0] @ everyone)[both.row], (roots[1] @ everyone)[both.col]
    # A cluster that is like all rows has no direction, and so is like no other cluster.
    lengths = np.sqrt(4 * (1 - one).clip(1e-3) * (1 - other).clip(1e-3))
    likeness = (both.data - one - other + 1) / lengths
    names = chained([old.pred._replace(codes=both.row), new.pred._replace(codes=both.col)])
    kept = np.flatnonzero(likeness > _LEAST_LIKENESS)
    sizes = [np.bincount(x.pred.codes, x.weights / x.weights.sum()) for x in (old, new)]
    ratios = sizes[0][both.row] / sizes[1][both.col]
    bonus = _FOR_THE_SIZE + _FOR_THE_NAME * np.equal(*np.split(names.codes, 2))
    likeness += bonus * np.sqrt(np.minimum(ratios, 1 / ratios))
    rows, columns = both.row[kept].astype(np.int64), both.col[kept].astype(np.int64)
    found = matched_cells(rows, columns, likeness[kept])
    return {
        new.pred.labels[column]: old.pred.labels[row]
        for row, column in zip(rows[found].tolist(), columns[found].tolist(), strict=True)
    }
