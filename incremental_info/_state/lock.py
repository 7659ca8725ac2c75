"""Keeps two programs from writing one state, and any other output from replacing it."""

from pathlib import Path

from filelock import FileLock, Timeout

from incremental_info._state.saving import CHECKPOINT, is_of_kind, is_state

_TABLES = ("Contingency", "Grouped", "Models")


class StateInUse(ValueError):
    """Another process holds the lock."""


def _lock_path(state: Path) -> Path:
    target = state.resolve()
    return target.with_name(f".{target.name}.lock")


def locked(state: Path) -> FileLock:
    """The system frees it when the process ends, however that happens."""
    lock = FileLock(_lock_path(state), thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise StateInUse(
            f"{state} is in use by a running monitor: stop that, or name another file"
        ) from None
    return lock


def refuse_replacing(path: Path, *, by_a_table: bool = False) -> None:
    """No output may replace a saved state, except that a saved table may replace another."""
    if path.exists() and is_of_kind(path, CHECKPOINT):
        raise ValueError(
            f"{path} is the --state of a watch, which this would destroy: name another"
        )
    if (
        path.exists()
        and is_state(path)
        and not (by_a_table and any(is_of_kind(path, x) for x in _TABLES))
    ):
        raise ValueError(f"{path} is a saved state, which this would destroy: name another file")
    if _lock_path(path).exists():
        locked(path).release()
