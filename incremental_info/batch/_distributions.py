"""Divergences between two distributions: arrays or mappings, of counts or probabilities."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from incremental_info._data.distributions import checked_counts, checked_masses, checked_pseudocount
from incremental_info._data.types import Floats, Values
from incremental_info._measures.registry import nats_per_unit

Distribution: TypeAlias = Mapping[Any, float] | Values


def _shares(p: Distribution, q: Distribution, pseudocount: float) -> tuple[Floats, Floats]:
    """Both sides' shares of the labels that either has."""
    extra = checked_pseudocount(pseudocount)
    # A pandas Series counts as a mapping, so that two value_counts() meet by label.
    if hasattr(p, "items") and hasattr(q, "items"):
        sides = checked_counts(p, "p"), checked_counts(q, "q")
        labels = sides[0] | sides[1]
        first, second = (np.array([side.get(label, 0.0) for label in labels]) for side in sides)
    elif isinstance(p, Mapping) or isinstance(q, Mapping):
        raise TypeError("p and q must be two mappings or two arrays, not one of each")
    else:
        first, second = checked_masses(p, "p"), checked_masses(q, "q")
        if len(first) != len(second):
            raise ValueError(f"p has {len(first)} entries, but q has {len(second)}")
    present = (first > 0) | (second > 0)
    first, second = first[present] + extra, second[present] + extra
    first, second = first / math.fsum(first), second / math.fsum(second)
    present = (first > 0) | (second > 0)  # Again, as a far tail may have underflowed.
    return first[present], second[present]


def _expected(shares: Floats, logarithms: Floats) -> float:
    return math.fsum(shares[shares > 0] * logarithms[shares > 0])


@np.errstate(divide="ignore")
def _log_ratio(p: Floats, q: Floats) -> Floats:
    close = np.abs(p - q) < q / 2
    ratio = np.log(p) - np.log(q)
    ratio[close] = np.log1p((p - q)[close] / q[close])
    return ratio


def kl_divergence(
    p: Distribution, q: Distribution, *, pseudocount: float = 0.0, base: float = math.e
) -> float:
    """The sum of p log(p / q), in O(labels); infinite where q lacks a label of p.

    `pseudocount` is added on both sides to every label that either has.

    >>> kl_divergence({"a": 1}, {"a": 5, "b": 5}, base=2)
    1.0
    """
    first, second = _shares(p, q, pseudocount)
    return max(0.0, _expected(first, _log_ratio(first, second))) / nats_per_unit(base)


@np.errstate(divide="ignore")
def cross_entropy(
    p: Distribution, q: Distribution, *, pseudocount: float = 0.0, base: float = math.e
) -> float:
    """The sum of -p log q, in O(labels).

    >>> cross_entropy([1, 0], [1, 3], base=2)
    2.0
    """
    first, second = _shares(p, q, pseudocount)
    return max(0.0, _expected(first, -np.log(second))) / nats_per_unit(base)


def js_divergence(
    p: Distribution, q: Distribution, *, pseudocount: float = 0.0, base: float = math.e
) -> float:
    """The Jensen-Shannon divergence, not its root, in O(labels).

    >>> js_divergence([1, 0], [0, 1], base=2)
    1.0
    """
    sides = _shares(p, q, pseudocount)
    mean = np.maximum((sides[0] + sides[1]) / 2, math.ulp(0))
    # Adding mean - side, whose sum is 0, keeps the rounding of the shares out of the result.
    parts = [_expected(side, _log_ratio(side, mean)) + math.fsum(mean - side) for side in sides]
    return min(max(0.0, sum(parts) / 2), math.log(2)) / nats_per_unit(base)


def psi(
    p: Distribution, q: Distribution, *, pseudocount: float = 0.0, base: float = math.e
) -> float:
    """The population stability index, the sum of (p - q) log(p / q), in O(labels).

    >>> psi([3, 1], [1, 3], base=3)
    1.0
    """
    first, second = _shares(p, q, pseudocount)
    return math.fsum((first - second) * _log_ratio(first, second)) / nats_per_unit(base)


def hellinger(p: Distribution, q: Distribution, *, pseudocount: float = 0.0) -> float:
    """The Hellinger distance, from 0 to 1, in O(labels).

    >>> hellinger([1, 0], [0, 1])
    1.0
    """
    first, second = _shares(p, q, pseudocount)
    return min(1.0, float(np.linalg.norm(np.sqrt(first) - np.sqrt(second))) / math.sqrt(2))


def total_variation(p: Distribution, q: Distribution, *, pseudocount: float = 0.0) -> float:
    """The share of the mass that would have to move, in O(labels).

    >>> total_variation([3, 1], [1, 1])
    0.25
    """
    first, second = _shares(p, q, pseudocount)
    return min(1.0, math.fsum(np.maximum(first - second, 0)))
