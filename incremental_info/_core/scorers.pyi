from collections.abc import Callable, Hashable
from typing import Any

from typing_extensions import disjoint_base

from incremental_info._tables import BaseTable
from incremental_info._types import Time

from .table import Reader

@disjoint_base
class Scorer:
    @property
    def _table(self) -> BaseTable: ...
    @property
    def _reader(self) -> Reader: ...
    def _bind(self, table: BaseTable, reader: Reader) -> None: ...
    def get(self) -> float: ...

class MetricScorer(Scorer):
    def update(
        self, y_true: Hashable, y_pred: Hashable, w: float = 1.0, t: Time | None = None
    ) -> None: ...
    def revert(self, y_true: Hashable, y_pred: Hashable, w: float = 1.0) -> None: ...

@disjoint_base
class UnivariateScorer(Scorer):
    _binner: Callable[[Any], Hashable] | None
    def update(self, x: Hashable, w: float = 1.0, t: Time | None = None) -> None: ...
    def revert(self, x: Hashable, w: float = 1.0) -> None: ...

@disjoint_base
class BivariateScorer(Scorer):
    _x_binner: Callable[[Any], Hashable] | None
    _y_binner: Callable[[Any], Hashable] | None
    def update(self, x: Hashable, y: Hashable, w: float = 1.0, t: Time | None = None) -> None: ...
    def revert(self, x: Hashable, y: Hashable, w: float = 1.0) -> None: ...
