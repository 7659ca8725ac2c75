"""Runs the tests of a model's quality on one kind of evidence: its labels, or its features."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from incremental_info._core.detectors.blocks import draw_by_weight
from incremental_info._stream.findings import BaselineFinding, ConcernFinding, Details, Finding
from incremental_info._stream.judging.chance import PARTS, ChanceTest, skill_of
from incremental_info._stream.judging.chart import Baseline, Baselines
from incremental_info._stream.judging.drops import (
    FOR_A_STREAM,
    DropTest,
    VersionTests,
    with_worst_version,
)
from incremental_info._stream.judging.slices import SliceTests
from incremental_info._stream.samples import Sample
from incremental_info._stream.timeline import Stamps

# The test against chance takes the latest samples: at least the first number, and up to the second
# unless the blocks are long. A new model must pass it by then.
_FEWEST_FOR_CHANCE, _MOST_FOR_CHANCE = 300, 2000
_FEWEST_BLOCKS_FOR_CHANCE, _BLOCKS_BY_DEADLINE = 3, 4
# The samples between two of those tests.
_SHORTEST_WAIT, _LONGEST_WAIT = 200, 1600
# A model whose baseline is this many standard deviations of a block above 0 needs no such test, as
# it would have to drop first.
_FAR_FROM_CHANCE = 3
# The baseline has risen once it gains this share, and this many standard deviations of a block.
_RISE_SHARE, _RISE_DEVIATIONS = 0.03, 1
# A risen baseline was set by at most this many blocks.
_BLOCKS_OF_A_BASELINE = 50
# After a reset, the baseline starts from this many of the latest blocks.
_BLOCKS_KEPT_AT_RESET = 4
# With no block in this many samples, and in ten typical blocks, the score is out of date.
_SAMPLES_UNTIL_STALE, _BLOCKS_UNTIL_STALE = 2000, 10


class JudgeState(Struct):
    """The state of each test."""

    stream: DropTest = field(default_factory=DropTest)
    baseline: Baseline = field(default_factory=Baseline)
    # The baseline at which it will next count as risen.
    risen_at: float | None = None
    chance: ChanceTest = field(default_factory=ChanceTest)
    versions: VersionTests = field(default_factory=VersionTests)
    slices: SliceTests = field(default_factory=SliceTests)
    weight_sums: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def forget_slices(self) -> None:
        """The segments are other ones now."""
        self.slices = SliceTests()


class Judge:
    """Feeds blocks to the tests for drops, chance, versions and slices."""

    def __init__(
        self,
        state: JudgeState,
        subject: str | None,
        *,
        has_versions: bool,
        has_slices: bool,
        remark: Callable[[Sample], str] = lambda _: "",
    ) -> None:
        """`subject` tells its concerns from another judge's. `remark` adds to those on a drop."""
        self.state, self._subject, self._remark = state, subject, remark
        self._has_versions, self._has_slices = has_versions, has_slices
        self._test, self._blocks = state.stream, state.stream.blocks
        # The blocks in which the score gained a term. Earlier scores are lower for no fault.
        self._new_scales: list[int] = []

    def _rises(self, first: int, baselines: Baselines) -> Iterator[BaselineFinding]:
        state, bounds, place = self.state, self._blocks.bounds, 0
        while True:
            limit = -np.inf if state.risen_at is None else state.risen_at
            if not (is_above := baselines.corrected[place:] > limit).any():
                return
            place += int(is_above.argmax())
            if state.risen_at is not None:
                block = first + place
                start = max(block - _BLOCKS_OF_A_BASELINE, block // 2 - self._blocks.forgotten)
                since = int(bounds.rows_before[start]) + 1
                yield BaselineFinding(int(bounds.last_rows[block]), since, self._subject)
            mean, noise = float(baselines.means[place]), float(baselines.noise[place])
            state.risen_at = mean + max(_RISE_SHARE * abs(mean), _RISE_DEVIATIONS * noise, 1e-3)

    def _drop(self, block: int, baseline: float) -> Iterator[ConcernFinding]:
        test, earlier = self._test, self._test.details
        earliest = max((each for each in self._new_scales if each <= block), default=0)
        if (drop := test.take_drop(block, baseline, earliest)) is None:
            return
        first, is_sharp = drop
        rows, details = self._blocks.since(first, block), test.describe("Quality dropped", first)
        details = with_worst_version(details, rows) if self._has_versions else details
        details.remark = self._remark(rows)
        if earlier:
            # A decay that merely goes on is not reported again.
            worsened = details.began if is_sharp else earlier.worsened
            details = replace(details, began=earlier.began, worsened=worsened)
        test.details, self.state.chance.due = details, 0
        yield test.finding(block, baseline, self._subject)

    def _recover(self, block: int, baseline: float) -> Iterator[ConcernFinding]:
        self._test.restart(block, None)
        yield (finding := self._test.finding(block, baseline, self._subject))
        if self.state.chance.is_at_chance:
            self.state.chance.is_at_chance = False
            yield finding._replace(kind="chance")

    def _test_against_chance(self, block: int, baseline: float) -> Iterator[ConcernFinding]:
        test, blocks, chance = self._test, self._blocks, self.state.chance
        starts, ends, _, last_rows, _ = blocks.bounds
        now, row, was_at_chance = int(ends[block]), int(last_rows[block]), chance.is_at_chance
        length = blocks.typical_length(block)
        most, deadline = max(_MOST_FOR_CHANCE, PARTS * length), _MOST_FOR_CHANCE - length
        # A drop's first block is partly from before it.
        first = min(test.dropped_at - blocks.forgotten + 1, block) if test.details else 0
        rows = blocks.since(max(first, blocks.earliest_for(block)), block)
        is_since_the_drop, rows = len(rows) < min(most, rows.MOST), rows.take(slice(-most, None))
        age = len(rows) if test.details or was_at_chance is None else _LONGEST_WAIT
        chance.due = now + int(np.clip(age // 2, _SHORTEST_WAIT, _LONGEST_WAIT))
        chance.due = min(chance.due, deadline) if now < deadline else chance.due
        if test.details:
            yield test.finding(block, baseline, self._subject)
        if len(rows) < max(_FEWEST_FOR_CHANCE, min(_FEWEST_BLOCKS_FOR_CHANCE * length, rows.MOST)):
            return
        is_overdue = now - starts[0] >= deadline and block + 1 >= _BLOCKS_BY_DEADLINE
        chance.decide(skill_of(rows), baseline, is_overdue=bool(is_overdue))
        if bool(chance.is_at_chance) == bool(was_at_chance):
            return
        details = None
        if chance.is_at_chance:
            details = test.details if test.details and is_since_the_drop else None
            details = details or Details("", *blocks.start_of(now - len(rows), now))
            began = 1 if was_at_chance is None else details.worsened or details.began
            details = replace(
                details,
                headline="The model became no better than chance",
                began=began,
                worsened=None,
                evidence=f"its latest predictions are unrelated to the {rows.SUBJECT}",
                remark=rows.excuse(),
            )
        yield ConcernFinding(row, "chance", self._subject, details)

    def _next_chance_test(self, done: int, baselines: Baselines) -> int | None:
        """The block at which one is due, if any is. `baselines` are from the block `done` on."""
        chance = self.state.chance
        block = max(done, int(self._blocks.bounds.last_samples.searchsorted(chance.due)))
        if block - done >= len(baselines.means):
            return None
        is_in_doubt = self._test.details is not None or chance.is_at_chance is not False
        baseline, _, noise = (each[block - done] for each in baselines)
        return block if is_in_doubt or baseline <= _FAR_FROM_CHANCE * noise else None

    def _follow(self, first: int, baselines: Baselines) -> Iterator[Finding]:
        done = first
        while done < len(self._blocks.scores):
            ahead = baselines.take(slice(done - first, None))
            due = self._next_chance_test(done, ahead)
            ahead = ahead if due is None else ahead.take(slice(due + 1 - done))
            block, signal = self._test.next_signal(done, ahead, FOR_A_STREAM)
            done, baseline = block + 1, float(baselines.means[block - first])
            if signal:
                yield from (self._recover if signal == "recovery" else self._drop)(block, baseline)
            if self._next_chance_test(block, baselines.take(slice(block - first, None))) == block:
                yield from self._test_against_chance(block, baseline)

    def add(self, sample: Sample, stamps: Stamps, joins: Sequence[int] = ()) -> list[Finding]:
        """`joins` are the rows from which one more column counts towards the score."""
        state, blocks, findings = self.state, self._blocks, list[Finding]()
        if stamps.weights is not None or state.weight_sums[0]:
            is_kept = draw_by_weight(np.ascontiguousarray(stamps.all_weights()), state.weight_sums)
            if not is_kept.all():
                sample, stamps = sample.take(kept := np.flatnonzero(is_kept)), stamps.take(kept)
        if not len(sample):
            return findings
        first = blocks.add(sample, stamps.rows, by_version=self._has_versions)
        if first < len(blocks.scores):
            self._new_scales = blocks.bounds.last_rows.searchsorted(joins).tolist() if joins else []
            baselines = state.baseline.learn(blocks.scores, first, self._new_scales)
            findings += [*self._rises(first, baselines), *self._follow(first, baselines)]
            findings += state.versions.add(blocks, first, baselines) if self._has_versions else ()
        findings += state.slices.add(blocks, stamps.rows) if self._has_slices else ()
        blocks.trim()
        return findings

    def reset(self, row: int) -> list[Finding]:
        """Take the present score for the baseline. Being at chance cannot be accepted."""
        state = self.state
        state.baseline.restart(_BLOCKS_KEPT_AT_RESET)
        state.risen_at = None
        self._test.restart(len(self._blocks.scores) - 1, None)
        ended = ConcernFinding(row, "quality_fell", self._subject, None)
        return [ended, *state.versions.reset(row), *state.slices.reset(row)]

    def waits_for(self, *, has_labels: bool) -> str | None:
        """What it needs before it can say that the score is good."""
        blocks, count = self._blocks, len(self._blocks.scores)
        unscored = blocks.samples - (int(blocks.bounds.last_samples[-1]) if count else 0)
        limit = ChanceTest().due
        if count:
            limit = max(
                _SAMPLES_UNTIL_STALE, _BLOCKS_UNTIL_STALE * blocks.typical_length(count - 1)
            )
        if unscored >= limit and blocks.recent:
            return blocks.recent.what_is_lacking(unscored)
        if self.state.chance.is_at_chance is not False:
            wanted = max(1, self.state.chance.due - blocks.samples)
            which = " with a label and a prediction" * has_labels
            return f"at least {wanted:,} more row{'s' * (wanted > 1)}{which}"
        return None
