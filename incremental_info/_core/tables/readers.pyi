from collections.abc import Callable, Hashable
from typing import Self

from typing_extensions import disjoint_base

from incremental_info._data.types import Floats, Integers

from .table import Reader

@disjoint_base
class OrNan(Reader):
    def __new__(cls, reader: Reader, most_pairs: float = ...) -> Self: ...

@disjoint_base
class FromCells(Reader):
    def __new__(
        cls, name: str, function: Callable[[Integers, Integers, Floats], float], needs_whole: bool
    ) -> Self: ...
    @property
    def needs_whole(self) -> bool: ...

@disjoint_base
class ShareOf(Reader):
    def __new__(cls, label: Hashable) -> Self: ...

class Total(Reader): ...
class SampleCount(Reader): ...
class LabelCount(Reader): ...
