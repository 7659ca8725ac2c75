"""The rules that choose features from their entropies."""

from collections.abc import Callable, Container, Hashable

import numpy as np

from incremental_info._core.selection import features_bulk
from incremental_info._core.selection.features import FeatureCounts
from incremental_info._core.selection.variable import Variable
from incremental_info._data.frames import by_name
from incremental_info._data.types import Array, Floats

# How many joint tables a method keeps for each pair of features.
ENTROPY_METHODS = {"top": 0, "greedy": 1, "medoids": 1}
TARGET_METHODS = {"top": 0, "jmi": 2, "mrmr": 1}

# Scores that are equal on paper may differ in their last bits, and should still tie.
_DECIMALS = 12


class Evidence:
    """The entropies of the features in the running, in the order of their names."""

    def __init__(self, counts: FeatureCounts, variables: list[Variable]) -> None:
        self._counts = counts
        self._variables = sorted(variables, key=lambda each: by_name(each.name))
        self.names = [each.name for each in self._variables]
        (alone, with_target), self._target = features_bulk.single_entropies(counts, self._variables)
        self.entropy: Floats = np.maximum(alone, 0)
        self.information: Floats = np.maximum(alone + self._target - with_target, 0)

    def _pairs(self, one: int) -> Floats:
        return features_bulk.pair_entropies(self._counts, self._variables[one], self._variables)

    def joint_entropy(self, one: int) -> Floats:
        return np.maximum(self._pairs(one)[0], self.entropy[one])  # type: ignore[no-any-return]

    def joint_information(self, one: int) -> Floats:
        alone, with_target = self._pairs(one)
        return np.maximum(alone + self._target - with_target, 0)  # type: ignore[no-any-return]

    def redundancy(self, one: int) -> Floats:
        return self.entropy + self.entropy[one] - self.joint_entropy(one)  # type: ignore[no-any-return]


def _medoid_groups(evidence: Evidence, k: int) -> Array:
    import kmedoids

    entropy = evidence.entropy
    joint = np.array([evidence.joint_entropy(one) for one in range(len(entropy))])
    distances = np.maximum(2 * joint - (entropy[:, None] + entropy), 0).round(_DECIMALS)
    np.fill_diagonal(distances, 0)
    return np.asarray(kmedoids.pam(distances, k, init="build").labels)


def _greedily(
    k: int,
    is_judged: Array,
    first: Floats,
    gain: Callable[[int], Floats],
    combine: Callable[[Floats, int], Floats] = lambda total, _: total,
    groups: Array | None = None,
) -> dict[int, float]:
    """Each next feature is the best by the sum of its gains with those chosen so far."""
    chosen: dict[int, float] = {}
    scores, total = first, np.zeros(len(first))
    free, in_new_group = np.ones((2, len(first)), bool)
    while len(chosen) < k:
        # Identical features can leave fewer groups than places.
        allowed = free
        for preferred in (is_judged, in_new_group):
            allowed = allowed & preferred if (allowed & preferred).any() else allowed
        best = int(np.argmax(np.where(allowed, scores.round(_DECIMALS), -np.inf)))
        chosen[best], free[best] = float(scores[best]), False
        if groups is not None:
            in_new_group &= groups != groups[best]
        total = total + gain(best)
        scores = combine(total, len(chosen))
    return chosen


def choose(
    evidence: Evidence,
    last: Container[Hashable],
    method: str,
    supervised: bool,
    k: int,
    group_count: int,
) -> dict[Hashable, float]:
    """Up to k features in the order chosen, each with the score that won it its place.

    Those in `last` are taken only when no other is left. `group_count` is for "medoids".
    """
    is_judged = np.array([name not in last for name in evidence.names], bool)
    k = min(k, len(evidence.names))
    single = evidence.information if supervised else evidence.entropy
    if method == "top":
        order = np.lexsort([-single.round(_DECIMALS), ~is_judged])[:k].tolist()
        chosen = {place: float(single[place]) for place in order}
    elif method == "jmi":
        chosen = _greedily(k, is_judged, single, evidence.joint_information)
    elif method == "mrmr":
        chosen = _greedily(
            k, is_judged, single, evidence.redundancy, lambda total, n: single - total / n
        )
    else:
        grouped = method == "medoids" and 1 < group_count < len(single)
        groups = _medoid_groups(evidence, group_count) if grouped else None
        chosen = _greedily(k, is_judged, single, evidence.joint_entropy, groups=groups)
    return {evidence.names[place]: score for place, score in chosen.items()}
