"""Names for the types that recur in signatures."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Words: TypeAlias = NDArray[np.uint64]

Time: TypeAlias = datetime | np.datetime64 | float
# A list, a NumPy array, or a pandas, Polars or Arrow column.
Values: TypeAlias = Iterable[Any]
Weights: TypeAlias = Values | float | None
Times: TypeAlias = Values | Time | None
State: TypeAlias = dict[str, Any]


class Options(TypedDict, total=False):
    base: float
    beta: float
    average_method: str
