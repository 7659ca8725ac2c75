"""Whether the score of a stream, or of one version in it, has dropped from its baseline."""

import math
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from incremental_info._data.columns import places_by_label
from incremental_info._keyed.table import POOL
from incremental_info._reports.text import printable
from incremental_info._stream.findings import ConcernFinding, Details
from incremental_info._stream.judging.blocks import Blocks
from incremental_info._stream.judging.chart import (
    Allowance,
    Baselines,
    Chart,
    Sensitivity,
    Signal,
    onset,
)
from incremental_info._stream.samples import VERSION, Sample

# A small drop must last, as retrains and the seasons move a score by as much.
_SHARP, _LASTING = Allowance(share=0.18, blocks=1.5), Allowance(share=0.06, blocks=55)
# No smaller loss of AMI counts.
_LEAST_LOSS = 0.005
FOR_A_STREAM = Sensitivity((_SHARP, _LASTING), _LEAST_LOSS)
# Versions differ a little for good reasons, so only a large gap counts.
_FOR_A_VERSION = Sensitivity((_SHARP,), _LEAST_LOSS)
_BLOCKS_FOR_A_LEVEL = 32
# A drop is sharp if the last two blocks lack this share of the baseline against those before them.
_SHARP_STEP = 0.2
# A version needs this many rows to be blamed.
_FEWEST_TO_BLAME = 50
# A version's test ends once it has had no row beside another version for this many blocks.
_BLOCKS_UNTIL_RETIRED = 50


def score_against_baseline(name: str, score: float, baseline: float) -> str:
    digits = 2 if baseline >= 0.2 else 3
    return f"{name} is {max(0.0, score):.{digits}f}, down from {max(0.0, baseline):.{digits}f}"


class DropTest(Struct):
    """A chart of block scores, and the drop that it has signalled, if any."""

    blocks: Blocks = field(default_factory=Blocks)
    chart: Chart = field(default_factory=Chart)
    # Blocks are numbered from the stream's first. A drop cannot begin before this one.
    steady_from: int = 0
    # While the score is down: how that began, and the block of the latest drop.
    details: Details | None = None
    dropped_at: int = 0

    def restart(self, block: int, level: float | None) -> None:
        """From the block after this one."""
        self.chart.restart(level)
        self.steady_from = self.blocks.forgotten + block + 1
        self.details = None if level is None else self.details

    def _level(self, first: int, block: int) -> float:
        """The first block of a drop is partly from before it."""
        start = max(min(first + 1, block), block + 1 - _BLOCKS_FOR_A_LEVEL)
        return float(self.blocks.scores[start : block + 1].mean())

    def _is_an_effect_of_disorder(self, first: int, block: int, limit: float) -> bool:
        """Labels that come out of order mix two numberings in the same blocks.

        Without this case, most renumberings with such labels were false drops.
        """
        rows = self.blocks.since(0, block)
        if rows.are_in_order:
            return False
        scores = rows.in_order().blocks()[1][-max(4, block + 1 - first) :]
        return len(scores) > 1 and bool(np.sort(scores)[1:].mean() > limit)

    def take_drop(self, block: int, baseline: float, earliest: int = 0) -> tuple[int, bool] | None:
        """After a signal at this block: the drop's first block, and whether it is sharp.

        None if the signal is dismissed.
        """
        blocks, earlier = self.blocks, self.chart.level
        start = max(blocks.earliest_for(block), self.steady_from - blocks.forgotten, earliest)
        before = baseline if earlier is None else earlier
        # A sharp drop is dated against the latest blocks, which may be under the baseline already.
        latest = blocks.scores[max(start, block - _BLOCKS_FOR_A_LEVEL) : block + 1]
        lately = float(np.median(latest[:-2])) if len(latest) > _BLOCKS_FOR_A_LEVEL else before
        if is_sharp := bool(lately - latest[-2:].mean() > _SHARP_STEP * baseline):
            start, before = block + 1 - len(latest), lately
        first = start + onset(blocks.scores[start : block + 1], before)
        level = self._level(first, block)
        if self._is_an_effect_of_disorder(first, block, (before + level) / 2):
            self.chart.restart(earlier)
            return None
        self.restart(block, level)
        self.dropped_at = blocks.forgotten + first
        return first, is_sharp

    def describe(self, headline: str, first: int) -> Details:
        bounds = self.blocks.bounds
        began, since = bounds.predicted_before[first] + 1, bounds.rows_before[first] + 1
        return Details(headline, int(began), int(since))

    def finding(self, block: int, baseline: float, subject: str | None = None) -> ConcernFinding:
        """As things stand at this block."""
        if self.details:
            rows = self.blocks.since(block, block)
            terms = rows.terms_in_a_score()
            level = self._level(self.dropped_at - self.blocks.forgotten, block)
            evidence = score_against_baseline(rows.SCORE, level / terms, baseline / terms)
            self.details = replace(self.details, evidence=evidence)
        row = int(self.blocks.bounds.last_rows[block])
        return ConcernFinding(row, "quality_fell", subject, self.details)

    def next_signal(
        self, start: int, baselines: Baselines, sensitivity: Sensitivity
    ) -> tuple[int, Signal | None]:
        """Take a block for each baseline, up to a signal. Gives the last block that it took."""
        scores = self.blocks.scores[start : start + len(baselines.means)]
        taken, signal = self.chart.next_signal(scores, baselines, sensitivity)
        return start + taken - 1, signal


