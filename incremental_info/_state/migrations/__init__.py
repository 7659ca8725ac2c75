"""Brings what any release has saved up to today's format. Nothing else knows an old one."""

from incremental_info._data.types import State
from incremental_info._state.migrations import from_1, from_2, from_3
from incremental_info._state.migrations.from_1 import has_another_reference

__all__ = ["VERSION", "check_version", "has_another_reference", "migrate"]

VERSION = 4
# For each version, the kinds of state that differ in the next.
_STEPS = {1: from_1.STEPS, 2: from_2.STEPS, 3: from_3.STEPS}


def check_version(version: int) -> None:
    if version > VERSION:
        raise ValueError(
            f"the state has format version {version}, and this release reads up to {VERSION}: "
            "upgrade incremental_info"
        )
    if version < 1:
        raise ValueError(f"the state has the impossible format version {version}")


def migrate(kind: str, version: int, state: State) -> State:
    check_version(version)
    for old in range(version, VERSION):
        if step := _STEPS[old].get(kind):
            state = step(state)
    return state
