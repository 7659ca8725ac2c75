from collections.abc import Hashable
from typing import Unpack

from typing_extensions import disjoint_base

from incremental_info._data.types import Options, Time

from ..base.windowed import Windowed

@disjoint_base
class Tracker: ...

@disjoint_base
class Reader:
    def __call__(self, table: Table) -> float: ...

@disjoint_base
class Table(Windowed):
    def _is_whole(self) -> bool: ...
    def _shape(self) -> tuple[int, int]: ...
    def _read_each(
        self, readers: dict[str, Reader], values: dict[str, float] | None = None
    ) -> dict[str, float]: ...
    def score(self, measure: str, **options: Unpack[Options]) -> float: ...

class PairTable(Table):
    def update(
        self, y_true: Hashable, y_pred: Hashable, w: float = 1.0, t: Time | None = None
    ) -> None: ...
    def revert(self, y_true: Hashable, y_pred: Hashable, w: float = 1.0) -> None: ...

class SingleTable(Table):
    def update(self, x: Hashable, w: float = 1.0, t: Time | None = None) -> None: ...
    def revert(self, x: Hashable, w: float = 1.0) -> None: ...
