from collections.abc import Hashable
from typing import final

def canonical(label: object) -> Hashable: ...

@final
class Labels: ...
