"""A detector on one stream of labels, and what it takes to say what each of its alarms means."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from incremental_info._data.columns import Column
from incremental_info._data.types import Integers
from incremental_info._profiling.reference import Reference
from incremental_info._reports.text import printable
from incremental_info._stream.alarms.movers import (
    Tally,
    born,
    died,
    fairest_sample,
    moves,
    with_movers,
)
from incremental_info._stream.findings import Alarm, AlarmFinding
from incremental_info.drift import AdaptiveDrift
from incremental_info.drift._change_point import age_of_change
from incremental_info.drift._finding import DetectedChange

# Not every row brings a sample, so the row of every n-th one is noted, as far back as alarms go.
_NOTED_EVERY, _MOST_NOTED = 256, 640
# An alarm on clusters is reported after the first so many samples, and any is closed after the
# second.
_EARLY_SAMPLES, _SAMPLES_AFTER = 600, 2000
# A change that is dated within this many samples of the stream's start has always been there.
_FROM_THE_START = 200
# The median of fewer windows' dispersions could be that of a change.
_WINDOWS_TO_TRUST = 10
_FEWEST_FOR_AUTOCORRELATION, _MOST_FOR_AUTOCORRELATION = 500, 5000


class DetectorState(Struct):
    """What an `AlarmDetector` keeps across a restart."""

    adaptive: AdaptiveDrift = field(default_factory=AdaptiveDrift)
    noted_rows: list[int] = field(default_factory=list)
    # For each size of window, the dispersion that a given reference has shown.
    reference_dispersions: list[tuple[int, float]] = field(default_factory=list)
    # How many samples came before the latest change or reset.
    steady_from: int = 0
    finding: DetectedChange | None = None
    # The latest alarm, while its details may still change.
    open_alarm: Alarm | None = None
    is_ready: bool = False
    # The samples since that alarm, and the first of those.
    after: dict[Any, int] = field(default_factory=dict)
    early: dict[Any, int] = field(default_factory=dict)


def _trusted_dispersions(adaptive: AdaptiveDrift) -> list[tuple[int, float]]:
    """Each size of window that it has seen enough of, and how much the counts of those vary."""
    every = adaptive._dispersions()
    return [(size, usual) for size, windows, usual in every if windows >= _WINDOWS_TO_TRUST]


class AlarmDetector:
    """After an alarm it goes on counting, as later rows measure the change fairly."""

    # The samples after an alarm at which it is ready to be reported; None for when it is closed.
    _ready_after: int | None = 0

    def __init__(self, column: str, state: DetectorState, *, of_clusters: bool = False) -> None:
        self._column, self.state, self.of_clusters = column, state, of_clusters
        if of_clusters:
            self._ready_after = _EARLY_SAMPLES

    def start_from(self, reference: Reference) -> None:
        """A sorted reference says nothing about how a stream varies."""
        latest, _ = reference.latest.contents()
        if np.count_nonzero(np.diff(latest.codes)) >= 2 * len(latest.labels):
            (adaptive := AdaptiveDrift())._feed(latest)
            self.state.reference_dispersions = _trusted_dispersions(adaptive)

    def start_afresh(self) -> None:
        """What came before is no longer compared with, but what it taught is kept."""
        state = self.state
        state.finding, state.steady_from = None, state.adaptive._seen
        state.adaptive._rest()

    def begin_a_version(self, row: int) -> list[AlarmFinding]:
        findings = self.close(row)
        self.start_afresh()
        return findings

    def latest(self, count: int) -> Column:
        """So many samples, as far as they are kept and belong together."""
        adaptive = self.state.adaptive
        return Column(adaptive._recent_ids()[-count:], adaptive._labels())

    def overdispersion(self, size: int) -> float:
        """How many times as much as independent rows the counts of this many samples vary.

        A slow wander shows in larger windows only, and moves a smaller one as far.
        """
        known = *_trusted_dispersions(self.state.adaptive), *self.state.reference_dispersions
        return 1 + max([0, *((usual - 1) * min(1, size / each) for each, usual in known)])

    def _row_of(self, sample: int, latest_row: int) -> int:
        seen, noted = self.state.adaptive._seen, self.state.noted_rows
        newest = (seen - 1) // _NOTED_EVERY
        samples = _NOTED_EVERY * np.arange(newest + 1 - len(noted), newest + 1)
        return round(np.interp(sample, [*samples, seen - 1], [*noted, latest_row]))

    def _fairest_sample(self, finding: DetectedChange) -> Tally:
        return fairest_sample(finding, Counter(self.state.after), self.state.early)

    def _described(self, alarm: Alarm, finding: DetectedChange, *, is_final: bool) -> Alarm:
        found = moves(finding.before, self._fairest_sample(finding), finding.inflation)
        if self.of_clusters:
            names = ([*map(printable, labels)] for labels in (born(found), died(found)))
            alarm = replace(alarm, born=next(names), died=next(names))
        return with_movers(alarm, found)

    def open_alarm(self, *, is_final: bool) -> Alarm | None:
        """By the rows so far."""
        alarm, finding = self.state.open_alarm, self.state.finding
        return self._described(alarm, finding, is_final=is_final) if alarm and finding else None

    def _make_ready(self, row: int) -> list[AlarmFinding]:
        self.state.is_ready, alarm = True, self.open_alarm(is_final=False)
        return [AlarmFinding(row, "ready", alarm)] if alarm else []

    def close(self, row: int) -> list[AlarmFinding]:
        state, alarm = self.state, self.open_alarm(is_final=True)
        state.open_alarm, state.after, state.early = None, {}, {}
        return [AlarmFinding(row, "closed", alarm)] if alarm else []

    def _samples_wanted(self) -> int:
        """How many more the open alarm waits for before it is looked at again."""
        wanted = _SAMPLES_AFTER if self.state.early else _EARLY_SAMPLES
        return wanted - sum(self.state.after.values())

    def _open(self, finding: DetectedChange, row: int) -> list[AlarmFinding]:
        state, earlier = self.state, self.state.finding
        if state.open_alarm and earlier:
            # The rows of the new change must have no say in the old one.
            own = Counter(state.after)
            if finding.began < earlier.seen:
                earlier.since = dict(own + Counter(earlier.since) - Counter(finding.since))
                own = Counter()
            state.after = dict(own - Counter(finding.since))
            state.early = state.early if sum(state.after.values()) > _EARLY_SAMPLES else {}
        findings, began = self.close(row), self._row_of(finding.began, row)
        state.finding, state.steady_from, state.is_ready = finding, finding.began, False
        state.open_alarm = Alarm(
            row=row, began=began, column=self._column, from_reference=finding.began == 0
        )
        findings.append(AlarmFinding(row, "raised", state.open_alarm))
        return findings + (self._make_ready(row) if self._ready_after == 0 else [])

    def raise_for(
        self, reference: Mapping[Hashable, int], window: Mapping[Hashable, int], row: int
    ) -> list[AlarmFinding]:
        """An alarm on a change that only the test against the reference has found."""
        seen = self.state.adaptive._seen
        codes, labels = latest = self.latest(max(1, seen - self.state.steady_from))
        sides = (np.array([side.get(x, 0) for x in labels]) for side in (reference, window))
        age = age_of_change(codes, *sides)
        began = 0 if seen - age < _FROM_THE_START else seen - age
        since, inflation = latest.take(slice(-age, None)).counts(), self.overdispersion(age)
        self.state.adaptive._rest()
        return self._open(DetectedChange(began, seen, dict(reference), since, inflation), row)

    def _room(self) -> int:
        """How many samples it takes before anything is due."""
        return self._samples_wanted() if self.state.open_alarm else 2**62

    def _take(self, labels: Column, rows: Integers) -> tuple[int, DetectedChange | None]:
        state, room = self.state, min(len(rows), self._room())
        seen = state.adaptive._seen
        alarms = state.adaptive._feed(Column(labels.codes[:room], labels.labels), True)
        taken, finding = (alarms[0][0] + 1, alarms[0][1]) if alarms else (room, None)
        state.noted_rows += rows[-seen % _NOTED_EVERY : taken : _NOTED_EVERY].tolist()
        del state.noted_rows[:-_MOST_NOTED]
        if state.open_alarm:
            for label, count in labels.take(slice(taken)).counts().items():
                state.after[label] = state.after.get(label, 0) + count
        return taken, finding

    def _decide(self, finding: DetectedChange | None, row: int) -> list[AlarmFinding]:
        state, after = self.state, sum(self.state.after.values())
        if after == _EARLY_SAMPLES:
            state.early = dict(state.after)
        is_ready = bool(after) and after == self._ready_after and not state.is_ready
        is_over = bool(state.open_alarm) and not self._samples_wanted()
        if finding:
            return self._open(finding, row)
        return self.close(row) if is_over else self._make_ready(row) if is_ready else []

    def step(
        self, labels: Column, rows: Integers, run_length: float
    ) -> tuple[int, list[AlarmFinding]]:
        """Take samples up to whatever happens next, and give how many that was."""
        if self.state.adaptive.mean_run_length != run_length:
            self.state.adaptive.mean_run_length = run_length
        taken, finding = self._take(labels, rows)
        return taken, self._decide(finding, int(rows[taken - 1]))

    def summary(self) -> dict[str, float | None]:
        """The autocorrelation of labels is how much oftener than by chance neighbours are equal."""
        ids, autocorrelation = self.state.adaptive._recent_ids()[-_MOST_FOR_AUTOCORRELATION:], None
        if len(ids) >= _FEWEST_FOR_AUTOCORRELATION:
            chance = float(((np.bincount(ids) / len(ids)) ** 2).sum())
            repeats = float(np.mean(ids[1:] == ids[:-1]))
            autocorrelation = max(0.0, (repeats - chance) / (1 - chance)) if chance < 1 else None
        return {"autocorrelation": autocorrelation}
