from collections.abc import Sequence

from incremental_info._data.columns import Column
from incremental_info._data.types import Array, Floats, Integers, Words

from .table import Reader, Table

def feed(
    table: Table,
    variables: Sequence[Column],
    weights: Floats | None,
    times: Integers | None,
    readers: list[Reader] | None = None,
    stops: Integers | None = None,
    wanted: Array | None = None,
) -> Floats: ...
def add_cells(
    table: Table, variables: Sequence[Column], wholes: Integers, fractions: Words
) -> None: ...
