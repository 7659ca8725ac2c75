from collections.abc import Callable, Collection, Hashable
from typing import Any, Self

from typing_extensions import disjoint_base

from incremental_info._data.types import Time

from ..base.windowed import Windowed
from .variable import Binning, Variable

MOST_VALUES: int
MOST_PAIRED_VALUES: int
TARGET: Hashable

def check_paired(features: int) -> None: ...

@disjoint_base
class FeatureCounts(Windowed):
    _rows: int
    _sweep_at: int
    _most_values: int
    def __new__(
        cls,
        supervised: bool,
        depth: int,
        binnings: dict[Hashable, Binning | None],
        new_binning: Callable[[Hashable], Binning | None] | None,
    ) -> Self: ...
    @property
    def _by_name(self) -> dict[Hashable, Variable]: ...
    @property
    def _target(self) -> Variable: ...
    @property
    def _binnings(self) -> dict[Hashable, Binning | None]: ...
    @property
    def _suspects(self) -> list[Variable]: ...
    @property
    def _rows_in_window(self) -> int: ...
    def _drop(self, variables: list[Variable]) -> None: ...
    def _welcome(self, names: Collection[Hashable]) -> None: ...
    def _learn_if_plain(
        self, x: object, y: Hashable, w: float, t: Time | None, most_features: int
    ) -> bool: ...
    def _learn(self, x: dict[Any, Any], y: Hashable, w: float, t: Time | None) -> None: ...
