from collections.abc import Callable, Hashable, Mapping
from typing import Any, Self, final

from incremental_info._data.types import Time

@final
class WaitingRows:
    def __new__(
        cls,
        names: tuple[str, ...],
        absent: object,
        frozen: Callable[[str, Any], object],
        needs_time: bool,
        most: int,
        patience: float,
    ) -> Self: ...
    def __len__(self) -> int: ...
    def add(
        self,
        y_true: Hashable,
        y_pred: Hashable,
        w: float,
        t: Time | None,
        id: Hashable,
        features: Mapping[str, Any] | None,
    ) -> bool: ...
    def take(self) -> tuple[tuple[Any, ...], float]: ...
