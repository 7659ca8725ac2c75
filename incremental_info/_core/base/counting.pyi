from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from incremental_info._data.types import Floats, Integers, Words

def number_objects(values: list[Any]) -> tuple[Integers, list[Hashable]]: ...
def number_words(words: Words) -> tuple[Integers, Words]: ...
def number_bins(numbers: Floats, edges: Floats) -> Integers: ...
def bin_vectors(
    offsets: Integers,
    values: NDArray[Any],
    keys: Integers | None,
    columns: Integers,
    edges: Floats,
    codes: NDArray[np.uint16],
) -> None: ...
def count_grid(
    rows: Integers,
    columns: Integers,
    first_row: int,
    first_column: int,
    grid: NDArray[np.uint32],
    outside: Integers,
) -> int: ...
def weigh_cells(cells: Integers, weights: Floats, count: int) -> Words | None: ...
def sum_by_code(codes: Integers, weights: Floats | None) -> tuple[Integers, Floats] | None: ...
def in_order_of_appearance(codes: Integers, label_count: int) -> Integers: ...
def whole_microseconds(seconds: Floats) -> Integers: ...
