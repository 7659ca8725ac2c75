"""Pairs predictions with labels that arrive at another time."""

import logging
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import astuple, replace

from incremental_info._data.columns import Column, as_column
from incremental_info._data.types import Integers
from incremental_info._reports.text import printable, rough_duration
from incremental_info._stream.batch import Predictions
from incremental_info._stream.settings import Settings

_LOG = logging.getLogger("incremental_info.monitor")
# Some of the predictions that timed out are remembered, to see how late their labels are.
_MOST_GIVEN_UP, _WIDEST_STRIDE = 4096, 1024
# So many pairs are remembered for a challenger whose own row is still to come.
_MOST_UNCHALLENGED = 10_000
# A label that comes first is normal if at least one in this many does.
_ONE_IN = 10


class UnmatchedRecord(Struct, array_like=True, gc=False):
    """What is known under one id."""

    true: Any
    pred: Any
    weight: float
    deadline: int
    # That of the prediction.
    row: int
    sides: tuple[Any, ...]


class JoinState(Struct):
    """The unmatched records, and the counts of what became of earlier ones."""

    side_labels: tuple[str, ...]
    # By id, oldest first.
    pending: dict[Any, UnmatchedRecord] = field(default_factory=dict)
    unchallenged: dict[Any, UnmatchedRecord] = field(default_factory=dict)
    unmatched: int = 0
    duplicates: int = 0
    # The pairs whose label came after their prediction, and before it.
    labels_second: int = 0
    labels_first: int = 0
    has_predictions: bool = False
    # When each sampled prediction came; one in `stride` is.
    given_up: dict[Any, int] = field(default_factory=dict)
    stride: int = 1
    longest_delay: int = 0

    def __post_init__(self) -> None:
        # A plain dict grows slow when its first entries keep being taken out.
        self.pending, self.unchallenged = OrderedDict(self.pending), OrderedDict(self.unchallenged)


class Joined(NamedTuple):
    """The pairs that a batch has completed, and the labels that it could not match."""

    scored: Predictions
    met: Predictions | None
    # The rows at which a label was found to have no prediction.
    missed: list[int]
    # The first of these rows at which anything timed out.
    first_timeout: int | None


def _gathered(found: Sequence[tuple[int, UnmatchedRecord]], rows: Predictions) -> Predictions:
    """Each is at the place of the row that completed it, and has the weight of its prediction."""
    places = np.array([place for place, _ in found], np.int64)
    fields = zip(*(astuple(half) for _, half in found), strict=True) if found else [()] * 6
    true, pred, weights, _, predicted_at, sides = fields
    by_name = {name: as_column([x[n] for x in sides]) for n, name in enumerate(rows.side_labels)}
    stamps = rows.stamps.take(places)._replace(weights=np.array(weights))
    return Predictions(
        as_column(true), as_column(pred), by_name, stamps, np.array(predicted_at, np.int64)
    )


