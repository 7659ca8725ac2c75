from collections.abc import Callable, Container, Hashable
from typing import Self, final

from .features import FeatureCounts
from .variable import Variable

def amis_of_counts(counts: FeatureCounts, variables: list[Variable]) -> list[float]: ...
def cells_of_variable(
    counts: FeatureCounts, variable: Variable
) -> list[tuple[Hashable, Hashable, float]]: ...

@final
class Eligibility:
    def __new__(
        cls,
        trusted: Container[Hashable],
        left_out: dict[Hashable, str],
        are_times: Callable[[list[Hashable]], bool],
        tried: int,
    ) -> Self: ...
    def admitted(self, counts: FeatureCounts) -> list[Variable]: ...
