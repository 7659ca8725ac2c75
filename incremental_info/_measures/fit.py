"""How well single rows fit a table: the nats that a row's outcome tells about its kind.

With labels, the kind is the class and the outcome the cluster. Without, the kind is the cluster
and the outcome a feature's value. The mean fit is near the mutual information.
"""

from typing import NamedTuple

import numpy as np

from incremental_info._core.base.counting import number_words
from incremental_info._data.types import Array, Floats, Integers

# No row loses more than the logarithm of this, so that a few strays decide nothing.
_FLOOR = 0.1
# A kind with few rows is taken to have so many more, spread as all rows are.
_PRIOR_ROWS = 2
# A kind that no other group has is held to this share of the other groups' fit.
_SHARE_OF_OTHERS = 0.5


def paired(one: Array, other: Array) -> Integers:
    """A code for each pair of codes."""
    width = int(other.max(initial=0)) + 1
    keys = one.astype(np.int64) * width + other
    is_dense = keys.max(initial=0) < 4 * len(keys) + 1024
    return keys if is_dense else number_words(keys.view(np.uint64))[0]


def sum_of_own(codes: Array, values: Floats) -> Floats:
    """For each row, the sum over the rows with its code."""
    return np.bincount(codes, values)[codes]  # type: ignore[return-value]


def fits(
    kinds: Array, outcomes: Array, versions: Array, counted: Floats, left_out: Floats | float
) -> Floats:
    """Each row's fit to the table of the `counted` weights, less `left_out` for the row itself."""
    if versions.any():
        kinds, outcomes = paired(versions, kinds), paired(versions, outcomes)
    prior = _PRIOR_ROWS * min(1, counted[counted > 0].min(initial=1))
    by_chance = (sum_of_own(outcomes, counted) + prior / 4) / (
        sum_of_own(versions, counted) + prior
    )
    in_cell = (sum_of_own(paired(kinds, outcomes), counted) - left_out).clip(0)
    in_kind = (sum_of_own(kinds, counted) - left_out).clip(0)
    ratio = (in_cell / by_chance + prior) / (in_kind + prior)
    return np.log(_FLOOR + (1 - _FLOOR) * ratio)  # type: ignore[no-any-return]


class GroupComparison(NamedTuple):
    """Of each row with the rows of its kind in the other groups."""

    expected: Floats
    shortfall: Floats
    # What the row adds to the variance of a sum of shortfalls, where a fit's own is 1.
    doubt: Floats


def against_other_groups(
    fit: Floats, kinds: Array, groups: Array, weights: Floats
) -> GroupComparison:
    cells, sums, unit = paired(kinds, groups), fit * weights, min(1, weights.min(initial=1))
    own, others = sum_of_own(cells, weights), weights.sum() - sum_of_own(groups, weights)
    elsewhere = (sum_of_own(kinds, weights) - own).clip(0)
    is_shared, has_others = elsewhere > unit / 2, others > unit / 2
    of_kind = (sum_of_own(kinds, sums) - sum_of_own(cells, sums)) / elsewhere.clip(unit / 2)
    of_others = (sums.sum() - sum_of_own(groups, sums)) / others.clip(unit / 2)
    expected = np.where(is_shared, of_kind, np.where(has_others, _SHARE_OF_OTHERS * of_others, fit))
    return GroupComparison(expected, expected - fit, 1 + is_shared * own / elsewhere.clip(unit / 2))
