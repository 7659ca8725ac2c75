from collections.abc import Hashable, Iterable
from typing import Any, Self, final

from incremental_info._data.frames import Elements

from .features import FeatureCounts

@final
class Source: ...

@final
class VectorSource: ...

@final
class Frame:
    def __new__(
        cls, counts: FeatureCounts, columns: dict[Hashable, Any], elements: Iterable[Elements]
    ) -> Self: ...
