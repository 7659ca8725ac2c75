from collections.abc import Callable, Hashable, Sequence
from typing import Self, final

@final
class Binning:
    counts_presence: bool
    def __new__(
        cls,
        rule: Callable[[list[float]], Sequence[float]],
        warm_up: int,
        most_codes: int,
        edges: Sequence[float] | None = None,
        waiting: Sequence[float] = (),
    ) -> Self: ...
    def export(self) -> tuple[int, list[float] | None, list[float]]: ...

@final
class Variable:
    has_varied: bool
    rows_ever: int
    counted_from: int
    first_row: int
    @property
    def labels(self) -> list[Hashable]: ...
    @property
    def name(self) -> Hashable: ...
    @property
    def slot(self) -> int: ...
    @property
    def like_an_id(self) -> bool: ...
    @property
    def overflowed(self) -> bool: ...
    @property
    def value_count(self) -> int: ...
    def first_values_pass(self, test: Callable[[list[Hashable]], bool], most: int) -> bool: ...
