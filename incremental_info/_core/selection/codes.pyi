from collections.abc import Hashable

from incremental_info._data.types import Array, Integers

from .features import FeatureCounts
from .profiles import Eligibility
from .sources import Frame
from .variable import Variable

SLOT_SHIFT: int
MOST_VALUES: int
NEVER_COUNTED: int

def encode(
    counts: FeatureCounts, frame: Frame, rows: Integers, rules: Eligibility
) -> tuple[Integers, Array]: ...
def counted_from(counts: FeatureCounts) -> Integers: ...
def too_rare(counts: FeatureCounts, row: int) -> list[int]: ...
def free_values(variable: Variable, uses: Integers) -> None: ...
def decode(counts: FeatureCounts, codes: Integers) -> list[tuple[Hashable, Hashable]]: ...
def as_matrix(offsets: Integers, codes: Array, slots: Integers) -> Integers: ...
