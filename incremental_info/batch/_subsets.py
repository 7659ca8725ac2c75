"""The best subset of features, by trying them all."""

import math
from itertools import combinations
from typing import Any

import numpy as np

from incremental_info._data.frames import by_name, columns_of
from incremental_info._data.samples import Samples
from incremental_info._data.types import Values, Weights
from incremental_info.batch._variables import combined, joint_entropy

MOST_SUBSETS = 100_000


def best_subset(
    X: Any, k: int, y: Values | None = None, *, sample_weight: Weights = None
) -> list[Any]:
    """The k columns with the most joint entropy or, given `y`, the most information about it.

    `X` is a dataframe, or an array whose columns are named 0, 1, ... Every value is a
    label. Names come sorted, and ties go to the first. Each subset costs O(k n log n),
    and more than 100,000 of them are refused.

    >>> best_subset([[0, 0, 0], [0, 0, 1], [1, 1, 0], [1, 1, 1]], 2, y=[0, 1, 1, 0])
    [0, 2]
    """
    columns = columns_of(X)
    names = sorted(columns, key=by_name)
    if not (isinstance(k, int | np.integer) and 1 <= k <= len(names)):
        raise ValueError(f"k must be from 1 to the number of columns, {len(names)}, not {k!r}")
    if math.comb(len(names), k) > MOST_SUBSETS:
        raise ValueError(
            f"{k} of {len(names)} columns make more subsets than the limit of {MOST_SUBSETS:,}: "
            "use a greedy selector from feature_selection"
        )
    samples = Samples.of(
        [*map(columns.__getitem__, names), *([] if y is None else [y])], sample_weight
    )
    coded = samples.columns()

    def merit(places: tuple[int, ...]) -> float:
        subset = combined([coded[place] for place in places])
        entropy = joint_entropy([subset], samples.weights)
        if y is not None:
            entropy -= joint_entropy([subset, coded[-1]], samples.weights)
        return round(entropy, 12)

    return [names[place] for place in max(combinations(range(len(names)), k), key=merit)]
