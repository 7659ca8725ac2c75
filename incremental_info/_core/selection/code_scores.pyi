from typing import final

from incremental_info._data.types import Floats, Integers
from incremental_info._data.vectors import Vectors

@final
class Columns: ...

@final
class Grid: ...

def amis_of_sets(
    vectors: Vectors,
    clusters: Integers,
    leaving: Integers,
    sets: Integers,
    counted_from: Integers,
    groups: Integers,
) -> Floats: ...