def with_worst_version(details: Details, rows: Sample) -> Details:
    """`rows` are those since the drop. It cannot have begun before the version that is blamed."""
    versions = rows.by_version()
    fewest = min(_FEWEST_TO_BLAME, max(map(len, versions.values())))
    amis = {name: own.ami() for name, own in versions.items() if len(own) >= fewest}
    worst = min(amis, key=lambda name: math.inf if amis[name] is None else amis[name] or 0)
    began, is_all = int(versions[worst].predicted_at.min()), len(rows) < rows.MOST
    if not (is_all or began > rows.predicted_at[_FEWEST_TO_BLAME]):
        began = details.began
    began = max(began, details.began)
    return replace(details, began=began, since=max(began, details.since), version=printable(worst))


def _subject(version: Hashable) -> str:
    return f"version {printable(version)}"


class VersionTests(Struct):
    """The score of all rows hides a bad version that has few of them, such as a canary.

    So where versions run side by side, each gets its own chart against the stream's baseline.
    """

    tests: dict[Any, DropTest] = field(default_factory=dict)
    # For each version, the last of the stream's blocks that it shared with another.
    last_blocks: dict[Any, int] = field(default_factory=dict)

    def _retire(self, name: Hashable, stream: Blocks, block: int) -> Iterator[ConcernFinding]:
        """If it has been absent for long enough before this block."""
        due = self.last_blocks.get(name, block) + _BLOCKS_UNTIL_RETIRED
        if due < block:
            del self.last_blocks[name]
            if self.tests.pop(name).details:
                row = int(stream.bounds.last_rows[due - stream.forgotten])
                yield ConcernFinding(row, "quality_fell", _subject(name), None)

    def _follow(
        self, name: Hashable, rows: Sample, known_at: np.ndarray, baselines: Baselines
    ) -> Iterator[ConcernFinding]:
        """Each of the version's new rows has the stream's row and baseline at its block's end."""
        test, subject = self.tests.setdefault(name, DropTest()), _subject(name)
        blocks = test.blocks
        if not blocks.samples:
            blocks.last_row = blocks.last_predicted = int(rows.predicted_at[0]) - 1
        start = done = blocks.add(rows, known_at, by_version=False)
        baselines = baselines.take(blocks.bounds.last_samples[start:] - 1 - blocks.samples)
        while done < len(blocks.scores):
            block, signal = test.next_signal(
                done, baselines.take(slice(done - start, None)), _FOR_A_VERSION
            )
            done, baseline = block + 1, float(baselines.means[block - start])
            if signal == "recovery":
                test.restart(block, None)
            elif not signal or (drop := test.take_drop(block, baseline)) is None:
                continue
            elif signal == "drop":
                test.details = test.describe(f"The quality of {subject} dropped", drop[0])
                test.details.version, test.details.is_of_a_version = printable(name), True
            yield test.finding(block, baseline, subject)
        blocks.trim()

    def add(self, stream: Blocks, first: int, baselines: Baselines) -> Iterator[ConcernFinding]:
        """The stream's blocks from `first` on are new."""
        starts, ends, _, last_rows, _ = (each[first:] for each in stream.bounds)
        rows = stream.latest(int(ends[-1] - starts[0]), int(ends[-1]))
        codes, offsets = rows.column(VERSION).codes, starts - starts[0]
        is_mixed = np.maximum.reduceat(codes, offsets) > np.minimum.reduceat(codes, offsets)
        blocks = np.arange(len(offsets)).repeat(np.diff(offsets, append=len(rows)))
        shared = np.flatnonzero(
            is_mixed[blocks] & (starts[0] + np.arange(len(rows)) < ends[blocks])
        )
        rows, blocks, before = rows.take(shared), blocks[shared], stream.forgotten + first
        for name, places in places_by_label(rows.column(VERSION)).items():
            gaps = np.flatnonzero(np.diff(blocks[places]) > _BLOCKS_UNTIL_RETIRED) + 1
            for run in np.split(places, gaps) if name != POOL else ():
                own = blocks[run]
                yield from self._retire(name, stream, before + int(own[0]))
                yield from self._follow(name, rows.take(run), last_rows[own], baselines.take(own))
                self.last_blocks[name] = before + int(own[-1])
        for name in list(self.last_blocks):
            yield from self._retire(name, stream, before + len(offsets))

    def reset(self, row: int) -> list[ConcernFinding]:
        down = [name for name, test in self.tests.items() if test.details]
        self.tests, self.last_blocks = {}, {}
        return [ConcernFinding(row, "quality_fell", _subject(x), None) for x in down]
