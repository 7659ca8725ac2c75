"""Tells a model that has learned from one whose inputs have become easier."""

from collections.abc import Hashable, Mapping

from incremental_info._profiling.chance import js_by_chance, js_of
from incremental_info._profiling.comparing import side_by_side

# The mean Jensen-Shannon divergence of the features, in nats beyond chance.
_LEAST_MOVE = 0.01


def inputs_have_moved(before: Mapping[Hashable, float], after: Mapping[Hashable, float]) -> bool:
    """Both count the pairs of a feature and its value.

    Without this case, a shift of the clusters' sizes that raised the score passed for learning.
    """
    cells = side_by_side(after, before)
    return js_of(cells) - js_by_chance(cells, 0) > _LEAST_MOVE
