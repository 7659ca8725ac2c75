"""What the rows show to be wrong with the stream itself, so that its scores are old or partial."""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec import Struct, field

from incremental_info._data.rows import has_label
from incremental_info._data.types import Array, Integers
from incremental_info._reports.text import printable
from incremental_info._stream.batch import Batch
from incremental_info._stream.findings import WarningFinding
from incremental_info._stream.intake.gate import Admitted
from incremental_info._stream.intake.join import Joined
from incremental_info._stream.intake.triggers import (
    LabelSupply,
    RunTrigger,
    ShareTrigger,
    run_lengths,
)
from incremental_info._stream.settings import Settings

# How many rows in a row it takes for each warning; and how many if they are all there has been.
_SKIPPED_ROWS, _UNLABELLED_ROWS, _ROWS_WITHOUT_KEY, _FIRST_ROWS = 20, 50, 200, 3
# Labels may be rare or come in batches, so a wait for one is unusual only at so many times the
# mean wait, and the longest. A past outage must not hide the next, so that counts up to a point.
_TIMES_THE_MEAN, _TIMES_THE_LONGEST, _MOST_FROM_THE_LONGEST = 20, 2, 10_000
# Under fading, a row so many half-lives old weighs next to nothing.
_HALF_LIVES_UNTIL_LATE = 10
# A weight of 0 leaves a row out on purpose, so only a long run of them is a fault.
_WEIGHTLESS_ROWS = 1000
_MOST_NAMED = 10


class HealthState(Struct):
    """The triggers behind the warnings."""

    offered: int = 0
    predictions: int = 0
    pairs: int = 0
    skipped_run: RunTrigger = field(default_factory=RunTrigger)
    skipped: ShareTrigger = field(default_factory=ShareTrigger)
    latest_problem: str = "for no known reason"
    late: ShareTrigger = field(default_factory=ShareTrigger)
    unmatched: ShareTrigger = field(default_factory=ShareTrigger)
    # In predictions: since the last pair was scored, and the longest wait for one.
    unscored: RunTrigger = field(default_factory=RunTrigger)
    longest_wait: int = 0
    # Until then, the first labels may be on their way.
    has_waited_in_vain: bool = False
    supply: LabelSupply = field(default_factory=LabelSupply)
    without_key: dict[str, RunTrigger] = field(default_factory=dict)
    weightless: RunTrigger = field(default_factory=RunTrigger)


def _all_skipped(rows: int, problem: str) -> str:
    return f"the last {rows:,} rows were all skipped ({problem})"


def _many_skipped(share: str, problem: str) -> str:
    return f"{share} rows were skipped ({problem}), so the scores leave them out"


def _rows_late(share: str) -> str:
    return (
        f"{share} rows were too old for the window, so the scores leave them out: "
        "check their times, or widen the window"
    )


def _labels_unmatched(share: str, remedy: str) -> str:
    return f"{share} labels found no prediction, and are not scored: {remedy}"


def _labels_stopped(predictions: int) -> str:
    return f"the last {predictions:,} predictions have had no label, so the scores are out of date"


def _labels_scarce(supply: LabelSupply) -> str:
    return (
        f"only {supply.latest:,} in {LabelSupply.STEP:,} predictions get a label, where "
        f"{supply.usual:,.0f} did before, so the scores are out of date"
    )


def _weightless(predictions: int) -> str:
    return (
        f"the last {predictions:,} predictions are noise or weigh 0, so the scores are out of date"
    )


def _columns_absent(names: list[str]) -> str:
    listed = ", ".join(repr(printable(name)) for name in names[:_MOST_NAMED])
    more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
    return f"the latest rows have no {listed}{more}: check the spelling and case of the name"


