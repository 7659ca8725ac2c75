"""The warnings that hold, and which of them are worth an event."""

import logging
import time
from collections.abc import Mapping

from msgspec import Struct, field

from incremental_info._reports.text import sentence
from incremental_info._stream.findings import WarningFinding
from incremental_info._stream.record.events import WarningText

KINDS = (
    "rows_lost",
    "source_down",
    "source_silent",
    "state_not_saved",
    "all_skipped",
    "many_skipped",
    "rows_late",
    "labels_unmatched",
    "labels_stopped",
    "labels_scarce",
    "no_weight",
    "column_absent",
    "many_versions",
    "rule_cannot_fire",
    "webhook_behind",
    "webhook_refused",
)
# These keep rows from being read or kept.
_BLOCKING = ("source_down", "state_not_saved")
# The first says all that the second would.
_COVERED_BY = {
    "many_skipped": "all_skipped",
    "source_silent": "source_down",
    "labels_scarce": "labels_stopped",
}
_LOG = logging.getLogger("incremental_info.monitor")
_SECONDS_A_LOSS_STANDS = 86_400
# One that the rows raise again and again is reported this many times, and then once in so many
# rows.
_MOST_REPEATS, _ROWS_BETWEEN_REPEATS = 5, 10_000


class WarningState(Struct):
    """The active warnings, and the rows that were lost."""

    # The rows known to be lost, and when the latest loss was and what it was.
    lost: int = 0
    lost_at: float = 0.0
    loss: str = ""
    # The row from which each has held.
    since: dict[str, int] = field(default_factory=dict)
    # For each kind, the row by which its repeats so far are paid off.
    repeats_paid_at: dict[str, int] = field(default_factory=dict)


def _logged(kind: str, text: str) -> WarningText:
    _LOG.warning("Warning: %s", sentence(text))
    return WarningText(kind, sentence(text))


class Warnings:
    """Each method that takes one in gives it back if it is to be reported."""

    def __init__(self, state: WarningState) -> None:
        self.state = state
        # What the source, the checkpoint, the webhook or the wall clock says, in this run.
        self._reported: dict[str, str] = {}

    def take(self, finding: WarningFinding) -> WarningText | None:
        state, (row, kind, text) = self.state, finding
        if text is None or kind in state.since:
            state.since = {x: at for x, at in state.since.items() if text or x != kind}
            return None
        state.since[kind], paid_at = row, max(row, state.repeats_paid_at.get(kind, 0))
        is_too_often = paid_at - row > (_MOST_REPEATS - 1) * _ROWS_BETWEEN_REPEATS
        if is_too_often or _COVERED_BY.get(kind) in state.since:
            return None
        state.repeats_paid_at[kind] = paid_at + _ROWS_BETWEEN_REPEATS
        return _logged(kind, text)

    def report(self, row: int, kind: str, text: str | None) -> WarningText | None:
        """None takes it back."""
        if text is None:
            if self._reported.pop(kind, None):
                del self.state.since[kind]
                _LOG.warning("Note: the warning %s has cleared.", kind)
            return None
        is_new, self._reported[kind] = kind not in self._reported, text
        self.state.since.setdefault(kind, row)
        return (
            _logged(kind, text) if is_new and _COVERED_BY.get(kind) not in self._reported else None
        )

    def report_loss(self, row: int, rows: int, text: str) -> WarningText:
        state = self.state
        state.lost, state.lost_at, state.loss = state.lost + rows, time.time(), text
        state.since["rows_lost"] = row
        return _logged("rows_lost", text)

    def accept_losses(self) -> None:
        self.state.lost_at = 0

    def blocking(self) -> list[str]:
        return [f"{kind}: {self._reported[kind]}" for kind in _BLOCKING if kind in self._reported]

    def resume(self, from_rows: Mapping[str, str]) -> None:
        """After a restart, only these still hold."""
        since = self.state.since
        self.state.since = {x: since[x] for x in since if x in from_rows or x == "rows_lost"}
        for warning in self.holding(from_rows):
            _LOG.warning("Warning: %s", warning.text)

    def holding(self, from_rows: Mapping[str, str]) -> list[WarningText]:
        """`from_rows` are those that the rows have raised, as they read now."""
        found = {**self._reported, **from_rows}
        if time.time() < self.state.lost_at + _SECONDS_A_LOSS_STANDS:
            found["rows_lost"] = self.state.loss
        kinds = (kind for kind in KINDS if kind in found and _COVERED_BY.get(kind) not in found)
        return [WarningText(kind, sentence(found[kind])) for kind in kinds]
