from typing import final

from ..tables.table import Reader

AVERAGES: tuple[str, ...]

@final
class Formula(Reader):
    def __init__(self, name: str, option: float, unit: float, needs_whole: bool) -> None: ...
    @property
    def name(self) -> str: ...
    @property
    def needs_whole(self) -> bool: ...