class Join:
    """What comes first under an id waits, and the rest adds to it. A repeat replaces."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._timeout = settings, int(settings.join_timeout.length)
        self.state = JoinState(settings.side_labels)
        # The longest delay of a label as the latest rows began, and after each row that raised it.
        self._delays = [(0, 0)]
        self._challengers = [settings.side_labels.index(name) for name in settings.challengers]

    @property
    def _do_labels_lead(self) -> bool:
        return _ONE_IN * self.state.labels_first > self.state.labels_second

    def _give_up(self, key: Hashable, half: UnmatchedRecord) -> None:
        state = self.state
        state.unmatched += 1
        if half.pred is not None and state.unmatched % state.stride == 0:
            state.given_up[key] = half.deadline - self._timeout
            if len(state.given_up) > _MOST_GIVEN_UP:
                is_widest = state.stride == _WIDEST_STRIDE
                kept = slice(_MOST_GIVEN_UP // 2, None) if is_widest else slice(1, None, 2)
                state.given_up = dict(list(state.given_up.items())[kept])
                state.stride *= 1 if is_widest else 2

    def expire(self, clock: int) -> int:
        """Gives how many labels timed out."""
        pending, labels = self.state.pending, 0
        while pending:
            key, half = next(iter(pending.items()))
            if half.deadline >= clock and len(pending) <= self._settings.max_pending:
                break
            del pending[key]
            self._give_up(key, half)
            labels += half.true is not None
        return labels

    def _note_replaced(self, key: Hashable, *, is_prediction: bool) -> None:
        self.state.duplicates += 1
        if self.state.duplicates == 1:
            _LOG.warning(
                "Note: the id %r came again with %s, which replaces the earlier one; these are "
                "counted as duplicates%s.",
                printable(key),
                "a prediction" if is_prediction else "a label",
                ". If they are from two models, give each a column of its own" * is_prediction,
            )

    def _is_missed(self, key: Hashable, clock: int, row: int) -> bool:
        """For a label that finds nothing waiting."""
        state = self.state
        if (came_at := state.given_up.pop(key, None)) is not None:
            state.longest_delay = max(state.longest_delay, clock - came_at)
            self._delays.append((row, state.longest_delay))
        return came_at is not None or (state.has_predictions and not self._do_labels_lead)

    def _add_sides(self, own: UnmatchedRecord, other: UnmatchedRecord) -> UnmatchedRecord | None:
        """Fill the gaps in a prediction's side labels. Gives the challengers that this brought."""
        both = list(zip(own.sides, other.sides, strict=True))
        fresh = tuple(theirs if ours is None else None for ours, theirs in both)
        own.sides = tuple(theirs if ours is None else ours for ours, theirs in both)
        is_news = own.pred is not None and any(fresh[at] is not None for at in self._challengers)
        return replace(own, sides=fresh) if is_news else None

    def _united(
        self, key: Hashable, old: UnmatchedRecord, new: UnmatchedRecord
    ) -> tuple[UnmatchedRecord, UnmatchedRecord | None]:
        """And the challengers that have now met the champion."""
        is_again = old.pred is not None and new.pred is not None
        if is_again or (old.true is not None and new.true is not None):
            self._note_replaced(key, is_prediction=is_again)
        elif old.true is not None:
            self.state.labels_first += new.pred is not None
        else:
            self.state.labels_second += old.pred is not None and new.true is not None
        own, other = (old, new) if new.pred is None and old.pred is not None else (new, old)
        met = self._add_sides(own, other) if own.sides else None
        own.true, own.deadline = old.true if new.true is None else new.true, new.deadline
        # The pair takes them along when it is scored.
        return own, met and replace(met, true=None)

    def _await_challengers(self, key: Hashable, pair: UnmatchedRecord) -> None:
        unchallenged = self.state.unchallenged
        if key is not None and any(pair.sides[place] is None for place in self._challengers):
            unchallenged[key] = replace(pair)
            if len(unchallenged) > _MOST_UNCHALLENGED:
                del unchallenged[next(iter(unchallenged))]

    def _halves(self, rows: Predictions, clocks: Integers) -> Iterator[UnmatchedRecord]:
        sides = [each.listed() for each in rows.side_labels.values()]
        numbers = rows.stamps.all_weights(), clocks + self._timeout, rows.stamps.rows
        return map(
            UnmatchedRecord,
            rows.true.listed(),
            rows.pred.listed(),
            *(each.tolist() for each in numbers),
            zip(*sides, strict=True) if sides else repeat(()),
        )

    def pair(self, rows: Predictions, ids: Column, clocks: Integers) -> Joined:
        state, pending, most = self.state, self.state.pending, self._settings.max_pending
        self._delays = [(0, state.longest_delay)]
        pairs, meetings, missed, timeouts, due = [], [], [], [], -(2**63)
        halves = zip(ids.listed(), self._halves(rows, clocks), clocks.tolist(), strict=True)
        for place, (key, half, clock) in enumerate(halves):
            row, met = half.row, None
            if clock > due or len(pending) > most:
                unmatched = state.unmatched
                missed += [row] * self.expire(clock) * self._do_labels_lead
                timeouts += [row] * (state.unmatched > unmatched)
                due = next(iter(pending.values())).deadline if pending else clock
            if (old := pending.pop(key, None)) is not None:
                half, met = self._united(key, old, half)
            elif half.pred is None and half.true is not None:
                missed += [row] * self._is_missed(key, clock, row)
            elif half.pred is None and (old := state.unchallenged.pop(key, None)):
                meetings += [(place, met)] if (met := self._add_sides(old, half)) else []
                self._await_challengers(key, old)
                continue
            if met:
                meetings.append((place, met))
            if half.true is None or half.pred is None:
                pending[key] = half
                state.has_predictions |= half.pred is not None
            else:
                pairs.append((place, half))
                if self._challengers:
                    self._await_challengers(key, half)
        found = _gathered(meetings, rows) if meetings else None
        return Joined(_gathered(pairs, rows), found, missed, min(timeouts, default=None))

    def _length(self, length: int) -> str:
        timed = self._settings.join_timeout.timed
        return rough_duration(length / 1e6) if timed else f"{length:,} rows"

    def remedy(self) -> str:
        """For labels that find no prediction."""
        return self._remedy(self.state.longest_delay)

    def remedy_at(self, row: int) -> str:
        """As it was at one of the latest rows."""
        return self._remedy(max(delay for at, delay in self._delays if at <= row))

    def _remedy(self, delay: int) -> str:
        if not delay:
            return "check that both spell their ids alike, and that the join timeout is long enough"
        if delay <= self._timeout:
            return f"more than {self._settings.max_pending:,} were waiting, so raise that limit"
        return (
            f"some came {self._length(delay)} after it and the join timeout is "
            f"{self._length(self._timeout)}, so raise that to {self._length(2 * delay)}"
        )

    def counts(self) -> dict[str, int]:
        state = self.state
        return {
            "pending": len(state.pending),
            "unmatched": state.unmatched,
            "duplicates": state.duplicates,
        }

    def adopt(self, state: JoinState) -> None:
        """It may have been saved with other groups or challengers."""
        if (names := self._settings.side_labels) != state.side_labels:
            for half in state.pending.values():
                known = dict(zip(state.side_labels, half.sides, strict=True))
                half.sides = tuple(map(known.get, names))
            state.side_labels = names
            state.unchallenged.clear()
        self.state = state
