"""Brings what any release has saved up to today's format, in plain values."""

from collections.abc import Callable

from incremental_info._data.types import State

VERSION = 2


def check_version(version: int) -> None:
    if version > VERSION:
        raise ValueError(
            f"the state has format version {version}, and this release reads up to {VERSION}: "
            "upgrade incremental_info"
        )
    if version < 1:
        raise ValueError(f"the state has the impossible format version {version}")


def _selector_from_1(state: State) -> State:
    """An assigned method or window did not reach the counts, so the counts have the last word."""
    learner = state["learner"]
    width, joints = len(learner["counts"]["slots"]), len(learner["counts"]["joints"])
    pairs = width * (width - 1) // 2
    return {**state, "learner": {**learner, "depth": joints // pairs if pairs else None}}


# For each version, the kinds of state that differ in the next.
_STEPS: dict[int, dict[str, Callable[[State], State]]] = {
    1: {"Selector": _selector_from_1},
}


def migrate(kind: str, version: int, state: State) -> State:
    check_version(version)
    for old in range(version, VERSION):
        if step := _STEPS[old].get(kind):
            state = step(state)
    return state
