"""What a new version of the model has kept of the last, and whether it scores better."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from msgspec import Struct, field

from incremental_info._data.columns import places_by_label
from incremental_info._keyed.table import POOL
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._reports.text import in_words, printable
from incremental_info._stream.alarms.structure import renumbering
from incremental_info._stream.batch import Batch, Evidence
from incremental_info._stream.findings import Finding, NumberingFinding, Version, VersionFinding
from incremental_info._stream.matching import carried_on
from incremental_info._stream.parts.part import Part
from incremental_info._stream.samples import GROUP, VERSION, Coded, Sample
from incremental_info._stream.settings import Settings
from incremental_info._stream.succession import BatchPosition, VersionHistory, VersionRows

# A version is reported after so many rows; one that only the rows suggest, after the second.
_ENOUGH, _ENOUGH_IF_UNNAMED = 500, 300
# Scores differ once one is under this share of the other, and lower by this much.
_DIFFERENT, _LEAST_DIFFERENCE = 0.88, 0.01
# A new numbering moves at least this share of the rows. Less may be an error of the matching.
_LEAST_MOVED = 0.1


class RetrainState(Struct):
    """The versions so far, by each kind of evidence."""

    by_labels: VersionHistory = field(default_factory=VersionHistory)
    by_features: VersionHistory = field(default_factory=VersionHistory)
    # The row and the monotonic time of a renumbering that no version explains, while the window
    # still holds rows from before it.
    renumbered_at: tuple[int, int] | None = None


def _in_order(labels: Iterable[Hashable]) -> list[str]:
    return sorted(map(printable, labels), key=lambda name: (len(name), name))


def _is_lower(one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return False
    return one < min(_DIFFERENT * other, other - _LEAST_DIFFERENCE)


def _sentence(version: Version, measure: str, ami: float | None, previous: float | None) -> str:
    text = f"Version {version.name} took over from version {version.previous}."
    if version.score is None or version.previous_score is None:
        return text
    if ami is not None and previous is not None:
        how = "better" if _is_lower(previous, ami) else "about the same"
        how = "worse" if _is_lower(ami, previous) else how
        text += f" It scores {how}: {measure} is {max(0, ami):.2f}, against {max(0, previous):.2f}."
    count = len(version.same) + len(version.born)
    text += f" {len(version.same):,} of its {count:,} clusters match the previous version."
    unmatched = [
        f"{age} cluster{'s' * (len(names) > 1)} {in_words(names)}"
        for age, names in (("new", version.born), ("old", version.died))
        if names
    ]
    return f"{text} There is no match for {' or for '.join(unmatched)}." if unmatched else text


class Retrains(Part[RetrainState]):
    """Compares each new version, named or inferred, with the previous one."""

    name = "retrains"

    def _start(self) -> None:
        self.state, settings = RetrainState(), self.settings
        self._board = Scoreboard([settings.board.headline.name], settings.options, None)
        self._enough = _ENOUGH if settings.model_version else _ENOUGH_IF_UNNAMED
        self._has_evidence = settings.labelled or bool(settings.features)

    def _adopt(self, saved: RetrainState, then: Settings) -> None:
        self.state = saved
        if not self.settings.has_the_features_of(then):
            self.reset(0)

    def reset(self, row: int) -> Iterable[Finding]:
        """The features get new bins."""
        self.state.by_features = VersionHistory()
        return [NumberingFinding(row, "changed", row, [])]

    def _score(self, rows: Sample) -> float | None:
        return (
            rows.ami()
            if isinstance(rows, Coded)
            else self._board.read(rows.cube().table())[self._board.names[0]]
        )

    def _described(
        self, row: int, began: int, names: tuple[Hashable, Hashable], new: Sample, old: Sample
    ) -> Finding:
        version = Version(printable(names[0]), printable(names[1]), None, None, {}, [], [])
        alike = old.latest(len(new))
        if self._has_evidence:
            before, now = old.cube(), new.cube()
            same = carried_on(before, now, by_features=isinstance(new, Coded))
            version.score, version.previous_score = self._score(new), self._score(alike)
            version.same = {printable(key): printable(each) for key, each in same.items()}
            version.born = _in_order(now.pred.counts().keys() - same.keys())
            version.died = _in_order(before.pred.counts().keys() - same.values())
        text = _sentence(version, new.SCORE, new.ami(), alike.ami())
        return VersionFinding(row, version, text, began)

    def _numbering(self, row: int, began: int, new: Sample, old: Sample) -> NumberingFinding:
        amis = old.latest(len(new)).ami() or 0, new.ami() or 0
        found = renumbering(
            old.cube(), new.cube(), amis, len(new), by_features=isinstance(new, Coded)
        )
        if found.share < _LEAST_MOVED:
            return NumberingFinding(row, "changed", began, [])
        stage: Any = "renumbered" if found.is_exact else "changed"
        return NumberingFinding(row, stage, began, found.numbers)

    def _compare(self, moment: BatchPosition, name: Hashable) -> Finding:
        """The version has just had rows enough to be compared with the one before."""
        succession, row = moment.succession, moment.row
        began, rows = succession.versions[name].began, moment.latest(name, self._enough)
        previous, succession.latest = succession.latest, (name,)
        if not (previous and len(old := moment.latest(previous[0]))):
            return NumberingFinding(row, "changed", began, [])
        if self.settings.model_version:
            return self._described(row, began, (name, previous[0]), rows, old)
        if (finding := self._numbering(row, began, rows, old)).renumbered:
            since = began, int(moment.new.stamps.times[moment.place])
            self.state.renumbered_at = max(self.state.renumbered_at or (0, 0), since)
        return finding

    def _follow(self, succession: VersionHistory, new: Evidence[Sample]) -> Iterator[Finding]:
        unused = [key for key in new.sample.labels if key == GROUP or isinstance(key, tuple)]
        new = Evidence(new.sample.with_labels(dict.fromkeys(unused)), new.stamps, new.changes)
        versions, own, due = succession.versions, places_by_label(new.sample.labels[VERSION]), []
        own.pop(POOL, None)
        for name, places in own.items():
            began = int(new.sample.predicted_at[places[0]])
            wanted = self._enough - versions.setdefault(name, VersionRows(began)).count
            due += [(int(places[wanted - 1]), name)] if 0 < wanted <= len(places) else []
        for place, name in sorted(due, key=lambda each: each[0]):
            yield self._compare(BatchPosition(succession, new, own, place), name)
        succession.take_in(new, own)

    def add(self, batch: Batch) -> Iterable[Finding]:
        settings, state, findings = self.settings, self.state, list[Finding]()
        is_named = bool(settings.model_version)
        by_features = settings.is_judged_by_features if is_named else bool(settings.features)
        by_labels = not by_features if is_named else settings.labelled
        for is_wanted, of_features in ((by_labels, False), (by_features, True)):
            if is_wanted and (new := batch.evidence(by_features=of_features)):
                succession = state.by_features if of_features else state.by_labels
                findings += [
                    NumberingFinding(row, "doubted", row, []) for row in new.changes * of_features
                ]
                findings += self._follow(succession, new)
        self._forget_renumbering(batch.timeline.last_row, int(batch.timeline.clocks[-1]))
        return findings

    def _forget_renumbering(self, row: int, time: int) -> None:
        span, since = self.settings.span, self.state.renumbered_at
        if span and since and (time - since[1] if span.timed else row - since[0]) >= span.reach:
            self.state.renumbered_at = None

    def move_clock(self, time: int) -> None:
        self._forget_renumbering(0, time)

    def counts(self) -> dict[str, Any]:
        return {"mixes_numberings": self.state.renumbered_at is not None}
