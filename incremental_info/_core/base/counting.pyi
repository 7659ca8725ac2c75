from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from incremental_info._data.types import Floats, Integers, Words

def number_objects(values: list[Any]) -> tuple[Integers, list[Hashable]]: ...
def number_words(words: Words) -> tuple[Integers, Words]: ...
def number_bins(numbers: Floats, edges: Floats) -> Integers: ...
def count_grid(
    rows: Integers,
    columns: Integers,
    first_row: int,
    first_column: int,
    grid: NDArray[np.uint32],
    outside: Integers,
) -> int: ...
def weigh_cells(cells: Integers, weights: Floats, count: int) -> Words | None: ...
