from collections.abc import Hashable
from typing import Self, final

from ..tables.table import Reader, Table
from .reference import Reference

@final
class DivergenceFormula(Reader):
    def __new__(cls, name: str, reference: Reference, unit: float) -> Self: ...
    def terms(self, table: Table) -> dict[Hashable, float]: ...
