"""How good the model is by its labels: the tests of its score, and sudden changes of its pairs."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct, field

from incremental_info._data.columns import Column
from incremental_info._stream.alarms.pairs import PairDetector, PairState
from incremental_info._stream.batch import Batch
from incremental_info._stream.findings import Alarm, Finding
from incremental_info._stream.judging.judge import Judge, JudgeState
from incremental_info._stream.parts.part import Part
from incremental_info._stream.samples import VERSION, Pairs
from incremental_info._stream.settings import Settings
from incremental_info._stream.versions import LeadingVersion

_LATEST_ROWS = 1000


class QualityState(Struct):
    """The state of the detector and of the tests."""

    pairs: PairState = field(default_factory=PairState)
    judge: JudgeState = field(default_factory=JudgeState)
    lead: LeadingVersion = field(default_factory=LeadingVersion)


class Quality(Part[QualityState]):
    """Judges the model by its labels."""

    name = "quality"

    def _start(self) -> None:
        self._adopt(QualityState(), self.settings)

    def _adopt(self, saved: QualityState, then: Settings) -> None:
        self.state, self._detector = saved, PairDetector(saved.pairs)
        if then.by != self.settings.by:
            saved.judge.forget_slices()
        has_versions = bool(self.settings.model_version)
        self._judge = Judge(saved.judge, None, has_versions=has_versions, has_slices=True)

    def add(self, batch: Batch) -> Iterable[Finding]:
        pairs, stamps, findings = batch.pairs.sample, batch.pairs.stamps, list[Finding]()
        if not len(pairs):
            return ()
        turns: Iterable[tuple[Any, bool]] = [(slice(None), False)]
        if self.settings.model_version:
            turns = self.state.lead.turns(pairs.labels[VERSION])
        for places, is_new in turns:
            own, rows = pairs.take(places), stamps.rows[places]
            findings += self._detector.begin_a_version(int(rows[0])) if is_new else ()
            findings += self._detector.feed(own.cells, rows, own.predicted_at, batch.run_length)
        return [*findings, *self._judge.add(pairs, stamps)]

    def reset(self, row: int) -> Iterable[Finding]:
        return self._judge.reset(row)

    def open_alarms(self, *, is_final: bool) -> Iterable[Alarm]:
        return filter(None, [self._detector.open_alarm(is_final=is_final)])

    def waits_for(self) -> str | None:
        return self._judge.waits_for(has_labels=True)

    def recent_pairs(self) -> Column | None:
        recent = self.state.judge.stream.blocks.recent
        return recent.cells if isinstance(recent, Pairs) else None

    def latest_ami(self) -> tuple[float | None, int | None]:
        """Of the latest rows, each counted once; and how many those are."""
        recent = self.state.judge.stream.blocks.recent
        rows = recent.latest(_LATEST_ROWS) if recent else None
        return (rows.ami(), len(rows)) if rows else (None, None)

    def summary(self) -> dict[str, Any]:
        return {"pairs": self._detector.summary()}
