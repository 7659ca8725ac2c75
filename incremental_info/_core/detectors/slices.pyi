from typing import Any

import numpy as np
from typing_extensions import disjoint_base

from incremental_info._data.types import Array, Floats, Integers

CHART: np.dtype[Any]
FORGOTTEN_AFTER: int

def block_ends(kinds: Integers) -> Integers: ...
def pointwise_information(
    ends: Integers, cells: Integers, kinds: Integers, outcomes: Integers, versions: Integers
) -> Floats: ...

@disjoint_base
class SliceCharts:
    signals: list[tuple[int, int, int]]
    def __init__(
        self, charts: Array, layout: Integers, tolerances: tuple[float, float, float]
    ) -> None: ...
    def add(
        self, ends: Integers, parts: Integers, pmi: Floats, start: int, rows_before: int
    ) -> None: ...
