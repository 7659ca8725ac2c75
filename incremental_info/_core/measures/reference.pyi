from collections.abc import Hashable
from typing import Self, final

from ..tables.table import Reader, Table, Tracker

@final
class Reference:
    def __new__(cls, counts: dict[Hashable, float] | Table, pseudocount: float) -> Self: ...

@final
class ReferenceSums(Tracker): ...

@final
class Density(Reader):
    def __new__(cls, widths: dict[int, float], unit: float) -> Self: ...
