from collections.abc import Hashable
from typing import final

from incremental_info._data.columns import Source as Values
from incremental_info._data.types import Floats, Integers, State

from .features import FeatureCounts
from .variable import Variable

@final
class Source: ...

def feed(
    counts: FeatureCounts,
    columns: dict[Hashable, Values],
    target: Values | None,
    weights: Floats,
    times: Integers | None,
) -> None: ...
def present_variables(counts: FeatureCounts) -> list[Variable]: ...
def single_entropies(counts: FeatureCounts, variables: list[Variable]) -> tuple[Floats, float]: ...
def pair_entropies(counts: FeatureCounts, one: Variable, variables: list[Variable]) -> Floats: ...
def export_counts(counts: FeatureCounts) -> State: ...
def import_counts(counts: FeatureCounts, state: State) -> None: ...