class Health:
    """Raises and clears the warnings that follow from the rows."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.adopt(HealthState())
        is_fading = settings.span is not None and settings.span.kind == "fading"
        self._late_after = (settings.period or 0) * (_HALF_LIVES_UNTIL_LATE if is_fading else 1)

    def adopt(self, state: HealthState) -> None:
        names = *self._settings.extra_columns, *self._settings.features
        state.without_key = {name: state.without_key.get(name, RunTrigger()) for name in names}
        self.state = state

    def see_offered(self, admitted: Admitted, rows_before: int) -> Iterator[WarningFinding]:
        """A row that is not admitted has no number, and goes by that of the one before."""
        state, problems = self.state, admitted.problems
        is_skipped = np.zeros(len(admitted.is_admitted), bool)
        is_skipped[list(problems)] = True
        is_first = state.skipped_run.length == state.offered
        limits = _SKIPPED_ROWS
        if is_first:
            limits = np.where(np.logical_and.accumulate(is_skipped), _FIRST_ROWS, limits)  # type: ignore[assignment]
        state.offered += len(is_skipped)
        runs = state.skipped_run.see(is_skipped, ~is_skipped, limits)
        shares = state.skipped.see(is_skipped)
        found = [
            (at, "all_skipped", _all_skipped(n, problems[at].text) if n else None) for at, n in runs
        ]
        found += [
            (at, "many_skipped", x and _many_skipped(x, problems[at].text)) for at, x in shares
        ]
        if problems:
            state.latest_problem = problems[max(problems)].text
        rows = rows_before + np.cumsum(admitted.is_admitted) if found else ()
        for place, kind, text in sorted(found, key=lambda each: each[0]):
            yield WarningFinding(int(rows[place]), kind, text)

    def _lacking(self, batch: Batch) -> dict[str, Array | None]:
        """For each name, the rows that have none of the columns that it stands for."""
        found = {name: batch.features[name].absent for name in self._settings.extra_columns}
        every = np.ones(len(batch.predicted.predicted_at), bool)
        inputs: dict[str, Array | None] = dict.fromkeys(self._settings.features, every)
        for column, values in batch.features.items() if inputs else ():
            if (name := self._settings.feature_of(column)) and (lacks := inputs[name]) is not None:
                inputs[name] = None if values.absent is None else lacks & values.absent
        return inputs | found

    def _see_keys(self, batch: Batch) -> Iterator[WarningFinding]:
        state, rows = self.state, batch.predicted.stamps.rows
        absent = [name for name, run in state.without_key.items() if run.is_on]
        found: list[tuple[int, str, bool]] = []
        for name, lacks in self._lacking(batch).items():
            if (run := state.without_key[name]).length or lacks is not None:
                lacks = np.zeros(len(rows), bool) if lacks is None else lacks
                is_first = np.logical_and.accumulate(lacks) & (run.length == state.predictions)
                limits = np.where(is_first, _FIRST_ROWS, _ROWS_WITHOUT_KEY)
                found += [(at, name, n > 0) for at, n in run.see(lacks, ~lacks, limits)]
        found.sort()
        for number, (place, name, is_on) in enumerate(found, 1):
            absent = [*absent, name] if is_on else [each for each in absent if each != name]
            if number == len(found) or found[number][0] > place:
                text = _columns_absent(sorted(absent)) if absent else None
                yield WarningFinding(int(rows[place]), "column_absent", text)

    def _see_late(self, batch: Batch) -> Iterator[WarningFinding]:
        timeline, stamps = batch.timeline, batch.scored.stamps
        clocks = timeline.clocks[stamps.rows - (timeline.rows_before + 1)]
        for place, share in self.state.late.see(stamps.times <= clocks - self._late_after):
            yield WarningFinding(int(stamps.rows[place]), "rows_late", share and _rows_late(share))

    def _see_weights(self, batch: Batch) -> Iterator[WarningFinding]:
        rows, _, weights = batch.assigned.stamps
        is_zero = np.zeros(len(rows), bool) if weights is None else weights == 0
        for place, run in self.state.weightless.see(is_zero, ~is_zero, _WEIGHTLESS_ROWS):
            yield WarningFinding(int(rows[place]), "no_weight", _weightless(run) if run else None)

    def _see_matches(
        self, batch: Batch, missed: list[int], remedy_at: Callable[[int], str]
    ) -> Iterator[WarningFinding]:
        rows, is_missed = batch.scored.stamps.rows, np.zeros(len(batch.scored.predicted_at), bool)
        if missed:
            order = np.argsort(rows := np.append(missed, rows), kind="stable")
            rows, is_missed = rows[order], order < len(missed)
        for place, share in self.state.unmatched.see(is_missed):
            text = share and _labels_unmatched(share, remedy_at(int(rows[place])))
            yield WarningFinding(int(rows[place]), "labels_unmatched", text)

    def _waits_that_warn(self, waits: Integers, is_scored: Array, predicted: Array) -> Integers:
        """For each row, by the waits that had ended by then."""
        state = self.state
        ended = np.where(is_scored, np.append(state.unscored.length, waits[:-1]) + predicted, 0)
        longest = np.maximum.accumulate(ended.clip(state.longest_wait))
        state.longest_wait, pairs = int(longest[-1]), state.pairs + np.cumsum(is_scored)
        mean = (state.predictions + np.cumsum(predicted) - waits) / pairs.clip(1)
        least = (_TIMES_THE_LONGEST * longest).clip(_UNLABELLED_ROWS, _MOST_FROM_THE_LONGEST)
        limits: Integers = np.maximum(least, np.ceil(_TIMES_THE_MEAN * mean).astype(np.int64))
        return limits

    def _see_labels(
        self, batch: Batch, admitted: Admitted, first_timeout: int | None
    ) -> list[WarningFinding]:
        """The one rule for when labels have stopped."""
        state, first = self.state, batch.timeline.rows_before + 1
        if len(batch.scored.predicted_at) == admitted.rows.length and not state.unscored.length:
            state.longest_wait = max(state.longest_wait, 1)
            state.has_waited_in_vain = True
            return []
        predicted, is_scored = has_label(admitted.rows.pred), np.zeros(admitted.rows.length, bool)
        is_scored[batch.scored.stamps.rows - first] = True
        waits = run_lengths(state.unscored.length, predicted, is_scored)
        limits = self._waits_that_warn(waits, is_scored, predicted)
        if not state.has_waited_in_vain:
            is_over = is_scored | (predicted & ~admitted.usable)
            is_over[[first_timeout - first] if first_timeout else []] = True
            limits[~np.logical_or.accumulate(is_over)] = np.iinfo(np.int64).max
            state.has_waited_in_vain = bool(is_over.any())
        return [
            WarningFinding(first + place, "labels_stopped", _labels_stopped(wait) if wait else None)
            for place, wait in state.unscored.see(predicted, is_scored, limits)
        ]

    def _see_supply(self, batch: Batch) -> Iterator[WarningFinding]:
        state, supply = self.state, self.state.supply
        rows = batch.predicted.stamps.rows[
            (-state.predictions - 1) % LabelSupply.STEP :: LabelSupply.STEP
        ]
        counts = state.pairs + batch.scored.stamps.rows.searchsorted(rows, "right")
        for row, pairs in zip(rows.tolist(), counts.tolist(), strict=True):
            was_on = supply.is_on
            supply.step(pairs)
            if supply.is_on != was_on:
                yield WarningFinding(
                    row, "labels_scarce", None if was_on else _labels_scarce(supply)
                )

    def accept(self, row: int) -> WarningFinding:
        """Take the present supply of labels for the usual one."""
        self.state.supply = LabelSupply(pairs=self.state.pairs)
        return WarningFinding(row, "labels_scarce", None)

    def see(
        self,
        batch: Batch,
        admitted: Admitted,
        joined: Joined | None,
        remedy_at: Callable[[int], str],
    ) -> tuple[list[WarningFinding], Array | None]:
        """Gives the findings; and, if there are any, the rows after which the scores are old."""
        state, is_old = self.state, None
        findings = [*self._see_keys(batch), *self._see_weights(batch)]
        if self._late_after:
            findings += self._see_late(batch)
        if self._settings.labelled:
            was_old = state.unscored.is_on
            findings += (
                stops := self._see_labels(batch, admitted, joined and joined.first_timeout)
            )
            if was_old or stops:
                flips = np.zeros(admitted.rows.length, bool)
                flips[[each.row - batch.timeline.rows_before - 1 for each in stops]] = True
                is_old = np.logical_xor.accumulate(flips) ^ was_old
            findings += self._see_supply(batch)
            findings += self._see_matches(batch, joined.missed if joined else [], remedy_at)
        state.predictions += len(batch.predicted.predicted_at)
        state.pairs += len(batch.scored.predicted_at)
        return findings, is_old

    def warnings(self, remedy: str) -> dict[str, str]:
        """Those that hold, with the figures as they are now."""
        state, problem = self.state, self.state.latest_problem
        absent = sorted(name for name, run in state.without_key.items() if run.is_on)
        run, skipped = state.skipped_run, state.skipped
        found = {
            "all_skipped": run.is_on and _all_skipped(run.length, problem),
            "many_skipped": skipped.is_on and _many_skipped(skipped.text, problem),
            "rows_late": state.late.is_on and _rows_late(state.late.text),
            "labels_unmatched": state.unmatched.is_on
            and _labels_unmatched(state.unmatched.text, remedy),
            "labels_stopped": state.unscored.is_on and _labels_stopped(state.unscored.length),
            "labels_scarce": state.supply.is_on and _labels_scarce(state.supply),
            "no_weight": state.weightless.is_on and _weightless(state.weightless.length),
            "column_absent": bool(absent) and _columns_absent(absent),
        }
        return {kind: text for kind, text in found.items() if text}
